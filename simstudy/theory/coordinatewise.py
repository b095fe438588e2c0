"""Risks of the threshold rules. They act on each coordinate alone, so dependence between coordinates changes nothing.

For mu ~ N(m, v), which is a fixed mu if v = 0, write x = m + r u with r^2 = v + sigma^2 and u standard normal. The risk
is the posterior variance plus E(estimate - posterior mean)^2, and that difference is linear in u on each of three
intervals.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy

from simstudy.arrays import Array
from simstudy.bayes.priors import Prior
from simstudy.errors import InputError
from simstudy.estimators.base import Estimator
from simstudy.estimators.threshold import HardThreshold, LimitedTranslation
from simstudy.theory.model import Model

_MOST_TERMS = 20_000_000


class _Terms(NamedTuple):
    """Arrays that broadcast together; `counts` is the expected number of coordinates of each kind."""

    counts: Array
    m: Array
    v: Array
    sd: Array
    t: Array  # the threshold
    b: float  # within it, the estimate is (1 - b) x
    shift: Array  # beyond it, x is moved by this much toward 0


def _terms(rule: Estimator, model: Model) -> _Terms | None:
    if not model.facts.is_normal or model.variance_df:
        return None
    sd = model.sds
    if isinstance(model.truth, Prior):
        try:
            weights, m, v = (column[:, None] for column in model.truth.components(sd.min()))
        except InputError:
            return None
        if weights.size * sd.size > _MOST_TERMS:
            return None
        counts = weights * model.n / sd.size
    else:
        counts, m = (
            (model.truth.counts.astype(np.float64), model.truth.values)
            if sd.size == 1
            else (np.ones(1), model.truth.vector())
        )
        v = np.zeros(1)
    if isinstance(rule, LimitedTranslation):
        b = model.variance / (model.variance + rule.variance)
        return _Terms(counts, m, v, sd, rule.limit * sd / b, b, rule.limit * sd)
    threshold = rule.parameters["threshold"]
    t = sd * (math.sqrt(2 * math.log(model.n)) if threshold == "universal" else threshold)
    return _Terms(counts, m, v, sd, t, 1.0, t * (not isinstance(rule, HardThreshold)))


def normal_density(u: Array) -> Array:
    return np.asarray(np.exp(-u * u / 2) / math.sqrt(2 * math.pi))


def _tail(a: Array, slope: Array, u: Array) -> Array:
    """E[(a + slope U)^2; U > u]."""
    return np.asarray(
        (a * a + slope * slope) * scipy.special.ndtr(-u) + slope * (2 * a + slope * u) * normal_density(u)
    )


def _risks(terms: _Terms) -> Array:
    _, m, v, sd, t, b, shift = terms
    m = np.abs(m)
    r = np.sqrt(v + sd * sd)
    low = (-t - m) / r
    high = (t - m) / r
    outside = _tail(-shift, sd * sd / r, np.array([high, -low])).sum(axis=0)
    a = -b * m
    slope = (1 - b) * sd * sd / r - b * v / r
    below_high, below_low = _tail(a, -slope, np.array([-high, -low]))
    inside = below_high - below_low
    if (narrow := high - low < 0.1).any():  # there the two tails cancel, but the integrand is nearly a polynomial
        rule = np.zeros_like(inside)
        for node, weight in zip(*np.polynomial.legendre.leggauss(8), strict=True):
            u = (node * t - m) / r
            rule += weight * (a + slope * u) ** 2 * normal_density(u)
        inside = np.where(narrow, rule * t / r, inside)
    return np.asarray(v * sd * sd / (r * r) + outside + inside)


def risk(rule: Estimator, model: Model) -> float | None:
    terms = _terms(rule, model)
    return None if terms is None else float(np.sum(terms.counts * _risks(terms)))


def crossings(rule: Estimator, model: Model) -> float:
    """Give the expected number of coordinates that are on their less usual side of the threshold."""
    if (terms := _terms(rule, model)) is None:
        return 0.0
    r = np.sqrt(terms.v + terms.sd**2)
    m = np.abs(terms.m)
    inside = scipy.special.ndtr((terms.t - m) / r) - scipy.special.ndtr((-terms.t - m) / r)
    return float(np.sum(terms.counts * np.minimum(inside, 1 - inside)))


def coordinate_risks(rule: Estimator, model: Model) -> Array | None:
    if (terms := _terms(rule, model)) is None:
        return None
    if isinstance(model.truth, Prior):
        return np.asarray(np.sum(terms.counts * _risks(terms), axis=0) * model.sds.size / model.n + np.zeros(model.n))
    return np.repeat(_risks(terms), model.truth.counts) if model.sds.size == 1 else _risks(terms)


def degrees_of_freedom(rule: Estimator, model: Model) -> float | None:
    """Of the hard threshold: the chance of passing it, plus each jump times the density there."""
    if (terms := _terms(rule, model)) is None:
        return None
    r = np.sqrt(terms.v + terms.sd**2)
    each = sum(
        scipy.special.ndtr(-u) + terms.t * normal_density(u) / r
        for u in ((terms.t - terms.m) / r, (terms.t + terms.m) / r)
    )
    return float(np.sum(terms.counts * terms.sd**2 * each) / model.variance)
