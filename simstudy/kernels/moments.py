"""Mergeable moments. A row holds count, mean, and the sums of squared and of cubed deviations."""

import numpy as np

from simstudy.arrays import Array, Indices
from simstudy.kernels.formulas import first_shift, put_moments
from simstudy.kernels.jit import inline, kernel
from simstudy.kernels.simd import WIDTH, fma, load, load_whole, store, total, vector

TILE = 512  # repetitions, few enough to stay in the nearest cache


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
        shift = first_shift(rows, a, b, count)
        first, second, third = vector(0.0), vector(0.0), vector(0.0)
        for i in range(0, count, WIDTH):
            value = load(rows, a, i, shift)
            deviation = (value - load(rows, b, i, 0.0) if b >= 0 else value) - shift
            square = deviation * deviation
            first, second, third = first + deviation, second + square, fma(square, deviation, third)
        put_moments(out, k, count, shift, total(first), total(second), total(third))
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


@kernel
def greater_rows(first: Array, second: Array) -> Array:
    """Give each row of `first`, or that of `second` if it begins with a greater number."""
    out = np.empty_like(first)
    for k in range(first.shape[0]):
        for j in range(first.shape[1]):
            out[k, j] = second[k, j] if second[k, 0] > first[k, 0] else first[k, j]
    return out


@kernel
def products(rows: Array, pairs: Indices, controls: Array) -> Array:
    """Give a row of means, and then the sums of products about them: of each pair's difference, and of the controls."""
    count, own = rows.shape[1], pairs.shape[0]
    size = own + controls.shape[0]
    tile, shifts, out = np.empty((size, TILE)), np.zeros(size), np.zeros((size + 1, size))
    for k in range(own):
        shifts[k] = first_shift(rows, pairs[k, 0], pairs[k, 1], count)
    for start in range(0, count, TILE):
        width = min(TILE, count - start)
        for k in range(size):
            source, a, b = (rows, pairs[k, 0], pairs[k, 1]) if k < own else (controls, k - own, -1)
            out[0, k] += _copy_difference(source, a, b, shifts[k], start, width, tile, k)
            for j in range(k + 1):
                out[1 + k, j] += _dot(tile, k, j, width)
    for k in range(size):
        for j in range(k + 1):
            out[1 + k, j] -= out[0, k] * out[0, j] / count
            out[1 + j, k] = out[1 + k, j]
    for k in range(size):
        out[0, k] = shifts[k] + out[0, k] / count
    return out


@inline
def _copy_difference(rows: Array, a: int, b: int, shift: float, start: int, width: int, tile: Array, k: int) -> float:
    """Write rows[a] - rows[b] - shift from `start` on to tile[k], with zeros up to two whole vectors. Gives its sum."""
    sums = vector(0.0)
    for i in range(0, width + -width % (2 * WIDTH), WIDTH):
        value = load(rows, a, start + i, shift) - (load(rows, b, start + i, 0.0) if b >= 0 else vector(0.0)) - shift
        store(tile, k, i, value)
        sums = sums + value
    return float(total(sums))


@inline
def _dot(tile: Array, i: int, j: int, width: int) -> float:
    one, other = vector(0.0), vector(0.0)  # two sums in flight
    for at in range(0, width, 2 * WIDTH):
        one = fma(load_whole(tile, i, at), load_whole(tile, j, at), one)
        other = fma(load_whole(tile, i, at + WIDTH), load_whole(tile, j, at + WIDTH), other)
    return float(total(one + other))


@kernel
def merge_products(first: Array, second: Array, a: float, b: float) -> Array:
    """Merge two results of `products`, from a and from b repetitions."""
    out = np.empty_like(first)
    for k in range(first.shape[1]):
        step = (second[0, k] - first[0, k]) * b / (a + b)
        out[0, k] = first[0, k] + step
        for j in range(first.shape[1]):
            out[1 + k, j] = first[1 + k, j] + second[1 + k, j] + a * step * (second[0, j] - first[0, j])
    return out


@kernel
def triple_products(rows: Array, a: int, b: int, controls: Array, first: int, out: Array) -> float:
    """Sum v[i] v[j] v[k] over the even and over the odd repetitions, into out[0] and out[1].

    v is 1, then rows[a] - rows[b] less a shift, then the controls. With b < 0, rows[b] is left out. `first` numbers
    the first repetition. Returns the shift, which is near the mean, so that no digits are lost.
    """
    count, size = rows.shape[1], controls.shape[0] + 2
    shift = first_shift(rows, a, b, count)
    tile, lanes = np.empty((size, TILE)), np.zeros((size * size * size, WIDTH))
    for start in range(0, count, TILE):
        filled = min(TILE, count - start)
        padded = -(-filled // (2 * WIDTH)) * 2 * WIDTH
        for i in range(0, padded, WIDTH):
            store(tile, 0, i, vector(1.0))
        _copy_difference(rows, a, b, shift, start, filled, tile, 1)
        for k in range(2, size):
            _copy_difference(controls, k - 2, -1, 0.0, start, filled, tile, k)
        for i in range(filled, padded):
            tile[0, i] = 0.0
        _add_triples(tile, padded, lanes)
    for i in range(size):
        for j in range(size):
            for k in range(size):
                low, high = min(i, j, k), max(i, j, k)
                row = (low * size + i + j + k - low - high) * size + high
                for lane in range(WIDTH):
                    out[(first + lane) % 2, i, j, k] += lanes[row, lane]
    return shift


@kernel
def merge_triples(first: Array, second: Array, step: float) -> Array:
    """Add two results of `triple_products`, of which the second has a shift that is greater by `step`."""
    size = first.shape[1]
    out = second.copy()
    for half in range(2):
        moved = out[half]
        for i in range(size):  # variable 1 gains `step` times variable 0, on one axis after another
            for j in range(size):
                moved[1, i, j] += step * moved[0, i, j]
        for i in range(size):
            for j in range(size):
                moved[i, 1, j] += step * moved[i, 0, j]
            for j in range(size):
                moved[i, j, 1] += step * moved[i, j, 0]
    merged, earlier = out.reshape(-1), first.reshape(-1)
    for k in range(merged.size):
        merged[k] += earlier[k]
    return out


@inline
def _add_triples(tile: Array, width: int, lanes: Array) -> None:
    """Add the sums of tile[i] tile[j] tile[k], for i <= j <= k, to the rows of `lanes`."""
    size = tile.shape[0]
    for i in range(size):
        for j in range(i, size):
            for k in range(j, size):
                row = (i * size + j) * size + k
                one, other = load(lanes, row, 0, 0.0), vector(0.0)  # two sums in flight
                for at in range(0, width, 2 * WIDTH):
                    on = at + WIDTH
                    one = fma(load(tile, i, at, 0.0) * load(tile, j, at, 0.0), load(tile, k, at, 0.0), one)
                    other = fma(load(tile, i, on, 0.0) * load(tile, j, on, 0.0), load(tile, k, on, 0.0), other)
                store(lanes, row, 0, one + other)
