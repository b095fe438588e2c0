"""Risks of the rules for a known covariance C, at a fixed mu, under a loss with the weights Q."""

import math

import numpy as np

from simstudy.arrays import Array
from simstudy.estimators.correlated import Berger, Bock
from simstudy.numerics.quadrature import ChiSquare, integrate
from simstudy.theory.model import Model
from simstudy.theory.radial import shrunk_coordinates

LARGEST_DENSE = 1000  # n, since the risks take a dense decomposition


def _applies(model: Model) -> bool:
    return model.is_fixed and model.facts.is_normal and (model.correlation is None or model.n <= LARGEST_DENSE)


def bock_coordinates(rule: Bock, model: Model) -> Array | None:
    if not _applies(model):
        return None
    mu = model.fixed_means
    scaled = mu / model.sds
    whitened = np.linalg.solve(model.correlation(model.n), scaled) if model.correlation else scaled
    return shrunk_coordinates(rule.constant or 0.0, ChiSquare(model.n, float(scaled @ whitened)), model.sds**2, mu)


def bock(rule: Bock, model: Model) -> float | None:
    risks = bock_coordinates(rule, model)
    return None if risks is None else float(risks.sum())


def berger(rule: Berger, model: Model, weights: Array | None = None) -> float | None:
    """Give tr(QC) - a (2 (n - 2) - a) E[1/T] for the constant a, if Q is what the rule was made for."""
    weights = np.ones(model.n) if weights is None else weights
    if not _applies(model) or not np.array_equal(weights, rule.weights):
        return None
    scales = np.sqrt(weights) * model.sds
    mu = np.sqrt(weights) * model.fixed_means
    variances = scales**2
    if model.correlation:
        variances, axes = np.linalg.eigh(model.correlation(model.n) * np.outer(scales, scales))
        mu = mu @ axes
    a = rule.constant or 0.0
    return float(variances.sum() - a * (2 * (model.n - 2) - a) * _mean_inverse(1 / variances, mu**2 / variances))


def _mean_inverse(factors: Array, squares: Array) -> float:
    """Give E[1/T], where T is the sum of factor (u + b)^2, with u standard normal and these squares of b.

    It is the integral over t of E[exp(-t T)], which is a product over the terms.
    """
    pairs, counts = np.unique([factors, squares], axis=1, return_counts=True)

    def at(log_t: float) -> float:
        doubled = 2 * math.exp(log_t) * pairs[0]
        return math.exp(log_t - 0.5 * counts @ (np.log1p(doubled) + pairs[1] * doubled / (1 + doubled)))

    start = -math.log(np.sum(factors * (1 + squares)))
    edges = np.linspace(start - 36, 70 - math.log(factors.min()), 30)
    return integrate(lambda points: np.array([at(log_t) for log_t in points]), edges)
