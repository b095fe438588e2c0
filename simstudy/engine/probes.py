"""Trying a rule at points that a run may never draw: beside a possible pole, and far out in a prior's tail.

Probes are made once for each scenario, with its first unit of work, and are stored with it.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from simstudy.arrays import Array
from simstudy.bayes.priors import Prior
from simstudy.engine import rows
from simstudy.estimators.base import Centre, Estimator
from simstudy.estimators.draws import Draws
from simstudy.estimators.spherical import Spherical, is_spherical
from simstudy.theory.model import Model

_MOST_DIMENSIONS = 64  # beyond them, no pole of a plausible power matters
_DISTANCES = (1e-6, 1e-8, 1e-10)  # from a pole, in sigmas
_RATIO = 8.0  # between the sizes of the signals that are tried
_FAR = 4000  # in lengths of the noise, or of the prior's scale: where a heavy tail's growth is measured


class Pole(NamedTuple):
    """Within a distance r of this place the loss grows as r^-power, and the chance of being there is r^dimensions."""

    centre: Centre | None  # None where it is one coordinate that nears zero
    dimensions: int
    power: float


@dataclass(frozen=True)
class Probe:
    """What was found out about one rule in one scenario."""

    mixes_rows: bool = False
    is_trivial: bool = False  # it gives x itself, or one fixed vector, at every scale
    poles: list[Pole] = field(default_factory=list)
    squares: list[float] = field(default_factory=list)  # of the sizes of some signals, in rising order
    excesses: list[float] = field(default_factory=list)  # the most that one signal up to each size added to the loss

    def growth(self, typical: float) -> float:
        """Give the p for which one large signal adds (its square)^p to the loss; 0 if it adds a `typical` loss."""
        if len(self.excesses) < 2 or not self.excesses[-1] > 100 * typical:
            return 0.0
        return round(math.log(self.excesses[-1] / max(self.excesses[-2], typical), _RATIO**2), 1)


def probe(rule: Estimator, model: Model, draws: Draws, losses: Array) -> Probe:
    """Try a rule that has worked on these draws, with these losses."""
    squares, excesses = _signals(rule, model, draws)
    if not rule.is_users:
        return Probe(squares=squares, excesses=excesses)
    mixes_rows = rule.takes_blocks and _mixes_rows(rule, model, draws)
    if is_spherical(rule):  # its landmarks say more than a probe could
        return Probe(mixes_rows, squares=squares, excesses=excesses)
    is_trivial = _looks_trivial(draws, losses) and _is_trivial(rule, model)
    return Probe(mixes_rows, is_trivial, _poles(rule, model), squares, excesses)


def _looks_trivial(draws: Draws, losses: Array) -> bool:
    unweighted = losses if draws.weights is None else losses / draws.weights
    return any(np.abs(unweighted - same).max() <= 1e-6 * unweighted[0] for same in (unweighted[0], draws.noise_squares))


def _is_trivial(rule: Estimator, model: Model) -> bool:
    """Say whether the rule is the identity or a constant, as baselines are, and not a threshold that was never met.

    It works outward from the usual scale, so that no other rule is given extreme values.
    """
    rng = np.random.default_rng(0)
    first = None
    is_identity = is_constant = True
    for power in sorted(range(-6, 13), key=abs):
        ((x, estimate),) = _each(rule, [10.0**power * model.sds * rng.standard_normal(model.n)], model)
        first = estimate if first is None else first
        is_identity = is_identity and np.array_equal(estimate, x)
        is_constant = is_constant and np.array_equal(estimate, first)
        if not (is_identity or is_constant):
            return False
    return True


def estimates_of(rule: Estimator, x: Array, sigma: Array, seed: int) -> Array | None:
    """Give the rule's estimates, or None if it fails on any row."""
    fit = rule.attempt(x, sigma, seed)
    return fit.estimate if np.isfinite(fit.estimate).all() else None


def _mixes_rows(rule: Estimator, model: Model, draws: Draws) -> bool:
    if not is_spherical(rule):
        x = draws.mu[:5] + draws.z[:5]
        return rows.mixes_rows(partial(estimates_of, rule), x, draws.sigma[:5])
    assert isinstance(rule, Spherical)

    def distance(s: Array, sigma: Array, seed: int) -> Array | None:
        """Give how far the rule moves x, from a column of values of S."""
        moved = np.sqrt(s) * rule.tried_at(s[:, 0], model.n)[:, None]
        return moved if np.isfinite(moved).all() else None

    return rows.mixes_rows(distance, rule.squared_distances(draws)[:5, None].copy(), np.ones((1, 1)))


