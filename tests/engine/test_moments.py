"""Merged and controlled means, against the same sums done directly."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from simstudy.engine import tails
from simstudy.engine.moments import CoMoments
from simstudy.engine.tails import Tail, watched_tail
from simstudy.engine.unseen import Rarities
from tests.support import block, run, run_plain, squares

PROBES = range(1, 49)  # the sizes of their blocks, at n = 5 to 10


def merged(values, controls, cuts):
    edges = [0, *sorted(set(cuts)), len(values)]
    parts = [
        CoMoments.of(np.array([values[a:b] + 1, np.ones(b - a)]), (0, 1), controls[:, a:b].copy(), a)
        for a, b in pairwise(edges)
    ]
    total = parts[0]
    for part in parts[1:]:
        total = total.then(part)
    return total


@given(st.integers(0, 99), st.lists(st.integers(1, 1200), max_size=5), st.sampled_from([0, 1e7]))
def test_each_half_is_corrected_by_the_other_halfs_regression(seed, cuts, level):
    rng = np.random.default_rng(seed)
    controls = rng.standard_normal((3, 1201))
    values = level + np.exp(controls[0]) + 2 * controls[1] + controls[2]
    corrected = values.copy()
    for half in (0, 1):
        others = np.column_stack([np.ones(1201), controls[:2].T])[1 - half :: 2]
        corrected[half::2] -= np.linalg.lstsq(others, values[1 - half :: 2] - level)[0][1:] @ controls[:2, half::2]
    found = merged(values, controls, cuts).controlled(2)
    assert (found.repetitions, found.is_explained) == (1201, False)
    assert found.mean - level == pytest.approx(corrected.mean() - level, abs=1e-6)
    assert (found.se, found.skew) == pytest.approx((stats.sem(corrected), stats.skew(corrected) / 1201**0.5), rel=1e-6)


def test_the_controlled_mean_is_unbiased(rng):
    """Fitted to the same repetitions, the regression would make it 0.04 too low, which is 12 standard errors here."""
    controls = rng.exponential(size=(4000, 1, 100)) - 1
    means = [merged(each[0] ** 2, each, []).controlled(1).mean for each in controls]
    assert np.mean(means) == pytest.approx(1, abs=0.012)


def test_controls_that_repeat_explain_everything_or_are_too_few(rng):
    noise = rng.standard_normal(200)
    controls = np.array([noise, 2 * noise, 0 * noise])
    found = merged(3 + 5 * noise, controls, [77]).controlled(3)
    assert (found.mean, found.is_explained, found.skew) == (pytest.approx(3), True, 0)
    assert 1e-8 < found.se < 1e-6
    assert merged(noise[:99], controls[:, :99], []).controlled(1) is None
    assert merged(noise[:100], controls[:, :100], []).controlled(1) is not None
    assert merged(np.where(noise > 1, np.nan, noise), controls, []).controlled(1) is None


def test_a_run_of_many_units_is_the_sum_of_them_all():
    seen = []

    def rule(x):
        seen.append(x / 2)
        return x / 2

    result = run_plain(means=[{"constant": {"value": 1}}], estimators=[block(rule)], measures=["squared_bias"])
    units = [part for part in seen if len(part) not in PROBES][:-2]  # the first and the last come twice
    errors = np.concatenate(units) - 1
    assert (len(units) > 5, len(errors)) == (True, 4000)
    losses = squares(errors)[:, 0]
    found = result.summary.iloc[0]
    assert (found.risk, found.risk_se) == pytest.approx((losses.mean(), stats.sem(losses)))
    assert found.squared_bias == pytest.approx((np.sum(errors.sum(axis=0) ** 2) - losses.sum()) / (4000 * 3999))
    worst = result.manifest["worst"]["mine"]
    assert (worst["loss"], worst["repetition"]) == (pytest.approx(losses.max()), losses.argmax())


def test_a_random_rule_has_fresh_draws_in_each_unit_and_scenario():
    draws = []

    def rule(x, rng):
        draws.extend([rng.random()] * (len(x) not in PROBES))
        return x

    run(n=[5, 6], estimators=[block(rule, "a"), block(rule, "b")], repetitions=4096)
    repeated = 2 * 3  # for each rule: the first unit of both scenarios, and the last of the second
    assert len(set(draws)) == len(draws) - repeated > 20


@pytest.mark.parametrize(("order", "found"), [(0.7, 1.05), (1.5, 1.5), (2.2, 2), (3, np.inf)])
def test_hills_estimate(order, found):
    quantiles = ((np.arange(10**5) + 0.5) / 10**5) ** (-1 / order)
    assert watched_tail(tails.largest(quantiles), 10**5, 1.0).order == pytest.approx(found, rel=0.02)


def test_a_tail_that_is_short_or_small_is_not_judged():
    quantiles = ((np.arange(31) + 0.5) / 31)[::-1] ** -1.0
    assert not watched_tail(quantiles, 31, 1.0).has_variance
    assert watched_tail(quantiles[1:], 30, 1.0) == watched_tail(quantiles, 31, 63.0) == Tail()
    assert watched_tail(np.append(1e-13, quantiles[1:]), 31, 1.0) == Tail()


def test_a_gap_among_the_values_is_not_a_heavy_tail():
    assert watched_tail(np.append(16.0, np.linspace(25, 40, 30)), 2000, 10.0) == Tail()


def test_the_allowance_for_rare_events():
    size = np.sqrt(2 * np.log(5001))
    rarities = Rarities(jump=2, spike=7, prior=0.5)
    assert rarities.gauge(Tail(), 1000, 5, 1.0).allowance(1000, 0.01) == pytest.approx(
        (size + 2) ** 2 * np.log(200) / 1000 + 0.5
    )
    assert rarities.gauge(Tail(), 1000, 5, 1.0, True).allowance(1000, 0.01) == pytest.approx(
        ((size + 2) ** 2 + 7) * np.log(200) / 1000 + 0.5
    )
    assert rarities.with_those_of(Rarities(3, 1, 0)) == (3, 7, 0.5)


def test_a_control_that_was_constant_is_left_out():
    noise = np.random.default_rng(0).standard_normal((2, 1000))
    values = 3 + noise[0] + noise[1]
    alone = merged(values, noise[:1], []).controlled(1)
    beside = merged(values, np.array([noise[0], np.full(1000, -0.1)]), [333]).controlled(2)
    assert beside[:4] == pytest.approx(alone[:4])
