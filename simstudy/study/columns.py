"""A study's loss and measures, and the names of their columns."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from simstudy.errors import InputError
from simstudy.items import named
from simstudy.measures import MEASURES
from simstudy.measures.base import ByCoordinate, Loss, Measure, OfTuning
from simstudy.measures.intervals import Coverage, IntervalWidth
from simstudy.study.scenario import TAKEN_COLUMNS, Scenario
from simstudy.study.sections import count_of, entries_of, listed
from simstudy.study.sweeps import Entry

MAX_MEASURES = 100


def loss_and_measures(config: Mapping[str, Any], folder: Path) -> tuple[Entry[Loss], dict[str, Entry[Measure]]]:
    losses = listed(config, "loss", "squared")
    if sum(map(count_of, losses)) != 1:
        raise InputError("a study has one loss. Give any others as measures, or in studies of their own", ("loss",))
    entries = entries_of(losses, folder, 1) + entries_of(listed(config, "measures"), folder, MAX_MEASURES)
    loss, *measures = _at_one_level(entries)
    return loss, _by_column(measures)


def _at_one_level(entries: list[Entry[Any]]) -> list[Entry[Any]]:
    """Give every measure the level of `coverage`. If that has several, a width must state its own."""
    levels = [*{entry.item.level for entry in entries if isinstance(entry.item, Coverage)}]
    if len(levels) == 1 and levels[0]:
        return [replace(entry, item=entry.item.at_level(levels[0])) for entry in entries]
    for entry in entries:
        if len(levels) > 1 and isinstance(entry.item, IntervalWidth) and entry.item.level is None:
            raise InputError("needs a `level`, since `coverage` has several", entry.place)
    return entries


def _by_column(entries: list[Entry[Measure]]) -> dict[str, Entry[Measure]]:
    """Name each measure. They come in the order of their table, so that the order of typing changes nothing."""
    places = {key: place for place, key in enumerate(MEASURES)}
    distinct = {_identity(entry): entry for entry in entries}.values()
    uses = Counter(entry.item.label or entry.item.column for entry in distinct)
    found: dict[str, Entry[Measure]] = {}
    for entry in sorted(distinct, key=lambda entry: places.get(entry.item.key, len(places))):
        measure = entry.item
        stem = measure.label or measure.column
        keys = entry.swept if measure.label or uses[stem] == 1 else [key for key in entry.given if key != "function"]
        column = named(stem, [(key, entry.shown[key]) for key in keys if key in entry.shown])
        if column in found:
            raise InputError(f"two measures are named {column!r}; give each a label of its own", entry.place)
        found[column] = entry
    return found


def _identity(entry: Entry[Measure]) -> str:
    """Give what tells a measure from another, so that one which is listed twice counts once."""
    return f"{entry.item.key} {entry.item.parameters!r}"


def _columns_of(column: str, measure: Measure) -> list[str]:
    stems = [column, measure.values_column, measure.best_column] if isinstance(measure, OfTuning) else [column]
    return [*stems, *(f"{stem}_se" for stem in stems)]


def result_columns(measures: Mapping[str, Measure]) -> list[str]:
    """List the summary's columns of numbers that were found."""
    usual = [name for stem in ("risk", "gain", "sure", "df") for name in (stem, f"{stem}_se")]
    own = [_columns_of(column, each) for column, each in measures.items() if not isinstance(each, ByCoordinate)]
    return [*usual, "theory", *chain.from_iterable(own), "repetitions", "fallbacks", "failures", "risk_skew"]


def check_columns(measures: Mapping[str, Entry[Measure]], scenarios: Sequence[Scenario]) -> None:
    """Raise an InputError if a measure's columns would be among those that the summary has anyway."""
    taken = {*TAKEN_COLUMNS, *(f"{column}_se" for column in ("risk", "gain", "sure", "df"))}
    taken.update(column for scenario in scenarios for column in scenario.columns)
    for column, entry in measures.items():
        own = set(_columns_of(column, entry.item))
        if clashes := own & taken:
            raise InputError(f"the summary already has a column {min(clashes)!r}; give this another label", entry.place)
        taken |= own
