"""Tweedie's formula, x + sigma^2 (log f)'(x), with log f a polynomial fitted by maximum likelihood (Lindsey's method).

The fit sees the data only through the means of Legendre polynomials of u, which is x mapped to [-1, 1]. So one solver
serves the binned fit, whose nodes are the bins' centres, and the unbinned fit, whose nodes are a quadrature rule's.
"""

import math

import numpy as np
from numpy.typing import NDArray

from simstudy.arrays import Array
from simstudy.kernels.elementary import exp
from simstudy.kernels.formulas import as_column, clipped
from simstudy.kernels.jit import helper, inline, kernel
from simstudy.kernels.linear import dot, factor, solve
from simstudy.kernels.monotone import pool
from simstudy.kernels.simd import WIDTH, fma, if_above, load, look_up, store, vector

Slots = NDArray[np.uint32]  # unsigned, so that numba does not test them for being negative
GAP = 2.0  # in sigmas: data on either side of a wider gap are fitted apart
NARROW = 5.0  # in sigmas: a gap under this may be the noise's doing, and then so is the closeness of a piece
FEWEST = 100  # points that a polynomial is trusted with
PADDING = 0.05  # in sigmas: the unbinned density reaches half of one of Efron's bins beyond the data
_LAST_STEP = 3e-4  # the most that a step may change the log density anywhere, and be the last. Its error is the square


@kernel
def legendre(u: Array, values: Array, slopes: Array) -> None:
    """Row k of `values` and of `slopes`: the Legendre polynomial of degree k at u, and its derivative."""
    for i in range(u.size):
        values[0, i], values[1, i], slopes[0, i], slopes[1, i] = 1.0, u[i], 0.0, 1.0
    for k in range(2, values.shape[0]):
        a, b = (2 * k - 1) / k, (k - 1) / k
        value, last, before, slope, earlier = values[k], values[k - 1], values[k - 2], slopes[k], slopes[k - 2]
        for i in range(u.size):
            value[i] = a * u[i] * last[i] - b * before[i]
        for i in range(u.size):
            slope[i] = earlier[i] + (2 * k - 1) * last[i]


@inline
def _combine(beta: Array, basis: Array, out: Array) -> None:
    """out[0] = sum of beta[k] * basis[k + 1]."""
    for i in range(0, basis.shape[1], WIDTH):
        sums = vector(0.0)
        for k in range(beta.size):
            sums = sums + load(basis, k + 1, i, 0.0) * beta[k]
        store(out, 0, i, sums)


@helper
def _extremes(matrix: Array, row: int, lanes: Array) -> tuple[float, float]:
    first = matrix[row, 0]
    low, high = vector(first), vector(first)
    for i in range(0, matrix.shape[1], WIDTH):
        value = load(matrix, row, i, first)
        low, high = if_above(low, value, value, low), if_above(value, high, value, high)
    store(lanes, 0, 0, low)
    store(lanes, 1, 0, high)
    least = most = first
    for i in range(WIDTH):
        least, most = min(least, lanes[0, i]), max(most, lanes[1, i])
    return least, most


@helper
def _workspace(degree: int, nodes: int) -> tuple[Array, ...]:
    """Vectors (beta, trial, step, fitted means), the Cholesky factor, the density, the centred basis twice, lanes."""
    wide = np.empty((degree, nodes)), np.empty((degree, nodes))
    return np.empty((4, degree)), np.empty((degree, degree)), np.empty((1, nodes)), *wide, np.empty((2, WIDTH))


