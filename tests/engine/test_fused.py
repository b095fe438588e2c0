"""The fused pass, against the general one; and what sharing a draw must not change."""

import numpy as np
import pandas as pd
import pytest

import simstudy
from simstudy import kernels
from simstudy.engine import dispatch, steps
from simstudy.engine.block import simulate
from simstudy.engine.job import jobs_of
from simstudy.engine.plan import Plan
from simstudy.engine.simulation import Simulation
from simstudy.study.config import read_study
from tests.support import GRID, block, config, dominates, run, run_plain, same

SPHERICAL = [
    "mle",
    {"james_stein_plus": {"toward": ["zero", "mean", 1.5], "constant": 4}},
    {"linear": {"factor": 0.7}},
    "sure_linear",
]
THRESHOLDS = [{"soft_threshold": {"threshold": 1.5}}, {"hard_threshold": {"threshold": 2}}, "limited_translation"]
MEANS = ["zero", {"decay": {"rate": 0.5, "norm": [2, 9]}}, {"constant": {"value": 1e6}}]


def is_fused(**changes):
    return Plan(jobs_of(read_study(config(**changes)))[0]).recipe is not None


@pytest.mark.parametrize("rules", [SPHERICAL, SPHERICAL + THRESHOLDS], ids=["plane", "full"])
@pytest.mark.parametrize(
    ("n", "repetitions"),
    [(2, 77), (10, 40_001), (33, 1001), (64, 17), (1000, 1300), (11, 200), (45, 200), (30_013, 150)],
)
def test_it_gives_what_the_general_pass_does(monkeypatch, rules, n, repetitions):
    study = {"n": n, "sigma": 0.7, "repetitions": repetitions, "means": MEANS, "estimators": rules}
    study["checks"] = dominates("sure_linear", "linear")
    assert is_fused(**study)
    fused = run(**study)
    monkeypatch.setattr(Plan, "_can_fuse", lambda self: False)
    monkeypatch.setattr("simstudy.engine.plan.MOST_PILOTED", 1e9)
    general = run(**study)
    figures = ["risk", "risk_se", "gain", "gain_se", "sure", "sure_se", "df", "df_se"]
    pd.testing.assert_frame_equal(fused.summary[figures], general.summary[figures], rtol=1e-5, atol=1e-5)
    assert fused.checks.verdict.tolist() == general.checks.verdict.tolist()
    for name, worst in fused.manifest["worst"].items():
        assert worst["loss"] == pytest.approx(general.manifest["worst"][name]["loss"])


@pytest.mark.parametrize(
    "changes",
    [
        {"n": 3},  # near the pole
        {"n": 2**16 + 1, "estimators": ["soft_threshold"]},
        {"priors": ["normal"]},
        {"noise": {"ar1": {"rho": 0.2}}},
        {"noise": {"estimated": {"df": 9}}},
        {"loss": "absolute"},
        {"measures": ["rmse"]},
        {"estimators": ["james_stein", "sure_soft"]},
        {"estimators": [type("Mine", (simstudy.JamesStein,), {"__module__": __name__})]},
        {"estimators": [{"james_stein": {"toward": {"values": list(range(10))}}}]},
    ],
)
def test_what_is_not_fused(changes):
    assert is_fused()
    assert not is_fused(**changes)


@pytest.mark.parametrize("n", [10, 50])
def test_a_scenario_does_not_depend_on_its_neighbours_or_the_workers(monkeypatch, n):
    study = {"n": n, "repetitions": 300_000, "estimators": ["mle", "james_stein", "soft_threshold"]}
    together = run(means=GRID, **study)
    alone = run(means=[{"constant": {"norm": 7.25}}], **study).summary
    inside = together.summary[together.summary.norm == 7.25].reset_index(drop=True)
    pd.testing.assert_frame_equal(inside, alone, check_exact=True)
    monkeypatch.setattr(steps, "MOST_TOGETHER", 7)
    monkeypatch.setattr(dispatch, "MOST_UNITS", 1)
    same(run(jobs=2, means=GRID, **study), together)


def test_long_means_are_scored_in_smaller_bundles():
    simulation = Simulation(read_study(config(n=2**16, means=GRID, estimators=["soft_threshold"])))
    tracks = [outcome.track for outcome in simulation.outcomes]
    assert [len(bundle) for bundle in steps.bundles_of(tracks, range(41))] == [20, 21]


def test_rules_that_differ_between_scenarios_are_not_mixed_up():
    means = [{"sparse": {"count": [1, 3], "value": [1, 2]}}]
    result = run(means=means, estimators=[{"soft_threshold": {"threshold": "count/2"}}], repetitions=10**5)
    result.assert_passed()


def test_the_noise_is_drawn_once_for_a_sweep(monkeypatch):
    drawn = []
    normal = simstudy.streams.Stream.normal
    monkeypatch.setattr("simstudy.streams.Stream.normal", lambda *given: drawn.append(given[1].size) or normal(*given))
    run_plain(means=GRID, estimators=["soft_threshold"])
    assert drawn == [10 * 4000]


@pytest.mark.parametrize("n", [4, 10], ids=["general", "fused"])
def test_the_pilot_has_a_stream_of_its_own(monkeypatch, n):
    keys = []
    seed = kernels.random.seed
    monkeypatch.setattr(kernels.random, "seed", lambda *name: keys.append(name[0]) or seed(*name))
    run(n=n)
    assert len(set(keys)) == 2


def test_scenarios_at_different_stages_resume_together(tmp_path, computed, no_figures):
    run(out=tmp_path, means=[{"constant": {"norm": 2}}], repetitions=2**18 + 5)
    computed()
    study = {"means": [{"constant": {"norm": [1, 2]}}], "repetitions": 2**19 + 9}
    resumed = run(out=tmp_path, **study)
    assert computed() == (2**19 + 9) + (2**18 + 9)
    same(resumed, run(**study))


