"""Exact risk between the simulated norms, so that a plot of a few points still has the true curve."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simstudy.estimators.base import bind
from simstudy.measures.base import Subject
from simstudy.study.config import Study
from simstudy.study.scenario import Scenario

POINTS = 60
MOST_CURVES = 12
MOST_RULES = 10
LARGEST_N = 10_000  # for means that are not all of one or two values


class _Point(NamedTuple):
    scenario: str  # the first of the sweep
    estimator: str
    norm: float
    theory: float


def exact_curves(study: Study) -> pd.DataFrame | None:
    """Give the exact risks along each sweep of the norm that has few points, where that is quick."""
    if len(study.estimators) > MOST_RULES:
        return None
    points: list[_Point] = []
    for (key, *_), scenarios in list(_sweeps(study).items())[:MOST_CURVES]:
        values = [scenario.columns[key] for scenario in scenarios]
        first = scenarios[0]
        is_slow = first.n > LARGEST_N and first.model().distinct_means > 2
        if 1 < len(values) < POINTS / 2 and min(values) >= 0 and not is_slow:
            for value in np.linspace(min(values), max(values), POINTS).tolist():
                points += _points_at(study, first, key, value)
    return pd.DataFrame(points) if points else None


def _sweeps(study: Study) -> dict[tuple[Any, ...], list[Scenario]]:
    """Group the scenarios of fixed means by the parameter that sets their norm, and by all that is left."""
    sweeps = defaultdict(list)
    for scenario in study.scenarios:
        if not scenario.truth.item.is_users:
            for key in {"norm", "value"} & scenario.truth.shown.keys():
                others = [value for name, value in scenario.columns.items() if name not in ("scenario", "norm", key)]
                sweeps[key, *others].append(scenario)
    return sweeps


def _points_at(study: Study, first: Scenario, key: str, value: float) -> Iterator[_Point]:
    mean = first.truth.item.model_copy(update={key: value})
    scenario = replace(first, truth=replace(first.truth, item=mean))
    model = scenario.model()
    setting = scenario.setting(model, study.loss, needs_estimates=False)
    for name, entry in study.estimators.items():
        if not entry.item.knows_truth:  # such a rule is another at each point, and slow to work out
            risk = study.loss.exact(Subject(bind(entry.item, setting), model, setting))
            if risk is not None and risk < np.inf:
                yield _Point(first.name, name, scenario.columns["norm"], risk)
