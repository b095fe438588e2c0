"""A surrogate for any rule: x + sigma h, where h is constant on each bin of x / sigma. Its exact risk is known.

The rows of a block are dealt into groups, and each group is scored with the h that the last but one shows. So no row
meets its own h, no two rows meet each other's, and even rows meet only what even rows have shown.
"""

from typing import Any, NamedTuple

import numpy as np

from simstudy.arrays import Array
from simstudy.kernels.formulas import add_estimate_scores, as_column, clipped
from simstudy.kernels.jit import bare_kernel, inline
from simstudy.kernels.simd import WIDTH, fma, load, load_whole, look_up, totals, vector

GROUPS = 6
_TEACHERS = 8 * GROUPS  # rows over which the sample is spread, at the least
_RUN = 16  # neighbours that are sampled together, since memory is read in such runs
_MOST_MOVE = 64.0  # sigmas, so that a rule's pole gives the surrogate no heavy tail
U = np.uint64


class Table(NamedTuple):
    """Each group's h. The bin of x is the whole part of `scale` x - `first`, within the table."""

    first: float
    scales: Array  # one row, with a value for each coordinate and then up to a whole vector
    sds: Array  # the same
    moves: Array  # a row for each group


@inline
def _place(table: Table, mean: Any, noise: Any, scale: Any) -> Any:
    """Give a number whose whole part is the bin of x, for numbers or vectors alike."""
    return as_column(fma(noise, scale, fma(mean, scale, -table.first)), table.moves)


@bare_kernel
def learn(mu: Array, z: Array, estimate: Array, sample: int, table: Table, counts: Array) -> bool:
    """Write each group's h: the mean of (estimate - x) / sigma in each bin, over about `sample` coordinates in all.

    The moves and the counts come as zeros. They stay so where a rule only rescales x, which other controls follow.
    Returns whether any group has learned.
    """
    n = z.shape[1]
    rows = min(z.shape[0], max(_TEACHERS, sample // n))
    stride = max(rows * n // sample, 1)
    has_learned = False
    for teacher in range(GROUPS):
        if _rescales(mu, z, estimate, teacher):
            continue
        has_learned = True
        group = U((teacher + 2) % GROUPS)
        for row in range(teacher, rows, GROUPS):
            own = U(min(row, mu.shape[0] - 1))
            for start in range(row // GROUPS % stride * _RUN, n, stride * _RUN):
                for i in range(start, min(start + _RUN, n)):
                    _note(table, counts, group, U(i), mu[own, U(i)], z[U(row), U(i)], estimate[U(row), U(i)])
        _average(table.moves, counts, group)
    return has_learned


@inline
def _note(table: Table, counts: Array, group: U, i: U, mean: float, noise: float, estimate: float) -> None:
    """Add the move of coordinate i to its bin."""
    at = U(np.int64(_place(table, mean, noise, table.scales[0, i])))
    table.moves[group, at] += clipped((estimate - mean - noise) / table.sds[0, i], -_MOST_MOVE, _MOST_MOVE)
    counts[group, at] += 1.0


@inline
def _rescales(mu: Array, z: Array, estimate: Array, teacher: int) -> bool:
    """Say whether each of a group's first rows has an estimate a + b x, and b is not always 0 or 1."""
    n = z.shape[1]
    has_own_slope = False
    for row in range(teacher, min(z.shape[0], _TEACHERS), GROUPS):
        own = min(row, mu.shape[0] - 1)
        origin = mu[own, 0] + z[row, 0]
        slope = (estimate[row, n - 1] - estimate[row, 0]) / (mu[own, n - 1] + z[row, n - 1] - origin)
        has_own_slope |= abs(slope * (1 - slope)) > 1e-6
        for i in range(1, n, n // 256 + 1):
            rise = slope * (mu[own, i] + z[row, i] - origin)
            if not abs(estimate[row, i] - estimate[row, 0] - rise) <= 1e-6 * abs(rise):
                return False
    return has_own_slope


@inline
def _average(moves: Array, counts: Array, group: U) -> None:
    """Turn sums into means. An empty bin takes that of the last before it that is not, or else of the first."""
    bins = moves.shape[1]
    latest = 0.0
    for at in range(bins):
        if counts[group, at] > 0:
            latest = moves[group, at] / counts[group, at]
            break
    for at in range(bins):
        if counts[group, at] > 0:
            latest = moves[group, at] / counts[group, at]
        moves[group, at] = latest


@bare_kernel
def exact_means(moves: Array, chances: Array, noises: Array, out: Array) -> None:
    """Write the mean of each group's loss less |z|^2, from the law of x over the bins."""
    for group in range(moves.shape[0]):
        out[group] = 0.0
        for at in range(moves.shape[1]):
            out[group] += moves[group, at] * (2 * noises[at] + moves[group, at] * chances[at])


@bare_kernel
def score(mu: Array, z: Array, estimate: Array, table: Table, means: Array, out: Array, control: Array) -> None:
    """Write the rule's loss, covariance and residual. The control is the surrogate's loss less |z|^2, less `means`."""
    n = z.shape[1]
    whole = n - n % WIDTH
    for row in range(z.shape[0]):
        group = row % GROUPS
        own = min(row, mu.shape[0] - 1)
        found = (vector(0.0), vector(0.0), vector(0.0)), vector(0.0)
        for i in range(0, whole, WIDTH):
            values = load_whole(mu, own, i), load_whole(z, row, i), load_whole(estimate, row, i)
            found = _added(found, values, table, group, i)
        if whole < n:
            values = load(mu, own, whole, 0.0), load(z, row, whole, 0.0), load(estimate, row, whole, 0.0)
            found = _added(found, values, table, group, whole)
        sums, excess = found
        out[0, row], out[1, row], out[2, row], control[row] = totals(sums[0], sums[1], sums[2], excess)
        control[row] -= means[group]


@inline
def _added(found: Any, values: Any, table: Table, group: int, i: int) -> Any:
    sums, excess = found
    mean, noise, estimate = values
    place = _place(table, mean, noise, load_whole(table.scales, 0, i))
    move = look_up(table.moves, group, place) * load_whole(table.sds, 0, i)
    return add_estimate_scores(sums, mean, noise, estimate), fma(move, fma(noise, 2.0, move), excess)
