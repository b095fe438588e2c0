"""A Metropolis chain over priors: an atom, and a few normals whose means and sds may follow features of each row.

It works in units in which the data have the centre 0 and the spread 1. A state is a table with the rows weight, mean
and sd, of which column 0 is the atom, and a vector of raw slopes, one for each feature.
"""

import math
from typing import NamedTuple

import numpy as np

from simstudy.arrays import Array
from simstudy.kernels.elementary import exp, log
from simstudy.kernels.jit import bare_kernel, helper, inline
from simstudy.kernels.linear import dot

WEIGHT, MEAN, SD = range(3)
# The columns of a step's random numbers. The last two are normal, and the rest uniform.
KIND, FIRST, SECOND, SIZE, PAIRED, VERDICT, JUMP, OTHER_JUMP = range(8)
_SHIFT, _SQUARED_SCALE = range(2)
_ALL, _NORMALS = -1, -2  # sets of components, as bits: every one, and all but the atom
_PEAK = 0.3989422804014327  # phi(0)


class Target(NamedTuple):
    """The data, and the prior over priors."""

    points: Array  # the rows x, se^2, count, and a density that is added so that no outlier is impossible
    noises: Array  # a point's noise is a mixture of normals. These are their variances, with a row for each
    chances: Array  # and these their weights
    features: Array  # a row for each slope. The first `shifters` move the means, and the rest scale the sds
    shifters: int
    rows: float  # the sum of the counts
    alphas: Array  # of the weights' Dirichlet law. If the first is 0, there is no atom
    reach: float  # the Cauchy laws of the means and the sds are cut off here
    dead_zone: float  # a raw slope is standard normal, and within this it stands for a slope of 0
    finest: float  # the variance of a precise observation, which sets the least scale of a step


class State(NamedTuple):
    table: Array
    slopes: Array
    tilts: Array  # for each point: the shift of the means, and the square of the factor on the sds
    densities: Array  # a row for each component


@inline
def _soft(raw: float, target: Target) -> float:
    """Give the slope that a raw one stands for."""
    return math.copysign(max(abs(raw) - target.dead_zone, 0.0), raw)


