"""The law of the data, as far as theory needs it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from simstudy.arrays import Array, Indices
from simstudy.bayes.priors import Normal, NormalMixture, Prior
from simstudy.bayes.sample import condense
from simstudy.estimators.base import Estimator
from simstudy.estimators.centres import Centre, Flat, nearest, rank_of
from simstudy.estimators.given import NOTHING_MORE, Given
from simstudy.estimators.setting import Design, Setting
from simstudy.numerics.quadrature import ChiSquare


class Levels(NamedTuple):
    """A fixed mu as runs of equal values, so that a simple one costs the same at any n."""

    values: Array
    counts: Indices

    @classmethod
    def of(cls, vector: Array) -> "Levels":
        return cls(vector, np.ones(vector.size, np.int64))

    def vector(self) -> Array:
        return np.repeat(self.values, self.counts)

    def mean(self) -> float:
        first = self.values[0]  # so that equal values give exactly their value
        return float(first + np.sum(self.counts * (self.values - first)) / self.counts.sum())

    @property
    def norm(self) -> float:
        return math.sqrt(self.squared_distance(0.0))

    def squared_distance(self, centre: Centre) -> float:
        if isinstance(centre, Flat):
            return float(np.sum((self.vector() - nearest(centre, self.vector())) ** 2))
        return float(np.sum(self.counts * (self.values - (self.mean() if centre == "mean" else centre)) ** 2))


class Spread(NamedTuple):
    """The components of a prior, from the one that lies furthest from its commonest component to the nearest."""

    centre: float  # the mean of the commonest
    scale: float  # its sd
    weights: Array
    squares: Array  # the mean squared distance of each from the centre


@dataclass(frozen=True)
class Facts:
    """What a noise promises. Theory, SURE and the fast samplers each ask for the facts that they need."""

    has_sds: bool = False  # its mean is 0, and its sds are those that it states
    is_normal: bool = False  # jointly
    is_uncorrelated: bool = False
    is_poisson: bool = False  # x is independent counts with the means mu
    tail_index: float = math.inf  # moments of this order and above are known to be infinite


INDEPENDENT_NORMAL = Facts(has_sds=True, is_normal=True, is_uncorrelated=True)


@dataclass(frozen=True, eq=False)
class Model:
    n: int
    sds: Array  # one value if they are equal, else n
    truth: Levels | Prior
    facts: Facts
    variance_df: float | None = None  # set where estimators get an estimate of sigma
    design: Design | None = None
    correlation: Callable[[int], Array] | None = None  # gives the matrix for an n, unless the noise is uncorrelated
    sds_are_drawn: bool = False  # with the means, so that `sds` are only those of one repetition
    example: Given | None = NOTHING_MORE  # see Setting

    @property
    def is_described(self) -> bool:
        """Whether the law of the means and the sds of the noise are known. Only counts have theory otherwise."""
        return self.facts.has_sds and self.has_known_means

    @property
    def has_known_means(self) -> bool:
        """Whether they are fixed, or their law is known."""
        return isinstance(self.truth, Levels) or self.truth.is_described

    @property
    def has_known_variance(self) -> bool:
        """Whether `variance` is that of the noise."""
        return self.facts.has_sds and not self.sds_are_drawn

    def range_of_means(self) -> tuple[float, float]:
        """Give the least and the greatest that a mean can be, if their law is known."""
        if isinstance(self.truth, Levels):
            return float(self.truth.values.min()), float(self.truth.values.max())
        return self.truth.support()

    @property
    def is_fixed(self) -> bool:
        """Whether mu is the same in every repetition."""
        return isinstance(self.truth, Levels)

    @property
    def fixed_means(self) -> Array:
        assert isinstance(self.truth, Levels)
        return self.truth.vector()

    @property
    def distinct_means(self) -> int:
        """The number of runs of equal values in a fixed mu, which is what theory's cost depends on."""
        return self.truth.values.size if isinstance(self.truth, Levels) else self.n

    @property
    def tail_index_of_means(self) -> float:
        """The order from which their moments are known to be infinite."""
        return math.inf if isinstance(self.truth, Levels) else self.truth.tail_index

    def has_steins_lemma(self, rule: Estimator) -> bool:
        """Say whether the rule's divergence, if it has one, is unbiased for its covariance with the noise."""
        facts = self.facts
        is_allowed_for = facts.is_uncorrelated or (rule.knows_covariance and rule.vouches_for("knows_covariance"))
        return facts.has_sds and facts.is_normal and self.variance_df is None and is_allowed_for

    @property
    def is_independent_normal(self) -> bool:
        """Whether the noise is that, with known variances."""
        return self.facts == INDEPENDENT_NORMAL and self.variance_df is None

    @property
    def is_plain(self) -> bool:
        """Whether the means are fixed, and the noise is spherical normal with a known sigma."""
        return self.is_fixed and self.is_spherical and not self.variance_df

    @property
    def is_spherical(self) -> bool:
        return self.facts == INDEPENDENT_NORMAL and self.sds.size == 1 and not self.sds_are_drawn

    @property
    def variance(self) -> float:
        """The mean of the variances."""
        return float(self.sds[0] ** 2 if self.sds.size == 1 else np.mean(self.sds**2))

    def setting(self, **more: Any) -> Setting:
        """Give what an estimator may know of it."""
        return Setting(
            n=self.n,
            sds=self.sds,
            variance_df=self.variance_df,
            sds_are_drawn=self.sds_are_drawn,
            has_sigma=not self.facts.is_poisson,
            may_be_counts=not self.facts.has_sds,
            correlation=self.correlation,
            has_covariance=self.facts.has_sds,
            example=self.example,
            design=self.design,
            truth=partial(self.prior, more.get("weights")),
            **more,
        )

    def prior(self, weights: Array | None = None) -> Prior:
        """Give the prior or, for a fixed mu, the distribution of its coordinates, each with its weight in the loss."""
        if isinstance(self.truth, Prior):
            return self.truth
        if weights is not None and weights.min() < weights.max():
            values, slots = np.unique(self.fixed_means, return_inverse=True)
            return NormalMixture.of(np.bincount(slots, weights).astype(np.float64), values, np.zeros(values.size))
        values, slots = np.unique(self.truth.values, return_inverse=True)
        counts = np.bincount(slots, self.truth.counts).astype(np.float64)
        if values.size > 2000:  # bins this narrow change the posterior by less than 1e-10
            values, _, counts = condense(self.truth.vector(), self.sds.min(keepdims=True), width=0.004)
        return NormalMixture.of(counts, values, np.zeros(values.size))

    def null_share(self) -> float:
        if isinstance(self.truth, Prior):
            return self.truth.null_probability()
        return float(self.truth.counts[self.truth.values == 0].sum() / self.n)

    @property
    def has_no_nulls(self) -> bool:
        return self.has_known_means and self.null_share() == 0

    def squared_distance(self, centre: Centre) -> float:
        """E|mu - centre|^2."""
        if isinstance(self.truth, Levels):
            return self.truth.squared_distance(centre)
        mean, variance = self.truth.moments()
        return (self.n - rank_of(centre)) * variance + self._constant(mean).squared_distance(centre)

    @cached_property
    def squared_length(self) -> float:
        """E|mu|^2."""
        return self.squared_distance(0.0)

    def _constant(self, value: float) -> Levels:
        return Levels(np.array([value]), np.array([self.n]))

    def law(self, centre: Centre) -> ChiSquare | None:
        """Of S = |x - centre|^2 / sigma^2, where that is a multiple of a chi-square."""
        dimension = self.n - rank_of(centre)
        if not self.is_spherical or dimension == 0:
            return None
        if isinstance(self.truth, Levels):
            return ChiSquare(dimension, self.squared_distance(centre) / self.variance)
        if type(self.truth) is not Normal:
            return None
        total = self.variance + self.truth.variance
        offset = self._constant(self.truth.mean).squared_distance(centre)
        return ChiSquare(dimension, offset / total, total / self.variance)

    @cached_property
    def spread_of_prior(self) -> Spread:
        assert isinstance(self.truth, Prior)
        weights, means, variances = self.truth.components(math.inf)
        commonest = weights.argmax()
        squares = variances + (means - means[commonest]) ** 2
        order = np.argsort(-squares)
        return Spread(float(means[commonest]), math.sqrt(variances[commonest]), weights[order], squares[order])

    @property
    def has_rare_part(self) -> bool:
        """Whether the means come from a known prior with a part that a short run may not meet."""
        if isinstance(self.truth, Levels) or not self.is_described:
            return False
        spread = self.spread_of_prior
        return bool(np.any((spread.weights * self.n < 0.5) & (spread.squares > 0)))

    @cached_property
    def has_rare_tail(self) -> bool:
        """Whether the farthest part of the prior is such a part."""
        return self.has_rare_part and bool(self.spread_of_prior.weights[0] * self.n < 0.5)

    @property
    def sd_of_length(self) -> float:
        """Roughly that of |x| in sigmas, whatever n is, for independent normal noise and means of a known law."""
        if isinstance(self.truth, Levels):
            return 1.0
        weights, means, variances = self.truth.components(math.inf)
        squares = means**2 / self.variance
        spreads = 1 + variances / self.variance
        second = np.sum(weights * (squares + spreads))
        fourth = np.sum(weights * (squares**2 + 6 * squares * spreads + 3 * spreads**2))
        return math.sqrt(max((fourth - second**2) / (4 * second), 1.0))

    @property
    def has_steady_length(self) -> bool:
        """Whether |mu|^2 varies under a known prior, of which every run meets all the parts."""
        if isinstance(self.truth, Levels) or not self.is_described or self.has_rare_part:
            return False
        _, means, variances = self.truth.components(math.inf)
        return bool(variances.any() or np.ptp(np.abs(means)) > 1e-6 * np.abs(means).max())