@helper
def _fit(
    basis: Array, weights: Array, target: Array, tolerance: float, last_step: float, work: tuple[Array, ...]
) -> float:
    """Damped Newton steps for the density whose means are `target`. Returns the log of its normaliser, or NaN.

    Leaves in `work` the coefficients, the fitted means, and the factor of their covariance. A step under `last_step`
    ends the fit, and then only the coefficients are up to date.
    """
    vectors, lower, density, centred, weighted, lanes = work
    beta, trial, step, means = vectors[0], vectors[1], vectors[2], vectors[3]
    degree, nodes = centred.shape
    variance = max((2 * target[1] + 1) / 3 - target[0] ** 2, (2 / nodes) ** 2)
    for k in range(degree):
        trial[k] = 0.0
    trial[0], trial[1] = target[0] / variance, -1 / (3 * variance)  # start from the normal fit
    best, length = -math.inf, 1.0
    for _ in range(600):
        _combine(trial, basis, density)
        top = _extremes(density, 0, lanes)[1]
        for i in range(nodes):
            density[0, i] = exp(density[0, i] - top) * weights[i]
        mass = dot(density, 0, basis, 0)
        log_normaliser, likelihood, size = top + math.log(mass), 0.0, 1.0
        for k in range(degree):
            likelihood, size = likelihood + trial[k] * target[k], size + abs(trial[k])
        likelihood -= log_normaliser
        if likelihood >= best - 1e-14 * size:
            for k in range(degree):
                means[k] = dot(density, 0, basis, k + 1) / mass
                for i in range(0, nodes, WIDTH):
                    deviation = load(basis, k + 1, i, 0.0) - means[k]
                    store(centred, k, i, deviation)
                    store(weighted, k, i, deviation * load(density, 0, i, 0.0))
                for j in range(k + 1):
                    lower[k, j] = dot(weighted, k, centred, j) / mass
                lower[k, k] *= 1 + 1e-14
            if factor(lower, degree):
                for k in range(degree):
                    beta[k], step[k] = trial[k], target[k] - means[k]
                solve(lower, degree, step)
                decrement, reach = 0.0, 0.0
                for k in range(degree):
                    decrement += step[k] * (target[k] - means[k])
                    reach += abs(step[k])  # no Legendre polynomial exceeds 1
                if reach < last_step:
                    for k in range(degree):
                        beta[k] += step[k]
                if reach < last_step or decrement < tolerance:
                    return log_normaliser
                best, length = likelihood, 2 * min(1.0, 8 * length)
        length /= 2
        if best == -math.inf or length < 1e-30:
            break
        for k in range(degree):
            trial[k] = beta[k] + length * step[k]
    return math.nan


@helper
def _histogram(values: Array, low: float, high: float, slots: Slots, counts: Array) -> None:
    """Counts for evenly spaced centres from low to high. Values beyond them count in the end bins."""
    last = counts.shape[1] - 1.0
    scale = last / (high - low)
    for b in range(counts.shape[1]):
        counts[0, b] = 0.0
    for i in range(values.size):
        slots[i] = np.int32(min(max((values[i] - low) * scale, 0.0), last) + 0.5)
    for i in range(values.size):
        counts[0, slots[i]] += 1.0


@helper
def _fit_counts(counts: Array, basis: Array, target: Array, work: tuple[Array, ...]) -> bool:
    size = dot(counts, 0, basis, 0)
    for k in range(target.size):
        target[k] = dot(counts, 0, basis, k + 1) / size
    return not math.isnan(_fit(basis, basis[0], target, 1e-12, _LAST_STEP, work))


@kernel
def textbook(
    x: Array, sigmas: Array, basis: Array, weights: Array, centres: Array, out: Array, divergence: Array
) -> None:
    """The unguarded rule: binned if `centres` holds the first and last centre, else unbinned, with its exact
    divergence.

    A fit that does not converge gives NaN.
    """
    n, degree = x.shape[1], basis.shape[0] - 1
    work = _workspace(degree, basis.shape[1])
    beta, target, u = work[0][0], np.empty(degree), np.empty(n)
    values, slopes, change = np.empty((degree + 1, n)), np.empty((degree + 1, n)), np.empty((1, n))
    slots, counts = np.empty(n, np.uint32), np.empty((1, basis.shape[1]))
    for row in range(x.shape[0]):
        sigma = sigmas[min(row, sigmas.size - 1)]
        least, most = _extremes(x, row, work[5])
        low, high = (centres[0], centres[1]) if centres.size else (least - PADDING * sigma, most + PADDING * sigma)
        middle, half = (low + high) / 2, (high - low) / 2
        for i in range(n):
            u[i] = (x[row, i] - middle) * (1 / half)
        legendre(u, values, slopes)
        if centres.size:
            _histogram(x[row], low, high, slots, counts)
            found = _fit_counts(counts, basis, target, work)
        else:
            for k in range(degree):
                target[k] = dot(values, 0, values, k + 1) / n
            log_normaliser = _fit(basis, weights, target, 1e-17, 0.0, work)
            found = not math.isnan(log_normaliser)
            ends = _divergence(values, slopes, 1 - PADDING * sigma / half, log_normaliser, work)
            divergence[row] = n + (sigma / half) ** 2 * ends
        _combine(beta, slopes, change)
        scale = sigma * sigma / half if found else math.nan
        for i in range(n):
            out[row, i] = x[row, i] + scale * change[0, i]


