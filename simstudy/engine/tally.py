"""What is kept of a run of repetitions. Its size does not grow with their number, and two that are adjacent merge."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from simstudy import kernels
from simstudy.arrays import Array

TAIL = 301  # of the largest values are kept, to judge a tail by
MESSAGES = 5  # failures are kept with their messages, for each estimator
GROUPS = 32  # repetitions are dealt into groups, for the jackknife


class Estimate(NamedTuple):
    """A mean over repetitions. `skew` is the skewness of that mean: the values' own, over sqrt(count)."""

    repetitions: int
    mean: float
    se: float
    skew: float

    @classmethod
    def of(cls, count: float, mean: float, squares: float, cubes: float) -> "Estimate":
        se = math.sqrt(squares / (count * (count - 1))) if count > 1 else math.nan
        return cls(int(count), mean, se, cubes / squares / math.sqrt(squares) if squares > 0 else 0.0)


@dataclass(frozen=True)
class Tally:
    """Estimators are numbered in the order of the study."""

    moments: Array  # a row for each quantity of the plan: count, mean, sums of squared and of cubed deviations
    events: Array  # a row for each estimator: fallbacks, failures
    worst: Array  # a row for each estimator: its greatest loss, and that repetition
    tails: dict[int, Array] = field(default_factory=dict)  # the largest |estimate - x|^2, in rising order
    groups: dict[int, Array] = field(default_factory=dict)  # see measures.group_sums
    failures: dict[int, list[tuple[int, str]]] = field(default_factory=dict)  # the first: repetition, message
    reads: dict[str, str] = field(default_factory=dict)  # files that users' code has read, and their digests
    is_whole: bool = True  # it ends between two units, so a run can go on from it

    @property
    def repetitions(self) -> int:
        return int(self.moments[0, 0])

    def estimate(self, row: int) -> Estimate:
        return Estimate.of(*self.moments[row].tolist())

    def then(self, later: "Tally") -> "Tally":
        failures = {
            k: (self.failures.get(k, []) + later.failures.get(k, []))[:MESSAGES] for k in self.failures | later.failures
        }
        changed = {path: "changed" for path, digest in later.reads.items() if self.reads.get(path, digest) != digest}
        return Tally(
            kernels.moments.merge(self.moments, later.moments),
            self.events + later.events,
            np.where(later.worst[:, :1] > self.worst[:, :1], later.worst, self.worst),
            {k: largest(np.concatenate([values, later.tails[k]])) for k, values in self.tails.items()},
            {k: sums + later.groups[k] for k, sums in self.groups.items()},
            failures,
            self.reads | later.reads | changed,
            later.is_whole,
        )


def largest(values: Array) -> Array:
    return np.sort(np.partition(values, -TAIL)[-TAIL:] if values.size > TAIL else values)


def is_heavy_tailed(tail: Array, repetitions: int, typical: float) -> bool:
    """Whether Hill's index of the top 1% is above 0.4; from 0.5 the variance is infinite.

    `tail` is from `largest`. A tail that never reaches the `typical` loss is too small to matter, whatever its shape.
    """
    count = min(max(repetitions // 100, 30), tail.size - 1)
    top = tail[-count - 1 :]
    return bool(
        count >= 30 and top[0] > 1e-12 * typical and top[-1] > typical and np.mean(np.log(top[1:] / top[0])) > 0.4
    )
