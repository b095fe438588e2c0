"""Can the verdicts be trusted? Over many seeds: coverage, false alarms, and power at the size `detectable`."""

import argparse
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binomtest

import simstudy
from benchmarks.dominance import false_counterexamples
from benchmarks.seeds import over_seeds
from benchmarks.tables import print_table

Config = dict[str, Any]
NORMS = [{"constant": {"norm": [0, 2, 5]}}]
BOTH = ["mle", {"james_stein": {"toward": ["zero", "mean"]}}, "james_stein_plus"]
THRESHOLDS = [{"soft_threshold": {"threshold": [1, 3, 4]}}, {"hard_threshold": {"threshold": [1, 3, 4]}}]
ONE = {"n": 10, "means": ["zero"], "estimators": ["james_stein"]}
GRID = [{"constant": {"norm": {"from": 0, "to": 10, "steps": 41}}}]
RARE = [{"spike_slab": {"null_share": 0.9999, "variance": 1000}}]
STEIN = "(n - (n-2)^2 * E(1/S))"


def plug_in(function: Callable[..., Any], **more: Any) -> Config:
    return {"python": {"function": function, "vectorized": True, "label": "mine", **more}}


def claim(equals: float | str) -> list[Config]:
    return [{"risk": {"estimator": "mine", "equals": equals}}]


def stein(x: np.ndarray) -> np.ndarray:
    return x * (1 - (x.shape[1] - 2) / np.sum(x * x, axis=1, keepdims=True))


def stein_divergence(x: np.ndarray) -> np.ndarray:
    return x.shape[1] - (x.shape[1] - 2) ** 2 / np.sum(x * x, axis=1)


def hard(x: np.ndarray, t: float) -> np.ndarray:
    return x * (np.abs(x) > t)


def soft(x: np.ndarray, t: float) -> np.ndarray:
    return x - np.clip(x, -t, t)


def half(x: np.ndarray) -> np.ndarray:
    return x / 2


def check(name: str, estimator: str, **claimed: Any) -> Config:
    return {"measure": {"name": name, "estimator": estimator, **claimed}}


def drawn_sds(rng: np.random.Generator, n: int, rows: int) -> Config:
    return {"mu": rng.normal(size=(rows, n)), "sigma": 1e-3 / np.sqrt(rng.chisquare(10, (rows, n)))}


def within_sigmas(x: np.ndarray, mu: np.ndarray, t: float) -> np.ndarray:
    return np.abs(x - mu)[:, 0] < t


def squared_error(estimate: np.ndarray, mu: np.ndarray) -> np.ndarray:
    return np.sum((estimate - mu) ** 2, axis=1)


def fourth_power(estimate: np.ndarray, mu: np.ndarray) -> np.ndarray:
    return np.sum((estimate - mu) ** 4, axis=1)


