"""The risks along the ray through a mean, for its figure."""

import math
from typing import NamedTuple

import numpy as np

from simstudy.theory.model import Levels
from simstudy.worst.question import NoExactRiskError, Question
from simstudy.worst.sampling import FAILED, Rough, Trials

_EXACT_POINTS = 61
_SIMULATED_POINTS = 21
_SHARE = 0.05  # of a search's calls, which a simulated ray takes again


class RayPoint(NamedTuple):
    """An exact risk has a standard error of 0. With one rule, the other's risk and the excess are NaN."""

    norm: float
    risk: float
    risk_se: float
    other: float = math.nan
    other_se: float = math.nan
    excess: float = math.nan
    excess_se: float = math.nan


def exact_ray(question: Question, through: Levels) -> list[RayPoint] | None:
    points = []
    for mean in _means(question, through, _EXACT_POINTS):
        try:
            risks = [question.exact_risk(rule, mean) for rule in question.rules.values()]
        except NoExactRiskError:
            return None
        excess = Rough(risks[0] - risks[-1], 0.0)
        points.append(_point(mean, [Rough(risk, 0.0) for risk in risks], excess))
    return points


def simulated_ray(question: Question, through: Levels, trials: Trials) -> list[RayPoint]:
    """Simulate every point on the same noise, so that the curves are smooth."""
    calls = max(int(_SHARE * question.calls / _SIMULATED_POINTS), 100)
    points = []
    for mean in _means(question, through, _SIMULATED_POINTS):
        *risks, excess = trials.values(mean.vector(), calls, 0, lambda chunk: [*chunk.losses, chunk.values])
        if excess is not FAILED:
            points.append(_point(mean, risks, excess))
    return points


def _point(mean: Levels, risks: list[Rough], excess: Rough) -> RayPoint:
    point = RayPoint(mean.norm, risks[0].mean, risks[0].se)
    if len(risks) == 1:
        return point
    return point._replace(other=risks[1].mean, other_se=risks[1].se, excess=excess.mean, excess_se=excess.se)


def _means(question: Question, through: Levels, count: int) -> list[Levels]:
    """Go out to twice the mean, or twice the noise's length, within the region. From zero, go along the diagonal."""
    direction = through.values if through.norm else np.ones(through.values.size)
    unit = Levels(direction / Levels(direction, through.counts).norm, through.counts)
    end = 2 * max(through.norm, question.sd * math.sqrt(question.n))
    end = min(end, question.region.reach(unit) or end)
    first = 1 if question.loss.needs_positive_means else 0
    return [Levels(norm * unit.values, unit.counts) for norm in np.linspace(0, end, count)[first:]]
