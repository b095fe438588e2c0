"""Every built-in formula against simulation, with negative controls that must fail."""

from typing import Any

import pandas as pd

from simstudy.api.study import run
from simstudy.checks.lemma import Findings
from simstudy.storage.verdicts import PASS, VERDICTS, worst_of

_FIXED = {"means": [{"constant": {"norm": [0, 3]}}, {"sparse": {"count": 1, "value": 4}}]}
_PRIORS = {
    "priors": [
        {"normal": {"mean": [0, 1], "variance": 3}},
        {"spike_slab": {"null_share": 0.8, "variance": 9}},
        {"discrete": {"points": [-2, 3]}},
        {"normal_mixture": {"weights": [2, 1], "means": [0, 4], "variances": [1, 0.5]}},
        "laplace",
        {"student_t": {"df": 10}},
        {"uniform": {"low": -2, "high": 4}},
    ]
}
_SPHERICAL = [
    "mle",
    {"james_stein": {"toward": ["zero", "mean", 1]}},
    {"james_stein_plus": {"toward": ["zero", "mean"]}},
    {"james_stein": {"constant": 1.5}},
    {"linear": {"factor": 0.6, "toward": ["zero", "mean"]}},
    {"sure_linear": {"toward": ["zero", "mean"]}},
    "strawderman",
    {"shrink": {"factor": "1 - (n-2)*sigma^2/(S + 1)"}},
]
_THRESHOLDS = [{"soft_threshold": {"threshold": 1.2}}, {"hard_threshold": {"threshold": 1.2}}]
_COORDINATEWISE = [*_THRESHOLDS, {"limited_translation": {"variance": 2}}, "oracle"]


def _control(estimator: str, formula: str, **more: Any) -> dict[str, Any]:
    check = {"risk": {"estimator": estimator, "equals": formula, "expect": "fail"}}
    return {"n": 10, **_FIXED, "estimators": [estimator], "checks": [check], **more}