class _Approach(NamedTuple):
    """A way toward a place where there may be a pole."""

    centre: Centre | None
    dimensions: int
    place: Array
    direction: Array


def _approaches(rule: Estimator, model: Model) -> list[_Approach]:
    """List the usual places: where one coordinate is zero, the origin, a declared point, and the diagonal."""
    n = model.n
    typical = model.sds * (0.5 + np.arange(1, n + 1) / n) * np.where(np.arange(n) % 3 == 1, -1.0, 1.0)
    is_first = np.arange(n) == 0
    found = [_Approach(None, 1, typical * ~is_first, typical * is_first)]
    if n == 1 or n > _MOST_DIMENSIONS:
        return found
    found.append(_Approach(0.0, n, np.zeros(n), typical))
    found.append(_Approach("mean", n - 1, np.full(n, typical[0]), typical - typical.mean()))
    centre, _ = rule.pole_in(n) or (0.0, 0.0)
    if centre != "mean" and centre != 0:
        beyond_rounding = 1 + 1e-3 * abs(centre) / model.sds.min()
        found.append(_Approach(centre, n, np.full(n, centre), typical * beyond_rounding))
    return found


def _poles(rule: Estimator, model: Model) -> list[Pole]:
    """Find where the rule moves x by an amount that grows steadily, as a power of the distance from there."""

    def moves(points: Iterable[Array]) -> list[float]:
        return [float(np.sum((estimate - x) ** 2)) for x, estimate in _each(rule, points, model)]

    approaches = _approaches(rule, model)
    nearest = moves(way.place + _DISTANCES[-1] * way.direction for way in approaches)
    found = []
    for way, move in zip(approaches, nearest, strict=True):
        if not 100 * model.n * model.variance < move < math.inf:
            continue
        growing = [*moves(way.place + distance * way.direction for distance in _DISTANCES[:-1]), move]
        first, second = -np.diff(np.log(growing)) / np.diff(np.log(_DISTANCES))
        if second > 0.1 and abs(first - second) < 0.05:
            found.append(Pole(way.centre, way.dimensions, round(float(second), 1)))
    return found


def _signals(rule: Estimator, model: Model, draws: Draws) -> tuple[list[float], list[float]]:
    """Measure what one mean from the rare part of the prior adds to the loss, all else being the same."""
    if not model.has_rare_part:
        return [], []
    sd = float(model.sds.max())
    spread = model.spread_of_prior
    reach = 4 * math.sqrt(spread.squares[0])
    if isinstance(model.truth, Prior) and model.truth.tail_index <= 12:
        reach = _FAR * math.sqrt(model.n) * max(sd, spread.scale)
    sizes = sd * _RATIO ** np.arange(1, max(math.ceil(math.log(reach / sd, _RATIO)), 1) + 1)
    noise = model.sds * np.random.default_rng(0).standard_normal(model.n)

    def means(signal: float) -> Array:
        mu = np.array(draws.mu[0])
        mu[model.n // 2] = spread.centre + signal
        return mu

    signals = [0.0, *sizes, *-sizes]
    fitted = _each(rule, (means(signal) + noise for signal in signals), model)
    losses = np.array([np.sum((estimate - (x - noise)) ** 2) for x, estimate in fitted])
    excesses = np.abs(losses[1:] - losses[0]).reshape(2, -1).max(axis=0)
    # Where the rule failed nothing is known, so it is taken to add as much as it did at the size below, or the square.
    excesses = np.fmax.accumulate(np.append(sizes[0] ** 2 if np.isnan(excesses[0]) else excesses[0], excesses[1:]))
    return (sizes**2).tolist(), excesses.tolist()


def _each(rule: Estimator, points: Iterable[Array], model: Model) -> Iterable[tuple[Array, Array]]:
    """Give each point with its estimate, which is NaN where the rule fails. Short vectors go in one call."""
    sigma = model.sds[None]
    if model.n <= 2**14:
        block = np.array(list(points))
        fit = rule.attempt(block.copy(), sigma, 0)
        if not fit.failures:
            return zip(block, fit.estimate, strict=True)
        points = block
    return ((x, rule.attempt(x[None].copy(), sigma, 0).estimate[0]) for x in points)
