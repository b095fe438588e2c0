"""The worst mean for rules that treat each coordinate alone. Their risk is a sum of one function of each mean."""

from dataclasses import replace

import numpy as np
import scipy

from simstudy.arrays import Array
from simstudy.estimators.base import Estimator
from simstudy.estimators.spherical import MLE, Linear
from simstudy.estimators.threshold import FixedThreshold
from simstudy.measures.losses import Absolute, Squared
from simstudy.study.regions import Region
from simstudy.theory.model import Levels
from simstudy.worst.question import Question
from simstudy.worst.scan import FAR, Line, Peak, grid_to, peak_along, within_reach

_WHAT = "each coordinate"
_SPLINE_ERROR = 1e-7  # relatively
_MOST_SLACK = 1e-3  # of the MLE's risk: how far apart the two bounds for a ball may be


def separable_peak(question: Question) -> Peak | None:
    """Scan one coordinate. None unless each is treated alone, alike, and the same on both sides of 0."""
    is_plain = type(question.loss) in (Squared, Absolute) and question.model.sds.size == 1
    if not is_plain or not all(map(_is_separable, question.rules.values())):
        return None
    n = question.n
    region = question.region
    grid = _sizes(question)
    count = min(region.sparse or n, n)
    line = Line.from_zero([1.0, 0.0], [count, n - count])
    if not region.ball:
        return peak_along(line, question, question.exact_value, grid, _WHAT)
    anywhere = replace(question, region=Region())
    peak = peak_along(line, anywhere, anywhere.exact_value, grid, _WHAT)
    if region.holds(peak.mean) and not peak.is_unbounded:  # the ball does not bind, so equal means are the worst
        return peak_along(line, question, question.exact_value, grid, _WHAT)
    return _in_ball(question, region.ball, within_reach(grid, region.ball))


def _is_separable(rule: Estimator) -> bool:
    if type(rule) is Linear:
        return rule.centre == 0.0
    return type(rule) is MLE or (isinstance(rule, FixedThreshold) and not rule.is_users)


def _sizes(question: Question) -> Array:
    """Give a grid over all scales, which is fine near 0 and near each threshold."""
    rules = [rule for rule in question.rules.values() if isinstance(rule, FixedThreshold)]
    thresholds = (
        np.array([rule.cut(question.n, question.model.sds[None]).thresholds[0] for rule in rules]) / question.sd
    )
    around = np.add.outer(thresholds.round(1), np.arange(-80, 81) / 10).ravel().round(1)
    far = max(FAR, 1000 * thresholds.max(initial=0.0))
    return question.sd * np.union1d(grid_to(6.0, far).round(1), around[around > 0])


def _in_ball(question: Question, radius: float, grid: Array) -> Peak | None:
    """Give the worst mean of equal spikes and one smaller, if Lagrange's bound shows that none is much worse."""
    n = question.n
    grid = np.union1d(grid, np.linspace(0, min(radius, 6 * question.sd), 41))
    grid = grid[np.diff(grid, prepend=-1.0) > 1e-9 * grid]
    values = np.array([question.exact_value(Levels(np.array([size]), np.array([n]))) for size in grid]) / n
    each = scipy.interpolate.CubicSpline(grid, values, bc_type=("clamped", "not-a-knot"))
    counts = np.union1d(np.arange(1, min(n, 4096) + 1), np.geomspace(1, n, 20_000).round())
    sizes = np.union1d(np.interp(np.arange(1, 32 * grid.size) / 32, np.arange(grid.size), grid), radius / counts**0.5)
    mean = _best_spikes(each, sizes, radius, n)
    value = question.exact_value(mean)
    sizes = np.append(sizes, 0.0)
    slack = max(_lagrange_bound(each(sizes), sizes, radius, n) - value, _SPLINE_ERROR * abs(value))
    if slack > _MOST_SLACK * max(abs(value), question.loss.of_data(question.model) or 0.0):
        return None
    least = float(np.min(values + (n - 1) * values[0]))  # of the means with one spike
    return Peak(mean, value, least, f"{_WHAT} from 0 to {radius:.3g}", slack)


def _best_spikes(each: "scipy.interpolate.CubicSpline[np.float64]", sizes: Array, radius: float, n: int) -> Levels:
    """For each size take as many spikes as fit, with one more for what is left. Give the best of these, or zero."""
    at_zero = float(each(0.0))
    counts = np.minimum(np.floor((radius / sizes) ** 2 + 1e-9), n)
    rests = np.sqrt(np.maximum(radius**2 - counts * sizes**2, 0.0))
    is_rest_used = (counts < n) & (each(rests) > at_zero) & (rests > 1e-6 * sizes)
    gains = counts * (each(sizes) - at_zero) + np.where(is_rest_used, each(rests) - at_zero, 0.0)
    best = int(gains.argmax())
    if gains[best] <= 0:
        return Levels(np.zeros(1), np.array([n]))
    count = int(counts[best])
    has_rest = int(is_rest_used[best])
    return Line.from_zero([sizes[best], rests[best], 0.0], [count, has_rest, n - count - has_rest]).direction


def _lagrange_bound(values: Array, sizes: Array, radius: float, n: int) -> float:
    """Give the least, over prices p >= 0, of p radius^2 + n max(value - p size^2). It is convex in p."""

    def bound(price: float) -> float:
        return price * radius**2 + n * float(np.max(values - price * sizes**2))

    low = 0.0
    high = n * float(np.ptp(values)) / radius**2
    for _ in range(80):
        middle = (low + high) / 2
        is_overspent = n * sizes[np.argmax(values - middle * sizes**2)] ** 2 > radius**2
        low, high = (middle, high) if is_overspent else (low, middle)
    return min(bound(low), bound(high))
