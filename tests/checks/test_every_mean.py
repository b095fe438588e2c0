"""`dominates` and `worst_risk` in a study: which basis they take, and what they say."""

import numpy as np
import pytest
import yaml

import simstudy
from benchmarks.dominance_cases import NEVER_WORSE, VIOLATIONS, positive, study_of
from simstudy import InputError
from tests.support import block, config, dominates, python, run, same, squares, stein

FEW = 20_000  # calls
TOO_MUCH = {"james_stein_plus": {"constant": 20, "label": "mine"}}


def asked(result):
    return result.checks[result.checks.requested]


def outcome(result):
    return list(zip(asked(result).verdict, asked(result).basis, strict=True))


def everywhere(estimator="mine", over="mle", **more):
    return dominates(estimator, over, **{"within": "all"} | more)


def bounded(at_most, estimator="mine", **more):
    return [{"worst_risk": {"estimator": estimator, "at_most": at_most, **more}}]


def named(case):
    return f"{case.name}, n={case.n}"


@pytest.mark.parametrize("case", VIOLATIONS, ids=named)
def test_each_violation_is_found(case):
    (row,) = asked(simstudy.run(study_of(case, as_function=True), 1)).itertuples()
    assert (row.verdict, row.basis) == ("fail", "search")
    assert (0.85 * case.excess if case.excess > 0.15 else 0) < -row.observed < 1.002 * case.excess + 4.5 * row.se
    if case.item:
        (row,) = asked(simstudy.run(study_of(case, as_function=False), 1)).itertuples()
        assert (row.verdict, -row.observed) == ("fail", pytest.approx(case.excess, rel=0.003))
        assert row.basis in ("proof", "exact")


@pytest.mark.parametrize("case", NEVER_WORSE, ids=named)
def test_true_claims_pass_and_equal_risks_are_not_dominance(case):
    verdict = "inconclusive" if "James-Stein, 2(" in case.name else "pass"
    assert outcome(simstudy.run(study_of(case, as_function=True, calls=10**5), 1)) == [(verdict, "search")]
    basis = "exact" if case.name == "Strawderman" else "proof"
    assert outcome(simstudy.run(study_of(case, as_function=False), 1)) == [(verdict, basis)]


def test_it_speaks_of_each_n_and_sigma_with_fixed_means():
    result = run(
        n=[3, 10],
        sigma=[1, 0.5],
        means=["zero"],
        priors=["normal"],
        estimators=[{"shrink": {"factor": "1 - (n-2)/S", "label": "mine"}}],
        checks=[{"dominates": {"estimator": "mine", "where": {"n": 10}}}],
    )
    assert asked(result).scenario.tolist() == ["n=10", "n=10, sigma=0.5", "n=10"]
    assert outcome(result) == [("pass", "proof"), ("fail", "proof"), ("fail", "scenarios")]
    assert asked(result).reason.iloc[2].endswith("Only the study's scenarios were tried: means drawn from normal")


@pytest.mark.parametrize(
    ("changes", "check"),
    [
        ({}, {"within": "Scenarios"}),
        ({}, {"where": {"norm": {"to": 2}}}),
        ({"noise": {"student_t": {"df": 9}}}, {}),
    ],
)
def test_what_keeps_it_to_the_scenarios(changes, check):
    checks = [{"dominates": {"estimator": "mine", **check}}]
    result = run(means=[{"constant": {"norm": [0, 2]}}], estimators=[TOO_MUCH], checks=checks, **changes)
    assert outcome(result) == [("pass", "scenarios")]
    assert "means of norm 0 to 2" in repr(result)


def test_the_oracle_and_a_huge_n_keep_it_there_too():
    assert outcome(run(estimators=["oracle"], checks=everywhere("oracle"))) == [("pass", "scenarios")]
    result = run(n=200_000, repetitions=100, estimators=["sure_hybrid"], checks=everywhere("sure_hybrid"))
    assert asked(result).basis.tolist() == ["scenarios"]
    assert "a search is limited to n = 100,000" in repr(result)


