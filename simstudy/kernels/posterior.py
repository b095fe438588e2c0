"""The posterior of mu given x ~ N(mu, se^2), when the prior is a mixture of normals. Variance 0 makes an atom.

`prior` has the rows log weight, mean and variance.
"""

import math
from typing import NamedTuple

import numpy as np

from simstudy.arrays import Array, Indices
from simstudy.kernels.elementary import exp, log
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


@kernel
def parts_of(prior: Array, x: Array, se: Array) -> Array:
    """Give each value's posterior, laid out as in `parts`."""
    parts, shares = np.empty((3, prior.shape[1], x.size)), np.empty((prior.shape[1] + 1, TILE))
    unused = np.empty(TILE)
    for start in range(0, x.size, TILE):
        values, sds = x[start : start + TILE], se[start : start + TILE]
        _shares(prior, values, sds, shares, unused)
        for k in range(prior.shape[1]):
            centre, spread, share = prior[1, k], prior[2, k], shares[k]
            kept, means, widths = parts[0, k][start:], parts[1, k][start:], parts[2, k][start:]
            for i in range(values.size):
                means[i], variance = _update(centre, spread, values[i], sds[i])
                kept[i], widths[i] = share[i], math.sqrt(variance)
    return parts


class Observed(NamedTuple):
    """Values whose noise is a mixture of normals. `sds` and `chances` have a row for each of those."""

    x: Array
    sds: Array
    chances: Array
    flat: Array  # a density that every prior has at each value, under which its posterior is its own noise


@kernel
def averaged_parts(tables: Array, shifts: Array, scales: Array, data: Observed, marginal: Array) -> Array:
    """Give each value's posterior, averaged over some priors, as in `parts`; and add up its mean `marginal` density.

    Each prior is a table as in `chain`. It has a row of `shifts` and of `scales`: what its slopes do to each value.
    """
    draws = tables.shape[0]
    noises, size = data.sds.shape
    each = tables.shape[2] * noises  # parts from one prior
    parts, mass, unshrunk = np.empty((3, draws * each + noises, size)), np.empty(size), np.zeros(size)
    for draw in range(draws):
        for i in range(size):
            mass[i] = data.flat[i]
        for place in range(each):
            _add_part(tables[draw], place, shifts[draw], scales[draw], data, parts, draw * each + place, mass)
        for i in range(size):
            marginal[i] += mass[i] / draws
            mass[i] = 1 / (mass[i] * draws)
            unshrunk[i] += data.flat[i] * mass[i]
        for place in range(each):
            shares = parts[0, draw * each + place]
            for i in range(size):
                shares[i] *= mass[i]
    for j in range(noises):
        row = draws * each + j
        for i in range(size):
            parts[0, row, i] = unshrunk[i] * data.chances[j, i]
            parts[1, row, i], parts[2, row, i] = data.x[i], data.sds[j, i]
    return parts


@helper
def _add_part(
    table: Array, place: int, shifts: Array, scales: Array, data: Observed, parts: Array, row: int, mass: Array
) -> None:
    """Write the posterior under one component and one noise, with its density for a share, and add that to the mass."""
    k, j = divmod(place, data.sds.shape[0])
    weight, centre, sd = table[0, k] / _ROOT_TWO_PI, table[1, k], table[2, k]
    follows = 1.0 if sd > 0 else 0.0
    x, se, chances = data.x, data.sds[j], data.chances[j]
    shares, means, widths = parts[0, row], parts[1, row], parts[2, row]
    for i in range(x.size):
        precision = 1 / math.sqrt(se[i] * se[i] + (sd * scales[i]) ** 2)
        bell = exp(-0.5 * ((x[i] - centre - follows * shifts[i]) * precision) ** 2)
        shares[i] = weight * chances[i] * precision * bell
    for i in range(x.size):
        mass[i] += shares[i]
    for i in range(x.size):
        means[i], variance = _update(centre + follows * shifts[i], (sd * scales[i]) ** 2, x[i], se[i])
        widths[i] = math.sqrt(variance)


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
