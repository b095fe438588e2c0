"""A control variate for any rule: the loss of a surrogate that imitates it, less that surrogate's exact risk.

The surrogate is learned from the rule's estimates in other repetitions, so the rule is never called for it.
"""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from simstudy import kernels
from simstudy.arrays import Array
from simstudy.estimators.base import Fit, score_fit
from simstudy.estimators.draws import Draws, padded
from simstudy.theory import binned
from simstudy.theory.model import Model

if TYPE_CHECKING:
    from simstudy.kernels.surrogate import Table

LEAST_COST = 96  # nanoseconds for a repetition of the rule, below which the surrogate would add too much
_LEARNED = 0.008  # coordinates for each nanosecond of the rule's work, which adds under 2% to it
_LEAST_SAMPLE = 2**13


class Surrogates:
    """Those of one scenario."""

    def __init__(self, model: Model) -> None:
        self.model = model

    @cached_property
    def _bins(self) -> binned.Bins | None:
        return binned.bins_of(self.model)

    @cached_property
    def _scales_and_sds(self) -> tuple[Array, Array]:
        sds = np.broadcast_to(self.model.sds, (1, self.model.n))
        return padded(binned.PER_SIGMA / sds), padded(sds)

    def score(self, fit: Fit, draws: Draws, cost: float, out: Array, control: Array) -> None:
        """Do the work of `score_fit`, and in the same pass write the control's value in each repetition.

        `cost` is that of the rule. The slower it is, the more of its estimates are learned from.
        """
        bins = self._bins
        table = None if bins is None else self._learned(bins, fit.estimate, draws, cost)
        if bins is None or table is None:
            score_fit(fit, draws, out)
            control[:] = 0.0
            return
        means = np.empty(len(table.moves))
        kernels.surrogate.exact_means(table.moves, bins.chances, bins.noises, means)
        kernels.surrogate.score(draws.mu, draws.z, fit.estimate, table, means, out, control)
        fit.put_divergence(out)

    def _learned(self, bins: binned.Bins, estimate: Array, draws: Draws, cost: float) -> "Table | None":
        """Give each group's surrogate, or None if none is needed. With few repetitions it is that of least risk."""
        moves, counts = np.zeros((2, kernels.surrogate.GROUPS, bins.chances.size))
        table = kernels.surrogate.Table(float(bins.first), *self._scales_and_sds, moves)
        if draws.rows < len(moves):
            moves[:] = -bins.noises / np.maximum(bins.chances, 1e-9 * bins.chances.sum())
            return table
        sample = max(int(cost * draws.rows * _LEARNED), _LEAST_SAMPLE)
        has_learned = kernels.surrogate.learn(draws.mu, draws.z, estimate, sample, table, counts)
        return table if has_learned else None
