"""Priors fitted to data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simstudy.arrays import Array, Indices
from simstudy.bayes.averaged.features import Traits
from simstudy.bayes.posterior import Posterior
from simstudy.bayes.priors import Normal, NormalMixture, Prior
from simstudy.errors import InputError


class FitError(InputError):
    """The data do not support this fit."""


@dataclass(frozen=True)
class PriorFit:
    """A prior that was fitted to data, as `prior`.

    `gap` bounds what the mean log-likelihood could still gain, for the fits that can prove it. `weight_se` holds the
    standard errors of a deconvolution's weights.
    """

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
        """Give the posterior of each mu given its x. By default the standard error is that of the fitted data."""
        if se is None and self.se.size > 1:
            raise InputError("the standard errors of the fit differ, so say which se these values have")
        return self.posterior_of(x, self.se if se is None else se)

    def posterior_of(self, x: ArrayLike, se: ArrayLike, traits: Traits | None = None) -> Posterior:
        """Give the posteriors of rows with these traits, which one fitted prior takes no note of."""
        return self.prior.posterior(x, se)

    def posterior_mean(self, x: ArrayLike, se: ArrayLike | None = None) -> Array:
        """Give E[mu | x] under the fitted prior."""
        return self.posterior(x, se).mean


class Mixtures(NamedTuple):
    """A mixture of normals for each row of a block, end to end."""

    table: Array  # the rows mean, variance and weight
    offsets: Indices

    @classmethod
    def of_equal_sizes(cls, means: Array, variances: Array, weights: Array) -> "Mixtures":
        """Make them from three matrices, each with a row for each prior."""
        rows, size = weights.shape
        return cls(np.array([means.ravel(), variances.ravel(), weights.ravel()]), np.arange(rows + 1) * size)

    def prior(self, row: int) -> Prior:
        means, variances, weights = self.table[:, self.offsets[row] : self.offsets[row + 1]]
        return NormalMixture.of(weights, means, variances)


@dataclass(frozen=True)
class Fits(Sequence[Prior]):
    """The prior of each row of a block. Each is made only on request, since that costs more than a small fit."""

    rows: int
    prior: Callable[[int], Prior]
    mixtures: Mixtures | None = None  # the same priors, if they are of this kind
    failures: dict[int, str] = field(default_factory=dict)
    gaps: Array | None = None
    weight_se: Callable[[int], Array] | None = None

    def __len__(self) -> int:
        return self.rows

    def __getitem__(self, row: Any) -> Any:
        return Normal() if range(self.rows)[row] in self.failures else self.prior(row)

    def of_only_row(self, x: Array, se: Array) -> PriorFit:
        if self.failures:
            raise FitError(self.failures[0])
        gap = None if self.gaps is None else float(self.gaps[0])
        return PriorFit(self.prior(0), x, se, gap, self.weight_se(0) if self.weight_se else None)