@pytest.mark.parametrize(
    ("rule", "basis"),
    [(TOO_MUCH, "exact"), (block(lambda x: positive(x, 2.5)), "search")],
)
def test_within_a_set(rule, basis):
    sets = [{"ball": 3}, {"ball": 6}, {"box": 1}, {"box": "sqrt(n)"}, {"sparse": 1}]
    means = [{"constant": {"norm": [1, 7]}}]  # the second is worse, but is outside the first set
    result = run(means=means, estimators=[rule], checks=everywhere(within=sets, calls=FEW))
    assert outcome(result) == [(verdict, basis) for verdict in ("pass", "fail", "pass", "fail", "fail")]
    assert asked(result).scenario.tolist()[:2] == ["n=10, ball=3", "n=10, ball=6"]
    assert np.linalg.norm(result.counterexample(1)) <= 6
    assert np.count_nonzero(result.counterexample(3)) == 1


def test_a_rule_that_depends_on_the_means_is_asked_about_once_for_each_of_its_forms():
    means = [{"sparse": {"count": [1, 3], "value": [0.1, 0.2]}}]
    rule = {"shrink": {"factor": "1 - 8*count/S", "label": "mine"}}
    result = run(means=means, estimators=[rule], checks=everywhere())
    assert asked(result).scenario.tolist() == ["n=10, count=1", "n=10, count=3"]
    assert outcome(result) == [("pass", "proof"), ("fail", "proof")]


def test_a_search_keeps_each_design():
    means = [{"regression": {"coefficients": [[1, 1], [0, 1], [1, 1, 1]]}}]
    rule = {"ridge": {"penalty": 0, "label": "mine"}}
    result = run(means=means, estimators=[rule], checks=bounded(6.5, within={"ball": 2}, calls=FEW))
    assert asked(result).observed.tolist() == pytest.approx([2 + 4, 3 + 4], abs=0.05)
    assert asked(result).verdict.tolist() == ["pass", "fail"]


def test_a_pass_of_a_search_claims_no_more_than_it_did():
    result = run(estimators=[python(stein(8))], checks=everywhere())
    assert asked(result).reason.tolist() == ["over mle: no counterexample in 100,000 calls"]


def test_a_counterexample_among_the_studys_own_means_is_not_lost():
    u = np.random.default_rng(0).standard_normal(30)
    rule = block(lambda x: positive(x) * (squares(x - 5 * u) > 60))
    means = [{"vector": {"values": 5 * u}}, "zero"]
    result = run(n=30, means=means, estimators=[rule], checks=everywhere(calls=FEW))
    assert outcome(result) == [("fail", "search")]


def test_a_long_study_can_see_what_a_short_search_cannot():
    rule = block(lambda x: positive(x, 2.01))
    means = [{"constant": {"norm": 6.5}}]
    result = run(means=means, repetitions=2 * 10**6, estimators=[rule], checks=everywhere(calls=10**4))
    assert outcome(result) == [("fail", "search")]
    assert np.linalg.norm(result.counterexample()) == pytest.approx(6.5)


def test_a_rule_that_fails_far_out_is_not_passed():
    rule = block(lambda x: positive(x) + np.log(squares(x) < 2000))
    result = run(estimators=[rule], checks=everywhere(calls=FEW) + everywhere(within={"ball": 20}, calls=FEW))
    assert outcome(result) == [("inconclusive", "search"), ("pass", "search")]
    assert "mine failed at a mean of norm" in asked(result).reason.iloc[0]


def test_a_heavy_tail_that_cannot_be_sampled_is_inconclusive():
    other = block(lambda x: x + 0.3 * np.abs(np.roll(x, 1, axis=1)) ** -0.35)
    result = run(n=3, estimators=["mle", other], checks=everywhere("mle", "mine", calls=FEW))
    assert outcome(result) == [("inconclusive", "search")]


def test_an_infinite_risk_fails():
    rule = {"shrink": {"factor": "1 - 8/(S - 3)", "label": "mine"}}
    assert outcome(run(estimators=[rule], checks=everywhere() + bounded(99))) == [("fail", "exact")] * 2


