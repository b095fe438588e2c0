"""Measures of a rule's intervals: those that it returns, or those of its posterior."""

from typing import Self

import numpy as np
import scipy

from simstudy.arrays import Array
from simstudy.bayes.posterior import Posterior
from simstudy.items import Rate
from simstudy.measures.base import Average, Growth, RuleTraits, Scored, Subject, Units
from simstudy.theory.model import Model

LEVEL = 0.95


def ends_of(scored: Scored, level: float) -> tuple[Array, Array] | None:
    """Give the lower and the upper ends, if the rule has intervals. Only a posterior's depend on the level."""
    fit = scored.fit
    if fit.lower is not None and fit.upper is not None:
        return fit.lower, fit.upper
    if fit.kept_variance is not None:
        reach = scipy.special.ndtri((1 + level) / 2) * scored.draws.sigma * np.sqrt(fit.kept_variance)
        return fit.estimate - reach, fit.estimate + reach
    if fit.priors is None:
        return None
    lower, upper = zip(*(posterior.interval(level) for posterior in _posteriors(scored)), strict=True)
    return np.reshape(lower, fit.estimate.shape), np.reshape(upper, fit.estimate.shape)


def _posteriors(scored: Scored) -> list[Posterior]:
    """Give one for each of the rule's priors, of all the values that have that prior."""
    fit = scored.fit
    x = scored.draws.data
    assert fit.priors is not None
    sigma = np.broadcast_to(scored.draws.sigma if fit.known_sigma is None else fit.known_sigma, x.shape)
    count = len(fit.priors)
    groups = zip(fit.priors, x.reshape(count, -1), sigma.reshape(count, -1), strict=True)
    return [prior.posterior(values, sds) for prior, values, sds in groups]


class OfIntervals(Average):
    level: Rate | None = None

    def at_level(self, level: float) -> Self:
        return self if self.level else self.model_copy(update={"level": level})

    def applies(self, subject: Subject) -> bool:
        return subject.rule.may_give_intervals


class Coverage(OfIntervals):
    """The share of the means inside their intervals, for rules that return intervals or have a prior.

    `level` is that of a posterior's equal-tailed intervals, and 0.95 by default.
    """

    key = "coverage"
    words = "Coverage of the intervals"
    units = Units.SHARE

    def values(self, scored: Scored) -> Array | None:
        level = self.level or LEVEL
        mu = np.broadcast_to(scored.draws.mu, scored.fit.estimate.shape)
        if scored.fit.priors is not None and scored.fit.lower is None:  # this needs no quantiles
            posteriors = _posteriors(scored)
            pairs = zip(posteriors, mu.reshape(len(posteriors), -1), strict=True)
            covered = np.reshape([posterior.covers(means, level) for posterior, means in pairs], mu.shape)
        elif ends := ends_of(scored, level):
            lower, upper = ends
            covered = (lower <= mu) & (mu <= upper)
        else:
            return None
        return np.asarray(np.count_nonzero(covered, axis=1) / mu.shape[1])

    def is_constant(self, seen: float, model: Model, traits: RuleTraits) -> bool:
        """Only the oracle's is, where every mean is the same."""
        return traits.is_linear and model.has_known_means and len(set(model.range_of_means())) == 1


class IntervalWidth(OfIntervals):
    """The mean width of those intervals. By default its `level` is that of `coverage`."""

    key = "interval_width"
    words = "Mean width of the intervals"

    def values(self, scored: Scored) -> Array | None:
        ends = ends_of(scored, self.level or LEVEL)
        if ends is None:
            return None
        lower, upper = ends
        return np.asarray(np.mean(upper - lower, axis=1))

    def growth(self, model: Model) -> Growth:
        return Growth(1.0, 1 / model.n)

    def is_constant(self, seen: float, model: Model, traits: RuleTraits) -> bool:
        return traits.is_linear or traits.has_fixed_widths
