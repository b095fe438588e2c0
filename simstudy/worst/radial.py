"""The worst mean for spherical rules, whose risks depend only on its distances from their centres."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy

from simstudy.arrays import Array
from simstudy.estimators.centres import Centre, Flat, leverages, nearest
from simstudy.estimators.spherical import Spherical, is_spherical
from simstudy.measures.losses import Squared
from simstudy.theory.model import Levels
from simstudy.worst.question import Question
from simstudy.worst.scan import FAR, Line, Peak, grid_to, peak_along, within_reach

_AROUND = np.linspace(-5, 5, 21)  # the lengths of x that are tried about a feature, in sigmas
_MOST_FEATURES = 12  # peaks and dips of one rule


def spherical_rules(question: Question) -> dict[str, Spherical] | None:
    """Give the rules, if they and the noise are spherical and the loss is squared error."""
    rules = {name: rule for name, rule in question.rules.items() if isinstance(rule, Spherical) and is_spherical(rule)}
    is_plain = type(question.loss) is Squared and question.model.is_spherical
    return rules if is_plain and len(rules) == len(question.rules) else None


def centres_of(rules: dict[str, Spherical]) -> list[Centre]:
    """List their different centres. The MLE has whichever the other rule has."""
    return list(dict.fromkeys(rule.centre for rule in rules.values() if not rule.is_identity)) or [0.0]


def radial_peak(question: Question, value_at: Callable[[Levels], float]) -> Peak | None:
    """Scan the line that holds the worst mean. None if the rules or the region do not allow one."""
    rules = spherical_rules(question)
    if rules is None:
        return None
    centres = centres_of(rules)
    grid = _distances(question, rules)
    line = _line_from(centres[0], question) if len(centres) == 1 else _line_between(question, rules, grid)
    if line is None:
        return None
    reach = question.region.reach(line.direction)
    grid = within_reach(grid, reach)
    covers = f"distances from the centre of 0 to {grid[-1]:.3g}"
    return peak_along(line, value_at, grid, reach == math.inf, covers)


def _line_from(centre: Centre, question: Question) -> Line | None:
    """Give a line on which t is the distance from the centre, and which reaches as far as any mean of the region."""
    n = question.n
    region = question.region
    if centre == "mean":
        return _line_from_diagonal(question) if n > 1 else None
    if centre != 0.0 and not region.is_all:
        return None
    if isinstance(centre, Flat):
        axis = np.eye(1, n, int(np.argmin(leverages(centre, n))))[0]
        step = centre.offset + axis - nearest(centre, centre.offset + axis)
        return Line(centre.offset, step / np.linalg.norm(step), np.ones(n, np.int64))
    if region.sparse:
        return Line.from_zero([1.0, 0.0], [1, n - 1])
    return Line(np.array([centre]), np.array([n**-0.5]), np.array([n]))


def _line_from_diagonal(question: Question) -> Line:
    n = question.n
    halves = [n - n // 2, n // 2]
    if question.region.box:
        line = Line.from_zero([1.0, -1.0], halves)
    elif question.region.ball:
        line = Line.from_zero([halves[1], -halves[0]], halves)
    else:
        line = Line.from_zero([1.0, 0.0], [1, n - 1])
    return line._replace(step=line.step / math.sqrt(line.direction.squared_distance("mean")))


def _distances(question: Question, rules: dict[str, Spherical]) -> Array:
    """Give a grid over all scales, which is finer where x would meet a feature of a rule."""
    n = question.n
    features = np.array([length for rule in rules.values() for length in _features(rule, n)])
    lengths = np.add.outer(np.round(2 * features) / 2, _AROUND).ravel()
    near_features = np.sqrt(lengths[lengths > math.sqrt(n)] ** 2 - n)
    near = 3 * math.sqrt(n) + 10
    far = max(FAR * math.sqrt(n), 100 * features.max(initial=0.0))
    if near < 30:  # the even steps are then as fine as these
        near_features = near_features[near_features > near]
    return question.sd * np.union1d(grid_to(near, far), near_features)


def _features(rule: Spherical, n: int) -> list[float]:
    """List the lengths of x, in sigmas, at which a rule jumps, or at which its unbiased risk has a peak or a dip."""
    fine = np.arange(max(math.sqrt(n) - 6, 0.1), math.sqrt(n) + 2000, 0.1)
    lengths = np.concatenate([fine, np.geomspace(fine[-1] + 0.1, FAR * math.sqrt(n), 20_000)])
    s = lengths * lengths
    g = rule.tried_at(s, n)
    with np.errstate(all="ignore"):
        psi = np.nan_to_num(g * g * s - 2 * rule.dimension(n) * g - 4 * s * np.gradient(g, s), posinf=0, neginf=0)
    rises = np.diff(psi)
    turns = 1 + np.flatnonzero(rises[:-1] * rises[1:] < 0)
    levels = psi[np.concatenate([[0], turns, [-1]])]
    heights = np.minimum(np.abs(np.diff(levels))[:-1], np.abs(np.diff(levels))[1:])  # above or below both neighbours
    highest = np.argsort(-heights)[:_MOST_FEATURES]
    is_real = heights[highest] > 1e-7 * (n + np.abs(psi[turns[highest]]))
    return [*(math.sqrt(landmark.at) for landmark in rule.landmarks), *lengths[turns[highest[is_real]]]]


def _line_between(question: Question, rules: dict[str, Spherical], grid: Array) -> Line | None:
    """For two centres on the diagonal, give the line from one of them through the worst mean.

    Both risks depend only on the mean's place along the diagonal, and its distance across from it.
    """
    n = question.n
    if any(isinstance(rule.centre, Flat) for rule in rules.values()) or not question.region.is_all or n == 1:
        return None
    own, other = (_PlaneRisk(question, rule, grid) for rule in rules.values())
    places = [risk.place for risk in (own, other) if risk.place is not None]
    along, across = np.meshgrid(np.add.outer(places, np.concatenate([-grid, grid])).ravel(), grid)
    if not (own.is_finite and other.is_finite):
        return None
    best = np.argmax(own(along, across) - other(along, across))
    first = np.array([along.flat[best], across.flat[best]])
    simplex = first + question.sd * np.array([[0.0, 0.0], [0.3, 0.0], [0.0, 0.3]])
    options: Any = {"initial_simplex": simplex, "xatol": 1e-4 * question.sd, "fatol": math.inf, "maxfev": 200}

    def negated(point: Array) -> float:
        return -question.exact_value(_in_plane(n, point[0], point[1]))

    found = scipy.optimize.minimize(negated, first, method="Nelder-Mead", options=options)
    angle = math.atan2(found.x[1], found.x[0] - places[0])
    step = _in_plane(n, math.cos(angle), math.sin(angle))
    return Line(_in_plane(n, places[0], 0.0).values, step.values, step.counts)


def _in_plane(n: int, along: float, across: float) -> Levels:
    """Give a mean at this place along the diagonal, and at this distance from it."""
    off_diagonal = np.array([n - 1.0, -1.0]) / math.sqrt(n * (n - 1))
    return Levels(along / math.sqrt(n) + across * off_diagonal, np.array([1, n - 1]))


class _PlaneRisk:
    """A spline through one rule's exact risks, as a function of the two coordinates."""

    def __init__(self, question: Question, rule: Spherical, grid: Array) -> None:
        centre = rule.centre
        self.place = centre * math.sqrt(question.n) if isinstance(centre, float) else None
        risks = np.array([question.exact_risk(rule, _in_plane(question.n, self.place or 0.0, t)) for t in grid])
        self.is_finite = bool(np.isfinite(risks).all())
        self._spline = scipy.interpolate.PchipInterpolator(grid, risks if self.is_finite else 0 * grid)
        self._end = grid[-1]

    def __call__(self, along: Array, across: Array) -> Array:
        distances = across if self.place is None else np.hypot(along - self.place, across)
        return np.asarray(self._spline(np.minimum(distances, self._end)))
