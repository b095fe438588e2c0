"""The measures that need a rule's estimates, and not only its scores."""

from collections.abc import Callable

import numpy as np

from simstudy import kernels
from simstudy.arrays import Array
from simstudy.engine.tally import GROUPS
from simstudy.estimators.base import Fit
from simstudy.estimators.draws import Draws
from simstudy.theory.model import Model

LEVEL = 0.95


def _minimised_sure(fit: Fit, draws: Draws, model: Model, residual: Array) -> Array:
    """What the tuning saw: with the sigma that it was told, and as if its choice had been made in advance."""
    if fit.fixed_divergence is None:  # a subclass's own fit may give none
        return np.full(draws.rows, np.nan)
    told, sure = np.mean(draws.sigma**2, axis=1), residual.copy()
    sure /= told
    kernels.sums.unbiased_risk(sure, fit.fixed_divergence.copy(), 1.0, draws.n)
    return np.asarray(sure * told)


def _false_discovery_proportion(fit: Fit, draws: Draws, model: Model, residual: Array) -> Array:
    found = fit.estimate != 0
    return np.asarray(
        np.count_nonzero(found & (draws.mu == 0), axis=1) / np.maximum(np.count_nonzero(found, axis=1), 1)
    )


def _power(fit: Fit, draws: Draws, model: Model, residual: Array) -> Array:
    """Over the expected number of signals, which is defined even in a repetition that has none."""
    return np.asarray(
        np.count_nonzero((fit.estimate != 0) & (draws.mu != 0), axis=1) / (draws.n * (1 - model.null_share()))
    )


def _coverage(fit: Fit, draws: Draws, model: Model, residual: Array) -> Array:
    if fit.priors is None:  # a subclass's own fit may give none
        return np.full(draws.rows, np.nan)
    x = draws.mu + draws.z
    mu = np.broadcast_to(draws.mu, x.shape)
    sigma = np.broadcast_to(draws.sigma if fit.known_sigma is None else fit.known_sigma, x.shape)
    groups = zip(fit.priors, *(part.reshape(len(fit.priors), -1) for part in (x, sigma, mu)), strict=True)
    covered = [prior.posterior(values, sds).covers(means, LEVEL) for prior, values, sds, means in groups]
    return np.asarray(np.reshape(covered, x.shape).mean(axis=1))


OF_FIT: dict[str, Callable[[Fit, Draws, Model, Array], Array]] = {
    "optimism": _minimised_sure,
    "fdr": _false_discovery_proportion,
    "power": _power,
    "coverage": _coverage,
}


def coordinate_moments(fit: Fit, draws: Draws) -> Array:
    losses = np.square((fit.estimate - draws.mu).T, order="C")
    if draws.weights is not None:
        losses *= draws.weights
    return kernels.moments.of_differences(losses, np.column_stack([np.arange(draws.n), np.full(draws.n, -1)]))


def group_sums(fit: Fit, draws: Draws, loss: Array, start: int) -> Array:
    """For each group: the sums of the weighted errors, of their squared lengths, of the weighted loss, and of 1."""
    weights = np.ones(draws.rows) if draws.weights is None else draws.weights
    errors, sums = fit.estimate - draws.mu, np.zeros((GROUPS, draws.n + 3))
    for row in range(min(GROUPS, draws.rows)):
        w, part = weights[row::GROUPS], loss[row::GROUPS]
        group = sums[(start + row) % GROUPS]
        group[:-3], group[-3:] = (
            np.einsum("i,ij->j", w, errors[row::GROUPS]),
            (np.sum(w * w * part), np.sum(w * part), w.size),
        )
    return sums


def bias_and_variance(groups: Array) -> tuple[Array, Array]:
    """Unbiased estimates of the squared bias and of the variance, and their standard errors by the jackknife.

    The squared length of the mean error overstates the squared bias; the mean product of two different errors does not.
    """
    groups = groups[groups[:, -1] > 0]
    sums = np.vstack([groups.sum(axis=0), groups.sum(axis=0) - groups])
    with np.errstate(all="ignore"):
        count = sums[:, -1]
        bias = (np.sum(sums[:, :-3] ** 2, axis=1) - sums[:, -3]) / (count * (count - 1))
        both = np.array([bias, sums[:, -2] / count - bias])
        errors = both[:, 1:].std(axis=1) * np.sqrt(len(groups) - 1)
        # With no bias, the first has at least this sd, which the jackknife can miss by far in few dimensions.
        errors[0] = np.maximum(errors[0], np.sqrt(2 / (groups.shape[1] - 3)) * both[1, 0] / count[0])
        return both[:, 0], errors
