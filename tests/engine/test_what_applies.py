"""Each measure, check and control appears where its assumptions hold, and nowhere else."""

import ast
import math

import numpy as np
import pytest
from scipy import optimize

import simstudy
from simstudy.api import study as api
from simstudy.engine.controls import Control, fill
from simstudy.engine.job import jobs_of
from simstudy.engine.plan import Plan
from simstudy.engine.quantities import Over, Score
from simstudy.measures import MEASURES
from simstudy.measures.base import Average
from simstudy.study.config import read_study
from simstudy.study.sections import SECTIONS
from tests.support import ROOT, block, config, dominates, python, reasons, row, run, stein, verdicts

SPARSE = [{"sparse": {"count": 2, "value": 3}}]
pytestmark = pytest.mark.usefixtures("no_figures")


def plan_for(**changes):
    return Plan(jobs_of(read_study(config(**changes)))[0])


@pytest.mark.parametrize(
    ("changes", "applies"),
    [
        ({}, True),
        ({"estimators": [{"james_stein": {"constant": 4}}]}, False),
        ({"estimators": [{"james_stein": {"toward": 1}}]}, False),
        ({"estimators": ["james_stein_plus"]}, False),
        ({"priors": [{"normal": {"mean": 1}}]}, False),
        ({"priors": ["laplace"]}, False),
        ({"noise": {"ar1": {"rho": 0.5}}}, False),
    ],
)
def test_the_shrinkage_factor(changes, applies):
    result = run(**{"priors": [{"normal": {"variance": 3}}], "estimators": ["james_stein"], "sigma": 2} | changes)
    assert verdicts(result, "shrinkage_factor") == ["pass"] * applies


@pytest.mark.parametrize(
    ("changes", "extras"),
    [
        ({}, []),
        ({"estimators": ["fdr_threshold"]}, ["fdr"]),
        ({"measures": ["fdr"]}, ["fdr"]),
        ({"measures": ["power"]}, ["power"]),
        ({"measures": ["power"], "means": ["zero"]}, []),
        ({"measures": ["fdr", "power", "coverage", "optimism"], "estimators": ["james_stein"]}, []),
        ({"estimators": ["sure_soft"]}, []),
        ({"estimators": ["npmle"]}, []),
        ({"measures": ["variance"]}, ["variance"]),
        ({"measures": ["variance"], "means": None, "priors": ["laplace"]}, []),
    ],
)
def test_only_what_is_asked_for_needs_the_estimates(changes, extras):
    plan = plan_for(**{"means": SPARSE, "estimators": ["soft_threshold"]} | changes)
    (entrant,) = plan.entrants.values()
    assert ([measure.key for measure in entrant.measures.values()], entrant.passes) == (extras, len(extras))


@pytest.mark.parametrize(
    ("changes", "controls"),
    [
        ({}, ["NOISE", "ALONG"]),
        ({"n": 3, "sigma": 2}, ["NOISE", "ALONG", "WEIGHT"]),
        ({"priors": [{"normal": {"mean": 1}}]}, ["NOISE", "ALONG", "MEANS"]),
        ({"priors": [{"student_t": {"df": 9}}], "noise": {"ar1": {"rho": 0.5}}}, ["NOISE", "ALONG"]),
        ({"priors": [{"spike_slab": {"null_share": 0.8, "variance": 9}}]}, ["NOISE", "ALONG", "MEANS"]),
        ({"priors": [{"spike_slab": {"null_share": 0.99, "variance": 9}}]}, ["NOISE", "ALONG"]),
        ({"priors": [{"discrete": {"points": [-0.1, 0.1]}}]}, ["NOISE", "ALONG"]),
        ({"priors": [{"student_t": {"df": 4}}]}, ["NOISE"]),
        ({"noise": {"student_t": {"df": 4}}}, []),
    ],
)
def test_each_control_has_mean_zero_and_is_what_it_says(changes, controls):
    plan = plan_for(**changes)
    assert [control.name for control in plan.controls] == controls
    draws = plan.sampler.draw(1, 0, 2**15)
    for control in plan.controls:
        fill(control, draws, plan.model, values := np.empty(draws.rows))
        assert abs(values.mean()) < 4.5 * values.std() / np.sqrt(draws.rows)
        weights = 1.0 if draws.weights is None else draws.weights
        if control is Control.ALONG and draws.layout:
            np.testing.assert_allclose(values, weights * np.sum(draws.mu * draws.z, axis=1), atol=1e-9)
        if control is Control.WEIGHT:
            np.testing.assert_allclose(values, weights - 1)


