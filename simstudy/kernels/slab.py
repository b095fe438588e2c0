"""Priors with an atom at zero and one slab, fitted by marginal likelihood.

The likelihood is concave in the slab's weight but can have several peaks in its scale, and is flat where the weight is
0. So the weight is solved for on a grid of all sensible scales, and every peak is then refined.
"""

import math

import numpy as np

from simstudy.arrays import Array, Indices
from simstudy.kernels.elementary import exp, log, log_mills
from simstudy.kernels.jit import helper, inline, kernel
from simstudy.kernels.simd import WIDTH, fma, if_above, load_whole, total, vector

X, SE, COUNT, RATIO, NULL, EXCESS = range(6)  # the rows of the workspace
STEP = 0.3  # of the grid, in log scale
_TOLERANCE = 1e-6  # in log scale
_TINY = 1e-130
_GOLDEN = (3 - math.sqrt(5)) / 2


@kernel
def fit_rows(samples: Array, offsets: Indices, is_laplace: bool, threshold: float) -> Array:
    """Give the slab's weight and scale for each sample. `samples` has the rows x, se and count.

    Unless `threshold` is NaN, a Laplace slab's weight is large enough that the posterior median is not 0 beyond it.
    """
    out = np.empty((offsets.size - 1, 2))
    for row in range(out.shape[0]):
        first, size = offsets[row], offsets[row + 1] - offsets[row]
        work = np.zeros((6, -(-size // WIDTH) * WIDTH))
        unit = math.inf
        for i in range(size):
            unit = min(unit, samples[1, first + i])
        for i in range(work.shape[1]):
            source = first + min(i, size - 1)
            work[X, i], work[SE, i] = samples[0, source] / unit, samples[1, source] / unit
            work[COUNT, i] = samples[2, source] if i < size else 0.0
        log_scale = _best_log_scale(work, is_laplace, threshold)
        out[row, 0] = _profile(work, is_laplace, threshold, log_scale, 0.5)[0]
        out[row, 1] = unit * math.exp(log_scale)
    return out


@helper
def _best_log_scale(work: Array, is_laplace: bool, threshold: float) -> float:
    count, widest = 0.0, 1.0
    for i in range(work.shape[1]):
        count, widest = count + work[COUNT, i], max(widest, abs(work[X, i]))
    low = math.log(0.1 / count**0.25)  # below this scale, a slab gains under 1e-4 in log-likelihood
    size = math.ceil((math.log(2 * widest) - low) / STEP) + 1
    weights, values = np.empty(size), np.empty(size)
    weight, best, best_value = 0.5, low, -math.inf
    for k in range(size):
        weight, values[k] = _profile(work, is_laplace, threshold, low + k * STEP, weight)
        weights[k] = weight
        if values[k] > best_value:
            best, best_value = low + k * STEP, values[k]
    for k in range(size):
        rises = values[k] > (values[k - 1] + 1e-9 if k else 0.0)
        if rises and (k == size - 1 or values[k] >= values[k + 1]):
            place, value = _refine(work, is_laplace, threshold, low + k * STEP, values[k], weights[k])
            if value > best_value:
                best, best_value = place, value
    return best


@helper
def _refine(
    work: Array, is_laplace: bool, threshold: float, place: float, value: float, weight: float
) -> tuple[float, float]:
    """Climb a peak by Brent's method: a parabola through the three best points, or else a golden section."""
    low, high = place - STEP, place + STEP
    second, second_value, third, third_value = place, value, place, value
    step, step_before = 0.0, 0.0
    for _ in range(100):
        middle = (low + high) / 2
        if abs(place - middle) <= 2 * _TOLERANCE - (high - low) / 2:
            break
        left = (place - second) * (value - third_value)
        right = (place - third) * (value - second_value)
        vertex = ((place - second) * left - (place - third) * right) / (2 * (right - left))
        if abs(vertex) < abs(step_before) / 2 and low + 2 * _TOLERANCE < place + vertex < high - 2 * _TOLERANCE:
            step, step_before = vertex, step
        elif abs(vertex) < abs(step_before) / 2 and low < place + vertex < high:
            step, step_before = math.copysign(_TOLERANCE, middle - place), step
        else:
            step_before = (low if place >= middle else high) - place
            step = _GOLDEN * step_before
        trial = place + math.copysign(max(abs(step), _TOLERANCE), step)
        weight, found = _profile(work, is_laplace, threshold, trial, weight)
        if found >= value:
            low, high = (place, high) if trial >= place else (low, place)
            third, third_value, second, second_value, place, value = second, second_value, place, value, trial, found
            continue
        low, high = (trial, high) if trial < place else (low, trial)
        if found >= second_value or second == place:
            third, third_value, second, second_value = second, second_value, trial, found
        elif found >= third_value or third in (place, second):
            third, third_value = trial, found
    return place, value


@helper
def _profile(work: Array, is_laplace: bool, threshold: float, log_scale: float, guess: float) -> tuple[float, float]:
    """Give the best weight at this scale, and the log-likelihood's gain over that of the atom alone."""
    scale = math.exp(log_scale)
    x, se, ratios, null, excess = work[X], work[SE], work[RATIO], work[NULL], work[EXCESS]
    if is_laplace:
        for i in range(x.size):
            negative, positive = _laplace_halves(x[i] / se[i], se[i] / scale)
            ratios[i] = max(negative, positive) + log(1 + exp(-abs(negative - positive)))
    else:
        for i in range(x.size):
            spread = (scale / se[i]) ** 2
            ratios[i] = 0.5 * ((x[i] / se[i]) ** 2 * spread / (1 + spread) - log(1 + spread))
    for i in range(x.size):  # the two densities, scaled so that neither overflows
        smaller = max(exp(-abs(ratios[i])), _TINY)
        null[i], excess[i] = (smaller, 1 - smaller) if ratios[i] > 0 else (1.0, smaller - 1)
    weight = _best_weight(work, 0.0 if math.isnan(threshold) else _least_weight(se, scale, threshold), guess)
    for i in range(x.size):
        ratios[i] = log(max(null[i] + weight * excess[i], _TINY)) + max(ratios[i], 0.0)
    gain = vector(0.0)
    for i in range(0, x.size, WIDTH):
        gain = fma(load_whole(work, RATIO, i), load_whole(work, COUNT, i), gain)
    return weight, total(gain)


@inline
def _laplace_halves(z: float, rate: float) -> tuple[float, float]:
    """Give the log of each half's marginal density over the atom's. `rate` is se over the scale."""
    factor = log(rate / 2)
    return log_mills(rate + z) + factor, log_mills(rate - z) + factor


@inline
def _least_weight(se: Array, scale: float, threshold: float) -> float:
    """Give the weight at which, at the threshold, the positive half holds half the posterior."""
    least = 0.0
    for i in range(se.size):
        if i == 0 or se[i] != se[i - 1]:
            negative, positive = _laplace_halves(threshold, se[i] / scale)
            least = max(least, 1 / (1 + math.exp(positive) - math.exp(negative)))
    return least


@inline
def _best_weight(work: Array, least: float, guess: float) -> float:
    """Try the two ends, and then Newton's method within a bracket."""
    low, high = least, 1.0
    if _slope(work, high)[0] >= 0:
        return high
    if _slope(work, low)[0] <= 0:
        return low
    weight = guess if low < guess < high else (low + high) / 2
    for _ in range(100):
        slope, curvature = _slope(work, weight)
        low, high = (weight, high) if slope > 0 else (low, weight)
        step = slope / curvature
        if abs(step) <= 1e-9 * weight:
            break
        weight = weight + step if low < weight + step < high else (low + high) / 2
    return weight


@inline
def _slope(work: Array, weight: float) -> tuple[float, float]:
    """Give the log-likelihood's slope in the weight, and minus its second derivative."""
    slope, curvature = vector(0.0), vector(0.0)
    for i in range(0, work.shape[1], WIDTH):
        excess = load_whole(work, EXCESS, i)
        density = fma(excess, weight, load_whole(work, NULL, i))
        score = excess / if_above(density, _TINY, density, _TINY)
        counted = score * load_whole(work, COUNT, i)
        slope, curvature = slope + counted, fma(counted, score, curvature)
    return total(slope), total(curvature)
