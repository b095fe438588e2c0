"""Measures of rules that select: those for which a non-zero estimate is a discovery."""

import numpy as np

from simstudy import theory
from simstudy.arrays import Array
from simstudy.measures.base import Average, RuleTraits, Scored, Subject, Units
from simstudy.theory.model import Model


class FalseDiscoveryRate(Average):
    """For rules that select: the mean share of their non-zero estimates whose mu is 0."""

    key = "fdr"
    words = "False discovery rate"
    units = Units.SHARE
    rare_size = 1.0

    def applies(self, subject: Subject) -> bool:
        return subject.rule.is_selective

    def values(self, scored: Scored) -> Array:
        found = scored.fit.estimate != 0
        false = np.count_nonzero(found & (scored.draws.mu == 0), axis=1)
        return np.asarray(false / np.maximum(np.count_nonzero(found, axis=1), 1))

    def exact(self, subject: Subject) -> float | None:
        return theory.false_discovery_rate(subject.rule, subject.model)

    def is_constant(self, seen: float, model: Model, traits: RuleTraits) -> bool:
        return seen == 0 and model.has_no_nulls


class Power(Average):
    """For rules that select: the share of the non-zero means that get a non-zero estimate."""

    key = "power"
    words = "Power"
    units = Units.SHARE

    def applies(self, subject: Subject) -> bool:
        return subject.rule.is_selective and subject.model.has_known_means and subject.model.null_share() < 1

    def values(self, scored: Scored) -> Array:
        """Divide by the expected number of signals, which is defined even in a repetition that has none."""
        found = np.count_nonzero((scored.fit.estimate != 0) & (scored.draws.mu != 0), axis=1)
        signals = scored.draws.n * (1 - scored.model.null_share())
        return np.asarray(found / signals)

    def is_constant(self, seen: float, model: Model, traits: RuleTraits) -> bool:
        return traits.is_linear and model.is_fixed