def test_which_quantities_are_controlled():
    def controlled(**changes):
        rules = ["mle", "james_stein", {"shrink": {"factor": "Phi(99*(S-9))", "label": "steep"}}, block(stein(8))]
        plan = plan_for(estimators=rules, **{"variance_reduction": False} | changes)
        return [(*list(plan.quantities)[each.row], len(each.own)) for each in plan.controlled]

    mine = [("mine", Score.RISK, 0), ("mine", Score.SURE_ERROR, 0)]
    assert controlled(checks=dominates("james_stein", "steep")) == mine
    assert controlled(checks=dominates("mine", "steep")) == [*mine, ("mine", Over("steep"), 0)]
    assert controlled(checks=dominates("steep", "mine")) == [*mine, ("steep", Over("mine"), 0)]
    assert controlled(variance_reduction=True) == [
        ("james_stein", Score.RISK, 1),
        ("steep", Score.RISK, 0),
        *mine,
    ]
    correlated = controlled(variance_reduction=True, noise={"ar1": {"rho": 0.5}})
    assert correlated == [(name, Score.RISK, 0) for name in ("james_stein", "steep", "mine")]


def test_a_controlled_risk_that_is_skewed_is_not_printed():
    """The controls leave only the few repetitions in which a value fell below the threshold."""
    study = {"means": [{"constant": {"value": 6.3}}], "estimators": ["hard_threshold"], "variance_reduction": True}
    assert run(**study).summary.variance_reduction[0] == 1
    assert run(**study, repetitions=2_000_000).summary.variance_reduction[0] > 20


@pytest.mark.parametrize(
    ("n", "rule", "is_sampled"),
    [(8, "james_stein", True), (9, "james_stein", False), (9, {"james_stein": {"toward": "mean"}}, True)]
    + [(n, {"shrink": {"factor": "1 - 1/S^2"}}, n == 24) for n in (24, 25)],
)
def test_where_a_pole_is_sampled(n, rule, is_sampled):
    assert bool(plan_for(n=n, estimators=[rule]).sampler.poles) == is_sampled


@pytest.mark.parametrize(("n", "order"), [(7, 7 / 6), (12, 2), (13, None)])
def test_a_pole_that_cannot_be_sampled(n, order):
    result = run(n=n, sigma=2, noise={"ar1": {"rho": 0.1}}, estimators=[{"shrink": {"factor": "1 - 1e-9/S^2"}}])
    if order:
        assert result.withheld.tail_order[0] == pytest.approx(order)
        assert reasons(result)[0].startswith("the loss has infinite variance near the rule's pole")
    else:
        assert result.summary.risk_se[0] > 0


@pytest.mark.parametrize("value", [0.3, 1, 3])
def test_the_best_fixed_threshold_is_the_least_exact_risk(value):
    mu = [value] * 5 + [0] * 15
    least = optimize.minimize_scalar(
        lambda t: simstudy.exact_risk(simstudy.SoftThreshold(threshold=t), mu), bounds=(0, np.sqrt(2 * np.log(20)))
    ).fun
    found = run(means=[{"vector": {"values": mu}}], estimators=["sure_soft"], measures=["optimism"], repetitions=10)
    assert found.summary.best_fixed_risk[0] == pytest.approx(least, rel=1e-5)


def test_each_tuned_rule_has_its_own_best_fixed_risk():
    means = [{"regression": {"coefficients": [3, 0, 0, 0, 0, 0]}}]
    rules = ["lasso", {"singular_value_threshold": {"rows": 4}}]
    together, *alone = (
        run(
            n=20, means=means, estimators=chosen, measures=["optimism"], repetitions=100
        ).summary.best_fixed_risk.tolist()
        for chosen in (rules, rules[:1], rules[1:])
    )
    assert together == pytest.approx(alone[0] + alone[1])
    assert together[0] < together[1]


