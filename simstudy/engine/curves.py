"""Exact risk between the simulated norms, so that a plot of a few points still has the true curve."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from simstudy import theory
from simstudy.estimators.base import bind
from simstudy.estimators.tweedie import Oracle
from simstudy.study.config import Study
from simstudy.study.scenario import Scenario

POINTS, MOST_CURVES, LARGEST_N = 60, 12, 10_000


def exact_curves(study: Study) -> pd.DataFrame | None:
    """`scenario` names the first scenario of each sweep."""
    sweeps: dict[tuple[Any, ...], list[tuple[float, Scenario]]] = defaultdict(list)
    for scenario in study.scenarios:
        for key in {"norm", "value"} & scenario.truth.shown.keys():
            others = (value for name, value in scenario.columns.items() if name not in ("scenario", "norm", key))
            sweeps[key, *others].append((scenario.columns[key], scenario))
    rules = {name: entry.item for name, entry in study.estimators.items() if not isinstance(entry.item, Oracle)}
    rows = []
    for (key, *_), points in list(sweeps.items())[:MOST_CURVES]:
        values, first = [value for value, _ in points], points[0][1]
        is_slow = len(rules) > 10 or (first.n > LARGEST_N and first.truth.item.key not in ("constant", "sparse"))
        if not 1 < len(points) < POINTS / 2 or min(values) < 0 or is_slow:
            continue
        for value in np.linspace(min(values), max(values), POINTS).tolist():
            scenario = replace(first, truth=replace(first.truth, item=first.truth.item.model_copy(update={key: value})))
            norm = scenario.columns["norm"]
            model = scenario.model()
            setting = scenario.setting(model, needs_estimates=False)
            rows += [(first.name, name, norm, theory.risk(bind(rule, setting), model)) for name, rule in rules.items()]
    rows = [row for row in rows if row[-1] is not None and row[-1] < np.inf]
    return pd.DataFrame(rows, columns=["scenario", "estimator", "norm", "theory"]) if rows else None
