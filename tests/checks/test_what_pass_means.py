"""A pass says that something was established, and names the estimators of which nothing was."""

import numpy as np
import pytest

import simstudy
from tests.support import block, claim, dominates, python, row, run, squares, stein, verdicts


def divergence(x):
    return 4 - 4 / squares(x)[:, 0]


def test_a_gross_error_fails_under_a_heavy_tail():
    rule = block(stein(2), divergence_function=lambda x: np.full(len(x), 1e6))
    result = run(n=4, means=["zero"], estimators=["mle", rule], repetitions=10_000)
    assert np.isnan(row(result, "mine").risk_se)
    assert verdicts(result, "sure") == ["pass", "fail"]
    assert "Verdict: FAIL" in repr(result)


@pytest.mark.parametrize(("equals", "verdict"), [(2, "inconclusive"), (2.3, "inconclusive"), (6, "fail")])
def test_only_a_gross_error_does(equals, verdict):
    result = run(n=4, means=["zero"], estimators=[block(stein(2))], checks=claim("mine", equals), repetitions=10_000)
    assert verdicts(result, "risk") == [verdict]


@pytest.mark.parametrize("df", [2.05, 2.5, 4])
def test_a_very_heavy_tail_raises_no_false_alarm(df):
    sigmas = {"from": 1, "to": 2, "steps": 200}
    result = run(sigma=sigmas, noise={"student_t": {"df": df}}, estimators=["mle"], repetitions=1000, alpha=0.5)
    assert set(result.checks.verdict) == {"inconclusive"}


def test_a_grossly_worse_rule_does_not_dominate_under_a_heavy_tail():
    result = run(noise={"student_t": {"df": 4}}, estimators=[block(lambda x: x + 5)], checks=dominates("mine"))
    assert verdicts(result, "dominates") == ["fail"]


def test_the_verdict_names_the_estimators_of_which_it_says_nothing():
    rules = ["mle", block(stein(2), "heavy", divergence_function=divergence), "tweedie"]
    result = run(n=4, means=["zero"], estimators=rules)
    line = repr(result).splitlines()[-1]
    assert line.startswith("Verdict: PASS")
    assert line.endswith(". Every check was inconclusive for heavy. No check applies to tweedie")
    assert repr(run()).endswith("(family-wise alpha 0.001)")


@pytest.mark.parametrize("changes", [{"repetitions": 10}, {"estimators": ["tweedie"]}])
def test_a_study_with_no_conclusive_check_has_not_passed_a_test(changes):
    with pytest.raises(AssertionError, match="nothing could be checked"):
        run(**changes).assert_passed()


def toward(centre):
    def rule(x):
        deviations = x - centre(x)
        return x - 7 / squares(deviations) * deviations

    return rule


class Pooled(simstudy.Estimator):
    def fit(self, x, sigma):
        return simstudy.Fit(x - 0.1 * x.mean(axis=0))


class PooledSpherical(simstudy.Spherical):
    def shrinkage(self, s, n):
        return (n - 2) / s.mean()


MIXING = {
    "no axis": block(toward(np.mean)),
    "the number of rows for n": block(lambda x: x * (1 - (len(x) - 2) / squares(x))),
    "a pooled threshold": block(lambda x: x * (np.abs(x) > 3 * np.abs(x).mean())),
    "the first row": block(lambda x: x - 0.1 * x[0]),
    "random": block(lambda x, rng: toward(np.mean)(x) + 0.1 * rng.standard_normal(x.shape)),
    "needs many rows": block(lambda x: x + 0 * np.partition(x, 30, axis=0)[30]),
    "the size of the block for n": block(lambda x: x * (np.abs(x) > np.sqrt(2 * np.log(x.size)))),
    "one coin for all rows": block(lambda x, rng: x if rng.random() < 0.5 else stein(8)(x)),
    "one noise for all rows": block(lambda x, rng: x + rng.standard_normal(10) + rng.standard_normal(x.shape) / 2),
    "a subclass": Pooled(label="mine"),
    "a spherical subclass": PooledSpherical(label="mine"),
}