@helper
def _divergence(values: Array, slopes: Array, edge: float, log_normaliser: float, work: tuple[Array, ...]) -> float:
    """The sum over i of d (log f)'(u_i) / d u_i, where f moves with the data: through its means, and through its
    range."""
    beta, solved, means, lower = work[0][0], work[0][1], work[0][3], work[1]
    degree, n = beta.size, values.shape[1]
    result, last, before = 0.0, 0.0, 0.0
    for k in range(degree):
        last, before = before + (2 * k + 1) * dot(values, 0, slopes, k), last  # the sum of P''(u_i), degree k + 1
        for j in range(degree):
            solved[j] = dot(slopes, k + 1, slopes, j + 1)
        solve(lower, degree, solved)
        result += beta[k] * last + solved[k] / n
    at, slope_at = np.empty((degree + 1, 4)), np.empty((degree + 1, 4))
    legendre(np.array((-1.0, 1.0, -edge, edge)), at, slope_at)
    for end in range(2):
        log_density, product = -log_normaliser, 0.0
        for k in range(degree):
            log_density += beta[k] * at[k + 1, end]
            solved[k] = at[k + 1, end] - means[k]
        solve(lower, degree, solved)
        for k in range(degree):
            product += slope_at[k + 1, 2 + end] * solved[k]
        result += (1 - 2 * end) * math.exp(log_density) * product
    return result


@helper
def _split(
    values: Array, order: Slots, slots: Slots, counts: Array, width: float, start: int, stack: Array, top: int
) -> int:
    """Regroup the piece at stack[top] at each gap among its bins, and push the parts. Returns the stack's new height.

    `width` is that of a bin, in sigmas. A row of the stack has a start, a stop, and whether each is at a narrow gap.
    """
    empty = GAP / width
    ends_narrowly = stack[top, 3]
    parts, run = 0, 0
    for b in range(counts.shape[1]):
        parts += counts[0, b] > 0 and run >= empty
        run = run + 1 if counts[0, b] == 0 else 0
    if parts == 0:
        return top
    places, place = np.empty(counts.shape[1], np.int64), 0
    stack[top, 0] = start
    for b in range(counts.shape[1]):
        if counts[0, b] > 0 and run >= empty:
            stack[top, 1] = stack[top + 1, 0] = start + place
            stack[top, 3] = stack[top + 1, 2] = run * width < NARROW
            top += 1
        run = run + 1 if counts[0, b] == 0 else 0
        places[b], place = place, place + int(counts[0, b])
    stack[top, 1], stack[top, 3] = start + place, ends_narrowly
    old_values, old_order = values.copy(), order.copy()
    for i in range(values.size):
        place = places[slots[i]]
        values[place], order[place], places[slots[i]] = old_values[i], old_order[i], place + 1
    return top + 1


