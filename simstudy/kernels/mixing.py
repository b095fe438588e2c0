"""Maximum likelihood for the weights of a mixture, by Wang's (2007) constrained Newton method.

`data` has the rows x (sorted), 1/se and weight (summing to 1). A table of components has the rows mean, variance and
weight. With L_i(c) the likelihood of component c and f_i that of the mixture, D(c) = sum_i weight_i L_i(c) / f_i is at
most 1 at the optimum, and max D - 1, the gap, bounds what the mean log-likelihood can still gain.
No likelihood matrix is kept: it is made again a tile at a time, leaving out components that are far from the tile.
"""

import math

import numpy as np

from simstudy.arrays import Array, Indices
from simstudy.kernels.elementary import exp, log
from simstudy.kernels.jit import helper, inline, kernel
from simstudy.kernels.linear import dot, factor, solve

TILE = 128
REACH = 12.0  # sds beyond which a likelihood counts as 0


@kernel
def two_points(x: Array, slots: Indices, bins: int) -> Array:
    """Replace each bin by at most two weighted points with its moments 0 to 3. The rows: point, count, bin."""
    sums, out, kept = np.zeros((bins, 5)), np.empty((3, min(2 * bins, x.size))), 0
    for i in range(x.size):
        row = sums[slots[i]]
        row[4] = x[i] if row[0] == 0 else row[4]
        d = x[i] - row[4]
        row[0], row[1], row[2], row[3] = row[0] + 1, row[1] + d, row[2] + d * d, row[3] + d * d * d
    for b in range(bins):
        count = sums[b, 0]
        mean = sums[b, 1] / count
        variance = sums[b, 2] / count - mean * mean
        if variance > 0:
            lean = (sums[b, 3] / count - mean * (3 * variance + mean * mean)) / variance
            apart = math.sqrt(lean * lean + 4 * variance)
            for sign in (-1.0, 1.0):
                out[0, kept], out[2, kept] = sums[b, 4] + mean + (lean + sign * apart) / 2, b
                out[1, kept] = count * (apart - sign * lean) / (2 * apart)
                kept += 1
        elif count > 0:
            out[0, kept], out[1, kept], out[2, kept] = sums[b, 4] + mean, count, b
            kept += 1
    return out[:, :kept]


@kernel
def slab_weights(log_ratios: Array, counts: Array, least: Array) -> Array:
    """For each row of log(slab / null), the weight w >= least that maximises sum(counts log(1 - w + w ratio)), and that
    sum."""
    out, m = np.empty((2, log_ratios.shape[0])), counts.size
    null, excess, work = np.empty(m), np.empty(m), np.empty((2, m))
    weights, w = counts.reshape((1, m)), 0.5
    for row in range(log_ratios.shape[0]):
        ratios = log_ratios[row]
        for i in range(m):  # scaled so that neither density overflows
            smaller = max(exp(-abs(ratios[i])), 1e-130)
            null[i], excess[i] = (smaller, 1 - smaller) if ratios[i] > 0 else (1.0, smaller - 1)
        low, high = least[row], 1.0
        for attempt in range(100):  # the two ends, then Newton's method within a bracket
            at = high if attempt == 0 else low if attempt == 1 else w
            for i in range(m):
                work[0, i] = excess[i] / max(null[i] + at * excess[i], 1e-130)
                work[1, i] = work[0, i] * counts[i]
            slope = dot(work, 0, weights, 0)
            if (attempt == 0 and slope >= 0) or (attempt == 1 and slope <= 0):
                w = at
                break
            low, high = (at, high) if slope > 0 else (low, at)
            step = slope / dot(work, 0, work, 1) if attempt > 1 else 0.0
            if attempt > 1 and abs(step) <= 1e-9 * w:
                break
            w = w + step if low < w + step < high else (low + high) / 2
        for i in range(m):
            work[0, i] = log(max(null[i] + w * excess[i], 1e-130)) + max(ratios[i], 0.0)
        out[0, row], out[1, row] = w, dot(work, 0, weights, 0)
    return out


@inline
def _is_near(data: Array, tile: int, widest: Array, mean: float, variance: float) -> bool:
    distance = max(data[0, tile * TILE] - mean, mean - data[0, tile * TILE + TILE - 1], 0.0)
    return bool(distance * distance < REACH * REACH * (widest[tile] + variance))


