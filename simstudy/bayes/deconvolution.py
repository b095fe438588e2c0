"""Bayesian deconvolution (Efron 2016): an atom at zero plus a log-spline prior, by penalised likelihood.

The prior's weights are g = softmax(offset + Q alpha), and alpha maximises log-likelihood - penalty * |alpha|.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
import scipy

from simstudy import kernels
from simstudy.arrays import Array
from simstudy.bayes.fit import Fits, Mixtures
from simstudy.bayes.sample import Samples

NO_CONVERGENCE = "the deconvolution did not converge; a larger penalty may help"
NODES = 64


class Family(NamedTuple):
    """The priors on offer. `means` and `variances` have a row for each data set, and `basis` one for each alpha."""

    means: Array
    variances: Array
    basis: Array
    offset: Array


class Data(NamedTuple):
    """One row's observations, or its bins."""

    likelihood: Array  # of each component, in a row for each
    counts: Array
    is_binned: bool


def deconvolve(x: Array, se: Array, df: int, penalty: float, points: Array | None, edges: Array | None) -> Fits:
    """Fit each row. By default the prior is smooth. `points` puts it on atoms, and `edges` bins the data."""
    family = _smooth_family(x, se, df) if points is None else _family_on(points, len(x), df)
    samples = Samples.of(x, se)

    def data_of(row: int) -> Data:
        if edges is not None:
            return _binned(x[row], se[row % len(se), 0], edges, family.means[row], family.variances[row])
        values, sds, counts = np.ascontiguousarray(samples.table[:, samples.offsets[row] : samples.offsets[row + 1]])
        return Data(
            kernels.deconvolution.densities(values, sds, family.means[row], family.variances[row]), counts, False
        )

    if edges is None:
        alphas, weights = kernels.deconvolution.fit_rows(*samples, *family, penalty)
    else:
        alphas = np.empty((len(x), len(family.basis)))
        weights = np.empty(family.means.shape)
        for row in range(len(x)):
            likelihood, counts, _ = data_of(row)
            kernels.deconvolution.maximise(
                likelihood, counts, family.basis, family.offset, penalty, alphas[row], weights[row]
            )

    def weight_se(row: int) -> Array:
        return _standard_errors(data_of(row), family.basis.T, penalty, alphas[row], weights[row])

    mixtures = Mixtures.of_equal_sizes(family.means, family.variances, weights)
    failures = dict.fromkeys(np.flatnonzero(np.isnan(alphas[:, 0])).tolist(), NO_CONVERGENCE)
    return Fits(len(x), mixtures.prior, mixtures, failures, weight_se=weight_se)


def _binned(x: Array, se: float, edges: Array, means: Array, variances: Array) -> Data:
    below = scipy.special.ndtr((edges[:, None] - means) / np.sqrt(se**2 + variances))
    return Data(np.diff(below, axis=0) + 1e-100, np.histogram(x, edges)[0].astype(np.float64), True)


def _family_on(points: Array, rows: int, df: int) -> Family:
    basis = np.vstack([points == 0, natural_spline(points, df).T])
    means = np.tile(points, (rows, 1))
    return Family(means, np.zeros_like(means), np.ascontiguousarray(basis), np.zeros(points.size))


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
    basis = np.zeros((df + 1, NODES + 1))
    basis[0, 0] = 1.0
    basis[1:, 1:] = natural_spline(np.linspace(0, 1, NODES), df).T
    return basis


def _smooth_family(x: Array, se: Array, df: int) -> Family:
    """Give an atom at zero, and overlapping normals that reach three standard errors beyond the data.

    They are evenly spaced in asinh((mu - centre) / spread): almost evenly through the bulk of the data, and ever wider
    beyond it, so that a far outlier does not take the spline away from the bulk.
    """
    unit, middle = np.quantile(se, [0.1, 0.5], axis=1, keepdims=True) if se.shape[1] > 1 else (se, se)
    lower, centre, upper = _quartiles(np.where(se <= middle, x, np.inf))
    spread = 3 * np.maximum((upper - lower) / 1.349, unit)
    reach = _reach(np.abs(x - centre), se, unit)
    least = centre - np.max(np.where(x < centre, reach, 3 * unit), axis=1, keepdims=True)
    most = centre + np.max(np.where(x > centre, reach, 3 * unit), axis=1, keepdims=True)
    first, last = (np.arcsinh((end - centre) / spread) for end in (least, most))
    step = (last - first) / (NODES - 1)
    sinh = np.sinh(first + step * np.arange(NODES))
    atom = np.zeros((len(x), 1))
    means = np.hstack([atom, centre + spread * sinh])
    variances = np.hstack([atom, (0.7 * step * spread) ** 2 * (1 + sinh * sinh)])
    offset = np.append(math.log(NODES), np.zeros(NODES))  # so that alpha = 0 is half null
    return Family(means, variances, _default_basis(df), offset)


def _reach(distance: Array, se: Array, unit: Array) -> Array:
    """Give how far from the centre the prior must reach for each value: three standard errors beyond it.

    A vague value that noise alone could have put where it is asks for less.
    """
    excess = np.maximum(se - unit, 0)
    is_apart = distance > 3 * excess
    return np.where(is_apart, distance + 3 * (unit + excess), 3 * unit)


def _quartiles(x: Array) -> list[Array]:
    """Give a column for each quartile of the finite values in each row."""
    ordered = np.sort(x, axis=1)
    count = np.isfinite(ordered).sum(axis=1, keepdims=True)
    return [np.take_along_axis(ordered, place, axis=1) for place in (count // 4, count // 2, count - 1 - count // 4)]


def _standard_errors(data: Data, basis: Array, penalty: float, alpha: Array, weights: Array) -> Array:
    """Give those of the weights by the delta method: from the expected information of bins, or else from the scores."""
    density = data.likelihood @ weights
    jacobian = weights[:, None] * (basis - weights @ basis)
    scores = data.likelihood @ jacobian / density[:, None]
    counts = data.counts.sum() * density if data.is_binned else data.counts
    information = (scores.T * counts) @ scores
    bend = 1e12 * np.eye(alpha.size)  # at the penalty's corner, alpha does not move
    if size := math.sqrt(alpha @ alpha):
        bend = penalty / size * (np.eye(alpha.size) - np.outer(alpha, alpha) / size**2)
    influence = jacobian @ np.linalg.pinv(information + bend, hermitian=True)
    return np.asarray(np.sqrt(np.abs(np.sum(influence @ information * influence, axis=1))))
