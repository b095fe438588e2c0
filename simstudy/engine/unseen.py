"""The allowance for rare events. A sample cannot show what it has missed, but how much that could be is bounded.

Standard errors, `precision`, a study's verdicts and `compare` all take it from here.
"""

import math
from typing import NamedTuple

import numpy as np

from simstudy.engine.probes import Probe
from simstudy.theory.model import Spread

_MET = 20  # a part of the prior that is drawn so many times, on average, has been met


class Rarities(NamedTuple):
    """What is known of one rule's rare events, beyond those of the noise. The last two are in units of sigma^2."""

    jump: float = 0.0  # the most that its estimate jumps, in sigmas
    spike: float = 0.0  # the most that a steep step adds to its SURE
    prior: float = 0.0  # the risk from parts of the prior that have not been met

    def with_those_of(self, other: "Rarities") -> "Rarities":
        return Rarities(*map(max, self, other))

    def allowance(self, repetitions: int, n: int, alpha: float, of_sure: bool = False) -> float:
        """Bound how far unseen events could move a mean loss, or a mean SURE, in units of sigma^2.

        One that is seen about once in a normal coordinate has a size near sqrt(2 log(n repetitions)), to which a rule
        may add a jump.
        """
        size = (math.sqrt(2 * math.log(n * repetitions + 1)) + self.jump) ** 2
        if of_sure:
            size += self.spike
        return size * unseen_chance(repetitions, alpha) + self.prior


def unseen_chance(repetitions: int, alpha: float) -> float:
    """Give the greatest chance of an event that so many repetitions miss altogether, as often as alpha / 2."""
    return math.log(2 / alpha) / repetitions


def unmet_risk(spread: Spread, probe: Probe, n: int, repetitions: int) -> float:
    """Estimate the risk from the outlying parts of a prior that so many repetitions may well not have met."""
    is_rare = np.cumsum(spread.weights) * n * repetitions < _MET
    excesses = np.interp(spread.squares[is_rare], [0.0, *probe.squares], [0.0, *probe.excesses])
    return float(n * np.sum(spread.weights[is_rare] * excesses))