@pytest.mark.parametrize("n", [10, 100])
def test_the_worst_repetition_can_be_replayed(tmp_path, no_figures, n):
    result = run(out=tmp_path, n=n, means=MEANS[:2], estimators=["james_stein", *THRESHOLDS], repetitions=10**5)
    for name, worst in result.manifest["worst"].items():
        again = simstudy.replay(tmp_path, worst["scenario"], worst["repetition"])
        assert again.losses[name] == pytest.approx(worst["loss"])


def test_the_flagship_never_shows_james_stein_above_the_mle():
    summary = run(n=[3, 10], means=GRID, estimators=["mle", "james_stein"], repetitions=10**5).summary
    stein = summary[summary.estimator == "james_stein"]
    assert (stein.risk + 2 * stein.risk_se < stein.n).all()
    assert (summary.variance_reduction[summary.estimator == "mle"] == 1).all()


@pytest.mark.parametrize("changes", [{}, {"n": 4}, {"priors": ["normal"]}], ids=["fused", "weighted", "drawn"])
def test_reduced_risks_are_unbiased_with_honest_errors(changes):
    rules = ["james_stein_plus", "soft_threshold", {"james_stein": {"constant": 1}}]
    summary = run(sigma=np.linspace(1, 1.2, 300), estimators=rules, repetitions=2000, **changes).summary
    errors = ((summary.risk - summary.theory) / summary.risk_se).groupby(summary.estimator)
    assert (errors.mean().abs() < 0.3).all()
    assert errors.std().between(0.85, 1.15).all()
    assert summary.variance_reduction[summary.estimator == "james_stein_plus"].median() > 3


def test_parts_of_the_risk_add_up_unless_controls_are_asked_for():
    assert "variance_reduction" not in run(measures=["variance"]).summary
    assert "variance_reduction" in run(measures=["variance"], variance_reduction=True).summary


@pytest.mark.parametrize("rule", ["soft_threshold", "sure_hybrid", "tweedie"])
def test_units_grow_in_a_long_run_and_still_tile_it(rule):
    plan = Plan(jobs_of(read_study(config(n=100, estimators=[rule])))[0])
    units = list(plan.units(0, 10**8 + 1))
    assert units[-2][1] - units[-2][0] >= 4 * units[0][1]
    assert [plan.ends_unit(stop) for _, stop in units] == [True] * (len(units) - 1) + [False]
    assert not any(plan.ends_unit((start + stop) // 2) for start, stop in units[:-1])


def test_a_unit_of_several_blocks_resumes_and_replays(tmp_path, no_figures):
    study = {"n": 200, "estimators": ["sure_hybrid"]}
    run(out=tmp_path, repetitions=36_000, **study)
    result = run(out=tmp_path, repetitions=70_000, **study)
    same(result, run(repetitions=70_000, jobs=2, **study))
    worst = result.manifest["worst"]["sure_hybrid"]
    assert simstudy.replay(tmp_path, 0, worst["repetition"]).losses["sure_hybrid"] == pytest.approx(worst["loss"])


def test_a_shared_layout_gives_what_a_plan_of_its_own_does(monkeypatch):
    means = [{"constant": {"norm": [9, 0, 20]}}, {"sparse": {"count": [1, 2], "value": [12, 15]}}]
    study = {"n": [4, 10], "sigma": [1, 2], "means": means, "estimators": ["james_stein", *THRESHOLDS]}
    shared = run(**study)
    monkeypatch.setattr(Plan, "moved_to", lambda self, job: None)
    same(shared, run(**study))


def test_a_short_run_with_no_exact_risk_is_left_plain():
    found = [run(estimators=["sure_soft"], repetitions=count).summary.variance_reduction[0] for count in (999, 1000)]
    assert found[0] == 1 < found[1]


def test_a_measure_that_applies_only_at_some_means_keeps_its_value():
    def power(values):
        means = [{"sparse": {"count": 2, "value": values}}]
        return run(means=means, estimators=["soft_threshold"], measures=["power"]).summary.power.iloc[-1]

    assert power([0, 3]) == power([3]) == pytest.approx(0.80, abs=0.02)


def test_units_of_a_users_code_grow_late_and_still_resume_and_replay(tmp_path, no_figures, write, monkeypatch):
    monkeypatch.setattr("simstudy.engine.plan._LATE_SHARE", 2)
    file = write("rules.py", "def rule(x, rng):\n    return x * rng.random(x.shape)\n")
    study = {"n": 2000, "estimators": [block(f"{file}:rule")]}
    plan = Plan(jobs_of(read_study(config(**study)))[0])
    assert [stop - start for start, stop in plan.units(0, 2048)] == [128] * 4 + [256] * 2 + [512] * 2
    run(out=tmp_path / "out", repetitions=1400, **study)
    result = run(out=tmp_path / "out", repetitions=2000, **study)
    same(result, run(repetitions=2000, **study))
    assert result.passed
    worst = result.manifest["worst"]["mine"]
    assert simstudy.replay(tmp_path / "out", 0, worst["repetition"]).losses["mine"] == pytest.approx(worst["loss"])


def test_a_global_generator_is_caught_in_a_unit_of_several_blocks(monkeypatch):
    monkeypatch.setattr("simstudy.engine.plan._LATE_SHARE", 2)
    (job,) = jobs_of(read_study(config(n=2000, estimators=[block(lambda x: x * np.random.rand())])))
    ((tally,),) = simulate([job], [(1024, 1536)])
    assert tally.unrepeatable == {"mine"}
