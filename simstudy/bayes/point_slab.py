"""Priors with an atom at zero and one slab, fitted to each row of a block."""

import math

import numpy as np

from simstudy import kernels
from simstudy.arrays import Array
from simstudy.bayes.fit import Fits, Mixtures
from simstudy.bayes.priors import Laplace, Prior, SpikeSlab
from simstudy.bayes.sample import Samples


def point_normal(x: Array, se: Array) -> Fits:
    weights, sds = kernels.slab.fit_rows(*Samples.of(x, se), False, math.nan).T

    def prior(row: int) -> Prior:
        return SpikeSlab.model_construct(null_share=float(1 - weights[row]), variance=float(sds[row] ** 2))

    variances = np.column_stack([np.zeros(len(x)), sds**2])
    mixtures = Mixtures.of_equal_sizes(np.zeros_like(variances), variances, np.column_stack([1 - weights, weights]))
    return Fits(len(x), prior, mixtures)


def point_laplace(x: Array, se: Array, max_threshold: float | None = None) -> Fits:
    """With `max_threshold`, the weight is large enough that the posterior median is not 0 beyond that many se."""
    threshold = math.nan if max_threshold is None else max_threshold
    weights, scales = kernels.slab.fit_rows(*Samples.of(x, se), True, threshold).T

    def prior(row: int) -> Prior:
        return Laplace.model_construct(null_share=float(1 - weights[row]), scale=float(scales[row]))

    return Fits(len(x), prior)
