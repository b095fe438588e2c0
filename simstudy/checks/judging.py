"""From a contrast of a simulated mean with its expected value, to a row of the table of checks."""

import math
from enum import StrEnum, auto
from typing import NamedTuple

from simstudy.checks.inference import Verdict, judge, judge_bounded, judge_heavy, skewed_against
from simstudy.engine.evidence import Evidence
from simstudy.engine.moments import MOST_SKEW, Estimate
from simstudy.engine.quantities import Column, Score, What
from simstudy.engine.unseen import Gauge
from simstudy.storage.verdicts import FAIL, INCONCLUSIVE, PASS

NO_VALUE = "it has no value: the estimator, the loss or the measure failed, or the rule gave no intervals"


class Basis(StrEnum):
    """What a verdict rests on, from the strongest down. All but the last speak of every mean in a set."""

    PROOF = auto()
    EXACT = auto()
    SEARCH = auto()
    SCENARIOS = auto()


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
    measure: str = ""  # the column that it speaks of, if that is a measure's
    basis: str = Basis.SCENARIOS.value

    def with_verdict(self, found: Verdict) -> "CheckRow":
        return self._replace(verdict=found.verdict, detectable=found.detectable, reason=found.reason)


class Contrast(NamedTuple):
    check: str
    evidence: Evidence
    what: What  # the quantity whose tail and rare events it has
    expected: float
    error: Estimate | None  # of observed - expected
    controlled: Estimate | None = None  # the same with control variates
    unit: float = 1.0  # that they are reported in

    @property
    def gauge(self) -> Gauge:
        return self.evidence.gauge(self.what)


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
    tail = contrast.gauge.tail
    allowance = contrast.gauge.allowance(evidence.repetitions, alpha)
    observed = se = math.nan
    if error is None:
        found = Verdict(INCONCLUSIVE, math.nan, NO_VALUE)
    elif not tail.has_mean:
        found = Verdict(INCONCLUSIVE, math.nan, tail.explanation)
    elif not tail.has_variance and (error.varies(abs(contrast.expected)) or not evidence.is_linear):
        observed = contrast.expected + error.mean
        found = judge_heavy(error, alpha, tail, allowance)
    else:
        observed = contrast.expected + error.mean
        se = error.se
        if least := tail.least_skew(error.repetitions):
            error = skewed_against(error, least)
        found = judge(error, alpha, _scale(contrast), allowance)
        if found.verdict == INCONCLUSIVE and contrast.gauge.is_bounded:
            found = judge_bounded(error, alpha, allowance) or found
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
        measure=contrast.what.name if isinstance(contrast.what, Column) else "",
    )


def _scale(contrast: Contrast) -> float:
    """Give the size of the numbers that are compared, for their rounding.

    A risk is a sum of terms of one sign, good to its own size. The others may be differences of larger terms.
    """
    share = 1e-15 if contrast.what is Score.RISK else 1e-3
    return abs(contrast.expected) + share * contrast.gauge.scale
