"""Checking a config's figures, tables and labels before anything is simulated."""

from collections.abc import Mapping, Sequence
from typing import Any

from simstudy.estimators.base import Estimator
from simstudy.items import named
from simstudy.measures.base import ByCoordinate, Loss, Measure
from simstudy.study.columns import result_columns
from simstudy.study.labels import names_in, read_labels
from simstudy.study.scenario import Scenario
from simstudy.study.sweeps import Entry
from simstudy.study.views import (
    AGREEMENT,
    ESTIMATOR,
    LOSSES,
    FigureView,
    TableView,
    Vocabulary,
    keys_of,
    views_in,
)

KEYS = (FigureView.section, TableView.section, "labels")


def rule_of(entry: Entry[Estimator]) -> str:
    """Give the name that an estimator shares with the rest of its sweep."""
    rule = entry.item
    fixed = [(key, rule.parameters.get(key)) for key in entry.given if key not in entry.swept]
    return rule.label or named(rule.key, fixed)


def check_views(
    config: Mapping[str, Any],
    scenarios: Sequence[Scenario],
    estimators: Mapping[str, Entry[Estimator]],
    measures: Mapping[str, Measure],
    loss: Loss,
) -> None:
    if not config.keys() & set(KEYS):
        return
    import pandas as pd

    design = pd.DataFrame([scenario.columns for scenario in scenarios])
    if (design.observations == 1).all():
        design = design.drop(columns="observations")
    about = {
        name: (rule_of(entry), {key: entry.item.parameters.get(key) for key in entry.swept})
        for name, entry in estimators.items()
    }
    results = result_columns(measures)
    rows = design.merge(pd.DataFrame({ESTIMATOR: list(estimators)}), how="cross")
    keys = keys_of(rows.assign(**dict.fromkeys(results, 0.0)), about).drop(columns=results)  # as after the run
    has_coordinates = any(isinstance(measure, ByCoordinate) for measure in measures.values())
    values = [*results, AGREEMENT]
    if has_coordinates:
        values.append("mu")
    has_mle_risk = all(loss.worked_out(each.values).of_data(each.model()) is not None for each in scenarios)
    losses = LOSSES if has_mle_risk else []
    vocabulary = Vocabulary(keys, [name for name in values if name not in keys], has_coordinates, losses)
    for kind in (FigureView, TableView):
        views_in(config, kind, vocabulary)
    read_labels(config.get("labels", {}), names_in(vocabulary))
