"""Where exact risks exist they decide, and where they do not, controls sharpen the checks."""

import math
import re

import numpy as np
import pytest
from scipy import stats

import simstudy
from simstudy import theory
from tests.support import GRID, block, claim, dominates, hard, run, run_plain, squares, stein, verdicts

STEIN = "(n - (n-2)^2 * E(1/S))"
HARD_5 = "2*n*(5*phi(5) + 1 - Phi(5))"


def plus(constant):
    return lambda x: x * np.maximum(1 - constant / squares(x), 0)


@pytest.mark.parametrize(("n", "constant", "risk"), [(2, 0.2, 2.000949), (10, 16.2, 10.065)])
def test_a_rule_that_is_exactly_worse_does_not_dominate(n, constant, risk):
    rules = [{"james_stein_plus": {"constant": constant}}]
    result = run(n=n, means=GRID, estimators=rules, checks=dominates("james_stein_plus"), repetitions=10_000)
    assert (result.summary.theory - risk).abs().min() < 5e-4
    found = result.checks.iloc[0]
    assert (found.check, found.verdict, found.se) == ("dominates", "fail", 0)
    assert found.observed == pytest.approx(n - result.summary.theory.max())
    assert "exact risks" in found.reason


@pytest.mark.parametrize(("n", "constant"), [(2, 0.2), (10, 16.2)])
def test_as_a_plug_in_it_does_not_pass_either(n, constant):
    study = {"n": n, "means": GRID, "estimators": [block(plus(constant))], "checks": dominates("mine")}
    found = [verdicts(run(**study, repetitions=10_000, seed=seed), "dominates")[0] for seed in range(12)]
    assert found.count("pass") <= 1  # it is worse by under 4 standard errors, which 1 seed in 25 does not show
    study["checks"] = dominates("mine", within="all")
    assert [verdicts(run(**study, repetitions=200, seed=seed), "dominates") for seed in range(2)] == [["fail"]] * 2


def test_a_gain_too_small_to_simulate_is_still_a_gain():
    result = run(means=[{"constant": {"norm": [900, 1000]}}], checks=dominates("james_stein"), repetitions=10)
    assert verdicts(result, "dominates") == ["pass"]
    assert result.checks.observed[0] == pytest.approx(64 / 900**2, rel=1e-3)
    assert "2 of 2 scenarios, and worse in none, by the exact risks" in result.checks.reason[0]


def test_equal_risks_are_not_dominance():
    result = run(estimators=[{"james_stein": {"constant": 16}}], checks=dominates("james_stein"))
    assert (verdicts(result, "dominates"), "equal" in result.checks.reason[0]) == (["inconclusive"], True)


@pytest.mark.parametrize(("repetitions", "verdict"), [(99, "inconclusive"), (2000, "pass")])
def test_exact_and_simulated_scenarios_share_a_verdict(repetitions, verdict):
    study = {"noise": ["normal", {"ar1": {"rho": 0.2}}], "checks": dominates("james_stein")}
    result = run(**study, repetitions=repetitions)
    assert verdicts(result, "dominates") == [verdict]
    assert "exact" not in result.checks.reason[0]


@pytest.mark.parametrize(
    ("mine", "over", "norms", "verdict"),
    [
        (plus(8), "mle", [0, 5, 30], "pass"),
        (plus(8), "james_stein", [0, 5, 30], "pass"),
        (stein(8), "james_stein_plus", [0, 30], "fail"),
        (stein(17), "mle", [8], "fail"),  # by 0.25, which is 13 se with the controls and 4 without
        (lambda x: x, "mle", [0], "inconclusive"),
    ],
)
def test_dominance_of_a_plug_in(mine, over, norms, verdict):
    rules = [block(mine), "james_stein", "james_stein_plus"]
    result = run(means=[{"constant": {"norm": norms}}], estimators=rules, checks=dominates("mine", over))
    assert verdicts(result, "dominates") == [verdict]


@pytest.mark.parametrize("n", [3, 10, 1000, 10**6])
@pytest.mark.parametrize(("factor", "verdict"), [(1, "pass"), (1.01, "fail"), (1 + 1e-6, "fail"), (1 - 1e-6, "fail")])
def test_a_formula_is_held_against_the_exact_risk(n, factor, verdict):
    means = [{"constant": {"norm": [0, 1, 10, 300]}}]
    result = run(n=n, means=means, checks=claim("james_stein", f"{factor!r} * {STEIN}"), repetitions=200)
    assert verdicts(result, "risk") == [verdict] * 4


