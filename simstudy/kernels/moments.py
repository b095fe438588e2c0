"""Mergeable moments. A row holds count, mean, and the sums of squared and of cubed deviations."""

import numpy as np

from simstudy.arrays import Array, Indices
from simstudy.kernels.jit import kernel
from simstudy.kernels.simd import WIDTH, fma, load, total, vector


@kernel
def of_differences(rows: Array, pairs: Indices) -> Array:
    """The moments of rows[a] - rows[b] for each pair (a, b). With b < 0, of rows[a]."""
    count = rows.shape[1]
    out = np.empty((pairs.shape[0], 4))
    for k in range(pairs.shape[0]):
        a, b = pairs[k, 0], pairs[k, 1]
        if k and a == pairs[k - 1, 0] and b == pairs[k - 1, 1]:
            for j in range(4):
                out[k, j] = out[k - 1, j]
            continue
        shift, sample = 0.0, min(count, 32)  # one pass loses no digits about a point near the mean
        for i in range(sample):
            shift += rows[a, i] - (rows[b, i] if b >= 0 else 0.0)
        shift /= sample
        first, second, third = vector(0.0), vector(0.0), vector(0.0)
        for i in range(0, count, WIDTH):
            value = load(rows, a, i, shift)
            deviation = (value - load(rows, b, i, 0.0) if b >= 0 else value) - shift
            square = deviation * deviation
            first, second, third = first + deviation, second + square, fma(square, deviation, third)
        mean, squares = total(first) / count, total(second)
        out[k, 0], out[k, 1], out[k, 2] = count, shift + mean, abs(squares - count * mean * mean)
        out[k, 3] = total(third) - 3 * mean * squares + 2 * count * mean * mean * mean
    return out


@kernel
def merge(first: Array, second: Array) -> Array:
    """The moments of two samples together (Chan, Golub and LeVeque; Pebay for the cubes)."""
    out = np.empty_like(first)
    for k in range(first.shape[0]):
        a, b = first[k, 0], second[k, 0]
        step = (second[k, 1] - first[k, 1]) / (a + b)
        between = step * step * a * b * (a + b)
        out[k, 0], out[k, 1], out[k, 2] = a + b, first[k, 1] + b * step, first[k, 2] + second[k, 2] + between
        out[k, 3] = first[k, 3] + second[k, 3] + step * (between * (a - b) + 3 * (a * second[k, 2] - b * first[k, 2]))
    return out
