"""Observations made few: weighted points that stand for many, without changing a likelihood that matters."""

from typing import NamedTuple

import numpy as np

from simstudy import kernels
from simstudy.arrays import Array

BIN = 0.05  # in standard errors; a bin's error in the log-likelihood is of order BIN^4 / 2880
POOLED_ABOVE = 20_000


class Sample(NamedTuple):
    x: Array
    se: Array
    counts: Array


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