def test_a_formula_is_held_against_the_simulation_too(monkeypatch):
    monkeypatch.setattr(theory, "risk", lambda rule, model: 9.0)
    assert verdicts(run(checks=claim("james_stein", 9)), "risk") == ["fail"]


def test_a_rounded_number_needs_its_error():
    def checked(**more):
        return run(means=["zero"], estimators=["james_stein_plus"], checks=claim("james_stein_plus", 1.26, **more))

    assert (verdicts(checked(), "risk"), "needs its `se`" in checked().checks.reason[0]) == (["fail"], True)
    exact = checked().summary.theory[0]
    quantile = stats.norm.isf(0.001 / 4 / 4)  # two sides, two tests, four comparisons
    assert verdicts(checked(se=abs(exact - 1.26) / quantile * 1.01), "risk") == ["pass"]
    assert verdicts(checked(se=abs(exact - 1.26) / quantile * 0.99), "risk") == ["fail"]
    assert checked(se=0.01).checks.detectable[0] == pytest.approx(0.01 * (quantile + 1.2816), rel=1e-4)


def test_a_plug_ins_formula_that_is_one_percent_wrong_is_caught():
    def status(factor, seed):
        checks = claim("mine", f"{factor} * {STEIN}")
        return run(means=GRID, estimators=[block(stein(8))], checks=checks, repetitions=10_000, seed=seed).status

    assert [status(1.01, seed) for seed in range(20)].count(1) >= 19
    assert [status(1, seed) for seed in range(5)] == [0] * 5


@pytest.mark.parametrize("prior", [False, True])
def test_the_controls_also_sharpen_the_check_of_sure(prior):
    """This SURE is too high by 0.06, which is under two plain standard errors."""
    truth = {"priors": [{"normal": {"variance": 0.01}}]} if prior else {}
    rule = block(lambda x: 0.9 * x, divergence_function=lambda x: np.full(len(x), 9.03))
    assert verdicts(run(**truth, estimators=[rule], repetitions=10_000), "sure") == ["fail"]


@pytest.mark.parametrize(("equals", "built_in", "plug_in"), [(0, "fail", "inconclusive"), (HARD_5, "pass", None)])
def test_a_threshold_that_was_never_passed(equals, built_in, plug_in):
    rules = [{"hard_threshold": {"threshold": 5}}, block(hard(5))]
    checks = claim("hard_threshold", equals) + claim("mine", equals)
    result = run(means=["zero"], estimators=rules, checks=checks, repetitions=10_000)
    assert result.summary.risk.tolist() == [0, 0]
    assert verdicts(result, "risk") == [built_in, plug_in or "inconclusive"]


def test_a_baseline_that_is_constant_can_be_checked():
    rules = [block(np.zeros_like)]
    assert verdicts(run(estimators=rules, checks=claim("mine", "norm^2")), "risk") == ["pass"]
    assert verdicts(run(estimators=rules, checks=claim("mine", "norm")), "risk") == ["fail"]


def test_controls_that_explain_all_that_was_seen_do_not_fail_a_right_formula():
    exact = simstudy.exact_risk(simstudy.HardThreshold(threshold=2.2), [7] * 10)
    study = {"means": [{"constant": {"value": 7}}], "estimators": [block(hard(2.2))], "repetitions": 10_000}
    assert verdicts(run(**study, checks=claim("mine", exact)), "risk") == ["pass"]
    assert verdicts(run(**study, checks=claim("mine", exact + 0.1)), "risk") == ["fail"]


@pytest.mark.parametrize("truth", [{"means": ["zero"]}, {"priors": [{"laplace": {"scale": 0.1}}]}])
def test_a_steep_smooth_rule_does_not_fail_the_check_of_sure(truth):
    rules = [{"shrink": {"factor": "Phi(1000*(S-18.3))"}}]
    results = [run(**truth, estimators=rules, repetitions=10_000, seed=seed) for seed in range(20)]
    assert all(result.passed for result in results)
    for found in (result.summary.iloc[0] for result in results):
        assert math.isnan(found.sure_se) or abs(found.sure - found.risk) < 4.5 * (found.sure_se + found.risk_se)


def test_a_missed_jump_of_a_spherical_rule_is_not_a_failure():
    rules = [{"shrink": {"factor": "(1 + (S-900)/abs(S-900))/2"}}]
    study = {"n": 3, "means": [{"constant": {"norm": 33.1}}], "estimators": rules, "repetitions": 1000}
    assert all(run(**study, seed=seed).passed for seed in range(12))