@pytest.mark.parametrize(
    ("rule", "basis"),
    [({"soft_threshold": {"threshold": 2, "label": "mine"}}, "exact"), (block(lambda x: x - x.clip(-2, 2)), "search")],
)
def test_a_bound_on_the_risk(rule, basis):
    checks = [
        *bounded("5*sparse + 0.52", within={"sparse": 5}, calls=FEW),
        *bounded(24, within={"sparse": 5}, calls=FEW),
        *bounded("5*n", calls=FEW),
    ]
    result = run(n=50, priors=["normal"], estimators=[rule], checks=checks)
    assert outcome(result) == [("pass", basis), ("fail", basis), ("pass", basis)]
    assert simstudy.exact_risk(simstudy.SoftThreshold(threshold=2), result.counterexample()) > 25


def test_minimaxity_is_judged_by_the_mles_risk_under_the_studys_noise_and_loss():
    rules = ["james_stein", {"linear": {"factor": 0.9}}]
    result = run(sigma=2, estimators=rules, checks=[*bounded("mle", "james_stein"), *bounded("MLE", "linear")])
    assert asked(result)[["expected", "verdict"]].to_numpy().tolist() == [[40, "pass"], [40, "fail"]]
    result = run(loss="absolute", estimators=["mle"], checks=bounded("mle", "mle"))
    assert asked(result).expected.tolist() == pytest.approx([10 * (2 / np.pi) ** 0.5])
    unequal = {"noise": {"unequal": {"low": 0.5, "high": 2}}, "estimators": ["mle", "berger"]}
    result = run(**unequal, checks=bounded("mle", "berger", calls=FEW))
    assert asked(result)[["expected", "verdict"]].to_numpy().tolist() == [[result.summary.theory[0], "pass"]]


@pytest.mark.parametrize("factor", ["1 - 16/(observations*S)", "1 - 16*sigma^2/S"])
def test_the_edge_of_dominance_does_not_turn_on_a_rounded_sigma(factor):
    rules = [{"shrink": {"factor": f"max(0, {factor})", "label": "mine"}}]
    assert outcome(run(observations=[2, 3, 4, 7], estimators=rules, checks=everywhere())) == [("pass", "proof")] * 4
    rules = [{"shrink": {"factor": "max(0, 1 - 32/S)", "label": "mine"}}]
    assert outcome(run(sigma="sqrt(2)", estimators=rules, checks=everywhere())) == [("pass", "exact")]


@pytest.mark.parametrize(("n", "ball", "bound"), [(10**6, 0.09, 0.005), (50, 8, 63.99999)])
def test_the_rounded_mean_still_breaks_the_claim(n, ball, bound):
    checks = bounded(bound, "linear", within={"ball": ball})
    result = run(n=n, repetitions=100, estimators=[{"linear": {"factor": 0}}], checks=checks)
    assert bound < squares(result.counterexample()) <= ball**2 * (1 + 1e-9)


def test_a_risk_that_is_still_growing_below_its_bound_is_undecided():
    result = run(estimators=[{"linear": {"factor": 0.5}}], checks=bounded(1e40, "linear"))
    assert outcome(result) == [("inconclusive", "exact")]


def test_a_study_cannot_read_a_counterexample_that_it_would_replace(tmp_path, no_figures):
    run(out=tmp_path, estimators=[TOO_MUCH], checks=everywhere())
    with pytest.raises(InputError, match="Read a copy"):
        run(out=tmp_path, means=[{"vector": {"file": str(tmp_path / "counterexamples" / "1.csv")}}])
    assert simstudy.load(tmp_path).counterexample().size == 10


def test_the_mean_that_is_given_breaks_even_a_huge_bound():
    result = run(estimators=[{"linear": {"factor": 0.5}}], checks=bounded(1e12, "linear"))
    assert asked(result).observed.tolist() == [np.inf]
    assert squares(result.counterexample()) / 4 > 1e12


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"checks": bounded("sum(mu^2)", "mle")}, "at_most: one bound must hold at every mean"),
        ({"checks": bounded("1 + norm^2", "mle")}, "cannot use norm"),
        ({"checks": bounded("mle", "mle"), "loss": lambda estimate, mu: 1.0}, "no known constant under this loss"),
        ({"checks": ["minimax"]}, "Did you mean 'worst_risk'"),
        ({"checks": bounded("2*k", "mle")}, "at_most: unknown name 'k'"),
        ({"checks": bounded(1, "mle", within="scenarios")}, "within: for a bound in each scenario"),
        ({"checks": bounded(1, "mle", within={"radius": 2})}, "unknown parameter 'radius'"),
        ({"checks": bounded(1, "mle", within={"sparse": "n/3"})}, "not a whole number"),
        ({"checks": bounded(1, "mle"), "noise": {"student_t": {"df": 5}}}, "needs normal noise"),
        ({"checks": bounded(1, "oracle"), "estimators": ["oracle"]}, "another rule at each mean"),
    ],
)
def test_what_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        run(**changes)


