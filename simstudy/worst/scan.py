"""The greatest value of a question along a line of means, from exact risks."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy

from simstudy.arrays import Array, Indices
from simstudy.theory.model import Levels
from simstudy.worst.question import Question

FAR = 1e8  # in lengths of the noise: where a scan ends, unless its values are still growing
FARTHEST = 1e12  # in sigmas: where it ends in any case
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

    @property
    def reach(self) -> str:
        """The scan's range and tolerance, in words."""
        return f"{self.covers}; within {self.slack:.2g}" if self.slack else f"{self.covers}; to 8 digits"


def grid_to(near: float, far: float) -> Array:
    """Give even steps from 0 to `near`; steps of a quarter more each to a hundred times that; and then longer ones."""
    longer = np.geomspace(100 * near, far, math.ceil(math.log(far / near / 100, 3)) + 1)
    return np.unique(np.concatenate([np.linspace(0, near, 61), np.geomspace(near, 100 * near, 22), longer]))


def within_reach(grid: Array, reach: float) -> Array:
    """Cut a grid off at `reach`, with that as its end, and with enough points below it."""
    if reach == math.inf:
        return grid
    return np.union1d(grid[grid < reach], np.linspace(0, reach, 9))


def peak_along(line: Line, question: Question, value_at: Callable[[Levels], float], grid: Array, what: str) -> Peak:
    """Scan a line as far as the region reaches, and refine its peaks. `what` says in words what t is."""

    def value(t: float) -> float:
        return value_at(line.at(t))

    reach = question.region.reach(line.direction)
    seen = {t: value(t) for t in within_reach(grid, reach).tolist()}
    while reach == math.inf and _still_grows(seen) and max(seen) < FARTHEST * question.sd:
        seen |= {t: value(t) for t in (max(seen) * np.geomspace(2, 10, 3)).tolist()}
    covers = f"{what} from 0 to {max(seen):.3g}"
    least = min(seen.values())
    if reach == math.inf and _still_grows(seen):
        t = next((t for t in seen if seen[t] > question.plainly_bad), max(seen))
        return Peak(line.at(t), seen[t], least, covers, is_unbounded=True)
    seen |= refined_peaks(value, seen)
    greatest = max(seen.values())
    # A value that is only a limit is given at the nearest mean that has it to nine digits.
    t = min(t for t in seen if math.isclose(seen[t], greatest, rel_tol=1e-9))
    return Peak(line.at(t), seen[t], least, covers)


def _still_grows(seen: dict[float, float]) -> bool:
    """Say whether the values rise over the last tenfold stretch, by as much as over the one before."""
    places = np.log10(np.array(list(seen))[1:])
    earlier, before, last = np.interp(places[-1] - np.array([2, 1, 0]), places, list(seen.values())[1:])
    return bool(last - before > max(0.9 * (before - earlier), 1e-6 * abs(last)))


def refined_peaks(function: Callable[[float], float], seen: dict[float, float]) -> dict[float, float]:
    """Give the function's highest local maxima by place, from its values on a rising grid."""
    grid = list(seen)
    values = np.array(list(seen.values()))
    if not np.isfinite(values).all():
        return {}
    padded = np.concatenate([[-np.inf], values, [-np.inf]])
    peaks = np.flatnonzero((values > padded[:-2]) & (values >= padded[2:]))
    found = {}
    for index in peaks[np.argsort(-values[peaks], kind="stable")][:_PEAKS]:
        low = grid[max(index - 1, 0)]
        high = grid[min(index + 1, len(grid) - 1)]
        options: Any = {"xatol": 1e-5 * (high - low)}
        best = scipy.optimize.minimize_scalar(lambda t: -function(t), bounds=(low, high), options=options)
        found[float(best.x)] = -float(best.fun)
    return found