@helper
def _likelihoods(data: Array, tile: int, mean: float, variance: float, scale: Array, out: Array) -> None:
    """L_i times scale_i over a tile. L_i leaves out the factor 1 / (se sqrt(2 pi)), which D does not depend on."""
    x, precision, factors = data[0][tile * TILE :], data[1][tile * TILE :], scale[tile * TILE :]
    if variance == 0.0:
        for i in range(TILE):
            out[i] = exp(-0.5 * ((x[i] - mean) * precision[i]) ** 2) * factors[i]
    else:
        for i in range(TILE):
            ratio = 1 / math.sqrt(1 + variance * precision[i] * precision[i])
            out[i] = exp(-0.5 * ((x[i] - mean) * precision[i] * ratio) ** 2) * ratio * factors[i]


@helper
def _mix(data: Array, widest: Array, components: Array, weights: Array, ones: Array, work: Array, out: Array) -> None:
    for tile in range(widest.size):
        part = out[tile * TILE :]
        for i in range(TILE):
            part[i] = 0.0
        for k in range(weights.size):
            if weights[k] > 0 and _is_near(data, tile, widest, components[0, k], components[1, k]):
                _likelihoods(data, tile, components[0, k], components[1, k], ones, work[0])
                for i in range(TILE):
                    part[i] += weights[k] * work[0, i]


@helper
def _gradient(
    data: Array, widest: Array, pull: Array, mean: float, variance: float, slopes: bool, work: Array
) -> tuple[float, float, float]:
    """D at one component and, if asked, its first two derivatives in the place of an atom. `pull` is weight / f."""
    value, first, second = 0.0, 0.0, 0.0
    for tile in range(widest.size):
        if _is_near(data, tile, widest, mean, variance):
            _likelihoods(data, tile, mean, variance, pull, work[0])
            value += dot(work, 0, work, 3)
            if slopes:
                x, precision = data[0][tile * TILE :], data[1][tile * TILE :]
                for i in range(TILE):
                    work[1, i] = (x[i] - mean) * precision[i] * precision[i]
                    work[2, i] = work[1, i] * work[1, i] - precision[i] * precision[i]
                first, second = first + dot(work, 0, work, 1), second + dot(work, 0, work, 2)
    return value, first, second


@helper
def _peaks(
    data: Array, widest: Array, pull: Array, grid: Array, movable: bool, work: Array, found: Array
) -> tuple[int, float]:
    """The components at which D has a local maximum above 1, moved off the grid if they are `movable`, and the gap."""
    size, count, gap = grid.shape[1], 0, 0.0
    values = np.empty(size)
    for k in range(size):
        values[k] = _gradient(data, widest, pull, grid[0, k], grid[1, k], False, work)[0]
    for k in range(size):
        left, right = max(k - 1, 0), min(k + 1, size - 1)
        place, value = grid[0, k], values[k]
        if value < values[left] or value < values[right] or value < 0.9:
            continue
        low, high, trial = grid[0, left], grid[0, right], place
        for _ in range(30 if movable else 0):
            height, first, second = _gradient(data, widest, pull, trial, 0.0, True, work)
            if height > value:
                place, value = trial, height
            low, high = (trial, high) if first > 0 else (low, trial)
            step = -first / second
            if second < 0 and first * step < max(1e-3 * abs(height - 1), 1e-11):
                break
            trial = trial + step if low < trial + step < high else (low + high) / 2
        if value > 1:
            found[0, count], found[1, count], gap = place, grid[1, k], max(gap, value - 1)
            count += 1
    return count, gap


@helper
def _curvature(data: Array, widest: Array, components: Array, root_weight: Array, scale: Array) -> tuple[Array, Array]:
    """The lower triangle of minus the log-likelihood's Hessian in the weights, and D. `scale` is sqrt(weight) / f."""
    size = components.shape[1]
    hessian, gradient, columns, near = (
        np.zeros((size, size)),
        np.zeros(size),
        np.empty((size, TILE)),
        np.empty(size, np.int64),
    )
    for tile in range(widest.size):
        count = 0
        for k in range(size):
            if _is_near(data, tile, widest, components[0, k], components[1, k]):
                _likelihoods(data, tile, components[0, k], components[1, k], scale, columns[count])
                near[count] = k
                gradient[k] += dot(columns, count, root_weight, tile)
                for j in range(count + 1):
                    hessian[k, near[j]] += dot(columns, count, columns, j)
                count += 1
    return hessian, gradient


