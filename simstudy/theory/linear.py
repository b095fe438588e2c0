"""Risks of linear rules: squared bias plus variance. They need no normality."""

from functools import lru_cache

import numpy as np

from simstudy.arrays import Array
from simstudy.estimators.centres import rank_of
from simstudy.estimators.regression import Ridge, SmoothingSpline
from simstudy.estimators.spherical import MLE, Linear
from simstudy.theory.model import Levels, Model

LARGEST_SPLINE = 1100  # its risk takes a dense decomposition


def mle(rule: MLE, model: Model) -> float:
    return model.n * model.variance


def linear(rule: Linear, model: Model) -> float | None:
    free = rank_of(rule.centre)
    if free and not model.facts.is_uncorrelated:
        return None
    bias = 0.0 if rule.factor == 1 else (1 - rule.factor) ** 2 * model.squared_distance(rule.centre)
    return bias + model.variance * (free + (model.n - free) * rule.factor**2)


def ridge(rule: Ridge, model: Model) -> float | None:
    if (
        isinstance(rule.penalty, str)
        or model.design is None
        or not isinstance(model.truth, Levels)
        or not model.facts.is_uncorrelated
    ):
        return None
    (basis, eigenvalues) = model.design.spectrum
    mu = model.truth.vector()
    kept = eigenvalues / (eigenvalues + rule.penalty)
    return float(np.sum((mu - basis @ (kept * (mu @ basis))) ** 2) + model.variance * np.sum(kept**2))


def spline(rule: SmoothingSpline, model: Model) -> float | None:
    if (
        isinstance(rule.penalty, str)
        or model.n > LARGEST_SPLINE
        or not isinstance(model.truth, Levels)
        or not model.facts.is_uncorrelated
    ):
        return None
    roughness, basis = _roughness(model.n)
    kept = 1 / (1 + rule.penalty * roughness)
    bias = np.sum((rule.penalty * roughness * kept * (basis @ model.truth.vector())) ** 2)
    return float(bias + model.variance * (2 + np.sum(kept**2)))


@lru_cache(maxsize=4)
def _roughness(n: int) -> tuple[Array, Array]:
    """The eigenvalues and eigenvectors of the penalty Q R^-1 Q' (Green and Silverman), less the two straight lines."""
    overlap = (4 * np.eye(n - 2) + np.eye(n - 2, k=1) + np.eye(n - 2, k=-1)) / 6
    root = np.linalg.solve(np.linalg.cholesky(overlap), np.diff(np.eye(n), 2, axis=0))
    _, values, basis = np.linalg.svd(root, full_matrices=False)
    return values**2, basis
