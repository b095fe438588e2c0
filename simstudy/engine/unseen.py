"""The allowance for rare events. A sample cannot show what it has missed, but how much that could be is bounded.

Standard errors, `precision`, a study's verdicts and `compare` all take it from here.
"""

import math
from typing import NamedTuple

import numpy as np

from simstudy.engine.probes import Probe
from simstudy.engine.tails import Tail
from simstudy.theory.model import Spread

_MET = 20  # a part of the prior that is drawn so many times, on average, has been met


class Rarities(NamedTuple):
    """What is known of one rule's rare events, beyond those of the noise. The last two are in units of sigma^2."""

    jump: float = 0.0  # the most that its estimate jumps, in sigmas
    spike: float = 0.0  # the most that a steep step adds to its SURE
    prior: float = 0.0  # the risk from parts of the prior that have not been met

    def with_those_of(self, other: "Rarities") -> "Rarities":
        return Rarities(*map(max, self, other))

    def squared_size(self, repetitions: int, n: int) -> float:
        """Give the square of the error in an event that is seen about once, in units of sigma^2.

        In a normal coordinate that error is near sqrt(2 log(n repetitions)), to which a rule may add a jump.
        """
        return float((math.sqrt(2 * math.log(n * repetitions + 1)) + self.jump) ** 2)

    def gauge(self, tail: Tail, repetitions: int, n: int, variance: float, of_sure: bool = False) -> "Gauge":
        """Give the gauge of a sum of n squared errors, or of its SURE."""
        size = variance * (self.squared_size(repetitions, n) + (self.spike if of_sure else 0.0))
        return Gauge(tail, scale=n * variance, size=size, likely_size=size, unmet=variance * self.prior)


class Gauge(NamedTuple):
    """What a mean over repetitions is judged by. All but the tail are in the units of its values."""

    tail: Tail
    scale: float  # of the terms whose rounding error it has
    size: float  # the most that an event too rare to have been seen adds to one value
    likely_size: float  # the part of that which a standard error allows for
    unmet: float = 0.0  # what parts of the prior that have not been met add to the mean
    is_bounded: bool = False  # no two values differ by more than `size`

    def with_that_of(self, other: "Gauge") -> "Gauge":
        """Give the gauge of a difference of the two."""
        return Gauge(
            tail=min(self.tail, other.tail),
            scale=max(self.scale, other.scale),
            size=max(self.size, other.size),
            likely_size=max(self.likely_size, other.likely_size),
            unmet=max(self.unmet, other.unmet),
            is_bounded=self.is_bounded and other.is_bounded,
        )

    def allowance(self, repetitions: int, alpha: float) -> float:
        """Bound how far unseen events could move the mean."""
        return self.size * unseen_chance(repetitions, alpha) + self.unmet


SHARE = Gauge(Tail(), scale=1e3, size=1.0, likely_size=0.0, is_bounded=True)  # it rounds as a sum of many terms does


def unseen_chance(repetitions: int, alpha: float) -> float:
    """Give the greatest chance of an event that so many repetitions miss altogether, as often as alpha / 2."""
    return math.log(2 / alpha) / repetitions


def unmet_risk(spread: Spread, probe: Probe, n: int, repetitions: int, degree: float = 2.0) -> float:
    """Estimate the sum of |error|^degree from the parts of a prior that so many repetitions may not have met."""
    draws = spread.weights * n * repetitions
    lightest_first = np.argsort(draws, kind="stable")
    is_rare = np.cumsum(draws) < _MET  # the farthest parts
    is_rare[lightest_first] |= np.cumsum(draws[lightest_first]) < _MET
    excesses = np.interp(spread.squares[is_rare], [0.0, *probe.squares], [0.0, *probe.excesses])
    return float(n * np.sum(spread.weights[is_rare] * excesses ** (degree / 2)))
