"""Priors with an atom at zero and one slab, fitted by marginal likelihood.

The likelihood is concave in the slab's weight but can have several peaks in its scale, and is flat where the weight is
0. So the weight is solved for on a grid of all sensible scales, and every peak is then refined.
"""

import math
from collections.abc import Callable

import numpy as np
import scipy

from simstudy import kernels
from simstudy.arrays import Array
from simstudy.bayes.fit import PriorFit
from simstudy.bayes.posterior import laplace_halves
from simstudy.bayes.priors import Laplace, SpikeSlab
from simstudy.bayes.sample import Sample, condense

Slab = Callable[[Array], tuple[Array, Array]]  # a column of scales -> log(slab / null) at each x; the least weights


def point_normal(x: Array, se: Array) -> PriorFit:
    sample = condense(x, se)

    def slab(sds: Array) -> tuple[Array, Array]:
        ratio = (sds / sample.se) ** 2
        return 0.5 * ((sample.x / sample.se) ** 2 * ratio / (1 + ratio) - np.log1p(ratio)), np.zeros(len(sds))

    weight, sd = _maximise(slab, sample)
    return PriorFit(SpikeSlab.model_construct(null_share=1 - weight, variance=sd**2), x, se)


def point_laplace(x: Array, se: Array, max_threshold: float | None = None) -> PriorFit:
    """With `max_threshold`, the weight is large enough that the posterior median is not 0 beyond that many se."""
    sample = condense(x, se)
    sds = np.unique(sample.se)

    def slab(scales: Array) -> tuple[Array, Array]:
        least = np.zeros(len(scales))
        if max_threshold is not None:  # at the threshold, the positive half holds half the posterior
            negative, positive = np.exp(laplace_halves(max_threshold * sds, sds, scales)[1])
            least = np.max(1 / (1 + positive - negative), axis=1)
        return np.logaddexp(*laplace_halves(sample.x, sample.se, scales)[1]), least

    weight, scale = _maximise(slab, sample)
    return PriorFit(Laplace.model_construct(null_share=1 - weight, scale=scale), x, se)


def _maximise(slab: Slab, sample: Sample) -> tuple[float, float]:
    """The slab's weight and scale."""
    unit = sample.se.min()

    def profile(log_scales: Array | float) -> Array:
        log_ratios, least = slab(unit * np.exp(log_scales).reshape(-1, 1))
        return kernels.mixing.slab_weights(log_ratios, sample.counts, least)

    # Below the least scale, a slab gains under 1e-4 in log-likelihood.
    low, high = math.log(0.1 / sample.counts.sum() ** 0.25), math.log(max(2 * np.abs(sample.x).max() / unit, 2))
    grid = np.arange(low, high + 0.3, 0.3)
    values = np.concatenate([profile(part)[1] for part in np.array_split(grid, 1 + sample.x.size // 5000) if part.size])
    padded = np.concatenate([[-math.inf], values, [-math.inf]])
    best, best_value = grid[values.argmax()], values.max()
    for peak in np.flatnonzero((values > padded[:-2] + 1e-9) & (values >= padded[2:])):
        bounds = grid[peak] - 0.3, grid[peak] + 0.3
        if peak > 0 or values[0] > 0:
            found = scipy.optimize.minimize_scalar(
                lambda t: -profile(t)[1, 0], bounds=bounds, method="bounded", options={"xatol": 1e-6}
            )
            best, best_value = (found.x, -found.fun) if -found.fun > best_value else (best, best_value)
    return float(profile(best)[0, 0]), float(unit * math.exp(best))