STUDIES: dict[str, dict[str, Any]] = {
    "spherical rules, fixed means": {"n": [4, 10, 1000], **_FIXED, "estimators": _SPHERICAL},
    "spherical rules, priors": {"n": [5, 20], **_PRIORS, "estimators": _SPHERICAL},
    "James-Stein at n = 3": {"n": 3, **_FIXED, "estimators": ["james_stein", "james_stein_plus"]},
    "positive part at n = 1 and 2": {"n": [1, 2], **_FIXED, "estimators": [{"james_stein_plus": {"constant": 1}}]},
    "thresholds and the oracle": {"n": 20, **_FIXED, **_PRIORS, "estimators": _COORDINATEWISE},
    "correlated noise": {
        "n": 20,
        **_FIXED,
        "noise": [{"ar1": {"rho": 0.6}}, {"equicorrelated": {"rho": 0.4}}],
        "estimators": ["mle", *_COORDINATEWISE],
    },
    "unequal variances": {
        "n": 20,
        **_FIXED,
        "priors": ["normal"],
        "noise": {"unequal": {"low": 0.5, "high": 2}},
        "estimators": ["mle", "oracle", *_THRESHOLDS],
    },
    "estimated variance": {
        "n": [4, 20],
        **_FIXED,
        "noise": {"estimated": {"df": 8}},
        "estimators": [{"james_stein": {"toward": ["zero", "mean"]}}],
    },
    "t noise": {
        "n": 20,
        **_FIXED,
        "noise": {"student_t": {"df": 12}},
        "estimators": ["mle", {"linear": {"factor": 0.5}}],
    },
    "a known covariance": {
        "n": 10,
        **_FIXED,
        "noise": [{"ar1": {"rho": 0.6}}, {"unequal": {"low": 0.5, "high": 2}}],
        "estimators": ["berger", {"bock": {"constant": 3}}],
    },
    "a given centre, and a fitted normal prior": {
        "n": 6,
        **_FIXED,
        "priors": [{"normal": {"mean": 1}}],
        "estimators": [
            {"james_stein": {"toward": [{"values": [1, 0, 2, 0, 3, 0]}, {"design": [[1, k] for k in range(6)]}]}},
            {"normal_prior": {"toward": ["zero", "mean"]}},
        ],
    },
    "weighted loss": {
        "n": 10,
        **_FIXED,
        "loss": {"weighted": {"weights": list(range(1, 11))}},
        "estimators": ["mle", "james_stein", "berger", "bock", *_THRESHOLDS],
    },
    "absolute loss": {
        "n": 10,
        **_FIXED,
        "priors": [{"normal": {"mean": 1}}],
        "loss": "absolute",
        "estimators": ["mle", {"linear": {"factor": 0.6}}],
    },
    "counts": {
        "n": 10,
        "sigma": 1,
        "means": [{"constant": {"value": 2}}, {"decay": {"rate": 1, "norm": 9}}],
        "noise": "poisson",
        "loss": "normalised",
        "estimators": ["mle", "clevenson_zidek", {"linear": {"factor": 0.6}}],
    },
    "selection": {
        "n": 20,
        "repetitions": 20_000,
        "priors": ["laplace"],
        "estimators": ["oracle"],
        "measures": [{"selected_bias": {"top": 2}}],
    },
    "ridge": {
        "n": 30,
        "means": [{"regression": {"coefficients": [2, -1], "columns": 8, "correlation": 0.5}}],
        "estimators": [{"ridge": {"penalty": [0, 10]}}],
    },
    "spline and isotonic regression": {
        "n": 50,
        "means": [{"signal": {"name": "heavisine", "norm": 20}}],
        "estimators": [{"smoothing_spline": {"penalty": [1, 100]}}, "isotonic"],
    },
    "singular value threshold": {
        "n": 24,
        "repetitions": 20_000,
        "means": [{"low_rank": {"rows": 4, "rank": 1, "norm": 10}}],
        "estimators": [{"singular_value_threshold": {"penalty": 5}}],
    },
    "textbook Tweedie": {
        "n": 300,
        "repetitions": 20_000,
        "priors": ["normal"],
        "estimators": [{"tweedie": {"degree": 3, "safeguards": False}}],
    },
    "Benjamini-Hochberg": {
        "n": 50,
        "means": ["zero", {"sparse": {"count": 10, "value": 4}}],
        "estimators": [{"fdr_threshold": {"null_share": [1, 0.8]}}],
    },
    "the formula language": {
        "n": [3, 10],
        **_FIXED,
        "estimators": ["james_stein"],
        "checks": [{"risk": {"estimator": "james_stein", "equals": "sigma^2 * (n - (n-2)^2 * sigma^2 * E(1/S))"}}],
    },
    "control: (n - 2) not squared": _control("james_stein", "n - (n-2) * E(1/S)", sigma=1),
    "control: sigma forgotten": _control("james_stein", "n - (n-2)^2 * E(1/S)"),
    "control: positive part ignored": _control("james_stein_plus", "n - (n-2)^2 * E(1/S)", sigma=1, means=["zero"]),
    "control: 1% too high": _control("mle", "1.01 * n * sigma^2", repetitions=10**6),
    "control: no dominance at n = 2": {
        "n": 2,
        "means": [{"constant": {"norm": [0, 6]}}],
        "estimators": [{"james_stein_plus": {"constant": 1}}],
        "checks": [{"dominates": {"estimator": "james_stein_plus", "expect": "fail"}}],
    },
}


def verify(jobs: int | None = None, seed: int = 0) -> Findings:
    """Check every built-in formula against simulation.

    The chance of any false failure is 0.001. Here even an automatic check must be conclusive.
    """
    shared = {"seed": seed, "sigma": 1.5, "repetitions": 200_000, "alpha": 0.001 / len(STUDIES)}
    rows = [_row_of(name, run(shared | study, jobs).checks) for name, study in STUDIES.items()]
    return Findings(pd.DataFrame(rows))


def _row_of(study: str, checks: pd.DataFrame) -> dict[str, Any]:
    """Sum up one study's checks: their counts, their worst verdict, and the first reason for that."""
    counts = {verdict: int((checks.verdict == verdict).sum()) for verdict in VERDICTS}
    verdict = worst_of(checks.verdict)
    first = checks[checks.verdict == verdict].iloc[0]
    reason = "" if verdict == PASS else f"{first.check}, {first.estimator}, {first.scenario}: {first.reason}"
    return {"study": study, "checks": ", ".join(checks.check.unique()), **counts, "verdict": verdict, "reason": reason}
