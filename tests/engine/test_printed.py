"""The rules by which a standard error is printed, raised or withheld, one at a time."""

import json
import math

import numpy as np
import pytest

import simstudy
from simstudy.engine import printed
from simstudy.engine.gauges import coordinate_gauge
from simstudy.engine.moments import Estimate
from simstudy.engine.printed import Context, judged
from simstudy.engine.quantities import Column, Score
from simstudy.engine.simulation import Simulation
from simstudy.engine.tails import Tail, largest
from simstudy.estimators.draws import Draws, Packed
from simstudy.measures.base import Scored
from simstudy.measures.intervals import Coverage
from simstudy.models.noise import Noise
from simstudy.study.config import read_study
from tests.support import block, config, hard, python, reasons, row, run, squares, stein

RARE = [{"spike_slab": {"null_share": 0.9999, "variance": 400}}]
CROSSED = Context(exact=5, allowance=60, crossings=2)
REDUCED = Estimate(100, 5, 3, 0, is_reduced=True)


def evidence_of(name, **changes):
    simulation = Simulation(read_study(config(**changes)))
    simulation.run(None, 1, False, None)
    return simulation.outcomes[0].of(name)


@pytest.mark.parametrize(
    ("sample", "context", "expected"),
    [
        (Estimate(100, 5, 1, 0.24), Context(), 1),
        (Estimate(100, 5, 1, 0.26), Context(), printed.SKEWED),
        (Estimate(100, 5, 1, -0.26), Context(), printed.SKEWED),
        (Estimate(100, 5, 1, 0.9), Context(exact=9.4), 1),
        (Estimate(100, 5, 1, 0), Context(exact=9.6), printed.MISSED),
        (Estimate(100, 5, 1, 0), Context(exact=17.9, allowance=1), printed.MISSED),
        (Estimate(100, 5, 1, 0), Context(exact=18.1, allowance=1), 1),
        (Estimate(100, -99, 1, 0), Context(exact=99), 1),
        (Estimate(100, 5, 1, -0.3), Context(exact=99), printed.MISSED),
        (Estimate(29, 5, 1, 0), Context(exact=99), printed.TOO_FEW),
        (Estimate(100, 5, 1, 0), Context(unmet=1.9), 1),
        (Estimate(100, 5, 1, 0), Context(unmet=2.1), printed.UNMET),
        (Estimate(100, 5, 1, 0), Context(allowance=10, unmet=1, is_charted=False), 2),
        (Estimate(100, 5, 1, 0), Context(allowance=10, is_constant=True, is_charted=False), 1),
        (Estimate(100, 5, 3, 0.24), CROSSED, 3),
        (Estimate(100, 5, 3, 0.26), CROSSED, 5),
        (Estimate(100, 5, 1, 0.26), CROSSED, math.hypot(1, 3)),
        (Estimate(100, 5, 3, 0, controls=2), CROSSED, 5),
        (REDUCED, CROSSED, 5),
        (REDUCED, CROSSED._replace(crossings=0), 3),
        (REDUCED, CROSSED._replace(allowance=120, crossings=0.25), 5),
        (REDUCED, CROSSED._replace(allowance=120, crossings=40), 5),
        (REDUCED, CROSSED._replace(is_constant=True), 3),
        (Estimate(100, 5, 1e-15, 0), Context(), printed.NO_VARIATION),
        (Estimate(100, 5, 1e-14, 0), Context(), 1e-14),
        (Estimate(100, 0, 1e-14, 0), Context(scale=100), printed.NO_VARIATION),
        (Estimate(100, 5, 1e-15, 0, is_explained=True), Context(), 1e-15),
        (Estimate(5, 5, 1e-16, 0.9), Context(is_constant=True), 0),
        (Estimate(100, 5, math.inf, 0), Context(), "the losses are so large that their moments overflow"),
    ],
)
def test_each_rule(sample, context, expected):
    found = judged(sample, context)
    assert (found.value, found.reason or found.se, math.isnan(found.se)) == (sample.mean, expected, bool(found.reason))


def test_each_figure_is_held_against_its_own_exact_value():
    evidence = evidence_of("hard_threshold", sigma=3, estimators=["hard_threshold"])
    exact = simstudy.exact_risk(simstudy.HardThreshold(), np.full(10, 2 / math.sqrt(10)), 3)
    quantities = Score.RISK, Score.GAIN, Score.SURE, Score.COVARIANCE, Column("optimism")
    found = [printed.context_of(evidence, what, evidence.gauge(what)).exact for what in quantities]
    assert found == pytest.approx([exact, 90 - exact, exact, 9 * evidence.expected.df, None])