@helper
def _shrink_to_mean(values: Array, sigma: float, narrow_gaps: int) -> None:
    """Apply positive-part James-Stein toward the mean, with a constant that is 3 less for each narrow gap beside them.

    Values that were cut off by a narrow gap were chosen for lying close together. With the usual constant, evenly
    spaced means would have 1.2 times the MLE's risk.
    """
    constant = values.size - 3 - 3 * narrow_gaps
    mean, squares = 0.0, 0.0
    for value in values:
        mean += value / values.size
    for value in values:
        squares += ((value - mean) / sigma) ** 2
    shrinkage = min(constant / squares, 1.0) if constant > 0 else 0.0
    for i in range(values.size):
        values[i] -= shrinkage * (values[i] - mean)


@helper
def _move(values: Array, table: Array, low: float, width: float, least: float, most: float) -> None:
    """Add to each value a change, which is linear between those of table[0], and keep it from `least` to `most`."""
    for b in range(table.shape[1] - 1):
        table[1, b] = table[0, b + 1] - table[0, b]
        table[0, b] -= b * table[1, b]  # so that a bin's line is in the position itself
    for i in range(0, values.shape[1], WIDTH):
        value = load(values, 0, i, low)
        position = as_column((value - low) * (1 / width), table)
        change = fma(position, look_up(table, 1, position), look_up(table, 0, position))
        store(values, 0, i, clipped(value + change, least, most))


@kernel
def guarded(x: Array, sigmas: Array, basis: Array, slopes: Array, centres: Array, out: Array, fallbacks: Array) -> None:
    """The binned rule with its safeguards. `centres` is empty, or holds the first and last centre that the user chose.

    The data are split at gaps. A small piece, or one whose fit fails, is shrunk to its mean. Otherwise the correction
    is clipped to sqrt(2 log n) sigmas, the curve is made monotone, and the estimates are kept within the piece's range.
    """
    n, bins = x.shape[1], basis.shape[1]
    work = _workspace(basis.shape[0] - 1, bins)
    target, counts, curve = np.empty(basis.shape[0] - 1), np.empty((1, bins)), np.empty((1, bins))
    values, order, slots = np.empty(n), np.empty(n, np.uint32), np.empty(n, np.uint32)
    stack, pools, table = np.empty((n + 1, 4), np.int64), np.empty((bins, 3)), np.zeros((2, bins))
    for row in range(x.shape[0]):
        sigma = sigmas[min(row, sigmas.size - 1)]
        most_change = math.sqrt(2 * math.log(n)) * sigma
        for i in range(n):
            values[i], order[i] = x[row, i], i
        stack[0, 0], stack[0, 1], top, fallbacks[row] = 0, n, 1, 0.0
        stack[0, 2] = stack[0, 3] = 0
        while top > 0:
            top -= 1
            start, stop = stack[top, 0], stack[top, 1]
            piece, places = values[start:stop], order[start:stop]
            low, high = least, most = _extremes(piece.reshape((1, piece.size)), 0, work[5])
            usable = piece.size > 3 and most - least > 1e-9 * sigma
            if usable:
                _histogram(piece, least, most, slots, counts)
                height = _split(piece, places, slots, counts, (most - least) / (sigma * (bins - 1)), start, stack, top)
                if height > top:
                    top = height
                    continue
            usable = usable and piece.size >= FEWEST
            if usable and centres.size and centres[0] < (least + most) / 2 < centres[1]:
                low, high = centres[0], centres[1]
                _histogram(piece, low, high, slots, counts)
            if usable and _fit_counts(counts, basis, target, work):
                width = (high - low) / (bins - 1)
                _combine(work[0][0], slopes, curve)
                for b in range(bins):
                    change = curve[0, b] * (2 * sigma * sigma / (high - low))
                    curve[0, b] = b * width + min(max(change, -most_change), most_change)
                    counts[0, b] += 1e-6
                pool(curve[0], counts[0], pools)
                for b in range(bins):
                    table[0, b] = curve[0, b] - b * width
                _move(piece.reshape((1, piece.size)), table, low, width, least, most)
            else:
                _shrink_to_mean(piece, sigma, stack[top, 2] + stack[top, 3])
                fallbacks[row] = 1.0
            for i in range(piece.size):
                out[row, places[i]] = piece[i]
