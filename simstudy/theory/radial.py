"""Risks of the spherical rules, for a fixed mu or a normal prior.

Each is the mean of a function of S, with S a multiple of a noncentral chi-square: a central one on k = n + 2K degrees
of freedom, K Poisson. Below, n is the number of directions that are shrunk, c = n - 2, and a is the rule's constant.
"""

import math

import numpy as np
import scipy

from simstudy.arrays import Array
from simstudy.bayes.priors import Prior
from simstudy.estimators.centres import as_flat, rank_of
from simstudy.estimators.spherical import JamesStein, Spherical, Strawderman
from simstudy.numerics.quadrature import ChiSquare, InfiniteError, integrate, log_poisson
from simstudy.theory.model import Model


def _total(risk: float, law: ChiSquare, model: Model) -> float:
    """Add the direction that is not shrunk, if there is one, and the unit."""
    return model.variance * (risk + model.n - law.df)


def _constant(rule: JamesStein, n: int) -> float:
    return n - 2.0 if rule.constant is None else rule.constant


def _plain(a: float, law: ChiSquare) -> float:
    """n - a (2c - a) E[1/S], arranged so that nothing cancels at any n."""
    counts, weights = law.mixture
    c = law.df - 2
    terms = (2 * c * counts + (a - c) ** 2) / (c + 2 * counts)
    return float(2 + c * (1 - 1 / law.scale) + np.sum(weights * terms) / law.scale)


def james_stein(rule: JamesStein, model: Model) -> float | None:
    n = model.n - rank_of(rule.centre)
    law = model.law(rule.centre)
    a = _constant(rule, n)
    if a == 0:
        return model.n * model.variance
    if law is None:
        inverse = _mean_inverse(rule, model)
        return None if inverse is None else model.variance * (n - a * (2 * (n - 2) - a) * inverse)
    if df := model.variance_df:  # E[s^2] = 1 and E[s^4] = 1 + 2 / df, for s^2 the estimate over sigma^2
        inflation = 1 + 2 / df
        return _total(n - (n - _plain(a * inflation, law)) / inflation, law, model)
    return _total(_plain(a, law), law, model)


def _mean_inverse(rule: JamesStein, model: Model) -> float | None:
    """E[1/S] under any prior: the integral over t of E[exp(-t S)], which is the nth power of one coordinate's."""
    if not (isinstance(model.truth, Prior) and model.is_spherical) or model.variance_df:
        return None
    if not isinstance(centre := rule.centre, float):
        return None
    if math.isinf(model.truth.moments()[1]) or (
        model.truth.key == "uniform" and model.truth.moments()[1] > 1e4 * model.variance
    ):
        return None
    weights, means, variances = model.truth.components(model.sds[0])
    offsets = (means - centre) ** 2 / model.variance
    spreads = 1 + variances / model.variance

    def integrand(log_t: Array) -> Array:
        t = np.exp(log_t)[:, None]
        logs = -t * offsets / (1 + 2 * t * spreads) - 0.5 * np.log1p(2 * t * spreads)
        drop = np.sum(weights * np.expm1(logs), axis=1)
        log_mean = np.where(drop > -0.5, np.log1p(drop), np.log(np.sum(weights * np.exp(logs), axis=1)))
        return np.asarray(np.exp(log_t + model.n * log_mean))

    start = -math.log(model.n * np.sum(weights * (offsets + spreads)))
    return integrate(integrand, np.linspace(start - 36, 70, 40))


def james_stein_coordinates(rule: JamesStein, model: Model) -> Array | None:
    law = model.law(rule.centre)
    if law is None or rank_of(rule.centre) or model.variance_df or not model.is_fixed or model.n < 3:
        return None
    offsets = model.fixed_means - as_flat(rule.centre, model.n).offset
    return shrunk_coordinates(_constant(rule, model.n), law, model.sds**2, offsets)