def test_a_coordinate_has_its_share_of_what_is_unseen():
    evidence = evidence_of("mine", sigma=3, priors=RARE, estimators=[block(lambda x: x / 2)])
    gauges = evidence.gauge(Score.RISK), coordinate_gauge(evidence)
    whole, part = (printed.context_of(evidence, Score.RISK, gauge) for gauge in gauges)
    assert (whole.unmet, part.unmet) == pytest.approx((0.1, 0.01), rel=0.3)
    assert part.allowance - part.unmet == pytest.approx(9 * 2 * math.log(4001) * math.log(20) / 4000)


def test_a_coordinate_of_small_noise_keeps_its_small_standard_error():
    rule = {"soft_threshold": {"threshold": 3}}
    noise = {"unequal": {"low": 0.1, "high": 10}}
    result = run(means=["zero"], noise=noise, estimators=[rule], measures=["coordinate_risk"], repetitions=10_000)
    first = result.coordinates.iloc[0]
    assert first.risk_se < first.theory


def test_precision_goes_on_though_the_risk_agrees_with_theory():
    """At 1024 repetitions the part that was not met is three standard errors."""
    prior = {"spike_slab": {"null_share": 0.9999, "variance": 40_000}}
    study = {"sigma": 10, "priors": [prior], "estimators": [{"linear": {"factor": 0.5}}], "repetitions": None}
    assert all(run(**study, precision={"se": 100}, seed=seed).summary.repetitions[0] > 20_000 for seed in range(8))


def test_precision_is_not_met_by_a_standard_error_that_is_too_large():
    summary = run(repetitions=None, precision={"se": 1e-3, "max_repetitions": 2000}).summary
    assert (summary.risk_se.notna().all(), summary.precision_met.any()) == (True, False)
    constant = run(means=["zero"], estimators=["oracle"], repetitions=None, precision={"relative_se": 0.1}).summary
    assert (constant.repetitions[0], constant.precision_met[0]) == (1024, True)


def test_a_withheld_figure_keeps_the_samples_own_error_in_its_units():
    result = run(sigma=3, noise={"student_t": {"df": 4}}, estimators=["mle"], observations=2)
    by_figure = result.withheld.set_index("figure")
    assert by_figure.sample_se["df"] == pytest.approx(by_figure.sample_se["risk"] / 4.5)
    assert (by_figure.tail_order["risk"], math.isnan(result.summary.risk_skew[0])) == (2, True)
    assert result.summary.observations[0] == 2


def test_the_least_skewness():
    assert [Tail(order).least_skew(10**4) for order in (2.5, 3, 3.1)] == pytest.approx([0.1, 0.01, 0])
    assert largest(np.arange(1000.0)[::-1]).tolist() == list(range(699, 1000))


@pytest.mark.parametrize("centre", [0, 1000])
def test_a_rare_signal_is_not_taken_for_a_pole(centre):
    prior = {"normal_mixture": {"weights": [0.9999, 0.0001], "means": [centre] * 2, "variances": [0, 1e4]}}
    rules = [block(lambda x: centre + (x - centre) / 2), block(lambda x: x + np.abs(x - centre - 0.3) ** -0.45, "pole")]
    result = run(priors=[prior], estimators=rules, repetitions=10**5)
    heavy = result.withheld[result.withheld.tail_order <= 2]
    assert set(heavy.estimator) == {"pole"}


def test_an_undeclared_pole_matters_under_any_prior():
    result = run(n=4, priors=[{"normal": {"mean": 9}}], estimators=[python(stein(2))], repetitions=200)
    assert "declare it" in reasons(result)[0]


def test_a_step_is_allowed_for_only_where_the_data_can_reach_it():
    def jump(at, **changes):
        rule = {"shrink": {"factor": f"0.5 + (S-{at})/abs(S-{at})/4", "label": "step"}}
        return evidence_of("step", estimators=[rule], repetitions=1, **changes).rarities.jump

    assert [jump(at) for at in (100, 400)] == pytest.approx([5, 0])
    for changes in ({"priors": ["normal"]}, {"noise": {"ar1": {"rho": 0.5}}}):
        assert [jump(at, **changes) for at in (400, 900)] == pytest.approx([10, 0])
    assert jump(10**4, noise=[Noise()]) == pytest.approx(50)


