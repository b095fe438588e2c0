"""Observations made few: weighted points that stand for many, without changing a likelihood that matters."""

from typing import NamedTuple

import numpy as np

from simstudy import kernels
from simstudy.arrays import Array, Indices, one_if_equal

BIN = 0.05  # in standard errors; a bin's error in the log-likelihood is of order BIN^4 / 2880
BINNED_ABOVE = 300  # values with one se. Fewer would hardly share a bin
POOLED_ABOVE = 20_000


class Sample(NamedTuple):
    x: Array
    se: Array
    counts: Array


class Samples(NamedTuple):
    """One sample for each row of a block, end to end."""

    table: Array  # the rows x, se and count
    offsets: Indices  # where each begins, and where the last ends

    @classmethod
    def of(cls, x: Array, se: Array, exact: bool = False) -> "Samples":
        """Condense each row of x, if it is long. `se` broadcasts against x."""
        rows, n = x.shape
        sds = np.broadcast_to(se, x.shape)
        if n <= BINNED_ABOVE:
            return cls(np.array([x.ravel(), sds.ravel(), np.ones(x.size)]), np.arange(rows + 1) * n)
        samples = [condense(values, one_if_equal(own), exact) for values, own in zip(x, sds, strict=True)]
        return cls(np.concatenate(samples, axis=1), np.cumsum([0, *(sample.x.size for sample in samples)]))

    def in_order(self) -> "Samples":
        """Give them with each sorted by x."""
        sizes = np.diff(self.offsets)
        if sizes.min() == sizes.max():
            order = (np.argsort(self.table[0].reshape(sizes.size, -1), axis=1) + self.offsets[:-1, None]).ravel()
        else:
            parts = np.split(self.table[0], self.offsets[1:-1])
            order = np.concatenate([np.argsort(part) + first for part, first in zip(parts, self.offsets, strict=False)])
        return Samples(np.take(self.table, order, axis=1), self.offsets)


def condense(x: Array, se: Array, exact: bool = False, width: float = BIN) -> Sample:
    """Each narrow bin becomes two points with the same moments 0 to 3. `se` has one value, or one for each x.

    With unequal standard errors, bins are also 1% wide in se. That is done only to large samples, and never if `exact`.
    """
    if se.size == 1:
        places = (x - x.min()) * (1 / (width * se[0]))
    elif exact or x.size <= POOLED_ABOVE:
        return Sample(x, se, np.ones(x.size))
    else:
        level = np.round(100 * np.log(se))
        steps = np.unique(np.floor(x / (width * np.exp(level / 100))), return_inverse=True)[1]
        places = (level - level.min()) * x.size + steps
    if (bins := places.max() + 1) <= 2 * x.size + 1000:
        slots = places.astype(np.int64)
    else:
        kept, slots = np.unique(np.floor(places), return_inverse=True)
        bins = kept.size
    points, counts, source = kernels.mixing.two_points(x, slots, int(bins))
    if se.size == 1:
        return Sample(points, np.full(points.size, se[0]), counts)
    source = source.astype(np.int64)
    return Sample(points, np.bincount(slots, se)[source] / np.bincount(slots)[source], counts)
