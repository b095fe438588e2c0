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
from simstudy.kernels.monotone import sort

TILE = 64
MOST_ATOMS = 2000  # to start from
TOLERANCE = 2e-7  # on the condensed data, which leaves room for a gap of 1e-6 on the data themselves
WINDOW = 48  # components
_SWEEPS = 3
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
    """Give the non-negative weights that maximise the quadratic model of log-likelihood - sum(weights), or nearly.

    An active set takes a factorisation for each weight that it frees or fixes, which for many is of the fourth order.
    But only neighbours interact. So a long row of them is solved for in overlapping windows, a few times over.
    """
    size = start.size
    weights, slope = start.copy(), np.empty(size)
    for k in range(size):
        slope[k] = gradient[k] - 1
    if size <= 2 * WINDOW:
        _best_in_window(hessian, 0, slope, weights)
        return weights
    for _ in range(_SWEEPS):
        for first in range(0, size - WINDOW // 2, WINDOW // 2):
            last = min(first + WINDOW, size)
            before = weights[first:last].copy()
            _best_in_window(hessian, first, slope[first:last], weights[first:last])
            for j in range(first, last):
                change = weights[j] - before[j - first]
                for k in range(first if change else 0):
                    slope[k] -= hessian[j, k] * change
            for k in range(last, size):
                for j in range(first, last):
                    slope[k] -= hessian[k, j] * (weights[j] - before[j - first])
    return weights


@helper
def _best_in_window(hessian: Array, first: int, slope: Array, weights: Array) -> None:
    """Solve for the weights from `first` on by an active set, with the rest held. Keep their slopes up to date."""
    size = weights.size
    free, lower, step = np.empty(size, np.int64), np.empty((size, size)), np.empty(size)
    fixed, ridge = np.zeros(size, np.bool_), 1e-13
    for k in range(size):
        fixed[k] = weights[k] == 0 and slope[k] <= 0
    for _ in range(6 * size + 20):
        count = 0
        for k in range(size):
            if not fixed[k]:
                free[count], step[count] = k, slope[k]
                for j in range(count + 1):
                    lower[count, j] = hessian[first + k, first + free[j]]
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
                slope[k] -= hessian[first + max(k, free[j]), first + min(k, free[j])] * change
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


@helper
def _maximise(data: Array, components: Array, grid: Array, movable: bool) -> tuple[Array, float]:
    """Improve `components` with others from the `grid` (mean, variance) until the gap is within TOLERANCE.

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
        if gap <= TOLERANCE:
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


@kernel
def fit_rows(samples: Array, offsets: Indices, is_npmle: bool, guess: Array) -> tuple[Array, Indices, Array]:
    """Fit the NPMLE, or the scale mixture, to each sample. `samples` has the rows x (sorted in each), se and count.

    Gives a table of all their components, the offsets of each prior in it, and the gaps. A gap is NaN if the data
    need more than MOST_ATOMS. `guess` is empty, or for one sample the table of an NPMLE of nearly the same data, from
    which the fit then starts.
    """
    table, ends, gaps = np.empty((3, 64)), np.zeros(offsets.size, np.int64), np.zeros(offsets.size - 1)
    for row in range(gaps.size):
        start, stop = offsets[row], offsets[row + 1]
        unit, widest, count = math.inf, 0.0, 0.0
        for i in range(start, stop):
            unit, widest, count = min(unit, samples[1, i]), max(widest, samples[1, i]), count + samples[2, i]
        used = ends[row]
        while start < stop:
            end = start + 1  # data that no atom could explain together are fitted apart
            while end < stop and not (is_npmle and samples[0, end] - samples[0, end - 1] > 2 * REACH * widest):
                end += 1
            data, share = _as_data(samples, start, end, unit)
            first, grid = _atoms(data, end - start) if is_npmle else _scales(data)
            if first.shape[1] > MOST_ATOMS:
                gaps[row] = math.nan
                break
            if guess.size:
                first = _between(guess, samples[0, start] - REACH * widest, samples[0, end - 1] + REACH * widest, unit)
            components, gap = _maximise(data, first, grid, is_npmle)
            gaps[row] = max(gaps[row], gap) if gap == gap else math.inf
            table = _appended(table, used, components, unit, share / count)
            start, used = end, used + components.shape[1]
        ends[row + 1] = used
    return table[:, : ends[-1]].copy(), ends, gaps


@helper
def _as_data(samples: Array, start: int, stop: int, unit: float) -> tuple[Array, float]:
    """Give part of a sample in this unit, filled up to whole tiles with points of no weight; and its count."""
    size, count = stop - start, 0.0
    data = np.zeros((3, size + -size % TILE))
    for i in range(start, stop):
        count += samples[2, i]
    for i in range(data.shape[1]):
        source = min(start + i, stop - 1)
        data[0, i], data[1, i] = samples[0, source] / unit, unit / samples[1, source]
        data[2, i] = samples[2, source] / count if i < size else 0.0
    return data, count


@helper
def _between(atoms: Array, low: float, high: float, unit: float) -> Array:
    """Give the atoms from low to high in this unit, with weights that sum to 1."""
    first = _place_of(atoms[0], low)
    last = first
    share = 0.0
    while last < atoms.shape[1] and atoms[0, last] <= high:
        share += atoms[2, last]
        last += 1
    chosen = np.zeros((3, last - first))
    for k in range(last - first):
        chosen[0, k] = atoms[0, first + k] / unit
        chosen[2, k] = atoms[2, first + k] / share
    return chosen


@helper
def _appended(table: Array, used: int, components: Array, unit: float, share: float) -> Array:
    count = components.shape[1]
    if used + count > table.shape[1]:
        larger = np.empty((3, 2 * (used + count)))
        for k in range(used):
            larger[0, k], larger[1, k], larger[2, k] = table[0, k], table[1, k], table[2, k]
        table = larger
    for k in range(count):
        table[0, used + k], table[1, used + k] = components[0, k] * unit, components[1, k] * unit * unit
        table[2, used + k] = components[2, k] * share
    return table


@helper
def _scales(data: Array) -> tuple[Array, Array]:
    """Give components to start from, and the grid: an atom at zero, and normals there with sds 2^(1/4) apart.

    Those run from a tenth of the least se to twice the largest |x|.
    """
    excess = 0.16
    for i in range(data.shape[1]):
        excess = max(excess, data[0, i] ** 2 - 1 / data[1, i] ** 2)
    size = math.ceil(2 * math.log2(400 * excess)) + 2
    grid = np.zeros((2, size))
    for k in range(1, size):
        grid[1, k] = 4 * excess * 2.0 ** ((k + 1 - size) / 2)
    first = np.zeros((3, (size + 2) // 4 + 1))
    for k in range(first.shape[1]):
        first[1, k] = grid[1, size - 1 - 4 * (first.shape[1] - 1 - k)] if k else 0.0
        first[2, k] = 1 / first.shape[1]
    return first, grid


@helper
def _atoms(data: Array, size: int) -> tuple[Array, Array]:
    """Give atoms to start from, and the grid on which to look for better ones.

    Every useful atom is within one se of an observation, so the grid covers only that, in steps of at most se / 5. An
    observation's spacing is the power of two at or below its se, which is at least 1.
    """
    levels = np.empty(size, np.int64)
    places = np.empty(size)
    for i in range(size):
        levels[i] = max(math.floor(1e-9 - math.log2(data[1, i])), 0)
        places[i] = np.rint(data[0, i] / 2.0 ** (levels[i] + 1)) * 2.0 ** (levels[i] + 1)
    distinct = _distinct(places.copy(), size)
    first = np.zeros((3, distinct.size))
    for i in range(size):
        k = _place_of(distinct, places[i])
        first[0, k] = places[i]
        first[2, k] += data[2, i]
    fifths = _fifths_near(data, levels)
    grid = np.zeros((2, fifths.size))
    for k in range(fifths.size):
        grid[0, k] = fifths[k] / 5
    return first, grid


@helper
def _fifths_near(data: Array, levels: Indices) -> Array:
    """List, as five times their places, the points of each observation's grid that are near it."""
    top = 0
    for level in levels:
        top = max(top, level)
    widest, covered = np.zeros(top + 1), np.full(top + 1, -math.inf)
    for i in range(levels.size):
        widest[levels[i]] = max(widest[levels[i]], 1 / data[1, i])
    points, count = np.empty(27 * levels.size), 0
    for i in range(levels.size):
        spacing = 2.0 ** levels[i]
        reach = min(math.ceil(5 * (widest[levels[i]] / spacing + 0.5)), 13)
        centre = 5 * np.rint(data[0, i] / spacing)
        for step in range(-reach, reach + 1):
            if centre + step > covered[levels[i]]:
                points[count], count = spacing * (centre + step), count + 1
        covered[levels[i]] = centre + reach
    return _distinct(points, count)


@helper
def _distinct(values: Array, count: int) -> Array:
    """Sort the first so many values in place, and give each of them once."""
    sort(values, count)
    kept = 1
    for i in range(1, count):
        if values[i] != values[kept - 1]:
            values[kept], kept = values[i], kept + 1
    return values[:kept]


@inline
def _place_of(values: Array, value: float) -> int:
    low, high = 0, values.size - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if values[middle] < value else (low, middle)
    return low
