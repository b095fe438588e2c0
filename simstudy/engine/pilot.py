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

REPETITIONS = 256


def pilot_key(key: int) -> int:
    return key_of(key, "pilot")


class Reducer(NamedTuple):
    """The reductions of a plan, as the kernels take them."""

    targets: Indices
    terms: Indices
    means: Array  # of the three controls

    @classmethod
    def of(cls, reductions: Sequence[Reduction], noise_mean: float) -> "Reducer":
        rows = np.array(reductions, np.int64).reshape(-1, len(Reduction._fields))
        return cls(rows[:, 0].copy(), rows[:, 1:].copy(), np.array([noise_mean, 0.0, 0.0]))

    def weights_from(self, pilot: Array, height: int) -> Array:
        """Fit the weights. `pilot` has so many rows of scores for each scenario."""
        return kernels.controls.fit_weights(pilot, height, self.terms, self.means)

    def fill(self, scores: Array, weights: Array) -> None:
        kernels.controls.reduce(scores, self.terms, weights, self.targets)
