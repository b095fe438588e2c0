"""The risks along the ray through a mean, for its figure."""

import math
from typing import NamedTuple

import numpy as np

from simstudy.theory.model import Levels
from simstudy.worst.question import NoExactRiskError, Question
from simstudy.worst.trials import FAILED, Sample, Trials

_EXACT_POINTS = 61
_SIMULATED_POINTS = 21
_SHARE = 0.05  # of a search's calls, which a simulated ray takes again


class Point(NamedTuple):
    """An exact risk has a standard error of 0. With one rule, the other's risk and the excess are NaN."""

    norm: float
    risk: float
    risk_se: float
    other: float = math.nan
    other_se: float = math.nan
    excess: float = math.nan
    excess_se: float = math.nan


def exact_ray(question: Question, through: Levels) -> list[Point] | None:
    points = []
    for mean in _means(question, through, _EXACT_POINTS):
        try:
            own, *others = (question.exact_risk(rule, mean) for rule in question.rules.values())
        except NoExactRiskError:
            return None
        of_other = (others[0], 0.0, own - others[0], 0.0) if others else ()
        points.append(Point(mean.norm, own, 0.0, *of_other))
    return points


def simulated_ray(question: Question, through: Levels, trials: Trials) -> list[Point]:
    """Simulate every point on the same noise, so that the curves are smooth."""
    calls = max(int(_SHARE * question.calls / _SIMULATED_POINTS), 100)
    points = []
    for mean in _means(question, through, _SIMULATED_POINTS):
        samples = trials.values(mean.vector(), calls, 0, lambda chunk: [*chunk.losses, chunk.values])
        shown = [Sample(math.nan, math.nan) if sample is FAILED else sample for sample in samples]
        points.append(Point(mean.norm, *(number for sample in shown[: 3 if question.over else 1] for number in sample)))
    return points


def _means(question: Question, through: Levels, count: int) -> list[Levels]:
    """Go out to twice the mean, and at least to twice the noise's length. From zero, go along the diagonal."""
    direction = through.values if through.norm else np.ones(through.values.size)
    unit = direction / Levels(direction, through.counts).norm
    end = 2 * max(through.norm, question.sd * math.sqrt(question.n))
    first = 1 if question.loss.needs_positive_means else 0
    return [Levels(norm * unit, through.counts) for norm in np.linspace(0, end, count)[first:]]