def test_a_failure_gives_the_mean_in_every_form(tmp_path):
    rules = [TOO_MUCH, "sure_soft"]
    result = run(out=tmp_path, estimators=rules, checks=everywhere(["mine", "sure_soft"], calls=FEW))
    page = (tmp_path / "report.html").read_text()
    loaded = simstudy.load(tmp_path)
    same(loaded, result)
    assert "The last sign of" in page
    for number, (rule, row) in enumerate(zip(rules, asked(result).itertuples(), strict=True), 1):
        assert (tmp_path / "figures" / f"counterexample_{number}.pdf").exists()
        item = next(line for line in repr(loaded).splitlines() if line.startswith(f"Counterexample {number}"))
        item = item.partition("  - ")[2]
        assert item in page
        pasted = run(means=[yaml.safe_load(item)], estimators=[rule], repetitions=20_000).summary.iloc[0]
        assert abs(pasted.gain - row.observed) < 4.5 * np.hypot(pasted.gain_se, row.se)
        in_file = loaded.counterexample(number)
        np.testing.assert_array_equal(np.loadtxt(tmp_path / "counterexamples" / f"{number}.csv", skiprows=1), in_file)
        ray = loaded.rays[loaded.rays.counterexample == number]
        assert np.interp(np.linalg.norm(in_file), ray.norm, ray.excess) == pytest.approx(-row.observed, abs=0.4)
    with pytest.raises(InputError, match="no counterexample 3"):
        result.counterexample(3)


RULE = """
import os

import numpy as np


def rule(x):
    with open(os.environ["CALLS"], "a") as file:
        file.write(f"{len(x)}\\n")
    return x * np.maximum(1 - float(os.environ["CONSTANT"]) / (x * x).sum(axis=1, keepdims=True), 0)
"""


def test_a_search_is_stored_but_never_stale(tmp_path, write, monkeypatch, no_figures):
    log = tmp_path / "calls"
    monkeypatch.setenv("CALLS", str(log))

    def again(constant):
        monkeypatch.setenv("CONSTANT", str(constant))
        log.write_text("")
        rule = block(f"{write('mine.py', RULE)}:rule")
        result = run(out=tmp_path / "out", repetitions=200, estimators=[rule], checks=everywhere(calls=200_000))
        return result, np.loadtxt(log).sum()

    first, calls = again(20)
    assert calls > 200_000
    second, calls = again(20)
    assert calls < 20_000
    same(first, second)
    assert first.rays.equals(second.rays)
    third, calls = again(8)
    assert calls > 200_000
    assert outcome(third) == [("pass", "search")]


def test_a_search_is_the_same_on_any_workers_and_shows_progress():
    study = config(estimators=["sure_soft"], checks=everywhere("sure_soft"))
    steps = []
    same(simstudy.run(study, 1), simstudy.run(study, 2, progress=lambda done, total: steps.append((done, total))))
    calls = [done for done, total in steps if total == 10**6]
    assert len(calls) > 100
    assert calls == sorted(calls)
    assert calls[-1] == pytest.approx(10**6)


def test_a_run_that_is_stopped_in_its_search_is_partial(tmp_path):
    def stop(done, total):
        if total == FEW:
            raise KeyboardInterrupt

    study = config(estimators=["sure_soft"], checks=everywhere("sure_soft", calls=FEW) + bounded(99, "sure_soft"))
    with pytest.raises(KeyboardInterrupt):
        simstudy.run(study, 1, tmp_path, progress=stop)
    stopped = simstudy.load(tmp_path)
    assert stopped.is_partial
    assert asked(stopped).verdict.tolist() == ["inconclusive"] * 2