def shrunk_coordinates(a: float, law: ChiSquare, variances: Array, mu: Array) -> Array:
    """Give each coordinate's risk under (1 - a / S) x, where S is the squared length of x once it is whitened."""
    counts, weights = law.mixture
    k = law.df + 2 * counts
    own = variances * np.sum(weights / (k * (k - 2))) + mu**2 * np.sum(weights / (k * (k + 2)))  # E[x_i^2 / S^2]
    return np.asarray(variances * (1 - 2 * a * np.sum(weights / (k - 2))) + (a * a + 4 * a) * own)


def positive_part(rule: JamesStein, model: Model) -> float | None:
    if (law := model.law(rule.centre)) is None or model.variance_df:
        return None
    n = law.df
    a = _constant(rule, law.df)
    saving = a * (2 * (n - 2) - a)
    if a == 0:
        return model.n * model.variance
    if n < 3:  # the plain rule's risk is infinite, so there is nothing to correct
        return _total(law.expect(lambda s: np.where(s < a, s - n, n - saving / s), [a]), law, model)
    counts, weights = law.mixture
    k = n + 2 * counts
    cut = a / law.scale
    cdf = scipy.special.gammainc(k / 2, cut / 2)
    density = np.exp(log_poisson(k / 2 - 1, cut / 2)) / 2
    inverse = saving / (law.scale * (k - 2))
    # E[(2n - S - saving / S); S < a], with the cdfs on k - 2 and k + 2 written through that on k.
    gained = cdf * (2 * n - law.scale * k - inverse) + 2 * density * (a - inverse)
    return _total(_plain(a, law) - float(np.sum(weights * gained)), law, model)


def crossings(rule: JamesStein, model: Model) -> float:
    """Give the chance that a positive part's factor is 0, or that it is not, whichever is less."""
    if (law := model.law(rule.centre)) is None:
        return 0.0
    counts, weights = law.mixture
    cut = _constant(rule, law.df) / law.scale
    below = float(weights @ scipy.special.gammainc(law.df / 2 + counts, max(cut, 0.0) / 2))
    return max(min(below, 1 - below), 0.0)


def strawderman(rule: Strawderman, model: Model) -> float | None:
    if (law := model.law(0.0)) is None or model.variance_df:
        return None
    n = law.df
    p = law.df / 2 - rule.a + 1

    def sure(s: Array) -> Array:
        y = s / 2
        low = y < max(p - 3 * math.sqrt(p), p / 2)  # where the gamma functions underflow, or for large p lose digits
        high = np.where(low, p, y)
        g = p / high * scipy.special.gammainc(p + 1, high) / scipy.special.gammainc(p, high)
        g[low] = p / (p + 1) * _kummer(p + 2, y[low]) / _kummer(p + 1, y[low])
        return np.asarray(n - g * (2 * (n - 2) - g * s) - 2 * (2 * p - g * s) * (1 - g))

    return _total(law.expect(sure, tolerance=max(1e-12, 1e-15 * n)), law, model)


def _kummer(b: float, y: Array) -> Array:
    """1F1(1; b; y) for y well below b."""
    total = np.ones_like(y)
    term = np.ones_like(y)
    k = 0
    while term.max(initial=0) > 1e-17:
        term *= y / (b + k)
        total = total + term
        k = k + 1
    return total


def any_rule(rule: Spherical, model: Model) -> float | None:
    """n + E[g^2 S] - 2 E[g x.z], by quadrature. It needs no derivative, so it also holds where Stein's lemma fails."""
    if any(landmark.power >= 0.5 for landmark in rule.landmarks):  # g^2 cannot be integrated across it
        return math.inf
    if (law := model.law(rule.centre)) is None or model.variance_df:
        return None
    n = law.df

    def excess(s: Array) -> Array:
        g = rule.shrinkage(s.copy(), n)
        return g * (g * s - 2 * law.noise_products(s))

    rounding = 1e-15 * (n + math.sqrt(law.noncentrality))  # that of a g which is 1 less a factor
    try:
        risk = n + law.expect(excess, [landmark.at for landmark in rule.landmarks], floor=rounding)
    except InfiniteError:
        return math.inf
    return _total(risk, law, model)
