"""The tests behind every verdict: whether a simulated mean, or an exact value, equals an expected one."""

import math
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

import scipy

from simstudy import theory
from simstudy.engine.moments import FEWEST, MOST_SKEW, Estimate
from simstudy.engine.tails import Tail
from simstudy.storage.verdicts import FAIL, INCONCLUSIVE, PASS

ROUNDING = 1e-9
_POWER = 1.2816  # the normal's 90% point


class Doubt(StrEnum):
    """The reasons for an inconclusive verdict on which something else depends."""

    SUSPECT = "they differ, but events too rare to have been seen could explain it: run more repetitions"
    NO_ERROR = "there is no standard error"
    LOST = "the second result has lost it"


class Verdict(NamedTuple):
    verdict: str
    detectable: float
    reason: str


@lru_cache(maxsize=256)
def _quantile(alpha: float, df: float) -> float:
    return float(-scipy.special.stdtrit(df, alpha / 2))


def acceptance(estimate: Estimate, alpha: float) -> tuple[float, float]:
    """The range of t = (mean - truth) / se that chance explains, by Hall's (1992) correction for skewness.

    A skewed sample also has a less certain variance, which costs degrees of freedom. The correction only ever widens
    the range: its other side would narrow on the strength of an estimated skewness.
    """
    count = estimate.repetitions
    a = abs(estimate.skew)
    z = _quantile(alpha, float(f"{(count - 1) / (1 + 0.75 * a * a * count):.2g}"))
    far = max(z, 3 / a * (1 - math.cbrt(1 - a * (z + a / 6)))) if a > 1e-6 else z
    return (-far, z) if estimate.skew > 0 else (-z, far)


def judge(error: Estimate, alpha: float, scale: float, slack: float = 0.0, *, passes_skew: bool = False) -> Verdict:
    """Test whether the mean `error` is 0. `scale` is the size of the numbers compared; `slack` is for unseen events.

    Where a few repetitions dominate, only a gross error fails. With `passes_skew` the rest pass, as far as that.
    """
    rounding = ROUNDING * scale
    size = abs(error.mean)
    if error.repetitions < FEWEST:
        return Verdict(INCONCLUSIVE, math.nan, f"too few repetitions: at least {FEWEST} are needed")
    if size <= rounding and error.se <= rounding:
        return Verdict(PASS, max(rounding, slack), "equal to rounding")
    if not math.isfinite(error.se + error.skew):
        return Verdict(INCONCLUSIVE, math.nan, "the losses are so large that their moments overflow")
    low, high = acceptance(error, alpha)
    detectable = max((max(-low, high) + _POWER) * error.se + rounding, slack + _POWER * error.se)
    outside = not low * error.se - rounding <= error.mean <= high * error.se + rounding
    gross = max(4 * detectable, 3 * slack)
    is_skewed = abs(error.skew) > MOST_SKEW and size < gross
    if outside and (is_skewed or size <= slack):
        return Verdict(INCONCLUSIVE, math.nan, Doubt.SUSPECT)
    if is_skewed and passes_skew:
        return Verdict(PASS, gross + _POWER * error.se, "a few repetitions dominate, so only a gross error would show")
    if is_skewed:
        return Verdict(INCONCLUSIVE, math.nan, "a few repetitions dominate the mean (rare events, or skew): run more")
    if outside:
        in_errors = (
            f", or {size / error.se:.1f} standard errors" if error.se > rounding and not error.is_explained else ""
        )
        return Verdict(FAIL, detectable, f"off by {error.mean:+.4g}{in_errors}")
    return Verdict(PASS, detectable, "")


def judge_bounded(error: Estimate, alpha: float, slack: float) -> Verdict | None:
    """Fail a mean of bounded values by Maurer and Pontil's (2009) inequality, which holds however skewed they are.

    `slack` is their range times log(2 / alpha) over their number. None if the error is within the bound.
    """
    bound = math.sqrt(2 * math.log(4 / alpha)) * error.se + 3 * slack
    if error.repetitions < FEWEST or not abs(error.mean) > bound:
        return None
    return Verdict(FAIL, bound + _POWER * error.se, f"off by {error.mean:+.4g}")


def gross_error(error: Estimate, alpha: float, tail: Tail, slack: float) -> float:
    """Give the size of an error that even a tail of infinite variance cannot explain.

    Suppose that a sample missed the top of a Pareto tail, where k values were expected. The chance of that is exp(-k),
    and its mean then falls short by under sqrt(k) / (order - 1) of its own standard errors. Gross is three times that.
    """
    missed = math.sqrt(math.log(2 / alpha)) / (tail.order - 1)
    return (_quantile(alpha, FEWEST) + 3 * missed) * error.se + 3 * slack


def judge_heavy(error: Estimate, alpha: float, tail: Tail, slack: float) -> Verdict:
    """Fail a gross error in a mean whose variance is infinite. Anything less is inconclusive."""
    gross = gross_error(error, alpha, tail, slack)
    if error.repetitions >= FEWEST and abs(error.mean) > gross:
        return Verdict(FAIL, gross, f"off by {error.mean:+.4g}, which is more than even a heavy tail can explain")
    return Verdict(INCONCLUSIVE, math.nan, tail.explanation)


def judge_exact(exact: float, claimed: float, se: float, alpha: float, scale: float) -> Verdict:
    """Test whether a claimed value, with this standard error, equals an exact risk. `scale` is the MLE's risk."""
    rounding = theory.tolerance(exact, scale)
    tolerance = rounding + (_quantile(alpha, math.inf) * se if se else 0.0)
    detectable = tolerance + rounding + _POWER * se
    if abs(exact - claimed) <= tolerance:
        return Verdict(PASS, detectable, "")
    return Verdict(FAIL, detectable, f"off by {exact - claimed:+.4g}")


def skewed_against(error: Estimate, least: float) -> Estimate:
    """With at least so much skewness, on the side that makes its mean easiest to explain by chance."""
    return error._replace(skew=math.copysign(max(abs(error.skew), least), -error.mean))


def with_error_of(estimate: Estimate, other: Estimate) -> Estimate:
    """The difference of two independent estimates."""
    se = math.hypot(estimate.se, other.se)
    skew = estimate.skew * (estimate.se / se) ** 3 - other.skew * (other.se / se) ** 3 if se else 0.0
    return Estimate(min(estimate.repetitions, other.repetitions), estimate.mean - other.mean, se, skew)
