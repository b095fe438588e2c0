"""The surrogate's control has the mean 0 for any rule, and sharpens the risk of one that treats coordinates apart."""

import numpy as np
import pandas as pd
import pytest

import simstudy
from simstudy.engine.job import jobs_of
from simstudy.engine.plan import Plan
from simstudy.engine.printed import SKEWED
from simstudy.engine.quantities import NOISE_ROW
from simstudy.engine.scores import Scores
from simstudy.study.config import read_study
from tests.support import block, config, hard, reasons, run, same, stein, within

SPARSE = {"priors": [{"spike_slab": {"null_share": 0.8, "variance": 9}}]}
DECAY = {"means": [{"decay": {"rate": 0.5, "norm": 10}}]}
pytestmark = pytest.mark.usefixtures("no_figures")


def soft(x, sigma):
    return x - np.clip(x, -1.5 * sigma, 1.5 * sigma)


def controls_of(rule, rows, blocks=1, **changes):
    """Give the control's values, with a row for each block."""
    plan = Plan(jobs_of(read_study(config(**{"n": 43, "estimators": [rule]} | changes)))[0])
    (entrant,) = plan.entrants.values()
    if entrant.surrogate_row is None:
        return None
    each = (Scores(plan, plan.sampler.draw(1, number, rows), 1) for number in range(blocks))
    return np.array([scores.rows[entrant.surrogate_row].copy() for scores in each])


@pytest.mark.parametrize(
    "changes",
    [
        SPARSE,
        DECAY | {"sigma": 0.01},
        DECAY | {"noise": {"unequal": {"low": 0.2, "high": 5}}},
        SPARSE | {"noise": {"ar1": {"rho": 0.7}}, "sigma": 3},
    ],
)
def test_a_plug_in_gets_its_exact_risk_much_more_sharply(changes):
    exact = run(n=43, estimators=[{"soft_threshold": {"threshold": 1.5}}], **changes).summary.theory[0]
    (found,) = run(n=43, estimators=[block(soft)], repetitions=300_000, **changes).summary.itertuples()
    assert abs(found.risk - exact) < 4.5 * found.risk_se
    assert found.variance_reduction > 30


@pytest.mark.parametrize("rows", [3, 6, 7])
def test_the_control_is_unbiased_and_uncorrelated_even_in_tiny_blocks(rows):
    """Had a row met the surrogate that it taught, this rule would show it."""
    values = controls_of(block(lambda x: x + 3 * np.sin(1000 * x)), rows, blocks=1500, **SPARSE)
    assert np.abs(values.mean(axis=0) / values.std(axis=0)).max() < 4.5 / np.sqrt(1500)
    assert np.abs(np.corrcoef(values.T) - np.eye(rows)).max() < 4.5 / np.sqrt(1500)


def test_even_repetitions_learn_nothing_from_odd_ones():
    def rule(x, odd):
        estimate = hard(2)(x)
        estimate[1::2] *= odd
        return estimate

    first, second = (controls_of(block(rule, odd=odd), 60, **SPARSE)[0] for odd in (1, 2))
    assert np.array_equal(first[::2], second[::2])
    assert (first[1::2] != second[1::2]).all()


def test_a_rule_that_only_rescales_has_no_surrogate():
    assert not controls_of(block(stein(41)), 64).any()
    assert controls_of(block(hard(9)), 64).all()


@pytest.mark.parametrize(
    "changes",
    [{"n": 10}, {"variance_reduction": False}, {"noise": {"student_t": {"df": 9}}}, {"estimators": ["hard_threshold"]}],
)
def test_where_there_is_no_surrogate(changes):
    assert controls_of(block(hard(2)), 8, **changes) is None


def test_a_rule_with_no_sure_still_has_its_surrogate():
    assert run(n=300, estimators=["sure_soft"], **SPARSE).summary.variance_reduction[0] > 6


def test_means_beyond_the_bins_reach_still_get_a_right_risk():
    (found,) = run(n=43, means=[{"constant": {"value": 1e7}}], estimators=[block(soft)]).summary.itertuples()
    assert abs(found.risk - 43 * (1 + 1.5**2)) < 4.5 * found.risk_se


def test_no_check_uses_it_and_the_rule_is_called_no_more():
    calls = []

    def rule(x):
        calls[-1] += len(x)
        return hard(2)(x)

    results = []
    for is_reduced in (True, False):
        calls.append(0)
        checks = [{"risk": {"estimator": "mine", "equals": 30}}]
        results.append(run(n=43, estimators=[block(rule)], checks=checks, variance_reduction=is_reduced, **SPARSE))
    assert results[0].checks.equals(results[1].checks)
    assert calls[0] == calls[1]


def test_it_is_the_same_on_any_threads_and_after_resuming(tmp_path):
    study = config(n=200, estimators=["sure_soft"], repetitions=9000, **SPARSE)
    simstudy.run(study | {"repetitions": 5000}, 1, tmp_path)
    same(simstudy.run(study, 2, tmp_path), simstudy.run(study, 1))


def test_controls_do_not_hide_that_a_few_events_dominate():
    """About 2.5 values pass the threshold in a run. In these seeds the controlled mean looks symmetric."""
    for seed in (33, 381, 1039):
        result = run(n=40, means=["zero"], estimators=[block(hard(4))], repetitions=1000, seed=seed)
        assert reasons(result) == [SKEWED]


def test_where_controls_leave_only_unseen_events_the_truth_is_within_two_standard_errors(monkeypatch):
    study = {"n": 40, "means": [{"constant": {"value": 8}}], "repetitions": 1000}
    exact = run(**study, estimators=[{"hard_threshold": {"threshold": 4}}]).summary.theory[0]
    monkeypatch.setattr("simstudy.theory.risk", lambda rule, model: None)
    rules = [{"hard_threshold": {"threshold": 4}}]
    found = pd.concat(run(**study, estimators=rules, seed=seed).summary for seed in range(12))
    explained = found[found.variance_reduction > 3]
    assert len(explained) > 0
    assert ((explained.risk - exact).abs() < 2 * explained.risk_se).all()


def test_a_part_of_the_prior_that_is_never_met_does_not_shift_the_risk():
    prior = {"normal_mixture": {"weights": [1, 1e-9], "means": [0, 0], "variances": [1, 1e10]}}
    exact = run(n=43, priors=[prior], estimators=[{"soft_threshold": {"threshold": 1.5}}]).summary.theory[0]
    assert within(run(n=43, priors=[prior], estimators=[block(soft)]), "risk", exact)


def test_a_rules_pole_gives_the_control_no_heavy_tail():
    values = controls_of(block(lambda x: x + 1 / x**4), 600, **SPARSE)
    assert np.abs(values).max() < 43 * 80**2


def test_at_a_huge_n_the_oracle_stands_in():
    plan = Plan(jobs_of(read_study(config(n=2**17, estimators=["sure_soft"], **SPARSE)))[0])
    entrant = plan.entrants["sure_soft"]
    assert plan.sampler.rows == 4
    blocks = (Scores(plan, plan.sampler.draw(1, number, 4), 1).rows for number in range(8))
    losses, controls, noises = np.hstack([rows[[entrant.loss, entrant.surrogate_row, NOISE_ROW]] for rows in blocks])
    assert np.corrcoef(losses, controls + noises)[0, 1] > 0.7
