"""The worst mean for two spherical rules with different centres on the diagonal.

Only a mean's place along the diagonal, and its distance across from it, matter. Within that half plane the two
distances from the centres vary freely. So the excess is greatest on an edge, or where the first risk has a peak and
the second a dip.
"""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np

from simstudy.arrays import Array
from simstudy.estimators.base import Estimator
from simstudy.estimators.centres import Centre, Flat
from simstudy.theory.model import Levels
from simstudy.worst.question import Question
from simstudy.worst.scan import Line, Peak, peak_along, refined_peaks

Place = float | None  # of a centre along the diagonal. None is the whole diagonal


def peak_between(question: Question, centres: list[Centre], grid: Array) -> Peak | None:
    """`grid` has the distances to try from each centre. None unless all means are asked about."""
    n = question.n
    if n == 1 or not question.region.is_all or any(isinstance(centre, Flat) for centre in centres):
        return None
    places = [centre * math.sqrt(n) if isinstance(centre, float) else None for centre in centres]
    what = "distances from each centre"
    peaks = [peak_along(line, question, question.exact_value, grid, what) for line in _edges(n, places)]
    least = min(peak.least for peak in peaks)
    own, other = question.rules.values()
    highs = _extremes(question, own, places[0], grid, 1)
    lows = _extremes(question, other, places[1], grid, -1)
    for distances in product(highs, lows):
        if mean := _at_distances(n, places, distances):
            peaks.append(Peak(mean, question.exact_value(mean), least, peaks[0].covers))
    return max(peaks, key=lambda peak: peak.greatest)._replace(least=least)


def _in_plane(n: int, along: float, across: float) -> Levels:
    off_diagonal = np.array([n - 1.0, -1.0]) / math.sqrt(n * (n - 1))
    return Levels(along / math.sqrt(n) + across * off_diagonal, np.array([1, n - 1]))


def _edges(n: int, places: list[Place]) -> Iterator[Line]:
    """Give the lines from each point: both ways along the diagonal, and straight across."""
    for place in places:
        for along, across in ((1, 0), (-1, 0), (0, 1)) if place is not None else ():
            step = _in_plane(n, along, across)
            yield Line(_in_plane(n, place or 0.0, 0.0).values, step.values, step.counts)


def _extremes(question: Question, rule: Estimator, place: Place, grid: Array, sign: int) -> list[float]:
    """List the distances at which `sign` times a rule's risk has a peak, and the farthest."""

    def signed_risk(distance: float) -> float:
        return sign * question.exact_risk(rule, _in_plane(question.n, place or 0.0, distance))

    seen = {distance: signed_risk(distance) for distance in grid.tolist()}
    return [*refined_peaks(signed_risk, seen), float(grid[-1])]


def _at_distances(n: int, places: list[Place], distances: tuple[float, float]) -> Levels | None:
    """Give a mean at these distances from the two centres, if there is one."""
    first, second = places
    if first is None:
        return _at_distances(n, [second, first], (distances[1], distances[0]))
    near, far = distances
    if second is None:
        return _in_plane(n, first + math.sqrt(near**2 - far**2), far) if near >= far else None
    gap = second - first
    offset = (gap + (near - far) * (near + far) / gap) / 2
    return _in_plane(n, first + offset, math.sqrt(near**2 - offset**2)) if near >= abs(offset) else None
