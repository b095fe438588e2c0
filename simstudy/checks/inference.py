"""The one test behind every verdict: whether a simulated mean equals an expected value."""

import math
from functools import lru_cache
from typing import NamedTuple

import scipy

from simstudy.engine.tally import Estimate

PASS, FAIL, INCONCLUSIVE = "pass", "fail", "inconclusive"
FEWEST = 100  # repetitions, below which skewness cannot be judged
MOST_SKEW = 0.25  # of the mean, beyond which the correction for it cannot be trusted
ROUNDING = 1e-9
SUSPECT = "they differ, but events too rare to have been seen could explain it: run more repetitions"
_POWER = 1.2816  # the normal's 90% point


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
    count, a = estimate.repetitions, abs(estimate.skew)
    z = _quantile(alpha, float(f"{(count - 1) / (1 + 0.75 * a * a * count):.2g}"))
    far = max(z, 3 / a * (1 - math.cbrt(1 - a * (z + a / 6)))) if a > 1e-6 else z
    return (-far, z) if estimate.skew > 0 else (-z, far)


def unseen(repetitions: int, n: int, alpha: float, jump: float = 0.0) -> float:
    """In units of sigma^2, how far events too rare to have been seen could move a mean loss.

    Events with a chance of log(1 / alpha) / repetitions may all be missed. One that rare in a normal coordinate has a
    size near sqrt(2 log(n repetitions)), to which a rule may add a jump.
    """
    return (math.sqrt(2 * math.log(n * repetitions + 1)) + jump) ** 2 * math.log(2 / alpha) / repetitions


def judge(error: Estimate, alpha: float, scale: float, slack: float = 0.0) -> Verdict:
    """Whether the mean `error` is 0. `scale` is the size of the numbers compared, and `slack` is from `unseen`."""
    rounding, size = ROUNDING * scale, abs(error.mean)
    if error.repetitions < FEWEST:
        return Verdict(INCONCLUSIVE, math.nan, f"too few repetitions: at least {FEWEST} are needed")
    if size <= rounding and error.se <= rounding:
        return Verdict(PASS, max(rounding, slack), "equal to rounding")
    if not math.isfinite(error.se + error.skew):
        return Verdict(INCONCLUSIVE, math.nan, "the losses are so large that their moments overflow")
    low, high = acceptance(error, alpha)
    detectable = max((max(-low, high) + _POWER) * error.se + rounding, slack + _POWER * error.se)
    outside = not low * error.se - rounding <= error.mean <= high * error.se + rounding
    is_skewed = abs(error.skew) > MOST_SKEW and size < max(4 * detectable, 3 * slack)
    if outside and (is_skewed or size <= slack):
        return Verdict(INCONCLUSIVE, math.nan, SUSPECT)
    if is_skewed:
        return Verdict(INCONCLUSIVE, math.nan, "a few repetitions dominate the mean (rare events, or skew): run more")
    if outside:
        return Verdict(
            FAIL,
            detectable,
            f"off by {error.mean:+.4g}"
            + (f", or {size / error.se:.1f} standard errors" if error.se > rounding else ""),
        )
    return Verdict(PASS, detectable, "")


def skewed_against(error: Estimate, least: float) -> Estimate:
    """With at least so much skewness, on the side that makes its mean easiest to explain by chance."""
    return error._replace(skew=math.copysign(max(abs(error.skew), least), -error.mean))


def with_error_of(estimate: Estimate, other: Estimate) -> Estimate:
    """The difference of two independent estimates."""
    se = math.hypot(estimate.se, other.se)
    skew = estimate.skew * (estimate.se / se) ** 3 - other.skew * (other.se / se) ** 3 if se else 0.0
    return Estimate(min(estimate.repetitions, other.repetitions), estimate.mean - other.mean, se, skew)
