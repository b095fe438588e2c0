"""Reduced losses: each rule's loss less its regression on the controls, with slopes from a pilot run.

The pilot has a stream of its own, so the mean is exactly unbiased. It costs one more row of the scores, where the
moments with every control would cost as much as a quick rule does.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simstudy import kernels
from simstudy.arrays import Array, Indices
from simstudy.engine.recipe import Reduction
from simstudy.streams import key_of


def repetitions(width: int) -> int:
    """Give the size of a pilot that draws so many coordinates. With 64, what is left has about 7% more variance."""
    return 256 if width <= 256 else 64


def pilot_key(key: int) -> int:
    return key_of(key, "pilot")


class Reducer(NamedTuple):
    """The reductions of a plan, as the kernels take them."""

    targets: Indices
    terms: Indices
    noise_mean: float  # the other controls have the mean 0

    @classmethod
    def of(cls, reductions: Sequence[Reduction], noise_mean: float) -> "Reducer":
        rows = np.array(reductions, np.int64).reshape(-1, len(Reduction._fields))
        return cls(rows[:, 0].copy(), rows[:, 1:].copy(), float(noise_mean))

    def weights_from(self, pilot: Array, height: int) -> Array:
        """Fit the weights. `pilot` has so many rows of scores for each scenario."""
        return kernels.controls.fit_weights(pilot, height, self.terms, self.noise_mean)

    def fill(self, scores: Array, weights: Array) -> None:
        kernels.controls.reduce(scores, self.terms, weights, self.targets)
