"""Measures of a rule's intervals."""

import numpy as np

from simstudy.arrays import Array
from simstudy.estimators.bayes import EmpiricalBayes
from simstudy.estimators.tweedie import PosteriorMean
from simstudy.measures.base import Average, Scored, Subject, Units

LEVEL = 0.95


class Coverage(Average):
    """For rules with a prior: the share of the means inside their 95% posterior intervals."""

    key = "coverage"
    words = "Coverage of 95% intervals"
    units = Units.SHARE
    is_drawn_from_zero = False

    def applies(self, subject: Subject) -> bool:
        return isinstance(subject.rule, EmpiricalBayes | PosteriorMean)

    def values(self, scored: Scored) -> Array | None:
        fit = scored.fit
        draws = scored.draws
        if fit.priors is None:  # a subclass's own fit may give none
            return None
        x = draws.mu + draws.z
        mu = np.broadcast_to(draws.mu, x.shape)
        sigma = np.broadcast_to(draws.sigma if fit.known_sigma is None else fit.known_sigma, x.shape)
        groups = zip(fit.priors, *(part.reshape(len(fit.priors), -1) for part in (x, sigma, mu)), strict=True)
        covered = [prior.posterior(values, sds).covers(means, LEVEL) for prior, values, sds, means in groups]
        return np.asarray(np.reshape(covered, x.shape).mean(axis=1))