def test_a_noise_that_promises_nothing_has_no_controls_and_no_known_mle():
    evidence = evidence_of("james_stein", noise=[Noise()], variance_reduction=True)
    assert (evidence.outcome.controls, evidence.outcome.mle_risk, evidence.tally.comoments) == ([], None, {})


def test_the_two_variable_sampler_at_its_edges():
    one = run(n=1, estimators=["mle", {"linear": {"factor": 0.5}}])
    shifted = run(priors=[{"normal": {"mean": 2}}], estimators=["james_stein"])
    assert set(one.checks.verdict) == set(shifted.checks.verdict) == {"pass"}


def test_the_split_of_the_risk_under_importance_weights():
    """In 100 repetitions, a wrong weight in the correction would leave a bias of 0.01."""
    study = {"n": 3, "means": ["zero"], "estimators": ["mle", "james_stein"], "measures": ["squared_bias"]}
    summary = run(**study, sigma={"from": 1, "to": 1.0001, "steps": 400}, repetitions=100).summary
    assert summary.squared_bias[::2].mean() == pytest.approx(0, abs=0.004)
    assert (run(**study).summary.sure_se[0], row(run(**study), "mle").sure) == (0, 3)


def test_coordinates_have_their_means():
    result = run(means=[{"sparse": {"count": 1, "value": 4}}], estimators=["mle"], measures=["coordinate_risk"])
    assert result.coordinates.mu.tolist() == [4] + [0] * 9


def test_a_rule_that_fails_on_the_trial_points_is_not_blamed():
    def rule(x):
        assert (squares(x) > 1e-6).all()
        assert np.abs(x).max() < 7
        return hard(1)(x)

    result = run(estimators=[block(rule), "mle"])
    assert (result.passed, result.summary.risk_se.notna().all()) == (True, True)


def test_the_manifest_holds_any_config_as_json():
    rules = [simstudy.Linear(factor=0.5), python(lambda x, big, none: x, big=math.inf, none=[[np.array([1, np.nan])]])]
    stored = run(estimators=rules).manifest
    assert stored["config"]["estimators"][0] == {"linear": {"factor": 0.5}}
    assert list(stored["estimators"].values())[1]["parameters"]["big"] == "inf"
    assert [about["group"] for about in stored["estimators"].values()] == ["linear(factor=0.5)", "mine"]
    assert "nan" in json.dumps(stored, allow_nan=False)


@pytest.mark.parametrize(("df", "scale", "order"), [(1, 1, 1), (1.5, 1e6, 1.5), (3, 1, 3)])
def test_a_bias_that_grows_as_the_root_of_the_mean(df, scale, order):
    rule = block(lambda x: x - np.sign(x) * np.sqrt(np.abs(x)))
    prior = {"student_t": {"df": df, "scale": scale}}
    assert evidence_of("mine", priors=[prior], estimators=[rule], repetitions=20).tail.order == order


def test_a_declared_pole_is_believed_where_no_trial_confirms_it():
    rule = python(lambda x: x, pole="mean")
    assert evidence_of("mine", n=5, noise={"ar1": {"rho": 0.5}}, estimators=[rule], repetitions=9).tail.order == 2


def test_a_rule_with_an_exact_risk_keeps_a_small_standard_error():
    found = run(means=["zero"], estimators=[{"shrink": {"factor": "S / (S + 1e4)"}}]).summary
    assert 0 < found.df_se[0] < 5e-4


def test_a_constant_risk_splits_exactly():
    found = run(estimators=[{"linear": {"factor": 0}}], measures=["squared_bias", "variance"]).summary.iloc[0]
    assert (found.squared_bias, found.squared_bias_se, found.estimate_variance_se) == (pytest.approx(4), 0, 0)


def test_a_random_rule_that_fails_under_another_seed_is_not_blamed():
    def rule(x, rng):
        assert len(np.unique(x, axis=0)) > 1 or len(x) < 16
        return x

    assert run(estimators=[block(rule)]).passed


def test_coverage_is_that_of_the_intervals_around_x():
    draws = Draws(1, 2, np.ones((1, 1)), Packed(np.array([[3.0, 3.0]]), np.array([[3.0, 2.5]])))
    fit = simstudy.Fit(np.zeros((1, 2)), priors=[simstudy.Normal()])
    assert Coverage().values(Scored(draws, None, None, None, fit, None)).tolist() == [1]
