"""The posterior of mu given x ~ N(mu, se^2), when the prior is a mixture of normals. Variance 0 makes an atom.

`prior` has the rows log weight, mean and variance.
"""

import math

import numpy as np

from simstudy.arrays import Array, Indices
from simstudy.kernels.elementary import exp, log, normal_tail
from simstudy.kernels.formulas import as_column
from simstudy.kernels.jit import helper, inline, kernel
from simstudy.kernels.simd import WIDTH, floor, if_above, load, look_up, store, total, vector

TILE = 128
_ROOT_TWO_PI = math.sqrt(2 * math.pi)


@helper
def _shares(prior: Array, x: Array, se: Array, shares: Array, log_marginal: Array) -> None:
    """shares[k, i]: the posterior probability of component k. At most TILE values at a time."""
    mass = shares[prior.shape[1]]
    for i in range(x.size):
        log_marginal[i], mass[i] = -math.inf, 0.0
    for k in range(prior.shape[1]):
        log_weight, mean, variance, share = prior[0, k], prior[1, k], prior[2, k], shares[k]
        for i in range(x.size):
            share[i] = log_weight - 0.5 * (x[i] - mean) ** 2 / (se[i] * se[i] + variance)
            log_marginal[i] = share[i] if share[i] > log_marginal[i] else log_marginal[i]
    for k in range(prior.shape[1]):
        variance, share = prior[2, k], shares[k]
        for i in range(x.size):
            share[i] = exp(share[i] - log_marginal[i]) / math.sqrt(se[i] * se[i] + variance)
            mass[i] += share[i]
    for i in range(x.size):
        log_marginal[i] += log(mass[i] / _ROOT_TWO_PI)
        mass[i] = 1 / mass[i]
    for k in range(prior.shape[1]):
        share = shares[k]
        for i in range(x.size):
            share[i] *= mass[i]


@inline
def _update(mean: float, variance: float, x: float, se: float) -> tuple[float, float]:
    """One component's posterior mean and variance."""
    pull = variance / (variance + se * se)
    return mean + pull * (x - mean), pull * se * se


@kernel
def moments(prior: Array, x: Array, se: Array) -> Array:
    """The rows: log marginal density, posterior mean, posterior variance."""
    out, shares = np.zeros((3, x.size)), np.empty((prior.shape[1] + 1, TILE))
    for start in range(0, x.size, TILE):
        part = slice(start, start + TILE)
        values, sds, means, variances = x[part], se[part], out[1][part], out[2][part]
        _shares(prior, values, sds, shares, out[0][part])
        for k in range(prior.shape[1]):
            centre, spread, share = prior[1, k], prior[2, k], shares[k]
            for i in range(values.size):
                means[i] += share[i] * _update(centre, spread, values[i], sds[i])[0]
        for k in range(prior.shape[1]):
            centre, spread, share = prior[1, k], prior[2, k], shares[k]
            for i in range(values.size):
                mean, variance = _update(centre, spread, values[i], sds[i])
                variances[i] += share[i] * (variance + (mean - means[i]) ** 2)
    return out


@kernel
def means_of_rows(table: Array, offsets: Indices, x: Array, se: Array) -> None:
    """Replace each row of x by its posterior means. Its prior is a stretch of a table: mean, variance, weight."""
    sds = np.empty(x.shape[1])
    for row in range(x.shape[0]):
        prior = np.empty((3, offsets[row + 1] - offsets[row]))
        for k in range(prior.shape[1]):
            at = offsets[row] + k
            prior[0, k], prior[1, k], prior[2, k] = math.log(table[2, at]), table[0, at], table[1, at]
        for i in range(sds.size):
            sds[i] = se[min(row, se.shape[0] - 1), min(i, se.shape[1] - 1)]
        found = moments(prior, x[row], sds)
        for i in range(sds.size):
            x[row, i] = found[1, i]


@inline
def _gather(prior: Array, shares: Array, i: int, x: float, se: float, least: float, parts: Array) -> int:
    """The share, mean and sd of each component that has more than the `least` share."""
    count = 0
    for k in range(prior.shape[1]):
        if shares[k, i] > least:
            mean, variance = _update(prior[1, k], prior[2, k], x, se)
            parts[count, 0], parts[count, 1], parts[count, 2] = shares[k, i], mean, math.sqrt(variance)
            count += 1
    return count


@inline
def _split(distance: float, sd: float) -> tuple[float, float, float, float]:
    """One component's probability below, at and above a point this far from its mean, and its density there."""
    tail, density = normal_tail(abs(distance) / sd if sd > 0 else 25.0)
    below, above = (1 - tail, tail) if distance > 0 else (tail, 1 - tail)
    is_hit = (sd == 0.0) & (distance == 0.0)
    return below, 1.0 if is_hit else 0.0, 0.0 if is_hit else above, density / sd if sd > 0 else 0.0


