"""Calling a rule at points of our own choosing, where it is allowed to fail."""

from collections.abc import Iterable

import numpy as np

from simstudy.arrays import Array
from simstudy.estimators.base import Estimator
from simstudy.estimators.given import Given
from simstudy.theory.model import Model

_SHORT = 2**14  # vectors up to this length are tried together, in one call


def estimates_of(rule: Estimator, x: Array, sigma: Array, seed: int, given: Given) -> Array | None:
    """Give the rule's estimates for a block, or None if it fails on any row."""
    fit = rule.attempt(x, sigma, seed, given)
    return fit.estimate if np.isfinite(fit.estimate).all() else None


def each(rule: Estimator, points: Iterable[Array], model: Model) -> Iterable[tuple[Array, Array]]:
    """Give each point with its estimate, which is NaN where the rule fails."""
    sigma = model.sds[None]
    if model.n <= _SHORT:
        block = np.array(list(points))
        fit = rule.attempt(block.copy(), sigma, 0)
        if not fit.failures:
            return zip(block, fit.estimate, strict=True)
        points = block
    return ((x, rule.attempt(x[None].copy(), sigma, 0).estimate[0]) for x in points)
