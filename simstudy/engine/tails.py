"""How heavy the tail of a loss is: whether it has a mean, a variance and a skewness."""

import math
from typing import NamedTuple

import numpy as np

from simstudy.arrays import Array

KEPT = 301  # of the largest values, to judge a tail by
WATCHED = (
    "the loss has a heavy tail, so it has no reliable standard error. If the rule divides by a distance from a point, "
    "declare it with `pole: zero` (or a number, or mean), or take the rule's positive part"
)
LEAST_FINITE = 1.05  # the least order given to a loss whose mean is not known to be infinite


class Tail(NamedTuple):
    """The loss's moments of this `order` and above are infinite, because of the `cause`."""

    order: float = math.inf
    cause: str = ""
    is_watched: bool = False  # it was seen in the values, and its cause is not known

    @property
    def has_mean(self) -> bool:
        return self.order > 1

    @property
    def has_variance(self) -> bool:
        return self.order > 2

    @property
    def explanation(self) -> str:
        """Why a loss with this tail has no standard error."""
        if self.is_watched:
            return WATCHED
        return f"the loss has infinite variance {self.cause}" if self.has_mean else f"the risk is infinite {self.cause}"

    def least_skew(self, repetitions: int) -> float:
        """Give the skewness to assume of a mean. Where the true one is infinite, a sample's own is too small."""
        return repetitions ** (1 - self.order / 2) if self.order <= 3 else 0.0


LIGHT = Tail()


def largest(values: Array) -> Array:
    return np.sort(np.partition(values, -KEPT)[-KEPT:] if values.size > KEPT else values)


class Extremes(NamedTuple):
    """Of a quantity's values: the least, the greatest, and the largest sizes in rising order."""

    least: float
    greatest: float
    sizes: Array

    @classmethod
    def of(cls, values: Array) -> "Extremes":
        return cls(float(values.min()), float(values.max()), largest(np.abs(values)))

    def then(self, later: "Extremes") -> "Extremes":
        sizes = largest(np.concatenate([self.sizes, later.sizes]))
        return Extremes(min(self.least, later.least), max(self.greatest, later.greatest), sizes)


def watched_tail(tail: Array, repetitions: int, typical: float) -> Tail:
    """Judge a tail by Hill's estimate from the top 1%. Above 0.4 it counts as heavy; from 0.5 the variance is infinite.

    `tail` is from `largest`. One that never reaches the `typical` loss is too small to matter, whatever its shape.
    """
    count = min(max(repetitions // 100, 30), tail.size - 1)
    top = tail[-count - 1 :]
    if not (count >= 30 and top[0] > 1e-12 * typical and top[-1] > typical):
        return Tail()
    hill = _hill(top)
    if hill <= 0.4 or _hill(top[count // 2 :]) <= 0.25:  # a gap among the values can raise the first, but not both
        return Tail()
    return Tail(min(max(1 / hill, LEAST_FINITE), 2.0), is_watched=True)


def _hill(top: Array) -> float:
    return float(np.mean(np.log(top[1:] / top[0])))
