"""Isotonic regression by pooling adjacent violators."""

import numpy as np

from simstudy.arrays import Array
from simstudy.kernels.jit import helper, inline, kernel


@helper
def pool(values: Array, weights: Array, work: Array) -> int:
    """Replace `values` by the nearest non-decreasing vector, and count its levels. `work` is len(values) by 3."""
    levels = 0
    for i in range(values.size):
        total, weight = values[i] * weights[i], weights[i]
        while levels > 0 and work[levels - 1, 0] * weight >= total * work[levels - 1, 1]:
            levels -= 1
            total, weight = total + work[levels, 0], weight + work[levels, 1]
        work[levels, 0], work[levels, 1], work[levels, 2] = total, weight, i + 1
        levels += 1
    start = 0
    for level in range(levels):
        mean, stop = work[level, 0] / work[level, 1], int(work[level, 2])
        for i in range(start, stop):
            values[i] = mean
        start = stop
    return levels


@kernel
def isotonic(x: Array, weights: Array, levels: Array) -> None:
    """`pool` for each row of x, in place."""
    work = np.empty((x.shape[1], 3))
    for row in range(x.shape[0]):
        levels[row] = pool(x[row], weights, work)


@inline
def sort(values: Array, count: int) -> None:
    """Shell's sort of the first `count` values. They are few, and numba's own sort takes seconds to compile."""
    gap = 1
    while 9 * gap < count:
        gap = 3 * gap + 1
    while gap > 0:
        for i in range(gap, count):
            value, j = values[i], i
            while j >= gap and values[j - gap] > value:
                values[j] = values[j - gap]
                j -= gap
            values[j] = value
        gap //= 3