@helper
def _newton_weights(hessian: Array, gradient: Array, start: Array) -> Array:
    """The non-negative weights that maximise the quadratic model of log-likelihood - sum(weights), by an active set."""
    size = start.size
    weights, free, lower, step = start.copy(), np.empty(size, np.int64), np.empty((size, size)), np.empty(size)
    slope, fixed, ridge = np.empty(size), np.zeros(size, np.bool_), 1e-13
    for k in range(size):
        slope[k] = gradient[k] - 1
    for _ in range(6 * size + 20):
        count = 0
        for k in range(size):
            if not fixed[k]:
                free[count], step[count] = k, slope[k]
                for j in range(count + 1):
                    lower[count, j] = hessian[k, free[j]]
                # Atoms that nearly coincide make the Hessian singular, and so does one that explains no observation.
                lower[count, count] += ridge * (lower[count, count] + 1e-9)
                count += 1
        if not factor(lower, count):
            ridge *= 10
            continue
        solve(lower, count, step)
        length, blocker = 1.0, -1
        for j in range(count):
            if weights[free[j]] + length * step[j] < 0:
                length, blocker = -weights[free[j]] / step[j], free[j]
        for j in range(count):
            change = length * step[j]
            weights[free[j]] = max(weights[free[j]] + change, 0.0)
            for k in range(size):
                slope[k] -= hessian[max(k, free[j]), min(k, free[j])] * change
        if blocker >= 0:
            weights[blocker], fixed[blocker] = 0.0, True
            continue
        best, steepest = -1, 1e-11
        for k in range(size):
            if fixed[k] and slope[k] > steepest:
                best, steepest = k, slope[k]
        if best < 0:
            break
        fixed[best] = False
    return weights


@helper
def _join(components: Array, found: Array, count: int) -> Array:
    """The components that have weight, and the `found` ones with none, in order and without repeats."""
    out, size, i, j = np.zeros((3, components.shape[1] + count)), 0, 0, 0
    while i < components.shape[1] or j < count:
        old = (components[0, i], components[1, i]) if i < components.shape[1] else (math.inf, 0.0)
        new = (found[0, j], found[1, j]) if j < count else (math.inf, 0.0)
        out[0, size], out[1, size] = old if old <= new else new
        out[2, size] = components[2, i] if old <= new else 0.0
        size += new <= old or out[2, size] > 0
        i, j = i + (old <= new), j + (new <= old)
    return out[:, :size].copy()


@kernel
def maximise(data: Array, components: Array, grid: Array, movable: bool, tolerance: float) -> tuple[Array, float]:
    """Improve `components` with others from the `grid` (mean, variance) until the gap is within `tolerance`.

    Both are in order, and the width of `data` is a multiple of TILE. Returns the components and the gap.
    """
    m = data.shape[1]
    widest, work, found = np.zeros(m // TILE), np.ones((4, TILE)), np.empty((2, grid.shape[1]))
    ones, root_weight, terms = np.ones(m), np.empty((m // TILE, TILE)), np.empty((1, m))
    density, proposal, scale, gap = np.empty(m), np.empty(m), np.empty(m), math.inf
    for i in range(m):
        widest[i // TILE] = max(widest[i // TILE], 1 / data[1, i] ** 2)
        root_weight[i // TILE, i % TILE] = math.sqrt(data[2, i])
    _mix(data, widest, components, components[2], ones, work, density)
    for _ in range(300):
        for i in range(m):
            scale[i] = data[2, i] / density[i]
        count, gap = _peaks(data, widest, scale, grid, movable, work, found)
        if gap <= tolerance:
            break
        components = _join(components, found, count)
        for i in range(m):
            scale[i] = math.sqrt(data[2, i]) / density[i]
        hessian, gradient = _curvature(data, widest, components, root_weight, scale)
        weights = _newton_weights(hessian, gradient, components[2])
        _mix(data, widest, components, weights, ones, work, proposal)
        length, added = 1.0, -1.0
        for weight in weights:
            added += weight
        for i in range(m):  # a density that collapses would take many steps to grow back
            if proposal[i] < 0.02 * density[i]:
                length = 0.98
        for _ in range(40):
            for i in range(m):
                terms[0, i] = log(1 + length * (proposal[i] / density[i] - 1))
            if dot(terms, 0, data, 2) - length * added >= -1e-15:
                break
            length /= 2
        kept, taken = (1 - length) / (1 + length * added), length / (1 + length * added)
        for k in range(weights.size):
            components[2, k] = kept * components[2, k] + taken * weights[k]
        for i in range(m):
            density[i] = kept * density[i] + taken * proposal[i]
    return _join(components, found, 0), gap
