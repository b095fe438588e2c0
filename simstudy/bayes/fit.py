"""A prior fitted to data."""

from dataclasses import dataclass, field
from functools import cached_property

from numpy.typing import ArrayLike

from simstudy.arrays import Array
from simstudy.bayes.posterior import Posterior
from simstudy.bayes.priors import Prior
from simstudy.errors import InputError


class FitError(InputError):
    """The data do not support this fit."""


@dataclass(frozen=True)
class PriorFit:
    """`gap` bounds what the mean log-likelihood could still gain, for the fits that can prove it.
    `weight_se` holds the standard errors of a deconvolution's weights."""

    prior: Prior
    x: Array = field(repr=False)
    se: Array = field(repr=False)
    gap: float | None = None
    weight_se: Array | None = field(default=None, repr=False)

    @cached_property
    def log_likelihood(self) -> float:
        """The marginal log-likelihood of the data themselves: no bins, and no penalty."""
        return float(self.posterior(self.x, self.se).log_marginal.sum())

    def posterior(self, x: ArrayLike, se: ArrayLike | None = None) -> Posterior:
        """By default the standard error is that of the fitted data."""
        if se is None and self.se.size > 1:
            raise InputError("the standard errors of the fit differ, so say which se these values have")
        return self.prior.posterior(x, self.se if se is None else se)

    def posterior_mean(self, x: ArrayLike, se: ArrayLike | None = None) -> Array:
        return self.posterior(x, se).mean
