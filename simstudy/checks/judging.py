"""From a contrast of a simulated mean with its expected value, to a row of the table of checks."""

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


class CheckRow(NamedTuple):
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

    def with_verdict(self, found: Verdict) -> "CheckRow":
        return self._replace(verdict=found.verdict, detectable=found.detectable, reason=found.reason)


class Contrast(NamedTuple):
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


def row_of(contrast: Contrast, alpha: float) -> CheckRow:
    """Judge by the controlled mean and by the plain one, which share alpha. Either can fail the check.

    A controlled mean may have little left in it but rare events. Then only the plain one can say that nothing is wrong.
    """
    controlled = contrast.controlled
    if controlled is None:
        return _judged_by(contrast.error, contrast, alpha)
    sharp = _judged_by(controlled, contrast, alpha / 2)
    plain = _judged_by(contrast.error, contrast, alpha / 2)
    if FAIL in (sharp.verdict, plain.verdict):
        return sharp if sharp.verdict == FAIL else plain
    is_sound = abs(controlled.skew) <= MOST_SKEW and not controlled.is_explained
    return sharp if is_sound or sharp.verdict == PASS else plain


def _judged_by(error: Estimate | None, contrast: Contrast, alpha: float) -> CheckRow:
    evidence = contrast.evidence
    unit = contrast.unit
    tail = contrast.tail
    observed = se = math.nan
    if error is None:
        found = Verdict(INCONCLUSIVE, math.nan, NO_VALUE)
    elif not contrast.is_loss:
        observed, se = contrast.expected + error.mean, error.se
        found = judge(error, alpha, abs(contrast.expected) + 1, unseen_chance(error.repetitions, alpha))
    elif not tail.has_mean:
        found = Verdict(INCONCLUSIVE, math.nan, tail.explanation)
    elif not tail.has_variance and (error.varies(abs(contrast.expected)) or not evidence.is_linear):
        observed = contrast.expected + error.mean
        found = judge_heavy(error, alpha, tail, _allowance(contrast, alpha))
    else:
        observed, se = contrast.expected + error.mean, error.se
        if least := tail.least_skew(error.repetitions):
            error = skewed_against(error, least)
        found = judge(error, alpha, _scale(contrast), _allowance(contrast, alpha))
    return CheckRow(
        check=contrast.check,
        scenario=evidence.outcome.scenario.name,
        estimator=evidence.name,
        observed=observed / unit,
        expected=contrast.expected / unit,
        se=se / unit,
        detectable=found.detectable / unit,
        verdict=found.verdict,
        reason=found.reason,
    )


def _scale(contrast: Contrast) -> float:
    """Give the size of the numbers that are compared, for their rounding.

    A risk is a sum of squares, good to its own size. The others are differences of terms of size n sigma^2.
    """
    share = 1e-15 if contrast.check in _OF_RISK else 1e-3
    return abs(contrast.expected) + share * contrast.evidence.outcome.scale


def _allowance(contrast: Contrast, alpha: float) -> float:
    evidence = contrast.evidence
    rarities = evidence.rarities
    if contrast.other:
        rarities = rarities.with_those_of(contrast.other.rarities)
    outcome = evidence.outcome
    of_sure = contrast.check in _OF_SURE
    return outcome.variance * rarities.allowance(evidence.tally.repetitions, outcome.scenario.n, alpha, of_sure)
