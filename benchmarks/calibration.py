"""Can the verdicts be trusted? Over many seeds: coverage, false alarms, and power at the size `detectable`."""

import argparse
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import binomtest

import simstudy
from benchmarks.tables import print_table

Config = dict[str, Any]
NORMS = [{"constant": {"norm": [0, 2, 5]}}]
BOTH = ["mle", {"james_stein": {"toward": ["zero", "mean"]}}, "james_stein_plus"]
THRESHOLDS = [{"soft_threshold": {"threshold": [1, 3, 4]}}, {"hard_threshold": {"threshold": [1, 3, 4]}}]
ONE = {"n": 10, "means": ["zero"], "estimators": ["james_stein"]}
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
    "control variates": {
        "n": [4, 100],
        "means": NORMS,
        "estimators": BOTH,
        "variance_reduction": True,
        "repetitions": 2000,
    },
    "run to a precision": {"n": [4, 10], "means": NORMS, "estimators": BOTH, "precision": {"relative_se": 0.02}},
}
COVERAGE: dict[str, Config] = {
    "toward zero": {"n": [3, 4, 5, 10], "estimators": ["james_stein"]},
    "toward the mean": {"n": [4, 5, 6, 10], "estimators": [{"james_stein": {"toward": "mean"}}]},
    "both in one study": {"n": [4, 5, 6, 10], "estimators": BOTH[1:2]},
    "control variates": {
        "n": [3, 10, 100],
        "estimators": ["james_stein", "james_stein_plus"],
        "variance_reduction": True,
    },
    "run to a precision": {"n": [3, 10], "estimators": ["james_stein"], "precision": {"relative_se": 0.02}},
}


def over_seeds(measure: Callable[[int], Any], seeds: int) -> list[Any]:
    return list(Parallel(n_jobs=-1, batch_size=25)(delayed(measure)(seed) for seed in range(seeds)))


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
            return ((summary.risk - summary.theory).abs() <= 1.96 * summary.risk_se).to_numpy()

        shares = 100 * np.mean(over_seeds(covered, seeds), axis=0)
        rows.append(
            (name, ", ".join(map(str, config["n"])), shares.size, f"{shares.min():.1f}%", f"{shares.max():.1f}%")
        )
    return pd.DataFrame(rows, columns=["James-Stein", "n", "cases", "least coverage", "greatest coverage"])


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


def power(seeds: int) -> pd.DataFrame:
    rows = []
    for estimator, n, repetitions in (
        ("mle", 10, 1000),
        ("james_stein", 3, 10**4),
        ("james_stein", 10, 10**4),
        ("james_stein_plus", 100, 10**5),
    ):
        study = {"n": n, "means": [{"constant": {"norm": 2}}], "estimators": [estimator], "repetitions": repetitions}

        def checked(seed: int, equals: float, study: Config = study) -> "pd.Series[Any]":
            check = {"risk": {"estimator": study["estimators"][0], "equals": equals}}
            return simstudy.run(study | {"seed": seed, "checks": [check]}, jobs=1).checks.iloc[0]

        exact = simstudy.run(study).summary.theory[0]
        size = np.nanmedian([checked(seed, exact).detectable for seed in range(seeds, seeds + 51)])
        wrong = (exact - size, exact + size)
        caught = [
            np.mean(over_seeds(lambda seed, v=value, f=checked: f(seed, v).verdict == "fail", seeds)) for value in wrong
        ]
        rows.append(
            (f"{estimator}, n = {n}, {repetitions:,} repetitions", f"{size:.2g}", *(f"{share:.0%}" for share in caught))
        )
    return pd.DataFrame(rows, columns=["Check", "detectable", "caught if too low", "caught if too high"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1000)
    parser.add_argument("--alpha", type=float, default=0.05)
    arguments = parser.parse_args()
    print_table(coverage(arguments.seeds))
    print_table(false_alarms(arguments.seeds, arguments.alpha))
    print_table(power(arguments.seeds))
