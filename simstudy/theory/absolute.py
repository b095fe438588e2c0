"""Risks under absolute error, for the rules whose errors are normal."""

import math

import numpy as np
import scipy

from simstudy.arrays import Array
from simstudy.bayes.priors import Normal
from simstudy.estimators.base import Estimator
from simstudy.estimators.centres import as_flat, rank_of
from simstudy.estimators.spherical import MLE, Linear
from simstudy.estimators.tweedie import PosteriorMean
from simstudy.theory.model import Model


def coordinate_risks(rule: Estimator, model: Model) -> Array | None:
    if not (model.is_described and model.facts.is_normal):
        return None
    truth = model.truth
    if type(rule) is MLE:
        return _folded(np.zeros(model.n), model.sds**2)
    if type(rule) is PosteriorMean and type(truth) is Normal:
        return _folded(np.zeros(model.n), model.sds**2 * truth.variance / (model.sds**2 + truth.variance))
    if type(rule) is not Linear or rank_of(rule.centre):
        return None
    centre = as_flat(rule.centre, model.n).offset
    shrinkage = 1 - rule.factor
    variances = (rule.factor * model.sds) ** 2
    if type(truth) is Normal:
        return _folded(shrinkage * (centre - truth.mean), variances + shrinkage**2 * truth.variance)
    return _folded(shrinkage * (centre - model.fixed_means), variances) if model.is_fixed else None


def _folded(means: Array, variances: Array) -> Array:
    """Give the mean size of normal variables."""
    if not variances.any():
        return np.abs(means)
    scaled = means / np.sqrt(2 * variances)
    return np.asarray(np.sqrt(2 * variances / math.pi) * np.exp(-(scaled**2)) + means * scipy.special.erf(scaled))