def test_each_failure_says_what_decided_it():
    def reason(equals, **more):
        return run(means=["zero"], checks=claim("james_stein", equals, **more)).checks.reason[0]

    assert reason("2 + 1e-6") == "the exact risk is 2: off by -1e-06"
    assert reason(2.1, se=0.01) == "the exact risk is 2: off by -0.1"
    assert re.fullmatch(
        r"the exact risk is 2: off by -1. The simulation is off by -\S+, or \d\d.\d standard errors", reason("3")
    )
    assert reason(2, expect="fail") == "was expected to fail, but held: it agrees with the exact risk, 2"


def test_a_small_gain_that_rare_events_could_explain_does_no_harm():
    """Far away the gain is 0.006, with an se of 0.0002."""
    result = run(means=[{"constant": {"norm": [0, 100]}}], estimators=[block(stein(8))], checks=dominates("mine"))
    assert result.checks.reason[0].startswith("better than mle in 1 of 2 scenarios")


def test_equal_exact_risks_show_no_gain():
    result = run(estimators=[{"james_stein": {"constant": 16}}], checks=dominates("james_stein"))
    assert result.checks.observed[0] == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(("mine", "over"), [("heavy", "infinite"), ("infinite", "heavy"), ("light", "heavy")])
def test_a_heavy_tail_on_either_side_leaves_dominance_open(mine, over):
    """A tail that is only known to be heavy may itself have no mean."""
    rules = [
        block(lambda x: x + np.abs(x - 0.3) ** -0.45, "heavy"),
        block(lambda x: x - 1 / x, "infinite"),
        block(lambda x: x / 2, "light"),
    ]
    result = run(estimators=rules, checks=dominates(mine, over))
    assert verdicts(result, "dominates") == ["inconclusive"]


def test_a_rule_that_failed_dominates_nothing_whatever_its_exact_risk():
    class Fussy(simstudy.Spherical):
        def shrinkage(self, s, n):
            return np.where(np.round(s, 2) == 12.34, np.nan, 8 / (s + 1))

    for checks in (dominates("Fussy"), dominates("james_stein", "Fussy"), claim("Fussy", 5)):
        result = run(estimators=[Fussy(), "james_stein"], checks=checks, repetitions=20_000)
        assert result.checks.verdict[:2].tolist() == ["fail", "inconclusive"]


def test_the_controlled_and_the_plain_mean_share_alpha():
    found = run_plain(
        n=3000, estimators=[block(stein(100))], checks=claim("mine", "n - 100 * (2*(n-2) - 100) * E(1/S)")
    )
    check = found.checks.iloc[0]
    slack = 2 * math.log(3000 * 4000 + 1) * math.log(2 / 0.0005) / 4000
    assert check.se < found.summary.risk_se[0] / 100
    assert check.detectable == pytest.approx(slack + 1.2816 * check.se)


def test_a_pre_test_that_is_seldom_passed_in_many_dimensions():
    exact = 400 * stats.chi2.sf(514, 402)
    study = {"n": 400, "means": ["zero"], "checks": claim("mine", exact), "repetitions": 10_000}
    for seed in range(6):
        result = run(**study, estimators=[block(lambda x: x * np.where(squares(x) > 514, 1, 1e-6))], seed=seed)
        assert result.status != 1
        assert not abs(result.summary.risk[0] - exact) > 4.5 * result.summary.risk_se[0]


def test_a_constant_loss_can_be_checked_under_any_noise():
    result = run(noise={"student_t": {"df": 3}}, estimators=[block(np.zeros_like)], checks=claim("mine", "norm^2"))
    assert verdicts(result, "risk") == ["pass"]


def test_a_rule_that_is_far_better_than_a_heavy_tailed_one_is_still_undecided():
    rules = [block(lambda x: x / 2), block(lambda x: 99 + stein(2)(x), "heavy")]
    result = run(n=4, estimators=rules, checks=dominates("mine", "heavy"))
    assert (verdicts(result, "dominates"), "heavy tail" in result.checks.reason[0]) == (["inconclusive"], True)


def test_an_infinite_risk_is_worse_than_any_that_has_a_variance():
    result = run(estimators=[block(lambda x: x - 1 / x), "tweedie"], checks=dominates("mine", "tweedie"))
    assert verdicts(result, "dominates") == ["fail"]


def test_dominance_is_only_as_sharp_as_its_bluntest_scenario():
    result = run(sigma=[1, 100], estimators=[block(lambda x: x)], checks=dominates("mine"))
    assert result.checks.detectable[0] > 100
