"""Nothing depends on the units: with the same draws at another sigma, every figure, verdict and reason follows."""

import math
import re

import numpy as np
import pandas as pd
import pytest

import simstudy
from simstudy.engine import plan
from tests.support import block, claim, dominates, python, run, squares

SCALED = "risk|theory|gain|sure|squared_bias|estimate_variance|optimism|minimised_sure|best_fixed_risk"
UNITLESS_CHECKS = ["divergence", "df", "fdr", "shrinkage_factor", "failures"]


def stein(x, sigma):
    return x * (1 - (x.shape[-1] - 2) * sigma**2 / squares(x))


def hard(x, sigma, t):
    return x * (np.abs(x) > t * sigma)


def studies(s):
    """Each is the same problem at every s."""
    sparse = [{"sparse": {"count": 2, "value": 3 * s}}]
    rare = [{"spike_slab": {"null_share": 0.999, "variance": 100 * s * s}}]
    half = block(lambda x: x / 2, divergence_function=lambda x: np.full(len(x), 5.0))
    return {
        "measures": {
            "means": sparse,
            "estimators": ["mle", "sure_soft", "sure_linear", "hard_threshold", "fdr_threshold", "oracle"],
            "measures": ["coordinate_risk", "squared_bias", "variance", "optimism", "fdr", "power", "coverage"],
            "checks": claim("mle", 10.1 * s * s, se=0.1 * s * s) + dominates("oracle", "hard_threshold"),
        },
        "poles": {
            "n": [3, 5],
            "means": [{"constant": {"norm": [s, 5.5 * s, 9 * s]}}],
            "estimators": ["mle", "james_stein", block(stein, pole="zero")],
            "variance_reduction": True,
            "checks": dominates("mine") + claim("mine", "sigma^2 * (n - (n-2)^2 * sigma^2 * E(1/S))"),
        },
        "undeclared poles": {
            "n": [2, 4, 5],
            "means": [{"constant": {"norm": [s, 4.5 * s, 6 * s]}}],
            "estimators": [
                block(lambda x, sigma: x - sigma**2 * x / squares(x)),
                block(lambda x, sigma: x - 1e-3 * sigma**2 * x / (squares(x) - 3 * sigma**2), "sphere"),
                python(lambda x, sigma: x - sigma**2 * (x - 40 * s) / squares(x - 40 * s), "far", pole=40 * s),
            ],
            "checks": claim("mine", 40 * s * s),
        },
        "rare events": {
            "means": [{"constant": {"value": [0, 23.3 * s]}}],
            "estimators": [
                block(hard, t=[3.5, 20]),
                {"shrink": {"factor": "Phi(300*(S/sigma^2 - 18.3))"}},
                block(lambda x: x / 100, "small"),
                block(np.zeros_like, "zero"),
            ],
            "measures": ["coordinate_risk"],
            "variance_reduction": True,
        },
        "priors": {
            "priors": [*rare, {"student_t": {"df": [2, 3, 5], "scale": s}}, {"normal": {"variance": s * s}}],
            "estimators": [half, "james_stein", "isotonic"],
            "measures": ["coordinate_risk"],
            "checks": dominates("mine", "james_stein"),
        },
        "precision": {"priors": rare, "estimators": [half], "repetitions": None, "precision": {"se": s * s}},
        "mixed rows": {
            "means": sparse,
            "estimators": [block(lambda x, k: x - k * x.mean(), k=[1e-4, 0.001, 0.003, 0.01, 0.03, 0.1])],
        },
    }


def words(texts):
    return [re.sub(r"[-+]?\d[\d.e+-]*", "#", text.replace(", sigma=", "")) for text in texts]


@pytest.mark.parametrize("s", [2.0**-10, 2.0**10])
@pytest.mark.parametrize("name", studies(1))
def test_a_study_in_other_units(monkeypatch, name, s):
    monkeypatch.setattr(plan, "key_of", lambda seed, group: seed)
    runs = {
        unit: [run(**{"sigma": unit, "repetitions": 700, "seed": seed} | studies(unit)[name]) for seed in (0, 1)]
        for unit in (1.0, s)
    }
    one, other = runs[1.0][0], runs[s][0]

    def same(first, second, factor):
        np.testing.assert_allclose(second.astype(float) / factor, first.astype(float), rtol=1e-4, atol=1e-7)

    for column in one.summary.loc[:, "repetitions":]:
        same(one.summary[column], other.summary[column], s * s if re.fullmatch(f"({SCALED})(_se)?", column) else 1)
    for column in ("observed", "expected", "se", "detectable"):
        same(one.checks[column], other.checks[column], np.where(one.checks.check.isin(UNITLESS_CHECKS), 1, s * s))
    assert one.checks.verdict.tolist() == other.checks.verdict.tolist()
    assert words(one.checks.reason) == words(other.checks.reason)
    if one.withheld is not None or other.withheld is not None:
        pd.testing.assert_frame_equal(*(found.withheld[["figure", "reason", "tail_order"]] for found in (one, other)))
        same(
            one.withheld.sample_se,
            other.withheld.sample_se,
            np.where(one.withheld.figure.str.match("df|fdr|pow|cov"), 1, s * s),
        )
    for column in [] if one.coordinates is None else ["risk", "risk_se", "theory"]:
        same(one.coordinates[column], other.coordinates[column], s * s)
    first, second = (simstudy.compare(*pair).table for pair in runs.values())
    assert first.verdict.tolist() == second.verdict.tolist()
    same(first.detectable, second.detectable, np.where(first.quantity.str.match("df|fdr|power|coverage"), 1, s * s))


@pytest.mark.parametrize("s", [2.0**-10, 2.0**10])
def test_the_checks_of_a_function_in_other_units(s):
    def results(unit):
        def kinked(x):
            return np.abs(x.astype("f4") - unit) + unit * np.sin(x / unit)

        def jumps(x, sigma, size):
            return np.abs(x) + size * sigma * (x[:, :1] > 25 * sigma)

        identity = simstudy.check_stein_identity(kinked, [0, 2 * unit], unit, vectorized=True, repetitions=2000)
        sure = simstudy.monte_carlo_sure(kinked, unit * np.linspace(0, 2, 300), unit * np.linspace(1, 2, 300), probes=5)
        options = {"sigma": unit, "vectorized": True, "divergence": lambda x, sigma, size: np.sign(x).sum(axis=1)}
        audits = [simstudy.check_estimator(jumps, 4, size=size, **options).verdict for size in (0.003, 0.006, 1)]
        return [*identity.table.iloc[0][["covariance", "derivative", "se", "detectable"]], sure / unit**2], audits

    (numbers, audits), (scaled, same) = results(1.0), results(s)
    assert scaled == pytest.approx(numbers, rel=1e-9)
    assert audits == same == ["pass", "inconclusive", "fail"]


def test_the_worst_repetition_is_judged_relative_to_the_mle():
    result = run(sigma=[0.1, 10], means=[{"constant": {"value": 1}}], estimators=[{"linear": {"factor": 0.5}}])
    assert "sigma=0.1" in result.manifest["worst"]["linear(factor=0.5)"]["scenario"]
    assert math.isfinite(result.manifest["worst"]["linear(factor=0.5)"]["loss"])