@pytest.mark.parametrize("name", MIXING)
def test_rows_that_are_not_independent_fail_the_run(name):
    rules = [MIXING[name], {"james_stein": {"toward": "mean"}}]
    checks = dominates("mine", "james_stein") + dominates("james_stein", "mine") + claim("mine", 2)
    study = {"means": [{"constant": {"value": 5}}], "measures": ["coordinate_risk", "variance"], "checks": checks}
    result = run(estimators=rules, **study)
    assert (result.status, verdicts(result, "rows")) == (1, ["fail"])
    assert "not independent" in repr(result)
    assert set(result.checks.verdict[result.checks.requested]) == {"inconclusive"}
    figures = result.summary.loc[:, "risk":].drop(columns=["fallbacks", "failures"])
    assert figures.iloc[0].isna().all()
    assert result.coordinates.risk.isna().tolist() == [True] * 10 + [False] * 10
    assert result.summary.risk[1] == pytest.approx(3, abs=0.3)
    assert "mine" not in result.manifest["worst"]


def test_rows_that_are_mixed_in_one_scenario_are_distrusted_in_all():
    rule = block(lambda x: x - x.mean() * (x.shape[1] == 10))
    result = run(n=[5, 10], estimators=[rule, "mle"])
    assert (verdicts(result, "rows"), result.summary.risk.isna().tolist()) == (["fail"], [True, False] * 2)


def test_pooling_that_shows_only_at_the_scenarios_own_means():
    def rule(x):
        is_kept = np.abs(x) > 100
        return np.where(is_kept, x[is_kept].mean() if is_kept.any() else 0, 0)

    assert verdicts(
        run(n=4000, means=[{"constant": {"value": 200}}], estimators=[block(rule)], repetitions=9), "rows"
    ) == ["fail"]


def test_pooling_the_estimated_sigmas_is_a_dependence():
    rule = block(lambda x, sigma: x * (np.abs(x) > np.mean(sigma)))
    assert verdicts(run(noise={"estimated": {"df": 5}}, estimators=[rule]), "rows") == ["fail"]


def converging(x):
    """Stops when the whole block has converged."""
    estimate = x
    while np.abs(step := (x / 2 - estimate) / 2).max() > 1e-5:
        estimate = estimate + step
    return estimate


def expectation_maximisation(x):
    variance = np.ones((len(x), 1))
    while True:
        factor = variance / (variance + 1)
        variance, before = np.mean((factor * x) ** 2, axis=1, keepdims=True) + factor, variance
        if np.abs(variance - before).max() < 1e-4:
            return factor * x


def guarded(x):
    assert np.abs(x).max() < 9
    return x / 2


APART = {
    "with an axis": toward(lambda x: x.mean(axis=1, keepdims=True)),
    "single precision": lambda x: x.astype("f4") @ np.full((10, 10), 0.1, "f4"),
    "iterative": converging,
    "slowly iterative": expectation_maximisation,
    "seldom random": lambda x, rng: x * (rng.random((len(x), 1)) > 0.02),
    "random": lambda x, rng: x * rng.random((len(x), 1)),
    "draws that depend on the data": lambda x, rng: rng.gamma(np.abs(x) + 0.1) - rng.poisson(np.abs(x)),
    "one of two values at random": lambda x, rng: x * rng.integers(2, size=(len(x), 1)),
    "refuses large values": guarded,
    "with sigma": lambda x, sigma: x * (np.abs(x) > sigma),
}


@pytest.mark.parametrize("name", APART)
@pytest.mark.parametrize("repetitions", [1, 200])
def test_independent_rows_are_not_accused(name, repetitions):
    study = {"means": [{"constant": {"norm": {"from": 0, "to": 3, "steps": 20}}}], "repetitions": repetitions}
    assert run(estimators=[block(APART[name])], noise=["normal", {"estimated": {"df": 5}}], **study).passed


@pytest.mark.parametrize("vectorized", [False, True])
def test_the_probes_cost_a_few_rows_for_each_scenario(vectorized):
    rows = []

    def counted(x):
        rows.append(x.size // 10)
        return x / 2

    means = [{"constant": {"norm": [1, 2, 3]}}]
    run(means=means, estimators=[python(counted, vectorized=vectorized)], repetitions=500)
    once, each = (84, 16) if vectorized else (10, 6)
    first, last = (128, 116) if vectorized else (4, 20)  # the units of the spot checks
    assert sum(rows) == 3 * (500 + each + first) + once + last
