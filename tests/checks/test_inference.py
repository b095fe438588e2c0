"""The tests behind the verdicts, on samples whose law is known."""

import math

import numpy as np
import pytest
from scipy import optimize, stats

from simstudy.checks.inference import Doubt, acceptance, judge, judge_heavy, skewed_against, with_error_of
from simstudy.engine.moments import Estimate
from simstudy.engine.tails import Tail
from tests.support import claim, run


def test_with_no_skew_the_range_is_students():
    assert acceptance(Estimate(11, 0, 1, 0), 0.01) == pytest.approx(stats.t.interval(0.99, 10))


@pytest.mark.parametrize("skew", [0.02, 0.1, 0.2])
def test_halls_correction_widens_the_side_on_which_a_skewed_sample_falls_short(skew):
    near = stats.t.isf(0.0005, 9999 / (1 + 7500 * skew**2))
    far = optimize.brentq(lambda t: t + skew * t**2 / 3 + skew**2 * t**3 / 27 + skew / 6 + near, -99, 0)
    assert acceptance(Estimate(10_000, 0, 1, skew), 0.001) == pytest.approx((far, near), rel=0.01)
    assert acceptance(Estimate(10_000, 0, 1, -skew), 0.001) == pytest.approx((-near, -far), rel=0.01)


def test_skewed_samples_fail_no_more_often_than_alpha(rng):
    """With Student's limits alone, 1.4% of them fall short."""
    samples = rng.chisquare(1, (20_000, 200)) - 1
    errors = zip(samples.mean(axis=1), stats.sem(samples, axis=1), stats.skew(samples, axis=1) / 200**0.5, strict=True)
    short = [mean < se * acceptance(Estimate(200, mean, se, skew), 0.01)[0] for mean, se, skew in errors]
    assert np.mean(short) < 0.0065


@pytest.mark.parametrize(
    ("error", "slack", "verdict", "reason"),
    [
        (Estimate(99, 50, 1, 0), 0, "inconclusive", "too few"),
        (Estimate(100, 50, 2, 0), 0, "fail", "off by +50, or 25.0 standard errors"),
        (Estimate(100, 50, 2, 0, is_explained=True), 0, "fail", "off by +50"),
        (Estimate(10**6, 0, 1, -0.26), 0, "inconclusive", "dominate"),
        (Estimate(10**6, -3.2, 1, 0), 0, "pass", ""),
        (Estimate(10**6, -3.4, 1, 0), 0, "fail", "off by -3.4"),
        (Estimate(10**6, 3.4, 1, 0), 3.5, "inconclusive", Doubt.SUSPECT),
        (Estimate(10**6, 3.6, 1, 0), 3.5, "fail", ""),
        (Estimate(10**6, 0.9e-8, 0, 0), 0, "pass", "equal to rounding"),
        (Estimate(10**6, 1.1e-8, 0, 0), 0, "fail", ""),
        (Estimate(10**6, 0, 1, 0.24), 0, "pass", ""),
        (Estimate(10**6, 0, 1, 0.26), 0, "inconclusive", "dominate"),
        (Estimate(10**6, 30, 1, 0.26), 0, "inconclusive", Doubt.SUSPECT),
        (Estimate(10**6, 80, 1, 0.26), 0, "fail", ""),
        (Estimate(10**6, 290, 1, 0.26), 100, "inconclusive", Doubt.SUSPECT),
        (Estimate(10**6, 1, math.inf, 0), 0, "inconclusive", "overflow"),
    ],
)
def test_each_verdict(error, slack, verdict, reason):
    found = judge(error, 0.001, 10.0, slack)
    assert (found.verdict, reason in found.reason) == (verdict, True)


def test_what_is_detectable():
    skewed = Estimate(10**6, 0, 2, 0.3)
    gross = 4 * 2 * (1.2816 - acceptance(skewed, 0.001)[0])
    assert judge(skewed, 0.001, 1, passes_skew=True).detectable == pytest.approx(gross + 2 * 1.2816, rel=1e-4)
    assert judge(Estimate(10**6, 0, 2, 0), 0.001, 1).detectable == pytest.approx(2 * (3.2905 + 1.2816), rel=1e-4)
    assert judge(Estimate(10**6, 0, 2, 0), 0.001, 1, 50).detectable == pytest.approx(50 + 2 * 1.2816, rel=1e-4)


@pytest.mark.parametrize("order", [1.1, 1.5, 2])
def test_pareto_samples_are_never_grossly_wrong_until_they_are_shifted(rng, order):
    samples = rng.pareto(order, (3000, 300)) - 1 / (order - 1)
    errors = [Estimate(300, mean, se, 0) for mean, se in zip(samples.mean(1), stats.sem(samples, axis=1), strict=True)]
    assert {judge_heavy(error, 0.01, Tail(order), 0).verdict for error in errors} == {"inconclusive"}
    gross = stats.t.isf(0.005, 100) + 3 * math.sqrt(math.log(200)) / (order - 1) + 3 * 2
    verdicts = [judge_heavy(Estimate(100, -gross * k, 1, 0), 0.01, Tail(order), 2).verdict for k in (0.99, 1.01)]
    assert verdicts == ["inconclusive", "fail"]
    assert judge_heavy(Estimate(99, 1e9, 1, 0), 0.01, Tail(order), 0).verdict == "inconclusive"


def test_the_difference_of_two_estimates():
    found = with_error_of(Estimate(100, 7, 3, 0.2), Estimate(50, 2, 4, 0.1))
    assert found[:4] == pytest.approx((50, 5, 5, (0.2 * 27 - 0.1 * 64) / 125))
    assert [skewed_against(Estimate(9, mean, 1, 0.1), 0.2).skew for mean in (-1, 1)] == [0.2, -0.2]
    assert skewed_against(Estimate(9, -1, 1, -0.3), 0.2).skew == 0.3


def test_a_study_shares_its_alpha_among_all_its_comparisons():
    result = run(n=[10**6, 10**6 + 1], estimators=["mle"], checks=claim("mle", "n"), alpha=0.01, repetitions=10**5)
    found = result.checks[result.checks.check == "theory"].iloc[0]
    assert found.detectable / found.se == pytest.approx(stats.norm.isf(0.01 / 8 / 2) + 1.2816, rel=2e-3)


@pytest.mark.parametrize(
    "changes",
    [
        {"noise": {"student_t": {"df": 5}}, "estimators": ["mle"]},
        {"priors": [{"student_t": {"df": 5}}], "estimators": [{"linear": {"factor": 0.9}}]},
    ],
    ids=["noise", "prior"],
)
def test_where_the_skewness_is_infinite_the_samples_is_not_trusted(changes):
    """At 200 repetitions the skewness is taken as 200^(-1/4), which is beyond the limit, whatever the sample shows."""
    checks = run(**changes, sigma={"from": 1, "to": 1.1, "steps": 50}, repetitions=200).checks
    assert set(checks.verdict[checks.check == "theory"]) == {"inconclusive"}
    checks = run(**changes, sigma={"from": 1, "to": 1.1, "steps": 50}, repetitions=20_000).checks
    assert (checks.verdict[checks.check == "theory"] == "pass").mean() > 0.6