@bare_kernel
def run(target: Target, now: State, trial: State, noise: Array, work: Array, tables: Array, slopes: Array) -> None:
    """Take a step for each row of `noise`, and keep evenly spaced states from the last three quarters.

    `now` and `trial` come holding the same table and slopes. `work` is one row, as long as the points.
    """
    _tilt(target, now)
    _tilt(target, trial)
    _renew(target, now.table, now.tilts, _ALL, now.densities)
    height = _log_likelihood(target, now, trial, 0, work) + _log_prior(target, now)
    steps = noise.shape[0]
    spacing = 3 * steps // (4 * tables.shape[0])
    slope_share = min(now.slopes.size / 24, 0.3)
    for step in range(steps):
        is_tilted = noise[step, KIND] <= slope_share
        if is_tilted:
            changed, log_jacobian = _move_slope(target, trial, noise, step)
        else:
            kind = (noise[step, KIND] - slope_share) / (1 - slope_share)
            changed, log_jacobian = _move_pair(target, now.table, trial.table, kind, noise, step)
        proposed = _log_prior(target, trial)
        if proposed > -math.inf:
            if is_tilted:
                _tilt(target, trial)
            _renew(target, trial.table, trial.tilts if is_tilted else now.tilts, changed, trial.densities)
            proposed += _log_likelihood(target, now, trial, changed, work)
        if log(noise[step, VERDICT]) < proposed - height + log_jacobian:
            height = proposed
            _adopt(trial, now, changed, is_tilted)
        else:
            _adopt(now, trial, 0, False)
        left = steps - 1 - step
        if left % spacing == 0 and left // spacing < tables.shape[0]:
            _record(target, now, left // spacing, tables, slopes)


@inline
def _has(components: int, k: int) -> bool:
    return components >> k & 1 == 1


@inline
def _pick(uniform: float, count: int) -> int:
    """Turn a uniform into one of 0 to count - 1."""
    return min(int(uniform * count), count - 1)


@inline
def _step_size(count: float, uniform: float) -> float:
    """Give a size between 2 and 2 / sqrt(count), since a posterior's width may be anywhere between."""
    return 2 * exp(-0.5 * uniform * log(1 + count))


@helper
def _move_pair(target: Target, old: Array, new: Array, kind: float, noise: Array, step: int) -> tuple[int, float]:
    """Move one component, and perhaps a partner. Gives a bit for each whose density changed, and the log Jacobian."""
    normals = old.shape[1] - 1
    has_atom = target.alphas[0] > 0
    is_reweighed = kind <= 0.4
    k = 1 + _pick(noise[step, FIRST], normals)
    j = 1 + (k + _pick(noise[step, SECOND], normals - 1)) % normals
    if is_reweighed and has_atom and kind <= 0.2:
        k = 0
    if is_reweighed:
        log_jacobian = _reweigh(old, new, k, j, 2 * noise[step, JUMP] * _step_size(target.rows, noise[step, SIZE]))
    else:
        log_jacobian = _reshape(target, old, new, k, (kind - 0.4) / 0.6, noise, step)
    changed = 0 if is_reweighed else 1 << k
    if noise[step, PAIRED] <= 0.5:
        return changed, log_jacobian
    return changed | 1 << j, log_jacobian + _make_up(old, new, k, j)


@inline
def _reweigh(old: Array, new: Array, k: int, j: int, jump: float) -> float:
    """Add to the log of the ratio of two weights, and keep their sum."""
    both = old[WEIGHT, k] + old[WEIGHT, j]
    raised = old[WEIGHT, k] * exp(jump)
    new[WEIGHT, k] = both * raised / (raised + old[WEIGHT, j])
    new[WEIGHT, j] = both * old[WEIGHT, j] / (raised + old[WEIGHT, j])
    return log(new[WEIGHT, k] / old[WEIGHT, k] * new[WEIGHT, j] / old[WEIGHT, j])


@inline
def _reshape(target: Target, old: Array, new: Array, k: int, kind: float, noise: Array, step: int) -> float:
    """Move a normal's mean, or scale its sd, or draw both anew from their prior."""
    jump = noise[step, JUMP] * _step_size(target.rows * old[WEIGHT, k], noise[step, SIZE])
    if kind <= 0.4:
        new[MEAN, k] += jump * math.sqrt(target.finest + old[SD, k] ** 2)
        return 0.0
    if kind <= 0.8:
        new[SD, k] *= exp(jump)
        return jump
    new[MEAN, k] = noise[step, JUMP] / noise[step, OTHER_JUMP]
    new[SD, k] = math.tan(noise[step, SIZE] * (math.pi / 2))
    return log(_cauchy_divisor(new, k) / _cauchy_divisor(old, k))


@inline
def _make_up(old: Array, new: Array, k: int, j: int) -> float:
    """Set normal j so that, with component k, it keeps its first two moments. Its sd is NaN if it cannot.

    The data hardly tell an atom from a narrow normal. This move walks along the ridge between them.
    """
    before = old[MEAN, k] - old[MEAN, j]
    after = new[MEAN, k] - old[MEAN, j]
    first = old[WEIGHT, k] * before - new[WEIGHT, k] * after
    second = old[WEIGHT, k] * (before**2 + old[SD, k] ** 2) - new[WEIGHT, k] * (after**2 + new[SD, k] ** 2)
    moved = first / new[WEIGHT, j]
    new[MEAN, j] = old[MEAN, j] + moved
    new[SD, j] = math.sqrt((second + old[WEIGHT, j] * old[SD, j] ** 2) / new[WEIGHT, j] - moved**2)
    return log(old[SD, j] / new[SD, j] * (old[WEIGHT, j] / new[WEIGHT, j]) ** 2)


@helper
def _move_slope(target: Target, trial: State, noise: Array, step: int) -> tuple[int, float]:
    """Move one slope, and half the time another with it, since features may be correlated.

    The means move too, so that they stay as they were at one of the points.
    """
    count = trial.slopes.size
    precision = target.rows / (target.finest + _usual_variance(trial.table))
    size = _step_size(8 * precision, math.sqrt(noise[step, SIZE]))  # most steps are near the posterior's own width
    pivot = _pick(noise[step, SECOND], target.points.shape[1])
    first = _pick(noise[step, FIRST], count)
    _add_to_slope(target, trial, first, size * noise[step, JUMP], pivot)
    if noise[step, PAIRED] > 0.5:
        second = _pick(2 * noise[step, PAIRED] - 1, count)
        _add_to_slope(target, trial, second, size * noise[step, OTHER_JUMP], pivot)
    return _NORMALS, 0.0


@inline
def _usual_variance(table: Array) -> float:
    """Give roughly that of the normals, which with the noise limits how well a slope is known."""
    found = 0.0
    for k in range(1, table.shape[1]):
        found += table[WEIGHT, k] * min(table[SD, k], 1.0) ** 2
    return found


@inline
def _add_to_slope(target: Target, state: State, which: int, jump: float, pivot: int) -> None:
    rise = _soft(state.slopes[which] + jump, target) - _soft(state.slopes[which], target)
    state.slopes[which] += jump
    if which < target.shifters:
        for k in range(1, state.table.shape[1]):
            state.table[MEAN, k] -= rise * target.features[which, pivot]


@inline
def _cauchy_divisor(table: Array, k: int) -> float:
    return float((1 + table[MEAN, k] ** 2) * (1 + table[SD, k] ** 2))


@helper
def _log_prior(target: Target, state: State) -> float:
    table = state.table
    found = 0.0
    divisor = 1.0
    for k in range(0 if target.alphas[0] > 0 else 1, table.shape[1]):
        if not table[WEIGHT, k] > 1e-100:
            return -math.inf
        if target.alphas[k] != 1:
            found += (target.alphas[k] - 1) * log(table[WEIGHT, k])
    for k in range(1, table.shape[1]):
        if not (abs(table[MEAN, k]) < target.reach and 1e-100 < table[SD, k] < target.reach):
            return -math.inf
        divisor *= _cauchy_divisor(table, k)
    for which in range(state.slopes.size):
        found -= 0.5 * state.slopes[which] ** 2
    return found - log(divisor)


@helper
def _tilt(target: Target, state: State) -> None:
    """Work out what the slopes do at each point."""
    tilts = state.tilts
    for i in range(tilts.shape[1]):
        tilts[_SHIFT, i] = 0.0
        tilts[_SQUARED_SCALE, i] = 0.0
    for which in range(state.slopes.size):
        slope = _soft(state.slopes[which], target)
        out = tilts[_SHIFT if which < target.shifters else _SQUARED_SCALE]
        feature = target.features[which]
        for i in range(out.size if slope else 0):
            out[i] += slope * feature[i]
    scales = tilts[_SQUARED_SCALE]
    for i in range(scales.size):
        scales[i] = exp(2 * scales[i])


@helper
def _renew(target: Target, table: Array, tilts: Array, changed: int, densities: Array) -> None:
    """Work out the density at each point of the components that have a bit in `changed`."""
    x, shifts, scales = target.points[0], tilts[_SHIFT], tilts[_SQUARED_SCALE]
    for k in range(table.shape[1]):
        mean, variance, out = table[MEAN, k], table[SD, k] ** 2, densities[k]
        follows = 1.0 if k else 0.0
        for j in range(target.noises.shape[0] if _has(changed, k) else 0):
            noises, chances = target.noises[j], target.chances[j]
            for i in range(out.size):
                precision = 1 / math.sqrt(noises[i] + variance * scales[i])
                bell = exp(-0.5 * ((x[i] - mean - follows * shifts[i]) * precision) ** 2)
                out[i] = (out[i] if j else 0.0) + _PEAK * chances[i] * precision * bell


@helper
def _log_likelihood(target: Target, now: State, trial: State, changed: int, work: Array) -> float:
    """Give that of the trial, whose densities are the present ones unless they have a bit in `changed`."""
    mixed = work[0]
    for i in range(mixed.size):
        mixed[i] = target.points[3, i]
    for k in range(trial.table.shape[1]):
        weight = trial.table[WEIGHT, k]
        density = trial.densities[k] if _has(changed, k) else now.densities[k]
        for i in range(mixed.size if weight else 0):
            mixed[i] += weight * density[i]
    for i in range(mixed.size):
        mixed[i] = log(mixed[i])
    return dot(work, 0, target.points, 2)


@helper
def _adopt(source: State, into: State, changed: int, is_tilted: bool) -> None:
    """Copy a state's table and slopes, and whatever else has changed."""
    for row in range(3):
        _copy_row(source.table, into.table, row)
    for which in range(source.slopes.size):
        into.slopes[which] = source.slopes[which]
    for row in range(2 if is_tilted else 0):
        _copy_row(source.tilts, into.tilts, row)
    for k in range(source.table.shape[1]):
        if _has(changed, k):
            _copy_row(source.densities, into.densities, k)


@inline
def _copy_row(source: Array, into: Array, row: int) -> None:
    for i in range(np.uint64(source.shape[1])):
        into[row, i] = source[row, i]


@inline
def _record(target: Target, state: State, place: int, tables: Array, slopes: Array) -> None:
    for row in range(3):
        _copy_row(state.table, tables[place], row)
    for which in range(state.slopes.size):
        slopes[place, which] = _soft(state.slopes[which], target)
