"""Looking for the places at which a black-box rule is unbounded."""

import math
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from simstudy.arrays import Array
from simstudy.engine.trials import each
from simstudy.estimators.base import Estimator
from simstudy.estimators.centres import Centre, rank_of
from simstudy.theory.model import Model

_MOST_DIMENSIONS = 64  # beyond them, no pole at a point matters
_DISTANCES = (1e-6, 1e-8, 1e-10)  # from a pole, in sigmas
_RADII = (1e-4, 0.03, 0.3, 1.0, 3.0, 30.0)  # along a ray, as multiples of a typical x


class Pole(NamedTuple):
    """Within a distance r of this place the loss grows as r^-power, and the chance of being there is r^dimensions."""

    centre: Centre | None  # None for a surface, such as a sphere or the plane where one coordinate is zero
    dimensions: int
    power: float


def declared_pole(rule: Estimator, n: int) -> Pole | None:
    """Give the pole at its centre that a rule says it has."""
    declared = rule.pole_in(n)
    if declared is None:
        return None
    centre, power = declared
    return Pole(centre, n - rank_of(centre), 2 * (2 * power - 1))


def centres_to_sample(model: Model, poles: Iterable[Pole | None]) -> list[Centre]:
    """List the poles that leave a loss without a fourth moment, which verdicts need to estimate its skewness."""
    found = set()
    for pole in poles if model.is_spherical else ():
        if pole is None or pole.centre is None or pole.dimensions > 4 * pole.power:
            continue
        if not model.is_fixed or model.squared_distance(pole.centre) < 64 * model.variance:
            found.add(pole.centre)
    return sorted(found, key=str)


class _Approach(NamedTuple):
    """A way toward a place where there may be a pole."""

    centre: Centre | None
    dimensions: int
    place: Array
    direction: Array


def _approaches(rule: Estimator, model: Model) -> list[_Approach]:
    """List the usual places: one or two zero coordinates, a sphere, the origin, the diagonal, and a declared point."""
    n = model.n
    typical = model.sds * (0.5 + np.arange(1, n + 1) / n) * np.where(np.arange(n) % 3 == 1, -1.0, 1.0)
    found = []
    for count in (1, 2) if n > 2 else (1,):
        is_leading = np.arange(n) < count
        found.append(_Approach(None, count, typical * ~is_leading, typical * is_leading))
    if radius := _sphere(rule, model, typical):
        found.append(_Approach(None, 1, radius * typical, radius * typical))
    if n == 1 or n > _MOST_DIMENSIONS:
        return found
    found.append(_Approach(0.0, n, np.zeros(n), typical))
    found.append(_Approach("mean", n - 1, np.full(n, typical[0]), typical - typical.mean()))
    centre, _ = rule.pole_in(n) or (0.0, 0.0)
    if isinstance(centre, float) and centre != 0:
        beyond_rounding = 1 + 1e-3 * abs(centre) / model.sds.min()
        found.append(_Approach(centre, n, np.full(n, centre), typical * beyond_rounding))
    return found


def _sphere(rule: Estimator, model: Model, ray: Array) -> float | None:
    """Find a multiple of `ray` at which the rule's pull along it changes sign through infinity, as 1/(S - c) does."""

    def pulls(radii: Iterable[float]) -> list[float]:
        return [float(np.sum((estimate - x) * ray)) for x, estimate in each(rule, (r * ray for r in radii), model)]

    for (low, below), (high, above) in pairwise(zip(_RADII, pulls(_RADII), strict=True)):
        if not (below * above < 0 and min(abs(below), abs(above)) > 1e-6 * low * model.variance):
            continue
        sizes = []
        for _ in range(46):
            middle = math.sqrt(low * high)
            (pull,) = pulls([middle])
            if pull * below > 0:
                low = middle
                below = pull
            else:
                high = middle
                above = pull
            sizes.append(min(abs(below), abs(above)))
            if len(sizes) == 12 and not sizes[-1] > 2 * sizes[5]:  # it passes through zero, or jumps
                break
        else:
            return low
    return None


def find_poles(rule: Estimator, model: Model) -> list[Pole]:
    """Find where the rule moves x by an amount that grows steadily, as a power of the distance from there."""

    def moves(points: Iterable[Array]) -> list[float]:
        return [float(np.sum((estimate - x) ** 2)) for x, estimate in each(rule, points, model)]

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
