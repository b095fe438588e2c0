"""Rules that act on each coordinate through a threshold, and the two ways of choosing the threshold from the data.

Within t of zero a rule takes `inner` times x off x; beyond, it takes off `outer` times t. The soft threshold is (1, 1),
the hard threshold (1, 0) and limited translation (b, b). For coordinate i of a row, t = thresholds[row] * sds[0, i].
`thresholds` may have one value for all rows, and `sds` is None where they are all 1.
"""

import math
from typing import Any

import numpy as np

from simstudy.arrays import Array
from simstudy.kernels.formulas import add_threshold_scores, thresholded
from simstudy.kernels.jit import inline, kernel
from simstudy.kernels.linear import put_sums
from simstudy.kernels.monotone import sort
from simstudy.kernels.simd import WIDTH, copysign, fma, if_above, load, store, total, vector

U = np.uint64


@inline
def _less_padding(n: int, sds: Array | None, inner: float) -> Any:
    """Where a sum of slopes starts, so that the zeros that pad a row add nothing to it."""
    return vector(-(-n % WIDTH) * (1.0 - inner) / WIDTH if sds is None else 0.0)


@kernel
def apply(
    x: Array, thresholds: Array, sds: Array | None, inner: float, outer: float, out: Array, divergence: Array
) -> None:
    """Write the estimates, and the sum of their slopes weighted by the squares of `sds`."""
    n, start = x.shape[1], _less_padding(x.shape[1], sds, inner)
    for row in range(x.shape[0]):
        t, slopes = thresholds[min(row, thresholds.size - 1)], start
        for i in range(0, n, WIDTH):
            sd = vector(1.0) if sds is None else load(sds, 0, i, 0.0)
            value = load(x, row, i, 0.0)
            cut, slope = thresholded(value, sd * t, inner, outer)
            store(out, row, i, value - cut)
            slopes = fma(slope, sd * sd, slopes)
        divergence[row] = total(slopes)


@kernel
def score(
    mu: Array, z: Array, interleaved: bool, thresholds: Array, sds: Array | None, inner: float, outer: float, out: Array
) -> None:
    """The four scores of `sums`, without writing the estimates."""
    n, last, start = z.shape[1], mu.shape[0] - 1, _less_padding(z.shape[1], sds, inner)
    for row in range(z.shape[0]):
        t = thresholds[min(row, thresholds.size - 1)]
        sums = vector(0.0), vector(0.0), vector(0.0), start
        for i in range(0, n, WIDTH):
            sd = vector(1.0) if sds is None else load(sds, 0, i, 0.0)
            mean, noise = load(mu, min(row, last), i, 0.0), load(z, row, i, 0.0)
            sums = add_threshold_scores(sums, mean, noise, sd * t, inner, outer, sd * sd)
        put_sums(out, row, interleaved, sums[0], sums[1], sums[2], sums[3])


@kernel
def minimise_sure_directly(x: Array, sigmas: Array, limit: float, out: Array) -> None:
    """`minimise_sure` by trying every |x|, eight at a time, which is quicker for short rows."""
    n, lanes = x.shape[1], np.empty((2, WIDTH))
    for row in range(x.shape[0]):
        sigma = sigmas[min(row, sigmas.size - 1)]
        best, choice = vector(0.0), vector(0.0)
        for j in range(0, n, WIDTH):
            t, sure = copysign(load(x, row, j, math.inf), 1.0), vector(0.0)
            for i in range(n):
                size = abs(x[row, i])
                sure = sure + if_above(size, t, t * t, size * size - 2 * sigma * sigma)
            sure = if_above(t, limit * sigma, 0.0, sure)
            best, choice = if_above(best, sure, sure, best), if_above(best, sure, t, choice)
        store(lanes, 0, 0, best)
        store(lanes, 1, 0, choice)
        least = lanes[0, 0]
        for k in range(WIDTH):
            least = min(least, lanes[0, k])
        found = 0.0
        for k in range(WIDTH):
            found = max(found, lanes[1, k] * (lanes[0, k] == least))
        out[row] = found


@kernel
def minimise_sure(x: Array, sigmas: Array, limit: float, out: Array) -> None:
    """For each row, the soft threshold in [0, limit * sigma] that minimises SURE, exactly and without sorting.

    In units of sigma, SURE(t) = n - 2 #{|x| <= t} + sum min(x^2, t^2), so the minimum is at 0 or at some |x|. A
    histogram of |x| bounds SURE in each bin, and only the few bins that could hold the minimum are searched.
    """
    n = x.shape[1]
    bins = min(max(n // 4, 1), 2**14)
    width = limit / bins
    slot, link = np.empty(n, np.uint32), np.empty(n, np.int32)
    head, sums = np.empty(bins + 1, np.int32), np.empty((bins + 1, 2))
    floors, members = np.empty(bins), np.empty(n)
    for row in range(x.shape[0]):
        unit = 1 / sigmas[min(row, sigmas.size - 1)]
        for b in range(bins + 1):
            head[b], sums[b, 0], sums[b, 1] = -1, 0.0, 0.0
        for i in range(n):
            slot[i] = np.int32(min(float(bins), abs(x[row, i]) * (unit / width)))
        for i in range(n):
            at = slot[i]
            link[i], head[at] = head[at], i
            sums[at, 0] += 1.0
            sums[at, 1] += (x[row, i] * unit) ** 2
        count, squares, ceiling = 0.0, 0.0, 0.0
        for b in range(bins):  # SURE - n: a floor within the bin, and its value at the bin's upper edge
            inside, more = sums[b, 0], sums[b, 1]
            sums[b, 0], sums[b, 1] = count, squares
            floors[b] = squares + (n - count) * (b * width) ** 2 - 2 * (count + inside)
            count, squares = count + inside, squares + more
            ceiling = min(ceiling, squares + (n - count) * ((b + 1) * width) ** 2 - 2 * count)
        best, out[row] = 0.0, 0.0
        for b in range(bins):
            if floors[b] > ceiling + 1e-9 * n:
                continue
            found, i = 0, head[b]
            while i >= 0:
                members[found] = abs(x[row, i])
                found, i = found + 1, link[i]
            sort(members, found)
            count, squares = sums[b, 0], sums[b, 1]
            for k in range(found):
                square = (members[k] * unit) ** 2
                count, squares = count + 1, squares + square
                sure = squares + (n - count) * square - 2 * count
                if sure < best:
                    best, out[row] = sure, members[k]


@kernel
def step_up(statistics: Array, critical: Array, out: Array) -> None:
    """For each row, critical[k - 1] for the largest k such that k statistics reach it; infinity if there is none.

    `critical` decreases. Starting from k = n, the count of statistics that reach critical[k - 1] falls to that k.
    """
    n = statistics.shape[1]
    left = np.empty(n)
    for row in range(statistics.shape[0]):
        source, count = statistics[row], n
        while count > 0:
            level, kept = critical[count - 1], 0
            for i in range(count):
                value = source[i]
                left[U(kept)] = value
                kept += value >= level
            if kept == count:
                break
            source, count = left, kept
        out[row] = critical[count - 1] if count > 0 else math.inf
