"""Running until the standard errors are small enough, in rounds whose sizes depend only on the results so far."""

import math

from simstudy.engine.evidence import Evidence
from simstudy.engine.outcome import Outcome
from simstudy.engine.printed import risk_of
from simstudy.engine.quantities import Score
from simstudy.study.options import Precision

FIRST, MARGIN, MOST_GROWTH = 1024, 1.2, 16
MOST_SKEW_TO_STOP = 0.1  # of the mean: beyond it a standard error that looks small enough may only have missed the tail
UNMET_SHORTFALL = 4.0  # the shortfall while a rare part of the prior could outweigh the standard error


def shortfall(outcome: Outcome, precision: Precision) -> float:
    """Give the factor by which the repetitions fall short, for the estimator that needs the most."""
    return max(shortfall_of(outcome.of(name), precision) for name in outcome.expected)


def shortfall_of(evidence: Evidence, precision: Precision) -> float:
    """Give the factor for one estimator. It is 0 for one that failed, or that no run can give a standard error."""
    risk = risk_of(evidence, evidence.outcome.track.job.variance_reduction)
    if risk.sample is None or not evidence.tail.has_variance or risk.se == 0:
        return 0.0
    target = precision.se or (precision.relative_se or 0) * abs(risk.value)
    if risk.reason or not target:
        return math.inf
    is_unmet = evidence.gauge(Score.RISK).unmet > risk.se
    for_se = (risk.se / target) ** 2
    for_skew = (risk.sample.skew / MOST_SKEW_TO_STOP) ** 2
    for_prior = UNMET_SHORTFALL if is_unmet else 0.0
    return max(for_se, for_skew, for_prior)


def next_target(outcome: Outcome, precision: Precision) -> int:
    """Give the repetitions to run to: a little beyond the estimate, so that a lucky standard error seldom stops it."""
    if outcome.track.tally is None:
        return min(FIRST, precision.max_repetitions)
    done = outcome.tally.repetitions
    factor = shortfall(outcome, precision)
    if factor <= 1:
        return done
    return min(math.ceil(done * min(MARGIN * factor, MOST_GROWTH)), precision.max_repetitions)