@inline
def _sides(parts: Array, count: int, t: float) -> tuple[float, float, float]:
    """The probabilities below and at t, and the density there."""
    below, at, density = 0.0, 0.0, 0.0
    for k in range(count):
        share, distance, sd = parts[k, 0], t - parts[k, 1], parts[k, 2]
        if abs(distance) > 8 * sd:
            below += share * (distance > 0)
        else:
            found = _split(distance, sd)
            below, at, density = below + share * found[0], at + share * found[1], density + share * found[3]
    return below, at, density


@kernel
def sides(prior: Array, x: Array, se: Array, t: Array) -> Array:
    """The rows: Pr(mu < t), Pr(mu = t), Pr(mu > t)."""
    out, shares, unused = np.zeros((3, x.size)), np.empty((prior.shape[1] + 1, TILE)), np.empty(TILE)
    for start in range(0, x.size, TILE):
        part = slice(start, start + TILE)
        values, sds, points, below, at, above = x[part], se[part], t[part], out[0][part], out[1][part], out[2][part]
        _shares(prior, values, sds, shares, unused)
        for k in range(prior.shape[1]):
            centre, spread, share = prior[1, k], prior[2, k], shares[k]
            for i in range(values.size):
                mean, variance = _update(centre, spread, values[i], sds[i])
                found = _split(points[i] - mean, math.sqrt(variance))
                below[i] += share[i] * found[0]
                at[i] += share[i] * found[1]
                above[i] += share[i] * found[2]
    return out


@kernel
def quantiles(prior: Array, x: Array, se: Array, p: float, out: Array) -> None:
    """The least t with Pr(mu <= t) >= p, by Newton's method within a bracket. `out` comes holding a guess."""
    shares, parts = np.empty((prior.shape[1] + 1, TILE)), np.empty((prior.shape[1], 3))
    unused = np.empty(TILE)
    for start in range(0, x.size, TILE):
        _shares(prior, x[start : start + TILE], se[start : start + TILE], shares, unused)
        for i in range(start, min(start + TILE, x.size)):
            count = _gather(prior, shares, i - start, x[i], se[i], 1e-13 * min(p, 1 - p), parts)
            low, high, narrowest = math.inf, -math.inf, math.inf
            for k in range(count):
                low, high = min(low, parts[k, 1] - 9 * parts[k, 2]), max(high, parts[k, 1] + 9 * parts[k, 2])
                narrowest = min(narrowest, parts[k, 2]) if parts[k, 2] > 0 else narrowest
            for k in range(count):  # the answer is an atom, or lies between two, where the cdf is smooth
                if parts[k, 2] == 0.0 and low <= parts[k, 1] <= high:
                    below, at, _ = _sides(parts, count, parts[k, 1])
                    low, high = parts[k, 1] if below < p else low, parts[k, 1] if below + at >= p else high
            t = out[i] if low < out[i] < high else (low + high) / 2
            for _ in range(200 if low < high else 0):
                below, _, density = _sides(parts, count, t)
                low, high = (t, high) if below < p else (low, t)
                step = (p - below) / density
                if abs(step) < 1e-5 * narrowest:
                    t += step
                    break
                t = t + step if low < t + step < high else (low + high) / 2
            out[i] = t


@kernel
def interpolate(low: float, step: float, table: Array, x: Array, out: Array, slope_sums: Array) -> int:
    """Write a posterior mean at each x, by cubic Hermite interpolation, and the sum of its slopes in each row.

    `table` has the rows mean and slope. A value beyond it gets NaN and adds no slope, and those are counted.
    """
    last = table.shape[1] - 1.0
    inside = vector(0.0)
    for row in range(x.shape[0]):
        sums = vector(0.0)
        for i in range(0, x.shape[1], WIDTH):
            position = (load(x, row, i, math.inf) - low) * (1 / step)
            at = floor(as_column(position, table))
            after = as_column(at + 1.0, table)
            mean, slope = look_up(table, 0, at), look_up(table, 1, at)
            rise = (look_up(table, 0, after) - mean) * (1 / step)
            cubic = slope + look_up(table, 1, after) - rise * 2.0
            square = rise - slope - cubic
            u = if_above(last, position, if_above(0.0, position, math.nan, position - at), math.nan)
            store(out, row, i, mean + u * step * (slope + u * (square + u * cubic)))
            found = slope + u * (square * 2.0 + u * cubic * 3.0)
            sums = sums + if_above(u, -1.0, found, 0.0)
            inside = inside + if_above(u, -1.0, 1.0, 0.0)
        slope_sums[row] = total(sums)
    return x.size - int(total(inside))