HARD = "sum(mu^2 * (Phi(t-mu) - Phi(-t-mu)) + Phi(mu-t) + Phi(-t-mu) + (t-mu)*phi(t-mu) + (t+mu)*phi(t+mu))"  # its risk
CORRECT: dict[str, Config] = {
    "one James-Stein scenario, 10 repetitions": ONE | {"repetitions": 10},
    "one James-Stein scenario, 200 repetitions": ONE | {"repetitions": 200},
    "one James-Stein scenario, 1e5 repetitions": ONE | {"repetitions": 10**5},
    "n = 3, 2000 repetitions": ONE | {"n": 3, "repetitions": 2000},
    "n = 4 to 100, both centres, 200 repetitions": {
        "n": [4, 6, 10, 100],
        "means": NORMS,
        "estimators": BOTH,
        "repetitions": 200,
    },
    "n = 4 to 100, both centres, 1e4 repetitions": {"n": [4, 6, 10, 100], "means": NORMS, "estimators": BOTH},
    "thresholds with rare events": {
        "n": [3, 10],
        "means": [{"constant": {"norm": [0, 0.1, 8]}}],
        "estimators": [*THRESHOLDS, "james_stein"],
        "repetitions": 1000,
    },
    "priors with rare signals": {
        "n": 10,
        "priors": [{"spike_slab": {"null_share": [0.9, 0.9999], "variance": 25}}, {"student_t": {"df": [3, 5]}}],
        "estimators": [{"linear": {"factor": 0.01}}, "oracle", "soft_threshold", "fdr_threshold"],
        "repetitions": 1000,
    },
    "t noise": {
        "n": 10,
        "means": ["zero"],
        "noise": {"student_t": {"df": [3, 4.5, 6, 10]}},
        "estimators": ["mle"],
        "repetitions": 2000,
    },
    "plain means": {
        "n": [4, 100],
        "means": NORMS,
        "estimators": BOTH,
        "variance_reduction": False,
        "repetitions": 2000,
    },
    "run to a precision": {"n": [4, 10], "means": NORMS, "estimators": BOTH, "precision": {"relative_se": 0.02}},
    "a plug-in's formula, with controls": {
        "n": 10,
        "means": [{"constant": {"norm": 3}}],
        "estimators": [plug_in(stein)],
        "checks": claim(STEIN),
    },
    "a plug-in's formula, SURE and dominance, 1000 repetitions": {
        "n": [6, 10, 100],
        "means": NORMS,
        "estimators": [plug_in(stein, divergence_function=stein_divergence)],
        "checks": [*claim(STEIN), {"dominates": {"estimator": "mine", "within": "scenarios"}}],
        "repetitions": 1000,
    },
    "a plug-in with an undeclared pole, n = 3 and 4": {
        "n": [3, 4],
        "means": NORMS,
        "estimators": [plug_in(stein, divergence_function=stein_divergence)],
        "checks": claim(STEIN),
        "repetitions": 1000,
    },
    "a plug-in with rare jumps": {
        "n": 10,
        "means": [{"constant": {"value": [0, 6, 7]}}],
        "estimators": [plug_in(hard, t=[2.2, 4, 5])],
        "checks": claim(HARD),
        "repetitions": 2000,
    },
    "a plug-in under a rare signal, and t priors": {
        "n": 10,
        "priors": [*RARE, {"student_t": {"df": [2.5, 4, 5]}}],
        "estimators": [plug_in(half), {"linear": {"factor": 0.5}}],
        "checks": [{"risk": {"estimator": "mine", "equals": 2.75, "where": {"family": "spike_slab"}}}],
        "repetitions": 2000,
    },
    "a plug-in under t noise": {
        "n": 10,
        "means": [{"constant": {"norm": 2}}],
        "noise": {"student_t": {"df": [2.5, 4.5, 6, 10]}},
        "estimators": [plug_in(half)],
        "checks": claim(3.5),
        "repetitions": 2000,
    },
    "steep smooth rules": ONE | {"estimators": [{"shrink": {"factor": [f"Phi({k}*(S-18.3))" for k in (30, 1000)]}}]},
    "a measure of events, common and rare": ONE
    | {
        "estimators": ["mle"],
        "measures": [plug_in(within_sigmas, t=[1, 3, 4])],
        "checks": [check("mine", "mle", equals="2*Phi(t) - 1")],
        "repetitions": 2000,
    },
    "bounds on a measure that are just met": ONE
    | {
        "estimators": ["mle"],
        "measures": [plug_in(fourth_power)],
        "checks": [check("mine", "mle", at_least=30, at_most=30)],
        "repetitions": 2000,
    },
    "a user's loss, and a plug-in with rare jumps": {
        "n": 10,
        "means": [{"constant": {"value": [0, 6, 7]}}],
        "loss": plug_in(squared_error),
        "estimators": [plug_in(hard, t=[2.2, 4, 5])],
        "checks": claim(HARD),
        "repetitions": 2000,
    },
    "a model that draws small and skewed sds": {
        "n": 10,
        "models": [plug_in(drawn_sds)],
        "estimators": ["mle"],
        "checks": [check("risk", "mle", equals=10e-6 / 8)],
        "repetitions": 2000,
    },
    "small counts, normalised loss": {
        "n": [2, 10],
        "means": [{"constant": {"value": [0.002, 0.1, 2]}}],
        "noise": "poisson",
        "loss": "normalised",
        "estimators": ["mle", "clevenson_zidek"],
        "repetitions": 2000,
    },
    "the squared bias and the variance": {
        "n": [1, 10],
        "means": [{"constant": {"norm": [0, 2]}}],
        "estimators": [{"linear": {"factor": 0.5}}],
        "measures": ["squared_bias", "variance"],
        "checks": [check("squared_bias", "linear", equals="norm^2/4"), check("variance", "linear", equals="n/4")],
        "repetitions": 2000,
    },
}
TRUTHFUL: dict[str, Config] = {
    "James-Stein, 10 repetitions": {"means": NORMS, "rules": ["james_stein", plug_in(stein)], "repetitions": 10},
    "James-Stein, 200 repetitions": {"means": NORMS, "rules": ["james_stein", plug_in(stein)], "repetitions": 200},
    "James-Stein, 1000 repetitions": {"means": NORMS, "rules": ["james_stein", plug_in(stein)], "repetitions": 1000},
    "James-Stein, n = 4, pole undeclared": {"n": 4, "means": NORMS, "rules": ["james_stein", plug_in(stein)]},
    **{
        f"hard threshold {t}{words}": {
            "means": [{"constant": {"value": [0, t + 3, t + 4, t + 5]}}],
            "rules": [{"hard_threshold": {"threshold": t}}, plug_in(hard, t=t)],
            "variance_reduction": not words,
        }
        for t in (2.15, 4)
        for words in ("", ", plain")
    },
    **{
        f"hard threshold {t}, n = 40, 1000 repetitions": {
            "n": 40,
            "means": [{"constant": {"value": [0, t, t + 3, t + 4]}}],
            "rules": [{"hard_threshold": {"threshold": t}}, plug_in(hard, t=t)],
            "repetitions": 1000,
        }
        for t in (2.15, 4)
    },
    "soft threshold, n = 40 and 1000, 1000 repetitions": {
        "n": [40, 1000],
        "priors": [{"spike_slab": {"null_share": [0.8, 0.999], "variance": 25}}, {"student_t": {"df": 5}}],
        "rules": [{"soft_threshold": {"threshold": 2}}, plug_in(soft, t=2)],
        "repetitions": 1000,
    },
    "a rare signal": {"priors": RARE, "rules": [{"linear": {"factor": 0.5}}, plug_in(half)]},
    "a rare signal, to a precision": {
        "priors": [{"spike_slab": {"null_share": 0.999, "variance": 100}}],
        "rules": [{"linear": {"factor": 0.5}}, plug_in(half)],
        "precision": {"relative_se": 0.02},
    },
    "a t prior, 5 df": {"priors": [{"student_t": {"df": 5}}], "rules": [{"linear": {"factor": 0.5}}, plug_in(half)]},
}
PLAIN = {"variance_reduction": False}
FARTHER = [{"constant": {"norm": [3, 4, 5, 6, 7]}}]
WITH_PLUS = ["james_stein", "james_stein_plus"]
OTHERS = {
    "n": [3, 10],
    "means": [{"constant": {"norm": [0, 1, 5, 7, 20]}}],
    "estimators": [
        "strawderman",
        "sure_linear",
        {"soft_threshold": {"threshold": [1, 3]}},
        {"hard_threshold": {"threshold": [1, 3]}},
    ],
}
COVERAGE: dict[str, Config] = {
    "James-Stein toward zero, plain": {"n": [3, 4, 5, 10], "estimators": ["james_stein"], **PLAIN},
    "toward the mean, plain": {"n": [4, 5, 6, 10], "estimators": [{"james_stein": {"toward": "mean"}}], **PLAIN},
    "both in one study, plain": {"n": [4, 5, 6, 10], "estimators": BOTH[1:2], **PLAIN},
    "with its positive part": {"n": [3, 10, 100], "estimators": WITH_PLUS},
    "run to a precision": {"n": [3, 10], "estimators": ["james_stein"], "precision": {"relative_se": 0.02}},
    "with its positive part, norms 3 to 7": {"n": [10], "means": FARTHER, "estimators": WITH_PLUS},
    "the same, 20,000 repetitions": {"n": [10], "means": FARTHER, "estimators": WITH_PLUS, "repetitions": 20_000},
    "six other rules, norms 0 to 20": OTHERS,
    "the same, 300 repetitions": OTHERS | {"repetitions": 300},
    "a soft threshold at 3, correlation 0.99, 300 repetitions": {
        "n": [100],
        "noise": {"equicorrelated": {"rho": 0.99}},
        "estimators": [{"soft_threshold": {"threshold": 3}}],
        "repetitions": 300,
    },
}


