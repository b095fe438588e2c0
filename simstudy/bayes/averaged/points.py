"""The data as the chain sees them: in standard units, and as few weighted points."""

import math
from typing import NamedTuple

import numpy as np

from simstudy import kernels
from simstudy.arrays import Array, Places
from simstudy.bayes.averaged.features import Traits
from simstudy.bayes.averaged.noise import NORMAL_DF

MOST_POINTS = 12_000
_FEWEST_BINNED = 48  # rows
_BIN = 0.75  # in standard errors. Its two points miss the kurtosis by 0.002
_GRID = 2.0**-16  # of a standard error


class Standardisation(NamedTuple):
    centre: float
    spread: float

    @classmethod
    def of(cls, x: Array, se: Array) -> "Standardisation":
        """Take the median, and a robust sd of the values that is at least the median se."""
        centre = float(np.median(x))
        return cls(centre, math.hypot(float(np.median(se)), 1.4826 * float(np.median(np.abs(x - centre)))))


class Points(NamedTuple):
    """`x`, `se` and `null` are in standard units."""

    x: Array
    se: Array
    counts: Array
    traits: Traits
    null: float  # where 0 lies

    @classmethod
    def of(cls, x: Array, traits: Traits, units: Standardisation) -> "Points":
        """Make them in a way that depends neither on the order of the rows, nor on the last bits of their unit."""
        sds = snapped(traits.se / units.spread, traits.se / units.spread)
        values = snapped((x - units.centre) / units.spread, sds)
        null = float(snapped(np.array(-units.centre / units.spread), sds.min()))
        rows = cls(values, sds, np.ones(x.size), traits, null)
        if not traits.covariates.size and x.size > _FEWEST_BINNED:
            binned = rows._binned()
            if binned.x.size <= MOST_POINTS:
                return binned
        if x.size <= MOST_POINTS:
            return rows._in_order()
        return rows._binned() if rows._has_few_signals() else rows._in_order()._sampled()

    def _in_order(self) -> "Points":
        return self._picked(np.lexsort((*self.traits.covariates, self.traits.df, self.se, self.x)))

    def _picked(self, rows: Places) -> "Points":
        return Points(self.x[rows], self.se[rows], self.counts[rows], self.traits.pick(rows), self.null)

    def _binned(self) -> "Points":
        """Replace each bin of x and se by two points with the same moments 0 to 3, and no covariates.

        Pooling standard errors adds the square of a bin's width in log se to the kurtosis. That is within its noise.
        """
        width = min(0.15, 0.8 * (24 / self.x.size) ** 0.25)
        least = self.se.min()
        levels = np.round(np.log(self.se / least) / width)
        steps = np.floor(self.x / (_BIN * least * np.exp(levels * width)))
        df = np.minimum(self.traits.df, NORMAL_DF)
        kinds = levels * 100 + np.round(4 * np.log(df))  # of noise
        order = np.lexsort((self.se, self.x, kinds))
        is_first = (np.diff(kinds[order], prepend=-1) != 0) | (np.diff(steps[order], prepend=0) != 0)
        slots = np.cumsum(is_first) - 1
        x, counts, sources = kernels.mixing.two_points(self.x[order], slots, int(slots[-1]) + 1)

        def mean_in_bins(values: Array) -> Array:
            means = np.bincount(slots, values[order]) / np.bincount(slots)
            return np.asarray(means[sources.astype(np.int64)])

        stated = self.traits.se.max()
        traits = Traits.of(stated * mean_in_bins(self.traits.se / stated), df=mean_in_bins(df))
        return Points(x, np.sqrt(mean_in_bins(self.se**2)), counts, traits, self.null)

    def _has_few_signals(self) -> bool:
        """Say whether the rows hardly differ from noise about 0. A sample could then not show how rare signals are."""
        sizes = np.abs(self.x - self.null) / self.se
        return bool(np.mean(sizes > 3) < 0.006 and np.mean(np.minimum(sizes, 3) ** 2) < 1.1)

    def _sampled(self) -> "Points":
        """Take rows at even steps of z. They count once each: to let them stand for the rest would fit their noise."""
        order = np.argsort((self.x - self.null) / self.se, kind="stable")
        return self._picked(order[(2 * np.arange(MOST_POINTS) + 1) * order.size // (2 * MOST_POINTS)])


def snapped(values: Array, scale: Array | float) -> Array:
    """Round to a grid that is fine beside the scale, since a chain would magnify any difference of rounding."""
    step = np.ldexp(_GRID, np.frexp(1.3 * scale)[1])  # 1.3 keeps a round scale off the edge between two grids
    return np.asarray(np.round(values / step) * step)
