"""The greatest value of a question along a line of means, from exact risks."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from simstudy.arrays import Array, Indices
from simstudy.theory.model import Levels

FAR = 1e4  # in lengths of the noise: where a scan ends, unless a rule has a feature further out
_PEAKS = 4  # that are refined


class Line(NamedTuple):
    """The means start + t step, for t >= 0, as runs of equal values."""

    start: Array
    step: Array
    counts: Indices

    @classmethod
    def from_zero(cls, step: list[float], counts: list[int]) -> "Line":
        is_used = np.array(counts) > 0
        return cls(np.zeros(is_used.sum()), np.array(step)[is_used], np.array(counts)[is_used])

    @property
    def direction(self) -> Levels:
        return Levels(self.step, self.counts)

    def at(self, t: float) -> Levels:
        return Levels(self.start + t * self.step, self.counts)


class Peak(NamedTuple):
    """What a scan found."""

    mean: Levels
    value: float  # at that mean
    least: float  # of all the values that were seen
    covers: str  # the range, in words
    slack: float = 0.0  # by which the greatest value may be above this one
    is_unbounded: bool = False  # it was still growing where the scan ended, so the mean is only one that is bad

    @property
    def greatest(self) -> float:
        return math.inf if self.is_unbounded else self.value


def grid_to(near: float, far: float) -> Array:
    """Give even steps from 0 to `near`, and steps of a quarter more each from there to `far`."""
    steps = math.ceil(math.log(far / near, 1.25)) + 1
    return np.union1d(np.linspace(0, near, 61), np.geomspace(near, far, steps))


def within_reach(grid: Array, reach: float) -> Array:
    """Cut a grid off at `reach`, with that as its end, and with enough points below it."""
    if reach == math.inf:
        return grid
    return np.union1d(grid[grid < reach], np.linspace(0, reach, 9))


def peak_along(line: Line, value_at: Callable[[Levels], float], grid: Array, is_open: bool, covers: str) -> Peak:
    """Scan a line, and refine its peaks. With `is_open` the line goes on beyond the grid."""
    seen = {t: value_at(line.at(t)) for t in grid.tolist()}
    values = np.array(list(seen.values()))
    least = float(values.min())
    if is_open and _still_grows(grid, values):
        t = float(grid[np.argmax(values >= 1e-5 * values[-1])])
        return Peak(line.at(t), seen[t], least, covers, is_unbounded=True)
    for index in _peaks(values) if np.isfinite(values).all() else ():
        low = grid[max(index - 1, 0)]
        high = grid[min(index + 1, grid.size - 1)]
        found = scipy.optimize.minimize_scalar(
            lambda t: -value_at(line.at(t)), bounds=(low, high), options={"xatol": 1e-4 * (high - low)}
        )
        seen[float(found.x)] = -float(found.fun)
    greatest = max(seen.values())
    # A value that is only a limit is given at the nearest mean that has it to nine digits.
    t = min(t for t, value in seen.items() if math.isclose(value, greatest, rel_tol=1e-9))
    return Peak(line.at(t), seen[t], least, covers)


def _still_grows(grid: Array, values: Array) -> bool:
    """Say whether the values are positive, and rise over the last tenfold stretch as much as over the one before."""
    earlier, before, last = np.interp(grid[-1] * np.array([0.01, 0.1, 1.0]), grid, values)
    return bool(0 < last < math.inf and last - before > max(0.9 * (before - earlier), 1e-3 * last))


def _peaks(values: Array) -> list[int]:
    """List the places of the highest local maxima. A level stretch has none."""
    padded = np.concatenate([[-np.inf], values, [-np.inf]])
    places = np.flatnonzero((values > padded[:-2]) & (values >= padded[2:]) & (values != 0))
    return [int(place) for place in places[np.argsort(-values[places], kind="stable")][:_PEAKS]]