def coverage(seeds: int) -> pd.DataFrame:
    rows = []
    for name, config in COVERAGE.items():
        study = {
            "means": [{"constant": {"norm": [0, 2]}}],
            **({} if "precision" in config else {"repetitions": 2000}),
            **config,
        }

        def covered(seed: int, study: Config = study) -> np.ndarray:
            summary = simstudy.run(study | {"seed": seed}, jobs=1).summary
            is_covered = (summary.risk - summary.theory).abs() <= 1.96 * summary.risk_se
            return np.where(summary.risk_se.isna(), np.nan, is_covered)

        shares = 100 * np.nanmean(over_seeds(covered, seeds), axis=0)
        rows.append(
            (name, ", ".join(map(str, config["n"])), shares.size, f"{shares.min():.1f}%", f"{shares.max():.1f}%")
        )
    return pd.DataFrame(rows, columns=["Study", "n", "cases", "least coverage", "greatest coverage"])


def false_alarms(seeds: int, alpha: float) -> pd.DataFrame:
    rows = []
    for name, config in CORRECT.items():

        def verdicts(seed: int, config: Config = config) -> tuple[bool, float, int]:
            found = simstudy.run(config | {"seed": seed, "alpha": alpha}, jobs=1).checks.verdict
            return (found == "fail").any(), (found == "inconclusive").mean(), len(found)

        failed, undecided, checks = np.sum(over_seeds(verdicts, seeds), axis=0)
        p = binomtest(int(failed), seeds, alpha, alternative="greater").pvalue
        rows.append((name, round(checks / seeds), f"{undecided / seeds:.0%}", int(failed), f"{p:.2f}"))
    return pd.DataFrame(rows, columns=["Correct study", "checks", "inconclusive", f"failures in {seeds}", "binomial p"])


