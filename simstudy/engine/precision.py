"""Running until the standard errors are small enough, in rounds whose sizes depend only on the results so far."""

import math

from simstudy.engine.outcome import Outcome
from simstudy.study.config import Precision

FIRST, MARGIN, MOST_GROWTH = 1024, 1.2, 16
MOST_SKEW = 0.1  # of the mean: beyond it a standard error that looks small enough may only have missed the tail


def shortfall(outcome: Outcome, precision: Precision, *names: str) -> float:
    """By what factor the repetitions fall short. Estimators that failed, or can have no standard error, do not
    count."""
    factor = 0.0
    for name in names or outcome.expected:
        risk, expected = outcome.risk(name), outcome.expected[name]
        if risk is None or outcome.heavy(name):
            continue
        target = precision.se or (precision.relative_se or 0) * abs(risk.mean)
        if risk.se > 1e-12 * abs(risk.mean):
            factor = max(factor, (risk.se / target) ** 2 if target else math.inf, (risk.skew / MOST_SKEW) ** 2)
        elif expected.risk is None or not math.isclose(
            risk.mean, expected.risk, rel_tol=1e-9, abs_tol=1e-24 * outcome.variance
        ):
            factor = math.inf  # the loss has not varied yet, and nothing says that it never will
    return factor


def next_target(outcome: Outcome, precision: Precision) -> int:
    """It aims a little beyond the estimate, so that stopping is seldom decided by a lucky standard error."""
    if outcome.track.tally is None:
        return min(FIRST, precision.max_repetitions)
    done, factor = outcome.tally.repetitions, shortfall(outcome, precision)
    return done if factor <= 1 else min(math.ceil(done * min(MARGIN * factor, MOST_GROWTH)), precision.max_repetitions)
