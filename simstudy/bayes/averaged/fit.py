"""The fit that averages over the prior."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from simstudy.arrays import Array
from simstudy.bayes.averaged.draws import MOST_STEPS, SMOOTH, SPARSE, Belief, PriorDraws, draw_priors
from simstudy.bayes.averaged.features import Features, Traits
from simstudy.bayes.averaged.noise import normals_in
from simstudy.bayes.averaged.points import Points, Standardisation
from simstudy.bayes.averaged.posterior import AveragedPosterior
from simstudy.bayes.fit import PriorFit
from simstudy.bayes.priors import NormalMixture, as_observations
from simstudy.errors import InputError

_WIDELY_UNEQUAL = 0.3  # the sd of log se. Below it, se may vary only because it was computed from x, as a rate's is
_UNEQUAL = 0.03
_WORK = 4e7  # steps times points, in the chain of the sparse priors
_LEAST_USUAL_STEPS = 30_000
ROW_WORK = 400_000  # draws times rows
_MOST_DRAWS = 600
_SAMPLED_ROWS = 16  # for each draw, at which its slopes are applied for the mean prior


def usual_steps(rows: int, points: int) -> int:
    """Give as many as about a tenth of a second allows. With few rows the chain mixes sooner."""
    return int(np.clip(_WORK / points, _LEAST_USUAL_STEPS, min(60_000 + 200 * rows, MOST_STEPS)))


class Averaging:
    """The chains of one set of data. Each is run only if it is needed."""

    def __init__(self, x: Array, traits: Traits, steps: int | None = None) -> None:
        self.traits = traits
        self.units = Standardisation.of(x, traits.se)
        self._points = Points.of(x, traits, self.units)
        self.uses_covariates = bool(self._points.traits.covariates.size)  # of very many rows, some are only binned
        self._features = Features.of(traits if self.uses_covariates else Traits.of(traits.se))
        self._steps = steps or usual_steps(x.size, self._points.x.size * normals_in(traits.df))
        affordable = ROW_WORK // (x.size * normals_in(traits.df))
        self._count = min(
            max(affordable, 2), self._steps // 100, _MOST_DRAWS
        )  # of the draws that a row's posterior has

    def _drawn(self, features: Features, belief: Belief, steps: int) -> PriorDraws:
        return draw_priors(self._points, self.units, features, belief, steps)

    @cached_property
    def all_sparse(self) -> PriorDraws:
        """Every kept draw of the priors that have an atom at 0."""
        is_tilted = self._features.spread_of_se > _WIDELY_UNEQUAL
        return self._drawn(self._features.with_se() if is_tilted else self._features, SPARSE, self._steps)

    @cached_property
    def sparse(self) -> PriorDraws:
        return self.all_sparse.some(self._count)

    @cached_property
    def smooth(self) -> list[PriorDraws]:
        """PriorDraws of priors with no atom: those that ignore the se and, if it varies, those that follow it.

        Neither is safe alone. The first miss a trend, and the second take an se computed from x for knowledge of mu.
        """
        kinds = [self._features]
        if self._features.spread_of_se > _UNEQUAL:
            kinds.append(self._features.with_se())
        return [self._drawn(features, SMOOTH, self._steps // 2).some(self._count) for features in kinds]

    def posterior(self, x: ArrayLike, se: ArrayLike, traits: Traits | None = None) -> AveragedPosterior:
        values, sds = as_observations(x, se)
        if traits is None and self.traits.covariates.size:
            raise InputError("the effects depend on covariates, so say which these values have")
        return AveragedPosterior(self.sparse, lambda: self.smooth, values, traits or Traits.of(sds))

    def mean_prior(self) -> NormalMixture:
        """Give the prior of a row that is picked at random, averaged over the draws. Its atom comes first."""
        draws = self.sparse
        points = self._points
        before = np.cumsum(points.counts)
        places = np.searchsorted(before, (np.arange(_SAMPLED_ROWS) + 0.5) / _SAMPLED_ROWS * before[-1])
        shifts, scales = draws.tilts(points.traits.pick(places))
        weights, means, sds = np.moveaxis(draws.tables[:, :, 1:, None], 1, 0)
        means = means + shifts[:, None]
        sds = sds * scales[:, None]
        weights = np.broadcast_to(weights / (len(shifts) * _SAMPLED_ROWS), means.shape)
        normals = _merged(weights.ravel(), means.ravel(), sds.ravel(), self.units.spread / 16)
        return NormalMixture.of(*np.column_stack([(draws.tables[:, 0, 0].mean(), 0.0, 0.0), normals]))


def _merged(weights: Array, means: Array, sds: Array, finest: float) -> Array:
    """Merge normals that are alike, keeping two moments. Gives the rows weight, mean and variance.

    They are alike if their sds are within a factor of 2, and their means within about one such sd. Far from the
    middle, where there is little weight, the means may differ by a quarter of their distance from it.
    """
    levels = np.round(np.log2(np.maximum(sds / finest, 1.0))).astype(np.int64)
    middle = np.average(means, weights=weights)
    cells = np.round(4 * np.arcsinh((means - middle) / (4 * finest * 2.0**levels)))
    slots = np.unique(np.column_stack([cells, levels]), axis=0, return_inverse=True)[1].ravel()
    total = np.bincount(slots, weights)
    centres = np.bincount(slots, weights * means) / total
    return np.array([total, centres, np.bincount(slots, weights * (sds**2 + (means - centres[slots]) ** 2)) / total])


@dataclass(frozen=True, kw_only=True)
class AveragedFit(PriorFit):
    """`prior` is the mean of the priors. Posteriors are averaged over them all, and are not those of that mean."""

    averaging: Averaging = field(repr=False)

    @classmethod
    def of(cls, x: Array, se: Array, traits: Traits | None = None, steps: int | None = None) -> "AveragedFit":
        """Fit to values with one standard error, or one for each."""
        sds = np.broadcast_to(se, x.shape)
        averaging = Averaging(x, traits or Traits.of(sds), steps)
        prior = averaging.mean_prior()
        weight_se = np.full(len(prior.weights), np.nan)  # only the atom is the same component in every draw
        weight_se[0] = averaging.all_sparse.tables[:, 0, 0].std()
        return cls(prior, x, se, weight_se=weight_se, averaging=averaging)

    @cached_property
    def log_likelihood(self) -> float:
        """The sum over the data of the log of the marginal density, which is averaged over the priors."""
        return float(self.posterior_of(self.x, self.se, self.averaging.traits).log_marginal.sum())

    def posterior_of(self, x: ArrayLike, se: ArrayLike, traits: Traits | None = None) -> AveragedPosterior:
        return self.averaging.posterior(x, se, traits)
