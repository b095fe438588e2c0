"""Scoring many fixed means on one block of noise, a tile at a time, with nothing written out but the moments.

Each scenario's sums are its own, and are added in an order that depends only on the block. So its numbers do not
depend on which others are scored beside it.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from simstudy.arrays import Array, Indices
from simstudy.kernels import formulas
from simstudy.kernels.jit import bare_kernel, helper, inline, kernel
from simstudy.kernels.linear import put_sums
from simstudy.kernels.simd import (
    HAS_WIDE_REGISTERS,
    WIDTH,
    fma,
    if_above,
    load,
    load_whole,
    stay_rolled,
    store_whole,
    total,
    totals,
    vector,
)

PLANE, INTERLEAVED, ROWS = range(3)  # how a block of noise is laid out
ALONG_DIAGONAL, ACROSS, REST = range(3)  # the rows of a tile's plane
LOSS, COVARIANCE, SURE, DIVERGENCE = range(4)  # a rule's rows of the scores, from its first
STEP = 2 * WIDTH  # repetitions in flight. A tile is a multiple of it


class Rules(NamedTuple):
    """What is scored. The first column of `spherical` and of `thresholds` is the first of that rule's four rows."""

    n: int
    variance: float
    height: int  # of the scores
    along: int  # the row for mu . z
    identities: Indices  # the first rows of the rules that give x itself
    spherical: Array  # then the centre along the diagonal, shrunk, the dimension, and the arguments of `capped`
    thresholds: Array  # then t, inner and outer
    terms: Indices  # of the reduced losses, as in `controls`
    reduced: Indices  # their rows
    pairs: Indices  # the quantities, each a row less another. The first `common` are the same in every scenario
    common: int
    losses: Indices  # each estimator's row


class Means(NamedTuple):
    """Fixed means, with a row for each. `mu` and `direction` are in the layout of the noise."""

    plane: Array  # the mean along the diagonal, and its distance from there
    mu: Array
    direction: Array  # the unit vector from the diagonal to the mean


class Sums(NamedTuple):
    """What is gathered over the blocks of a unit."""

    shifts: Array  # for each scenario and quantity
    powers: Array  # three rows of lanes for each of those
    worst: Array  # a row for each scenario and estimator: its greatest loss, and that repetition
    weights: Array  # of the reduced losses
    pilot: Array  # if it has rows, the scores are kept there and nothing else is done
    scores: Array  # of one tile, with a last row of zeros
    plane: Array  # of one tile


@bare_kernel
def add_block(
    z: Array, layout: int, count: int, first: int, is_first: bool, rules: Rules, means: Means, sums: Sums
) -> None:
    """Add `count` repetitions, of which the first has the number `first`. `is_first` says that they begin a unit."""
    scores, plane = sums.scores, sums.plane
    tile = scores.shape[1]
    for row in rules.identities:
        for i in range(tile):
            scores[row + SURE, i] = rules.n * rules.variance
    for start in range(0, count, tile):
        filled = min(tile, count - start)
        _split_noise(z, layout, start, filled, rules.n, plane, scores)
        for scenario in range(means.plane.shape[0]):
            _thresholds(z, layout, start, filled, rules.thresholds, means.mu, means.direction, scenario, plane, scores)
            _from_plane(layout, filled, rules, means.plane[scenario, 0], means.plane[scenario, 1], plane, scores)
            if sums.pilot.shape[0]:
                _keep(scores, filled, sums.pilot, scenario * rules.height, start)
            else:
                _gather(scores, filled, first + start, is_first and start == 0, rules, scenario, sums)


