"""Exact risk between the simulated norms, so that a plot of a few points still has the true curve."""

from collections import defaultdict
from dataclasses import replace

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
    sweeps: dict[tuple[object, ...], list[tuple[float, Scenario]]] = defaultdict(list)
    for scenario in study.scenarios:
        if "norm" in scenario.truth.shown:
            others = tuple(value for key, value in scenario.columns.items() if key not in ("scenario", "norm"))
            sweeps[others].append((scenario.columns["norm"], scenario))
    rules = {name: entry.item for name, entry in study.estimators.items() if not isinstance(entry.item, Oracle)}
    rows = []
    for points in list(sweeps.values())[:MOST_CURVES]:
        norms, first = [norm for norm, _ in points], points[0][1]
        if (
            not 1 < len(points) < POINTS / 2
            or len(rules) > 8
            or (first.n > LARGEST_N and first.truth.item.key != "constant")
        ):
            continue
        for norm in np.linspace(min(norms), max(norms), POINTS).tolist():
            scenario = replace(
                first, truth=replace(first.truth, item=first.truth.item.model_copy(update={"norm": norm}))
            )
            model = scenario.model()
            setting = scenario.setting(model, needs_estimates=False)
            rows += [(first.name, name, norm, theory.risk(bind(rule, setting), model)) for name, rule in rules.items()]
    rows = [row for row in rows if row[-1] is not None]
    return pd.DataFrame(rows, columns=["scenario", "estimator", "norm", "theory"]) if rows else None
