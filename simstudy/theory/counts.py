"""Risks under Poisson counts, for a loss that is a weighted sum of squared errors."""

import numpy as np

from simstudy.arrays import Array
from simstudy.estimators.base import Estimator
from simstudy.estimators.counts import ClevensonZidek
from simstudy.estimators.spherical import MLE, Linear
from simstudy.numerics.quadrature import ChiSquare
from simstudy.theory.model import Levels, Model


def coordinate_risks(rule: Estimator, model: Model) -> Array | None:
    if type(rule) is MLE:
        return variances(model)
    if not model.is_fixed:
        return None
    mu = model.fixed_means
    if type(rule) is Linear and isinstance(rule.centre, float):
        return rule.factor**2 * mu + ((1 - rule.factor) * (mu - rule.centre)) ** 2
    return _clevenson_zidek(rule, mu) if type(rule) is ClevensonZidek else None


def variances(model: Model) -> Array:
    """Give each count's mean squared distance from its own mu."""
    return model.fixed_means if isinstance(model.truth, Levels) else np.full(model.n, model.truth.moments()[0])


def _clevenson_zidek(rule: ClevensonZidek, mu: Array) -> Array:
    """Given their sum Z, the counts are multinomial, with chances in proportion to mu. Z itself is Poisson."""
    total = float(mu.sum())
    if not total:
        return np.zeros(mu.size)
    sums, chances = ChiSquare(0, 2 * total).mixture
    constant = mu.size - 1 if rule.constant is None else rule.constant
    factors = np.divide(sums, sums + constant, out=np.zeros(sums.size), where=sums > 0)
    shares = mu / total
    within = np.sum(chances * factors**2 * sums)
    between = np.sum(chances * (factors * sums - total) ** 2)
    return np.asarray(shares * (1 - shares) * within + shares**2 * between)