@inline
def _split_noise(z: Array, layout: int, start: int, filled: int, n: int, plane: Array, scores: Array) -> None:
    """Fill what is the same for every mean: |z|^2 and the noise along the diagonal, or else the whole plane."""
    if layout == PLANE:
        for i in range(0, filled, WIDTH):
            for row in range(4):
                store_whole(plane, row, i, load(z, row, start + i, 1.0))
    else:
        span = WIDTH if layout == INTERLEAVED else 1
        for row in range(-(-filled // span)):
            plain, square = _sum_and_squares(z, start // span + row)
            put_sums(plane, row, layout == INTERLEAVED, plain * (1 / math.sqrt(n)), square, square, square)
    for i in range(0, filled, WIDTH):
        store_whole(scores, 0, i, load_whole(plane, 3, i))


@inline
def _sum_and_squares(z: Array, row: int) -> Any:
    """Give both for a row, by lanes. Each has two sums in flight."""
    whole = z.shape[1] - z.shape[1] % STEP
    first, second = load(z, row, whole, 0.0), load(z, row, whole + WIDTH, 0.0)
    first_squares, second_squares = first * first, second * second
    for i in range(0, whole, STEP):
        one, other = load_whole(z, row, i), load_whole(z, row, i + WIDTH)
        first, first_squares = first + one, fma(one, one, first_squares)
        second, second_squares = second + other, fma(other, other, second_squares)
    return first + second, first_squares + second_squares


@inline
def _thresholds(
    z: Array,
    layout: int,
    start: int,
    filled: int,
    rules: Array,
    mu: Array,
    direction: Array,
    scenario: int,
    plane: Array,
    scores: Array,
) -> None:
    """Fill each threshold rule's four scores and, in the same pass, the noise across the diagonal."""
    span = WIDTH if layout == INTERLEAVED else 1
    in_flight = 2 if HAS_WIDE_REGISTERS else 1  # the compiler leaves out the sums of a row that is not put
    for rule in range(rules.shape[0]):
        first, t, inner, outer = int(rules[rule, 0]), rules[rule, 1], rules[rule, 2], rules[rule, 3]
        for row in range(0, -(-filled // span), in_flight):
            source = start // span + row
            if inner == outer == 1.0:  # the soft threshold gets a loop of its own
                one, other = _two_rows(z, source, mu, direction, scenario, t, 1.0, 1.0)
            else:
                one, other = _two_rows(z, source, mu, direction, scenario, t, inner, outer)
            _put(scores, first, plane, row, layout, one)
            if in_flight == 2:
                _put(scores, first, plane, row + 1, layout, other)


@inline
def _two_rows(
    z: Array, row: int, mu: Array, direction: Array, scenario: int, t: float, inner: float, outer: float
) -> Any:
    """Give the four scores and the noise across, of this row and the next. The last row stands in for any beyond it."""
    width = z.shape[1]
    whole = width - width % WIDTH
    after = min(row + 1, z.shape[0] - 1)
    padding = vector(-(-width % WIDTH) * (1.0 - inner) / WIDTH)  # the slopes of the zeros that fill a last vector
    one = other = (vector(0.0), vector(0.0), vector(0.0), padding), vector(0.0)
    for i in range(0, whole, WIDTH):
        stay_rolled()
        mean, way = load_whole(mu, scenario, i), load_whole(direction, scenario, i)
        one = _added(one, mean, way, load_whole(z, row, i), t, inner, outer)
        other = _added(other, mean, way, load_whole(z, after, i), t, inner, outer)
    if whole < width:
        mean, way = load_whole(mu, scenario, whole), load_whole(direction, scenario, whole)
        one = _added(one, mean, way, load(z, row, whole, 0.0), t, inner, outer)
        other = _added(other, mean, way, load(z, after, whole, 0.0), t, inner, outer)
    return one, other


@inline
def _added(found: Any, mean: Any, way: Any, noise: Any, t: float, inner: float, outer: float) -> Any:
    sums, across = found
    return formulas.add_threshold_scores(sums, mean, noise, t, inner, outer, 1.0), fma(noise, way, across)


@inline
def _put(scores: Array, first: int, plane: Array, row: int, layout: int, found: Any) -> None:
    """Write all but the residual, which follows from the rest. The compiler then leaves out its sum."""
    (loss, covariance, _, slopes), across = found
    if layout == INTERLEAVED:
        store_whole(scores, first + LOSS, WIDTH * row, loss)
        store_whole(scores, first + COVARIANCE, WIDTH * row, covariance)
        store_whole(scores, first + DIVERGENCE, WIDTH * row, slopes)
        store_whole(plane, ACROSS, WIDTH * row, across)
    else:
        at = np.uint64(row)
        all_loss, all_covariance, all_slopes, all_across = totals(loss, covariance, slopes, across)
        scores[np.uint64(first + LOSS), at] = all_loss
        scores[np.uint64(first + COVARIANCE), at] = all_covariance
        scores[np.uint64(first + DIVERGENCE), at] = all_slopes
        plane[ACROSS, at] = all_across


@inline
def _from_plane(layout: int, filled: int, rules: Rules, mu1: float, mu2: float, plane: Array, scores: Array) -> None:
    """Fill the rest of the scores: mu . z, each SURE, and the spherical rules."""
    n = float(rules.n)
    for i in range(0, filled, WIDTH):
        z1, z2 = load_whole(plane, ALONG_DIAGONAL, i), load_whole(plane, ACROSS, i)
        store_whole(scores, rules.along, i, fma(z1, mu1, z2 * mu2))
        if layout != PLANE:
            rest = load_whole(scores, 0, i) - fma(z1, z1, z2 * z2)
            store_whole(plane, REST, i, if_above(rest, 0.0, rest, 0.0))
    for rule in range(rules.thresholds.shape[0]):
        first = int(rules.thresholds[rule, 0])
        variance = rules.variance if rules.thresholds[rule, 2] == rules.thresholds[rule, 3] else math.nan  # if it jumps
        for i in range(0, filled, WIDTH):
            loss, covariance = load_whole(scores, first + LOSS, i), load_whole(scores, first + COVARIANCE, i)
            residual = formulas.residual_from(loss, covariance, load_whole(scores, 0, i))
            _put_sure(scores, first, i, residual, load_whole(scores, first + DIVERGENCE, i), variance, n)
    for rule in range(rules.spherical.shape[0]):
        is_shrunk = rules.spherical[rule, 2] == 1.0
        if is_shrunk:  # as a constant, which saves steps
            _spherical(rules, rule, 1.0, filled, mu1, mu2, plane, scores)
        else:
            _spherical(rules, rule, 0.0, filled, mu1, mu2, plane, scores)


@inline
def _spherical(
    rules: Rules, rule: int, shrunk: float, filled: int, mu1: float, mu2: float, plane: Array, scores: Array
) -> None:
    n, variance, forms = float(rules.n), rules.variance, rules.spherical
    first, centre, dimension = int(forms[rule, 0]), forms[rule, 1], forms[rule, 3]
    constant, cap, offset = forms[rule, 4] * variance, forms[rule, 5], forms[rule, 6]
    for i in range(0, filled, WIDTH):
        z1, z2, rest = load_whole(plane, ALONG_DIAGONAL, i), load_whole(plane, ACROSS, i), load_whole(plane, REST, i)
        s = formulas.squared_distance(mu1 - centre, mu2, z1, z2, rest, shrunk)
        g, decay = formulas.capped(s, constant, cap, offset)
        loss, covariance, residual = formulas.spherical_scores(mu1 - centre, mu2, z1, z2, rest, shrunk, g)
        store_whole(scores, first + LOSS, i, loss)
        store_whole(scores, first + COVARIANCE, i, covariance)
        _put_sure(scores, first, i, residual, formulas.spherical_divergence(g, decay, n, dimension), variance, n)


@inline
def _put_sure(scores: Array, first: int, i: int, residual: Any, divergence: Any, variance: float, n: float) -> None:
    sure, covariance = formulas.unbiased_risk(residual, divergence, variance, n)
    store_whole(scores, first + SURE, i, sure)
    store_whole(scores, first + DIVERGENCE, i, covariance)


@helper
def _keep(scores: Array, filled: int, pilot: Array, first: int, start: int) -> None:
    for row in range(scores.shape[0] - 1):
        for i in range(filled):
            pilot[first + row, start + i] = scores[row, i]


@inline
def _gather(scores: Array, filled: int, first: int, is_first: bool, rules: Rules, scenario: int, sums: Sums) -> None:
    """Add a tile's scores to one scenario's sums."""
    count = rules.reduced.size
    for rule in range(count):
        formulas.reduce_row(
            scores, rules.terms, rule, sums.weights, scenario * count + rule, rules.reduced[rule], filled
        )
    for k in range(rules.common if scenario else 0, rules.pairs.shape[0]):
        a, b = rules.pairs[k, 0], rules.pairs[k, 1]
        if is_first:
            sums.shifts[scenario, k] = formulas.first_shift(scores, a, b, filled)
        row = 3 * (scenario * rules.pairs.shape[0] + k)
        _add_powers(scores, a, b, filled, sums.shifts[scenario, k], sums.powers, row)
    for rule in range(rules.losses.size):
        _note_worst(scores, rules.losses[rule], filled, first, sums.worst, scenario * rules.losses.size + rule)


@inline
def _add_powers(scores: Array, a: int, b: int, filled: int, shift: float, powers: Array, row: int) -> None:
    """Add the first three powers of scores[a] - scores[b] - shift to three rows of lanes."""
    whole = filled - filled % STEP
    one = load_whole(powers, row, 0), load_whole(powers, row + 1, 0), load_whole(powers, row + 2, 0)
    other = vector(0.0), vector(0.0), vector(0.0)
    is_difference = b < scores.shape[0] - 1
    for i in range(0, whole, STEP):
        first, second = load_whole(scores, a, i), load_whole(scores, a, i + WIDTH)
        if is_difference:
            first, second = first - load_whole(scores, b, i), second - load_whole(scores, b, i + WIDTH)
        one = _with(one, first - shift)
        other = _with(other, second - shift)
    for k in range(3):
        store_whole(powers, row + k, 0, one[k] + other[k])
    for i in range(whole, filled):
        value = scores[a, i] - scores[b, i] - shift
        powers[row, 0], powers[row + 1, 0], powers[row + 2, 0] = _with(
            (powers[row, 0], powers[row + 1, 0], powers[row + 2, 0]), value
        )


@inline
def _with(powers: Any, value: Any) -> Any:
    square = value * value
    return powers[0] + value, fma(value, value, powers[1]), fma(square, value, powers[2])


@inline
def _note_worst(scores: Array, loss: int, filled: int, first: int, worst: Array, row: int) -> None:
    """Keep the greatest loss so far. A new one is rare, so it is looked for only once it is known to be there."""
    greatest = worst[row, 0]
    is_above = vector(0.0)
    for i in range(0, filled, WIDTH):
        is_above = if_above(load_whole(scores, loss, i), greatest, 1.0, is_above)
    if total(is_above) > 0:
        for i in range(filled):
            if scores[loss, i] > worst[row, 0]:
                worst[row, 0], worst[row, 1] = scores[loss, i], first + i


@kernel
def moments(sums: Sums, count: int, common: int) -> Array:
    """Give a row of moments for each scenario and quantity, in that order."""
    scenarios, quantities = sums.shifts.shape
    out = np.empty((scenarios * quantities, 4))
    for row in range(out.shape[0]):
        scenario, k = divmod(row, quantities)
        scenario = 0 if k < common else scenario
        at = 3 * (scenario * quantities + k)
        first = total(load_whole(sums.powers, at, 0))
        second = total(load_whole(sums.powers, at + 1, 0))
        third = total(load_whole(sums.powers, at + 2, 0))
        formulas.put_moments(out, row, count, sums.shifts[scenario, k], first, second, third)
    return out
