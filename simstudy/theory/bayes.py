"""The oracle's risk: the mean of the posterior variance."""

import numpy as np

from simstudy.arrays import Array
from simstudy.bayes.priors import Normal, Prior
from simstudy.estimators.tweedie import PosteriorMean
from simstudy.numerics.quadrature import integrate
from simstudy.theory.model import Model


def oracle(rule: PosteriorMean, model: Model) -> float | None:
    """For a fixed mu, the total risk is n times the Bayes risk under the distribution of its coordinates."""
    prior = rule.prior
    if type(model.truth) is Normal:  # a linear rule, whatever the noise
        return float(model.n * np.mean(model.sds**2 * model.truth.variance / (model.sds**2 + model.truth.variance)))
    return model.n * _bayes_risk(prior, model.sds[0]) if model.facts.is_normal and model.sds.size == 1 else None


def _bayes_risk(prior: Prior, sd: float) -> float:
    _, means, variances = prior.components(sd)
    widths = 2 * sd * 2 ** np.floor(np.log2(np.sqrt(1 + variances / sd**2)))[:, None]
    edges = np.unique((np.round(means[:, None] / widths) + np.arange(-14, 15)) * widths)

    def integrand(x: Array) -> Array:
        posterior = prior.posterior(x, sd)
        return np.asarray(posterior.variance * np.exp(posterior.log_marginal))

    # Far from the origin, x itself is rounded.
    return integrate(integrand, edges, max(1e-12, 1e-15 * np.abs(means).max() / sd), floor=1e-60 * sd**2)
