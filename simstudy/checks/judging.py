"""From a comparison of a simulated mean with its expected value, to a row of the table of checks."""

import math
from typing import NamedTuple

from simstudy.checks.inference import FAIL, INCONCLUSIVE, PASS, Verdict, judge, judge_heavy, skewed_against
from simstudy.engine.moments import MOST_SKEW, Estimate
from simstudy.engine.outcome import Evidence
from simstudy.engine.tails import Tail
from simstudy.engine.unseen import unseen_chance

_OF_SURE = ("sure", "divergence")
_OF_RISK = ("theory", "risk")
NO_VALUE = "the estimator failed, so it has no figures"


class Row(NamedTuple):
    check: str
    scenario: str
    estimator: str
    observed: float
    expected: float
    se: float
    detectable: float
    verdict: str
    reason: str
    requested: bool = False  # by the config
    printed_se: float = math.nan  # of an expected value that is a printed number

    def with_verdict(self, found: Verdict) -> "Row":
        return self._replace(verdict=found.verdict, detectable=found.detectable, reason=found.reason)


class Comparison(NamedTuple):
    check: str
    evidence: Evidence
    expected: float
    error: Estimate | None  # of observed - expected
    controlled: Estimate | None = None  # the same with control variates
    unit: float = 1.0  # that they are reported in
    is_loss: bool = True  # as against a share
    other: Evidence | None = None  # of the estimator that it is paired with

    @property
    def tail(self) -> Tail:
        """The heavier of the two estimators' tails."""
        return min(self.evidence.tail, (self.other or self.evidence).tail)


def judged(comparison: Comparison, alpha: float) -> Row:
    """Judge by the controlled mean and by the plain one, which share alpha. Either can fail the check.

    A controlled mean may have little left in it but rare events. Then only the plain one can say that nothing is wrong.
    """
    controlled = comparison.controlled
    if controlled is None:
        return _judged_by(comparison.error, comparison, alpha)
    sharp = _judged_by(controlled, comparison, alpha / 2)
    plain = _judged_by(comparison.error, comparison, alpha / 2)
    if FAIL in (sharp.verdict, plain.verdict):
        return sharp if sharp.verdict == FAIL else plain
    is_sound = abs(controlled.skew) <= MOST_SKEW and not controlled.is_explained
    return sharp if is_sound or sharp.verdict == PASS else plain


def _judged_by(error: Estimate | None, comparison: Comparison, alpha: float) -> Row:
    evidence = comparison.evidence
    unit = comparison.unit
    tail = comparison.tail
    observed = se = math.nan
    if error is None:
        found = Verdict(INCONCLUSIVE, math.nan, NO_VALUE)
    elif not comparison.is_loss:
        observed, se = comparison.expected + error.mean, error.se
        found = judge(error, alpha, abs(comparison.expected) + 1, unseen_chance(error.repetitions, alpha))
    elif not tail.has_mean:
        found = Verdict(INCONCLUSIVE, math.nan, tail.explanation)
    elif not tail.has_variance and (error.varies(abs(comparison.expected)) or not evidence.is_linear):
        observed = comparison.expected + error.mean
        found = judge_heavy(error, alpha, tail, _allowance(comparison, alpha))
    else:
        observed, se = comparison.expected + error.mean, error.se
        if least := tail.least_skew(error.repetitions):
            error = skewed_against(error, least)
        found = judge(error, alpha, _scale(comparison), _allowance(comparison, alpha))
    return Row(
        check=comparison.check,
        scenario=evidence.outcome.scenario.name,
        estimator=evidence.name,
        observed=observed / unit,
        expected=comparison.expected / unit,
        se=se / unit,
        detectable=found.detectable / unit,
        verdict=found.verdict,
        reason=found.reason,
    )


def _scale(comparison: Comparison) -> float:
    """Give the size of the numbers that are compared, for their rounding.

    A risk is a sum of squares, good to its own size. The others are differences of terms of size n sigma^2.
    """
    share = 1e-15 if comparison.check in _OF_RISK else 1e-3
    return abs(comparison.expected) + share * comparison.evidence.outcome.scale


def _allowance(comparison: Comparison, alpha: float) -> float:
    evidence = comparison.evidence
    rarities = evidence.rarities
    if comparison.other:
        rarities = rarities.with_those_of(comparison.other.rarities)
    outcome = evidence.outcome
    of_sure = comparison.check in _OF_SURE
    return outcome.variance * rarities.allowance(evidence.tally.repetitions, outcome.scenario.n, alpha, of_sure)
