"""The law of x / sigma over narrow bins. It gives the exact risk of any rule whose move from x is constant on each.

Everything is in sigmas, and each coordinate has its variance as its weight.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
import scipy

from simstudy.arrays import Array
from simstudy.bayes.posterior import Components
from simstudy.errors import InputError
from simstudy.theory.coordinatewise import normal_density
from simstudy.theory.model import Levels, Model

PER_SIGMA = 16  # bins
_HALF_WIDTH = 64  # sigmas: the most that the bins reach from the median
_REACH = 9 * PER_SIGMA  # bins from a fixed mean, beyond which x has a chance of 1e-19
_ORDERS = 7  # terms of the series in a mean's distance from an edge. The next is under 1e-13
_FARTHEST = 1e6  # sigmas from 0, beyond which rounding would blur the edges
_MOST_NORMALS = 512


class Bins(NamedTuple):
    """Bin k holds the x with floor(PER_SIGMA x) = first + k. The first and the last also hold all beyond them."""

    first: int
    chances: Array  # summed over the coordinates
    noises: Array  # the mean of z times the bin's indicator, summed in the same way


def is_known(model: Model) -> bool:
    """Say whether each coordinate's noise is normal with a known sd, and the law of the means is known."""
    return model.facts.is_normal and model.is_described and model.has_known_variance


def bins_of(model: Model) -> Bins | None:
    """Give the bins of a model that `is_known`. None if they would cost too much, or could not be exact."""
    means = _means_in_sigmas(model)
    if means is None or np.count_nonzero(means.variances) > _MOST_NORMALS:
        return None
    low, high = _range_of(means)
    if not max(-low, high) < _FARTHEST:
        return None
    first = math.floor(low * PER_SIGMA)
    count = math.ceil(high * PER_SIGMA) - first
    sums = np.zeros((2, count))
    is_atom = means.variances == 0
    if is_atom.any():
        sums += _of_atoms(means.weights[is_atom], means.means[is_atom], first, count)
    if not is_atom.all():
        sums += _of_normals(Components(*(column[~is_atom] for column in means)), first, count)
    return Bins(first, chances=sums[0], noises=sums[1])


def _means_in_sigmas(model: Model) -> Components | None:
    sds = model.sds
    if isinstance(model.truth, Levels):
        levels = model.truth if sds.size == 1 else Levels.of(model.truth.vector())
        return Components(levels.counts * sds**2, levels.values / sds, np.zeros(levels.values.size))
    distinct, counts = np.unique(sds, return_counts=True)
    try:
        prior = model.truth.components(distinct[0])
    except InputError:
        return None
    if prior.weights.size * distinct.size > 10**6:
        return None
    return Components(
        weights=np.outer(prior.weights, counts * distinct**2 * (model.n / sds.size)).ravel(),
        means=np.outer(prior.means, 1 / distinct).ravel(),
        variances=np.outer(prior.variances, 1 / distinct**2).ravel(),
    )


def _range_of(means: Components) -> tuple[float, float]:
    """Give an interval that holds nearly every x, or else the bulk of them."""
    shares = means.weights / means.weights.sum()
    reach = np.sqrt(np.maximum(2 * (1 + means.variances) * np.log(1e4 * shares + 1e-300), 16.0))
    low = float(np.min(means.means - reach))
    high = float(np.max(means.means + reach))
    if high - low <= 2 * _HALF_WIDTH:
        return low, high
    order = np.argsort(means.means)
    median = float(means.means[order[np.searchsorted(np.cumsum(shares[order]), 0.5)]])
    return max(low, median - _HALF_WIDTH), min(high, median + _HALF_WIDTH)


def _of_normals(means: Components, first: int, count: int) -> Array:
    """Give the chances and the noises, for means that are drawn from a mixture of normals."""
    edges = (first + np.arange(count + 1.0)) / PER_SIGMA
    edges[[0, -1]] = -math.inf, math.inf
    weights = means.weights[:, None]
    spreads = np.sqrt(1 + means.variances)[:, None]
    u = (edges - means.means[:, None]) / spreads
    chances_below = np.sum(weights * scipy.special.ndtr(u), axis=0)
    noises_below = -np.sum(weights / spreads * normal_density(u), axis=0)
    return np.diff([chances_below, noises_below])


def _of_atoms(weights: Array, means: Array, first: int, count: int) -> Array:
    """Give the same for fixed means, at a cost that hardly grows with their number.

    Each is moved to its nearest edge, and a Taylor series in that distance makes up for the move.
    """
    places = np.clip(means * PER_SIGMA - first, -_REACH, count + _REACH)
    nearest = np.rint(places)
    distances = (places - nearest) / PER_SIGMA
    least = int(nearest.min())
    slots = (nearest - least).astype(np.int64)
    chances, noises = np.zeros((2, slots.max() + 2 * _REACH))
    powers = weights
    for of_chances, of_noises in _series():
        moments = np.bincount(slots, powers)
        chances += np.convolve(moments, of_chances)
        noises += np.convolve(moments, of_noises)
        powers = powers * distances
        if not powers.any():
            break
    bins = np.clip(least - _REACH + np.arange(chances.size), 0, count - 1)
    return np.array([np.bincount(bins, chances, count), np.bincount(bins, noises, count)])


@cache
def _series() -> list[tuple[Array, Array]]:
    """List the coefficients of each power of d, in the chances and the noises of the bins around a mean of d."""
    u = np.arange(-_REACH, _REACH + 1) / PER_SIGMA
    below = scipy.special.ndtr(u)
    terms = []
    for order in range(_ORDERS):
        following = -scipy.special.eval_hermitenorm(order, u) * normal_density(u)
        terms.append((np.diff(below) / math.factorial(order), np.diff(following) / math.factorial(order)))
        below = following
    return terms
