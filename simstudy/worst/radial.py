"""The worst mean for spherical rules, whose risks depend only on its distances from their centres."""

import math
from collections.abc import Callable

import numpy as np

from simstudy.arrays import Array
from simstudy.estimators.centres import Centre, Flat, leverages, nearest
from simstudy.estimators.spherical import Spherical, is_spherical
from simstudy.measures.losses import Squared
from simstudy.theory import PRECISION
from simstudy.theory.model import Levels
from simstudy.worst.question import Question
from simstudy.worst.scan import FAR, Line, Peak, grid_to, peak_along
from simstudy.worst.two_centres import peak_between

_AROUND = np.linspace(-5, 5, 21)  # the lengths of x that are tried about a feature, in sigmas
_STEP = 0.1  # in sigmas, between the lengths at which a rule is looked at
_POINTS = 20_000  # with that step; and as many again beyond them, on a log scale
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
    """Scan the means among which the worst must be. None if the rules or the region do not allow that."""
    rules = spherical_rules(question)
    if rules is None:
        return None
    centres = centres_of(rules)
    grid = _distances(question, rules)
    if len(centres) == 2:
        return peak_between(question, centres, grid)
    line = _line_from(centres[0], question)
    return peak_along(line, question, value_at, grid, "distances from the centre") if line else None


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
    if near / 60 < _AROUND[1] - _AROUND[0]:  # the even steps are then as fine
        near_features = near_features[near_features > near]
    far = max(FAR * math.sqrt(n), 10 * features.max(initial=0.0))
    return question.sd * np.union1d(grid_to(near, far), near_features)


def _features(rule: Spherical, n: int) -> list[float]:
    """List the lengths of x, in sigmas, at which a rule jumps, or at which its unbiased risk has a peak or a dip."""
    fine = np.arange(max(math.sqrt(n) - 6, _STEP), math.sqrt(n) + _STEP * _POINTS, _STEP)
    lengths = np.concatenate([fine, np.geomspace(fine[-1] + _STEP, 1e6 * math.sqrt(n), _POINTS)])
    s = lengths * lengths
    g = rule.tried_at(s, n)
    psi = np.nan_to_num(g * g * s - 2 * rule.dimension(n) * g - 4 * s * np.gradient(g, s), posinf=0, neginf=0)
    rises = np.diff(psi)
    turns = 1 + np.flatnonzero(rises[:-1] * rises[1:] < 0)
    swings = np.abs(np.diff(psi[np.concatenate([[0], turns, [-1]])]))
    heights = np.minimum(swings[:-1], swings[1:])
    highest = np.argsort(-heights)[:_MOST_FEATURES]
    is_beyond_rounding = heights[highest] > 10 * PRECISION * (n + np.abs(psi[turns[highest]]))
    return [*(math.sqrt(landmark.at) for landmark in rule.landmarks), *lengths[turns[highest[is_beyond_rounding]]]]
