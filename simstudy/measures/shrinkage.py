"""Efron's claim about James-Stein's factor under a normal prior."""

import numpy as np

from simstudy.arrays import Array
from simstudy.bayes.priors import Normal
from simstudy.estimators.spherical import JamesStein
from simstudy.measures.base import Average, Scored, Subject, Units


class ShrinkageFactor(Average):
    """1 - (n - 2) / S, which is unbiased for the Bayes rule's factor A / (A + 1)."""

    key = "shrinkage_factor"
    units = Units.SHARE
    needs_estimates = False

    def applies(self, subject: Subject) -> bool:
        rule = subject.rule
        prior = subject.model.truth
        is_plain = type(rule) is JamesStein and rule.centre == 0.0 and rule.constant is None
        return is_plain and type(prior) is Normal and prior.mean == 0 and subject.model.is_independent_normal

    def values(self, scored: Scored) -> Array:
        """Use that James-Stein's |estimate - x|^2 is sigma^2 (n - 2)^2 / S."""
        return np.asarray(1 - scored.residual / (scored.model.variance * (scored.draws.n - 2)))

    def exact(self, subject: Subject) -> float | None:
        prior = subject.model.truth
        assert isinstance(prior, Normal)
        return prior.variance / (prior.variance + subject.model.variance)