def test_the_split_of_a_risk_is_believed_only_where_the_risk_is():
    def reason(**changes):
        return reasons(run(**{"means": ["zero"], "measures": ["variance"]} | changes), "estimate_variance")

    assert "dominate" in reason(estimators=[{"hard_threshold": {"threshold": 3.8}}])[0]
    assert "infinite variance" in reason(estimators=["mle"], noise={"student_t": {"df": 3}})[0]
    assert "too few" in reason(estimators=["mle"], repetitions=2)[0]
    assert reason(estimators=["mle"]) == []


def test_a_replay_shows_the_data_and_the_failure(write, monkeypatch):
    monkeypatch.chdir(write("rules.py", "def rule(x):\n    assert x[0] < 1, 'too large'\n    return x\n").parent)
    result = run(out="out", estimators=["mle", python("rules.py:rule")], repetitions=50)
    first = result.manifest["failures"][0]
    found = simstudy.replay("out", first["scenario"], first["repetition"])
    assert (found.table.x[0] >= 1, found.failures) == (True, {"mine": "AssertionError: too large (rules.py, line 2)"})
    np.testing.assert_allclose(found.table.x, found.table.mle)
    assert row(result, "mine").failures >= len(result.manifest["failures"]) > 1


def test_a_forecast_follows_the_repetitions_the_cores_and_the_precision(monkeypatch):
    monkeypatch.setattr("simstudy.engine.simulation.time.perf_counter", iter(range(10**6)).__next__)
    assert api.forecast(config(repetitions=4000), jobs=1)[2] == 1
    assert api.forecast(config(repetitions=2**20), jobs=4)[2] == 2**20 / 2**17 / 4
    (scenario,), names, _ = api.forecast(config(estimators=["mle"], repetitions=None, precision={"se": 0.01}))
    assert (scenario[2], names) == (pytest.approx(1.2 * 20 / 0.01**2, rel=0.15), ["mle"])


def test_exact_curves_are_drawn_only_for_short_sweeps():
    def curves(steps):
        result = run(means=[{"constant": {"norm": {"from": 0, "to": 5, "steps": steps}}}], repetitions=1)
        return result._with_curves().curves

    assert curves(30) is None is curves(1 + 99)
    found = curves(29).query("estimator == 'james_stein'")
    assert found.norm.tolist() == pytest.approx(np.linspace(0, 5, 60))
    assert found.theory.iloc[-1] == pytest.approx(simstudy.exact_risk(simstudy.JamesStein(), [5] + [0] * 9))


@pytest.mark.parametrize("changes", [{"priors": ["normal"]}, {"estimators": ["soft_threshold"]}])
def test_a_replay_from_a_later_block(tmp_path, changes):
    result = run(out=tmp_path, repetitions=300_000, **changes)
    name, worst = list(result.manifest["worst"].items())[-1]
    assert worst["repetition"] >= 2**15
    assert simstudy.replay(tmp_path, "0", worst["repetition"]).losses[name] == pytest.approx(worst["loss"])


def test_a_new_measure_is_one_class_and_one_row(monkeypatch):
    class AbsoluteError(Average):
        key = "absolute_error"

        def values(self, scored):
            return abs(scored.fit.estimate - scored.draws.mu).sum(axis=1)

    monkeypatch.setitem(MEASURES, AbsoluteError.key, AbsoluteError)
    found = run(sigma=2, estimators=["mle"], measures=["absolute_error"]).summary.iloc[0]
    assert found.absolute_error_se == pytest.approx(2 * (10 * (1 - 2 / math.pi) / 4000) ** 0.5, rel=0.05)
    assert found.absolute_error == pytest.approx(20 * (2 / math.pi) ** 0.5, abs=4 * found.absolute_error_se)


def test_the_engine_names_no_estimator_truth_or_measure():
    names = {kind.__name__ for _, kinds in SECTIONS.values() for kind in kinds.values()} | {"Levels", "Prior", "Mean"}
    for file in (ROOT / "simstudy" / "engine").glob("*.py"):
        imports = [node for node in ast.walk(ast.parse(file.read_text())) if isinstance(node, ast.ImportFrom)]
        assert not {alias.name for node in imports for alias in node.names} & names, file.name
