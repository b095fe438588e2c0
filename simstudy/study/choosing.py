"""Finding the estimators, measures and scenarios that a check names."""

from collections.abc import Mapping, Sequence
from typing import Any

from simstudy.errors import InputError, at, unknown
from simstudy.estimators.base import Estimator
from simstudy.items import as_number, show
from simstudy.measures.base import Measure
from simstudy.study.scenario import Scenario
from simstudy.study.sweeps import fold_keys, is_list, sweep


def match(reference: str, items: Mapping[str, Estimator | Measure]) -> list[str]:
    """Find a full name; else every item with that label, or whose sweep has that name; else every one of that kind."""
    aspects = [
        {name: name for name in items},
        {
            name: item.label or name.partition("(")[0]
            for name, item in items.items()
            if item.label or item.role != "estimator"
        },
        {name: item.key for name, item in items.items()},
    ]
    for fold in (str, loosely):
        for aspect in aspects:
            if found := [name for name, text in aspect.items() if fold(text) == fold(reference)]:
                return found
    raise InputError(unknown("estimator", reference, items))


def loosely(name: str) -> str:
    return name.lower().replace(" ", "").replace("[", "(").replace("]", ")")


def select(where: Mapping[str, Any], scenarios: Sequence[Scenario]) -> list[int]:
    """Give the positions of the scenarios whose columns have these values."""
    chosen = list(range(len(scenarios)))
    known = {"d", *(key for scenario in scenarios for key in scenario.columns)} if where else set()
    for key, wanted in fold_keys(where, sorted(known)).items():
        with at(key):
            cells = [scenarios[k].columns.get("n" if key == "d" else key) for k in chosen]
            chosen = [k for k, kept in zip(chosen, matching(wanted, cells), strict=True) if kept]
            if not chosen:
                raise InputError(f"no scenario matches {key} = {show(wanted)}, so nothing would be checked")
    return chosen


def matching(wanted: Any, cells: Sequence[Any]) -> list[bool]:
    """Say whether each cell is wanted: as a value, in a list or a sweep of them, or between `from` and `to`."""
    if isinstance(wanted, Mapping) and "steps" not in wanted:
        ends = fold_keys(wanted, ("from", "to"))
        try:
            low = as_number(ends.get("from", -1e100))
            high = as_number(ends.get("to", 1e100))
        except ValueError as error:
            raise InputError(str(error)) from None
        return [isinstance(cell, int | float) and low <= cell <= high for cell in cells]
    options = {_rounded(value) for value in [*sweep(wanted, (float,)), *([wanted] if is_list(wanted) else [])]}
    return [_rounded(cell) in options for cell in cells]


def _rounded(value: Any) -> str:
    return f"{value:.12g}" if isinstance(value, int | float) else show(value).lower()
