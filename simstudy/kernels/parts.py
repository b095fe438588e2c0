"""What follows from posteriors that are mixtures of normals, in which an sd of 0 makes an atom.

`parts` holds three tables: the shares, the means and the sds. Each has a row for each component, and a column for each
posterior.
"""

import math

import numpy as np

from simstudy.arrays import Array
from simstudy.kernels.elementary import normal_tail
from simstudy.kernels.jit import helper, inline, kernel
from simstudy.kernels.linear import dot
from simstudy.kernels.simd import WIDTH

SHARE, MEAN, SD = range(3)
_BELOW, _AT, _DENSITY = range(3, 6)  # further rows of one posterior's table


@kernel
def moments(parts: Array) -> Array:
    """Give the rows: mean and variance."""
    out = np.zeros((2, parts.shape[2]))
    means, variances = out[0], out[1]
    for k in range(parts.shape[1]):
        for i in range(means.size):
            means[i] += parts[SHARE, k, i] * parts[MEAN, k, i]
    for k in range(parts.shape[1]):
        for i in range(means.size):
            variances[i] += parts[SHARE, k, i] * (parts[SD, k, i] ** 2 + (parts[MEAN, k, i] - means[i]) ** 2)
    return out


@inline
def _split(distance: float, sd: float) -> tuple[float, float, float, float]:
    """Give one component's probability below, at and above a point this far from its mean, and its density there."""
    tail, density = normal_tail(abs(distance) / sd if sd > 0 else 25.0)
    below, above = (1 - tail, tail) if distance > 0 else (tail, 1 - tail)
    is_hit = (sd == 0.0) & (distance == 0.0)
    return below, 1.0 if is_hit else 0.0, 0.0 if is_hit else above, density / sd if sd > 0 else 0.0


@kernel
def sides(parts: Array, t: Array) -> Array:
    """Give the rows: Pr(mu < t), Pr(mu = t), Pr(mu > t)."""
    out = np.zeros((3, t.size))
    below, at, above = out[0], out[1], out[2]
    for k in range(parts.shape[1]):
        shares, means, sds = parts[SHARE, k], parts[MEAN, k], parts[SD, k]
        for i in range(t.size):
            found = _split(t[i] - means[i], sds[i])
            below[i] += shares[i] * found[0]
            at[i] += shares[i] * found[1]
            above[i] += shares[i] * found[2]
    return out


@kernel
def quantiles(parts: Array, p: float, out: Array) -> None:
    """Write the least t with Pr(mu <= t) >= p. `out` comes holding a guess."""
    room = np.zeros(6 * (parts.shape[1] + WIDTH))
    least = 1e-13 * min(p, 1 - p)
    for i in range(out.size):
        count = 0
        for k in range(parts.shape[1]):
            count += parts[SHARE, k, i] > least
        width = count + -count % WIDTH
        own = room[: 6 * width].reshape(6, width)
        _gather(parts, i, least, own)
        out[i] = _quantile(own, count, p, out[i])


@inline
def _gather(parts: Array, i: int, least: float, own: Array) -> None:
    """Copy the components of one posterior that have more than the least share. The rest of the table gets none."""
    count = 0
    for k in range(parts.shape[1]):
        if parts[SHARE, k, i] > least:
            own[SHARE, count], own[MEAN, count], own[SD, count] = parts[SHARE, k, i], parts[MEAN, k, i], parts[SD, k, i]
            count += 1
    for k in range(count, own.shape[1]):
        own[SHARE, k], own[MEAN, k], own[SD, k] = 0.0, 0.0, 0.0


@helper
def _cumulative(own: Array, t: float) -> tuple[float, float, float]:
    """Give the probabilities below and at t, and the density there."""
    means, sds, below, at, density = own[MEAN], own[SD], own[_BELOW], own[_AT], own[_DENSITY]
    for k in range(means.size):
        below[k], at[k], _, density[k] = _split(t - means[k], sds[k])
    return dot(own, SHARE, own, _BELOW), dot(own, SHARE, own, _AT), dot(own, SHARE, own, _DENSITY)


@inline
def _bracket(own: Array, count: int, p: float) -> tuple[float, float]:
    """Give two points around the quantile with no atom between them. They are equal if it is an atom."""
    low, high = math.inf, -math.inf
    for k in range(count):
        low = min(low, own[MEAN, k] - 9 * own[SD, k])
        high = max(high, own[MEAN, k] + 9 * own[SD, k])
    tried = math.nan
    for k in range(count):
        if own[SD, k] == 0.0 and low <= own[MEAN, k] <= high and own[MEAN, k] != tried:
            tried = own[MEAN, k]
            below, at, _ = _cumulative(own, tried)
            low = tried if below < p else low
            high = tried if below + at >= p else high
    return low, high


@inline
def _quantile(own: Array, count: int, p: float, guess: float) -> float:
    """Solve by Newton's method, within a bracket."""
    low, high = _bracket(own, count, p)
    narrowest = math.inf
    for k in range(count):
        narrowest = min(narrowest, own[SD, k]) if own[SD, k] > 0 else narrowest
    t = guess if low < guess < high else (low + high) / 2
    for _ in range(200 if low < high else 0):
        below, _, density = _cumulative(own, t)
        low, high = (t, high) if below < p else (low, t)
        step = (p - below) / density
        if abs(step) < 1e-5 * narrowest or t + step == t:
            return t + step
        t = t + step if low < t + step < high else (low + high) / 2
    return t
