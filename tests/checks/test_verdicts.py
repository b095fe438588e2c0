import numpy as np
import pytest
from scipy import stats

import simstudy
from simstudy import theory
from simstudy.estimators.forms import Capped, SphericalForm
from simstudy.estimators.spherical import JamesStein
from tests.support import run, run_plain, verdicts

SEEDS = {"from": 1, "to": 2, "steps": 1000}  # each sigma has a stream of its own, and the problem is the same


def risk(equals, **more):
    return [{"risk": {"estimator": "james_stein", "equals": equals, **more}}]


def test_the_lectures_slip_fails_at_ten_and_hides_at_three():
    result = run(n=[3, 10], checks=risk("n - (n-2) * E(1/S)"))
    assert verdicts(result, "risk") == ["pass", "fail"]
    with pytest.raises(AssertionError, match=r"(?s)FAIL  risk  james_stein.*n=10.*standard errors.*Verdict: FAIL"):
        result.assert_passed()
    assert verdicts(run(n=[3, 10], checks=risk("n - (n-2) * E(1/S)", expect="fail")), "risk") == ["fail", "pass"]
    run(n=[3, 10], checks=risk("n - (n-2) * E(1/S)", expect="fail", where={"n": {"from": 4}})).assert_passed()


def test_a_printed_numbers_own_error_counts():
    assert verdicts(run(means=["zero"], checks=risk(2.5)), "risk") == ["fail"]
    assert verdicts(run(means=["zero"], checks=risk(2.5, se=0.3)), "risk") == ["pass"]


@pytest.mark.parametrize(
    ("check", "target", "value", "changes"),
    [
        ("theory", (theory, "risk"), lambda rule, model: 9.0, {}),
        ("sure", (JamesStein, "decay"), lambda self, s, n, g: 0 * g, {"n": 8}),
        ("divergence", (JamesStein, "decay"), lambda self, s, n, g: 0 * g, {"n": 8}),
        ("sure", (JamesStein, "form"), lambda self, n, sigma: SphericalForm(0, 1, n - 2, Capped(n - 2)), {}),
        ("theory", (JamesStein, "capped"), lambda self, n: Capped(n + 2), {}),
        ("df", (theory, "degrees_of_freedom"), lambda rule, model: 0.5, {"estimators": ["hard_threshold"]}),
        (
            "fdr",
            (theory, "false_discovery_rate"),
            lambda rule, model: 0.2,
            {"estimators": ["fdr_threshold"], "means": ["zero"]},
        ),
        ("shrinkage_factor", (JamesStein, "constant_in"), lambda self, n: float(n), {"priors": ["normal"]}),
    ],
)
def test_each_automatic_check_can_fail(monkeypatch, check, target, value, changes):
    changes = {"estimators": ["james_stein"], **changes}
    assert verdicts(run(**changes), check) == ["pass"]
    monkeypatch.setattr(*target, value)
    result = run(**changes)
    assert (verdicts(result, check), result.status) == (["fail"], 1)


@pytest.mark.parametrize(
    ("estimator", "over", "norms", "expected"),
    [
        ("james_stein", "mle", [0, 3, 1000], "pass"),
        ("james_stein_plus", "james_stein", [0, 5, 6, 7, 30], "pass"),
        ("james_stein", "james_stein_plus", [0, 30], "fail"),
        ("linear", "mle", [0, 30], "fail"),
        ("james_stein_plus", "james_stein", [30], "inconclusive"),
    ],
)
def test_dominance(estimator, over, norms, expected):
    estimators = ["james_stein", "james_stein_plus", {"linear": {"factor": 0.5}}]
    result = run(
        n=[4, 10],
        means=[{"constant": {"norm": norms}}],
        estimators=estimators,
        checks=[{"dominates": {"estimator": estimator, "over": over, "within": "scenarios"}}],
    )
    assert verdicts(result, "dominates") == [expected] * 2
    assert result.status == {"pass": 0, "fail": 1, "inconclusive": 3}[expected]


def test_intervals_cover_at_small_n():
    """The standard error of each coverage is 0.7%."""
    both = run_plain(
        n=[3, 4, 5, 6, 10],
        sigma=SEEDS,
        means=["zero"],
        estimators=[{"james_stein": {"toward": ["zero", "mean"]}}],
        repetitions=1000,
    ).summary
    coverage = ((both.risk - both.theory).abs() <= 1.96 * both.risk_se).groupby([both.n, both.estimator]).mean()
    assert coverage.between(0.925, 0.975).all(), coverage


@pytest.mark.parametrize(
    "changes",
    [
        {"repetitions": 10},
        {"estimators": ["james_stein_plus"], "repetitions": 200},
        {"estimators": [{"soft_threshold": {"threshold": 4}}]},
        {
            "n": 3,
            "means": [{"constant": {"norm": 0.1}}],
            "estimators": ["james_stein", {"hard_threshold": {"threshold": 4}}],
        },
        {
            "means": None,
            "priors": [{"spike_slab": {"null_share": 0.9999, "variance": 400}}],
            "estimators": [{"linear": {"factor": 0.01}}],
        },
    ],
)
def test_hard_cases_raise_no_false_alarm(changes):
    result = run(**{"sigma": SEEDS | {"steps": 300}, "means": ["zero"], "repetitions": 1000, "alpha": 0.05} | changes)
    assert "fail" not in set(result.checks.verdict)
    assert (result.checks.reason[result.checks.verdict == "inconclusive"] != "").all()
    assert "inconclusive" in set(result.checks.verdict)


@pytest.mark.parametrize("is_known", [True, False], ids=["with theory", "without"])
def test_false_alarms_and_the_detectable_error(monkeypatch, is_known):
    if not is_known:
        monkeypatch.setattr(theory, "risk", lambda rule, model: None)

    def checks(seed, equals):
        return run(seed=seed, n=30, means=["zero"], estimators=["james_stein"], alpha=0.05, checks=risk(equals)).checks

    alarms = sum((checks(seed, 2).verdict == "fail").any() for seed in range(400))
    assert stats.binomtest(alarms, 400, 0.05, "greater").pvalue > 0.01
    size = np.nanmedian([checks(seed, 2).detectable[0] for seed in range(21)])
    caught = np.mean([checks(seed, 2 + size * (-1) ** seed).verdict[0] == "fail" for seed in range(200)])
    assert caught == 1 if is_known else 0.83 < caught < 0.98


def test_verify_passes_covers_every_formula_and_can_fail(monkeypatch):
    used = set()
    for kind, formula in dict(theory.RISKS).items():
        monkeypatch.setitem(
            theory.RISKS, kind, lambda rule, model, kind=kind, formula=formula: used.add(kind) or formula(rule, model)
        )
    simstudy.verify().assert_passed()
    assert used == set(theory.RISKS)
    monkeypatch.setitem(theory.RISKS, simstudy.Strawderman, theory.linear.mle)
    monkeypatch.setattr("simstudy.api.verification.STUDIES", dict(list(simstudy.api.verification.STUDIES.items())[:1]))
    assert simstudy.verify().verdict == "fail"


def test_a_missed_jump_is_not_a_failure():
    means, estimators = [{"constant": {"value": 13.2}}], [{"hard_threshold": {"threshold": 10}}]
    assert all(run(seed=seed, n=3, repetitions=1000, means=means, estimators=estimators).passed for seed in range(100))