def truthfulness(seeds: int) -> pd.DataFrame:
    """Each rule is run as a plug-in, of which nothing is known, beside the built-in rule whose exact risk it has."""
    rows = []
    for name, config in TRUTHFUL.items():
        study = {"n": 10, **({} if "precision" in config else {"repetitions": 2000}), **config}
        rules = study.pop("rules")

        def errors(seed: int, study: Config = study, rules: list[Any] = rules) -> np.ndarray:
            both = [simstudy.run(study | {"seed": seed, "estimators": [rule]}, jobs=1).summary for rule in rules]
            return np.transpose([(found.risk - both[0].theory).abs() / found.risk_se for found in both])

        built_in, plugged = np.concatenate(over_seeds(errors, seeds)).T
        counts = [part for found in (built_in, plugged) for part in (f"{np.isnan(found).mean():.0%}", sum(found > 4.5))]
        rows.append((name, len(built_in), *counts))
    columns = ["Study", "risks", "built in: withheld", "beyond 4.5 se", "plug-in: withheld", "beyond 4.5 se "]
    return pd.DataFrame(rows, columns=columns)


def two_seeds(seeds: int, alpha: float) -> pd.DataFrame:
    rows = []
    for name in (
        "thresholds with rare events",
        "n = 4 to 100, both centres, 1e4 repetitions",
        "a plug-in with rare jumps",
        "steep smooth rules",
    ):

        def status(seed: int, config: Config = CORRECT[name]) -> int:
            pair = (simstudy.run(config | {"seed": 2 * seed + k}, jobs=1) for k in (0, 1))
            return simstudy.compare(*pair, alpha).status

        found = over_seeds(status, seeds // 2)
        rows.append((name, found.count(0), found.count(1), found.count(3)))
    return pd.DataFrame(rows, columns=["Two seeds of", "same", "different", "inconclusive"])


def one_percent(seeds: int) -> str:
    study = {"n": 10, "means": GRID, "estimators": [plug_in(stein)], "checks": claim(f"1.01 * {STEIN}")}
    caught = over_seeds(lambda seed: simstudy.run(study | {"seed": seed}, jobs=1).status == 1, seeds // 5)
    return f"A plug-in's formula that is 1% too high, over 41 norms: caught in {sum(caught)} of {len(caught)} seeds"


def power(seeds: int) -> pd.DataFrame:
    """The rules are plug-ins, since an exact risk would leave nothing to chance."""
    rows = []
    for n, repetitions, pole in ((3, 10**4, "zero"), (10, 10**3, None), (10, 10**4, None), (100, 10**4, None)):
        means = [{"constant": {"norm": 2}}]
        study = {"n": n, "means": means, "estimators": [plug_in(stein, pole=pole)], "repetitions": repetitions}

        def checked(seed: int, equals: float, study: Config = study) -> "pd.Series[Any]":
            return simstudy.run(study | {"seed": seed, "checks": claim(equals)}, jobs=1).checks.iloc[0]

        exact = simstudy.exact_risk(simstudy.JamesStein(), np.full(n, 2 / np.sqrt(n)))
        size = np.nanmedian([checked(seed, exact).detectable for seed in range(seeds, seeds + 51)])
        wrong = (exact - size, exact + size)
        caught = [
            np.mean(over_seeds(lambda seed, v=value, f=checked: f(seed, v).verdict == "fail", seeds)) for value in wrong
        ]
        rows.append((f"n = {n}, {repetitions:,} repetitions", f"{size:.2g}", *(f"{share:.0%}" for share in caught)))
    return pd.DataFrame(
        rows, columns=["James-Stein as a plug-in", "detectable", "caught if too low", "caught if too high"]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1000)
    parser.add_argument("--alpha", type=float, default=0.05)
    parser.add_argument("--no-search", action="store_true", help="leave out the false counterexamples, which are slow")
    arguments = parser.parse_args()
    print_table(coverage(arguments.seeds))
    print_table(false_alarms(arguments.seeds, arguments.alpha))
    print_table(truthfulness(arguments.seeds))
    print_table(two_seeds(arguments.seeds, arguments.alpha))
    print_table(power(arguments.seeds))
    print(one_percent(arguments.seeds))
    if not arguments.no_search:
        print_table(false_counterexamples(arguments.seeds * 2 // 5))
