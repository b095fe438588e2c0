"""Bayesian deconvolution (Efron 2016): an atom at zero plus a log-spline prior, by penalised likelihood.

The prior's weights are g = softmax(offset + Q alpha), and alpha maximises log-likelihood - penalty * |alpha|.
"""

import math
from functools import cache

import numpy as np
import scipy

from simstudy.arrays import Array
from simstudy.bayes.fit import FitError, PriorFit
from simstudy.bayes.priors import NormalMixture
from simstudy.bayes.sample import Sample, condense

NODES = 64


def deconvolve(
    x: Array, se: Array, df: int, penalty: float, points: Array | None = None, edges: Array | None = None
) -> PriorFit:
    """By default the prior is smooth, and follows the data. `points` puts it on atoms, and `edges` bins the data."""
    if points is None:
        means, variances = _smooth_support(x, se)
        basis, offset = _default_basis(df), np.append(math.log(NODES), np.zeros(NODES))  # alpha = 0 is half null
    else:
        means, variances, offset = points, np.zeros(points.size), np.zeros(points.size)
        basis = np.column_stack([points == 0, natural_spline(points, df)])
    if edges is None:
        sample = condense(x, se)
        likelihood, counts = _densities(sample, means, variances), sample.counts
    else:
        counts = np.histogram(x, edges)[0].astype(np.float64)
        likelihood = np.diff(scipy.special.ndtr((edges[:, None] - means) / np.sqrt(se[0] ** 2 + variances)), axis=0)
        likelihood += 1e-100
    weights, weight_se = _fit(likelihood, counts, basis, offset, penalty, binned=edges is not None)
    return PriorFit(NormalMixture.of(weights, means, variances), x, se, weight_se=weight_se)


def natural_spline(points: Array, df: int) -> Array:
    """A natural cubic spline basis without intercept, with knots at quantiles; each column centred and of unit
    length."""
    knots = np.quantile(points, np.linspace(0, 1, df + 1))
    splines = scipy.interpolate.BSpline(
        np.concatenate([[knots[0]] * 3, knots, [knots[-1]] * 3]), np.eye(df + 3)[:, 1:], 3
    )
    straight_ends = np.linalg.qr(splines(knots[[0, -1]], nu=2).T, mode="complete")[0][:, 2:]
    basis = splines(points) @ straight_ends
    basis -= basis.mean(axis=0)
    return np.asarray(basis / np.linalg.norm(basis, axis=0))


@cache
def _default_basis(df: int) -> Array:
    basis = np.zeros((NODES + 1, df + 1))
    basis[0, 0], basis[1:, 1:] = 1.0, natural_spline(np.linspace(0, 1, NODES), df)
    return basis


def _smooth_support(x: Array, se: Array) -> tuple[Array, Array]:
    """An atom at zero, and overlapping normals that reach three standard errors beyond the data.

    They are evenly spaced in asinh((mu - centre) / spread): almost evenly through the bulk of the data, and ever wider
    beyond it, so that a far outlier does not take the spline away from the bulk.
    """
    unit, precise = se[0], x
    if se.size > 1:
        unit, middle = np.quantile(se, [0.1, 0.5])
        precise = x[se <= middle]
    lower, centre, upper = np.sort(precise)[[precise.size // 4, precise.size // 2, -1 - precise.size // 4]]
    spread = 3 * max((upper - lower) / 1.349, unit)
    slack = 3 * np.maximum(se - unit, 0)  # a vague observation says little of where the prior must reach
    reach = np.array([min((x + slack).min(), centre) - 3 * unit, max((x - slack).max(), centre) + 3 * unit])
    first, last = np.arcsinh((reach - centre) / spread)
    u = np.linspace(first, last, NODES)
    return np.append(0.0, centre + spread * np.sinh(u)), np.append(
        0.0, (0.7 * (u[1] - u[0]) * spread * np.cosh(u)) ** 2
    )


def _densities(sample: Sample, means: Array, variances: Array) -> Array:
    """The likelihood of each component, up to a factor for each row."""
    se = sample.se[:1] if sample.se.min() == sample.se.max() else sample.se
    total = se[:, None] ** 2 + variances
    logs = np.square(sample.x[:, None] - means)
    logs /= total
    logs += np.log(total)
    logs -= logs.min(axis=1, keepdims=True)
    return np.asarray(np.exp(-0.5 * np.minimum(logs, 600.0, out=logs), out=logs))


def _fit(
    likelihood: Array, counts: Array, basis: Array, offset: Array, penalty: float, binned: bool
) -> tuple[Array, Array]:
    """The weights, by Newton's method with a line search, and their standard errors by the delta method.

    Those use the expected information if the rows are all the bins, and else the observed scores.
    """

    def evaluate(alpha: Array) -> tuple[float, Array, Array]:
        logits = offset + basis @ alpha
        weights = np.exp(np.maximum(logits - logits.max(), -300.0))
        weights /= weights.sum()
        density = likelihood @ weights
        return counts @ np.log(density) - penalty * math.sqrt(alpha @ alpha), weights, density

    alpha, n = np.zeros(basis.shape[1]), counts.sum()
    value, weights, density = evaluate(alpha)
    for _ in range(500):
        centred = basis - weights @ basis
        jacobian = weights[:, None] * centred
        scores = likelihood @ jacobian / density[:, None]
        gradient, information = counts @ scores, (scores.T * counts) @ scores
        if size := math.sqrt(alpha @ alpha):
            direction = alpha / size
            bend = penalty / size * (np.eye(alpha.size) - np.outer(direction, direction))
            gradient -= penalty * direction
            surplus = (counts / density) @ likelihood - n
            # The likelihood is not concave: curvature of the wrong sign is turned round.
            curvatures, axes = np.linalg.eigh(information - (jacobian.T * surplus) @ centred + bend)
            step = axes @ (gradient @ axes / np.maximum(np.abs(curvatures), 1e-12))
        else:  # the penalty has a corner at 0, which only a steeper gradient leaves
            steepness = math.sqrt(gradient @ gradient)
            gradient *= max(1 - penalty / steepness, 0) if steepness else 0
            step = gradient * (gradient @ gradient) / (gradient @ information @ gradient + 1e-300)
            bend = np.eye(alpha.size) * (1e12 if penalty else 0)
        if gradient @ step < 1e-14 * n + 1e-12:
            if binned:
                information = (scores.T * (n * density)) @ scores
            influence = jacobian @ np.linalg.pinv(information + bend, hermitian=True)
            return weights, np.sqrt(np.abs(np.sum(influence @ information * influence, axis=1)))
        step *= min(1.0, (10 + size) / math.sqrt(step @ step))
        while (trial := evaluate(alpha + step))[0] < value - 1e-14 * abs(value):
            step /= 2
        alpha, (value, weights, density) = alpha + step, trial
    raise FitError("the deconvolution did not converge; a larger penalty may help")
