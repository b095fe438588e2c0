"""Means over repetitions: plain ones, and ones sharpened by control variates."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simstudy import kernels
from simstudy.arrays import Array

FEWEST = 100  # repetitions, below which skewness cannot be judged
MOST_SKEW = 0.25  # of a mean, beyond which a few repetitions dominate it
WITHIN = 4.5  # a printed figure is within so many standard errors of the truth
RESOLUTION = 1e-12  # the least share of a variance that can be told from rounding, once controls are taken off
_ONE, _TARGET, _CONTROLS = 0, 1, 2  # where each stands among the variables of a CoMoments


class Estimate(NamedTuple):
    """A mean over repetitions. `skew` is the skewness of that mean: the values' own, over sqrt(count)."""

    repetitions: int
    mean: float
    se: float
    skew: float
    is_explained: bool = False  # the controls account for all the variation that was seen, so `se` is only rounding
    controls: int = 0  # that were regressed out
    is_reduced: bool = False  # it is the mean of a reduced loss

    @classmethod
    def of(cls, count: float, mean: float, squares: float, cubes: float) -> "Estimate":
        """Make one from the sums of the squared and of the cubed deviations."""
        se = math.sqrt(squares / (count * (count - 1))) if count > 1 else math.nan
        skew = cubes / squares / math.sqrt(squares) if squares > 0 else 0.0
        return cls(int(count), mean, se, skew)

    def less(self, value: float) -> "Estimate":
        return Estimate(self.repetitions, self.mean - value, self.se, self.skew, self.is_explained)

    def taken_from(self, value: float) -> "Estimate":
        return Estimate(self.repetitions, value - self.mean, self.se, -self.skew, self.is_explained)

    def varies(self, scale: float) -> bool:
        """Say whether the values differed by more than the rounding of numbers of this size."""
        return self.se * math.sqrt(self.repetitions) > 1e-14 * max(scale, abs(self.mean))


@dataclass(frozen=True)
class CoMoments:
    """A quantity's moments with its controls, whose means are 0.

    The variables are 1, the quantity less `shift`, and the controls. `sums[half, i, j, k]` is the sum of the product of
    three of them over the even or the odd repetitions. Since one variable is 1, that holds the lower moments too.
    """

    shift: float
    sums: Array

    @classmethod
    def of(cls, rows: Array, pair: tuple[int, int], controls: Array, first: int) -> "CoMoments":
        """Make them for the difference of a pair of rows, in a unit that starts at the repetition `first`."""
        size = _CONTROLS + len(controls)
        sums = np.zeros((2, size, size, size))
        shift = kernels.moments.triple_products(rows, *pair, controls, first, sums)
        return cls(shift, sums)

    def then(self, later: "CoMoments") -> "CoMoments":
        """Merge with those of later repetitions."""
        return CoMoments(self.shift, kernels.moments.merge_triples(self.sums, later.sums, later.shift - self.shift))

    @property
    def controls(self) -> int:
        return len(self.sums[0]) - _CONTROLS

    def controlled(self, controls: int) -> Estimate | None:
        """Estimate the mean with the first so many controls taken off. None if the sums are too short, or not finite.

        Each half is corrected by the regression that was fitted to the other. So the estimate is exactly unbiased, and
        its standard error is not flattered by the fit.
        """
        size = _CONTROLS + controls
        sums = self.sums[:, :size, :size, :size]
        count = sums[:, _ONE, _ONE, _ONE].sum()
        if count < FEWEST or not np.isfinite(sums).all():
            return None
        second = sums[:, _ONE]
        first = second[:, _ONE]
        covariances = second - first[:, :, None] * first[:, None, :] / first[:, _ONE, None, None]
        residual = np.zeros_like(first)  # for each half, the weights of the variables that make its residual
        residual[:, _TARGET] = 1.0
        residual[:, _CONTROLS:] = -_slopes(covariances, second)[::-1]
        mean = float(np.sum(residual * first) / count)
        residual[:, _ONE] = -mean
        squares = float(np.einsum("hi,hj,hij->", residual, residual, second))
        cubes = float(np.einsum("hi,hj,hk,hijk->", residual, residual, residual, sums))
        least = RESOLUTION * float(second[:, _TARGET, _TARGET].sum())
        if squares <= least:
            return Estimate.of(count, self.shift + mean, least, 0.0)._replace(is_explained=True, controls=controls)
        return Estimate.of(count, self.shift + mean, squares, cubes)._replace(controls=controls)


def _slopes(covariances: Array, products: Array) -> Array:
    """Regress the quantity on the controls, in each half. One that repeats the others, or is constant, does no harm."""
    among = covariances[:, _CONTROLS:, _CONTROLS:]
    variances = np.diagonal(among, axis1=1, axis2=2)
    varies = variances > RESOLUTION * np.diagonal(products, axis1=1, axis2=2)[:, _CONTROLS:]
    sds = np.sqrt(np.where(varies, variances, math.inf))
    correlations = among / sds[:, :, None] / sds[:, None, :] + 1e-14 * np.eye(sds.shape[1])
    with_target = covariances[:, _CONTROLS:, _TARGET] / sds
    return np.asarray(np.linalg.solve(correlations, with_target[:, :, None])[:, :, 0] / sds)
