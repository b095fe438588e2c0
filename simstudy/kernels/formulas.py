"""The arithmetic of the rules that a sweep can fuse, and of their scores. Each takes numbers or vectors alike.

A rule's scores are loss = |estimate - mu|^2, covariance = z . (estimate - mu), residual = |estimate - x|^2, and
divergence. A spherical rule sees a plane: mu and the noise z along the diagonal (1) and across it (2), and the noise's
squared length in the rest of the directions. `shrunk` is 1 if it shrinks along the diagonal too, and else 0.
"""

from typing import Any

from simstudy.arrays import Array, Indices
from simstudy.kernels.jit import inline
from simstudy.kernels.simd import WIDTH, fma, if_above, if_differs, load_whole, store_whole


@inline
def capped(s: Any, constant: float, cap: float, offset: float) -> tuple[Any, Any]:
    """Give g = min(constant / S, cap) + offset, and -S g'(S). A constant of 0 gives the offset even at S = 0."""
    ratio = if_above(constant, 0.0, constant / s, 0.0)
    return if_above(ratio, cap, cap, ratio) + offset, if_above(cap, ratio, ratio, 0.0)


@inline
def squared_distance(mu1: Any, mu2: Any, z1: Any, z2: Any, rest: Any, shrunk: float) -> Any:
    """Give that of x from a centre, from which mu1 is measured."""
    first = shrunk * (mu1 + z1)
    second = mu2 + z2
    return fma(first, first, fma(second, second, rest))


@inline
def spherical_scores(mu1: Any, mu2: Any, z1: Any, z2: Any, rest: Any, shrunk: float, g: Any) -> tuple[Any, Any, Any]:
    """Give the loss, covariance and residual of x - g (x - centre). No term cancels, however far mu is from there."""
    kept = 1.0 - g
    g1 = g * shrunk
    error1 = fma(1.0 - g1, z1, g1 * -mu1)
    error2 = fma(kept, z2, g * -mu2)
    kept_rest = kept * rest
    loss = fma(error1, error1, fma(error2, error2, kept * kept_rest))
    covariance = fma(error1, z1, fma(error2, z2, kept_rest))
    return loss, covariance, g * g * squared_distance(mu1, mu2, z1, z2, rest, shrunk)


@inline
def spherical_divergence(g: Any, decay: Any, n: float, dimension: float) -> Any:
    """Give that of a rule which takes g(S) off in `dimension` of its n directions. `decay` is -S g'(S)."""
    return fma(decay, 2.0, fma(g, -dimension, n))


@inline
def unbiased_risk(residual: Any, divergence: Any, variance: float, n: float) -> tuple[Any, Any]:
    """Give Stein's estimate of the risk, and the covariance that the divergence estimates."""
    return fma(fma(divergence, 2.0, -n), variance, residual), divergence * variance


@inline
def clipped(value: Any, low: Any, high: Any) -> Any:
    below_top = if_above(value, high, high, value)
    return if_above(low, below_top, low, below_top)


@inline
def as_column(place: Any, table: Array) -> Any:
    """Give the nearest place among a table's columns. NaN gives the first, so that no look-up can leave the table."""
    last = table.shape[1] - 1.0
    place = if_above(place, 0.0, place, 0.0)
    return if_above(last, place, place, last)


@inline
def thresholded(x: Any, t: Any, inner: float, outer: float) -> tuple[Any, Any]:
    """Give what is taken off x, and the estimate's slope. That is `inner` x within t of zero, and `outer` t beyond."""
    within = clipped(x, 0.0 - t, t)
    cut = within * inner if inner == outer else if_differs(x, within, within * outer, x * inner)
    return cut, if_differs(x, within, 1.0, 1.0 - inner)


@inline
def add_threshold_scores(sums: Any, mean: Any, noise: Any, t: Any, inner: float, outer: float, weight: Any) -> Any:
    """Add some coordinates to a threshold rule's four scores. Their slopes have this weight in the divergence."""
    loss, covariance, residual, slopes = sums
    if inner == outer == 1.0:  # the soft threshold is the point nearest to 0 within t of x, which saves a step
        shortfall = clipped(mean, (0.0 - t) - noise, t - noise)
        cut = noise + shortfall
        slope = if_differs(shortfall, mean, 1.0, -0.0)  # the compiler knows that adding -0 changes nothing
    else:
        x = mean + noise
        cut, slope = thresholded(x, t, inner, outer)
        shortfall = mean - (x - cut)
    return (
        fma(shortfall, shortfall, loss),
        fma(shortfall * -1.0, noise, covariance),
        fma(cut, cut, residual),
        fma(slope, weight, slopes),
    )


@inline
def add_estimate_scores(sums: Any, mean: Any, noise: Any, estimate: Any) -> Any:
    """Add some coordinates to the loss, covariance and residual of estimates that were written out."""
    loss, covariance, residual = sums
    error = estimate - mean
    change = error - noise
    return fma(error, error, loss), fma(error, noise, covariance), fma(change, change, residual)


@inline
def residual_from(loss: Any, covariance: Any, noise_squares: Any) -> Any:
    """Give a rule's residual from its other scores, since estimate - x is its error less the noise."""
    return fma(covariance, -2.0, loss) + noise_squares


@inline
def reduce_row(scores: Array, terms: Indices, rule: int, weights: Array, row: int, target: int, count: int) -> None:
    """Write a rule's reduced loss: the sum of five rows of the scores with their weights, and a constant."""
    a, b, c, d, e = terms[rule, 0], terms[rule, 1], terms[rule, 2], terms[rule, 3], terms[rule, 4]
    of_a, of_b, of_c, of_d, of_e = weights[row, 0], weights[row, 1], weights[row, 2], weights[row, 3], weights[row, 4]
    constant = weights[row, 5]
    whole = count - count % WIDTH
    for i in range(0, whole, WIDTH):
        total = fma(load_whole(scores, a, i), of_a, fma(load_whole(scores, b, i), of_b, constant))
        total = fma(load_whole(scores, c, i), of_c, fma(load_whole(scores, d, i), of_d, total))
        store_whole(scores, target, i, fma(load_whole(scores, e, i), of_e, total))
    for i in range(whole, count):
        value = fma(scores[a, i], of_a, fma(scores[b, i], of_b, constant))
        scores[target, i] = fma(scores[e, i], of_e, fma(scores[c, i], of_c, fma(scores[d, i], of_d, value)))


@inline
def first_shift(rows: Array, a: int, b: int, count: int) -> float:
    """Give a point near the mean of rows[a] - rows[b], about which one pass loses no digits. With b < 0, of rows[a]."""
    sample = min(count, 32)
    shift = 0.0
    for i in range(sample):
        shift += rows[a, i] - (rows[b, i] if b >= 0 else 0.0)
    return shift / sample


@inline
def put_moments(out: Array, row: int, count: int, shift: float, first: float, second: float, third: float) -> None:
    """Write the count, mean, and sums of squared and cubed deviations, from the sums of powers about a shift."""
    mean = first / count
    out[row, 0] = count
    out[row, 1] = shift + mean
    out[row, 2] = abs(second - count * mean * mean)
    out[row, 3] = third - 3 * mean * second + 2 * count * mean * mean * mean
