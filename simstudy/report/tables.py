"""Tables of a study's results: rounded to suit their standard errors, with the best entries marked."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from simstudy.errors import InputError
from simstudy.numerics.rounding import written
from simstudy.report.best import Best
from simstudy.report.names import SPEAK_FOR_THEMSELVES, Names, plain
from simstudy.report.source import SE, VALUE, Source
from simstudy.report.typeset import Table
from simstudy.study.views import ESTIMATOR, QUANTITY, RULE, TableView, views_in

MOST_CELLS = 100_000
_MOST_DIGITS = 5
BEST, NUMBER, ERROR = " best", " number", " error"


def table_views(source: Source) -> dict[str, TableView]:
    return {view.name: view for view in views_in(source.record.manifest["config"], TableView, source.vocabulary)}


def table_of(source: Source, view: TableView) -> Table:
    cells = source.rows(view, view.value)
    if len(cells) > MOST_CELLS:
        raise InputError(f"the table would have {len(cells):,} entries, and the limit is {MOST_CELLS:,}. Add `where`")
    rows, columns = _keys(source, view, cells)
    best = Best(source, view, cells)
    cells[BEST] = best.marks
    cells[NUMBER] = cells[ERROR] = ""
    for _, alike in cells.groupby(_sharing_decimals(cells, rows, columns), sort=False, dropna=False):
        decimals = decimals_for(alike[VALUE], alike[SE]) if view.decimals is None else view.decimals
        errors = alike[SE].where(np.isfinite(alike[VALUE]), 0.0)
        own = [_own_decimals(decimals, se) for se in errors]
        cells.loc[alike.index, NUMBER] = list(map(written, alike[VALUE], own))
        if view.se:
            cells.loc[alike.index, ERROR] = list(map(_written_se, errors, own))
    caption = " ".join(filter(None, _caption(source, view, cells, best)))
    return pivoted(cells, rows, columns, source.names, caption)


def _keys(source: Source, view: TableView, cells: pd.DataFrame) -> tuple[list[str], list[str]]:
    """Give the columns that head the rows and the columns. Any other that varies is added, so that no entries mix."""
    columns = list(view.columns or ())
    is_placed = {ESTIMATOR, RULE, *source.parameters} & set(columns)
    rows = list(view.rows or ([] if is_placed else [ESTIMATOR]))
    more = source.left_over(cells, [*rows, *columns, QUANTITY])
    rows, columns = (rows, more) if view.columns is None else (more + rows, columns)
    if len(view.value) > 1 or not columns:
        columns.append(QUANTITY)
    return rows or ["n" if "n" not in columns else "family"], columns


def _sharing_decimals(cells: pd.DataFrame, rows: list[str], columns: list[str]) -> list[Any]:
    """Group the entries that are compared: those of one column, or of one row if estimators lie along it.

    A scenario whose values are ten times as large or as small as the usual ones there is in another group.
    """
    names = dict.fromkeys([*(rows if {ESTIMATOR, RULE} & set(columns) else columns), QUANTITY])
    keys = [cells[name] for name in names]
    sizes = cells[VALUE].abs().where(np.isfinite(cells[VALUE]) & (cells[VALUE] != 0))
    own = sizes.groupby([cells["scenario"], cells[QUANTITY]]).transform("median")
    usual = own.groupby(keys, dropna=False).transform("median")
    return [*keys, np.trunc(np.log10(own / usual))]


def decimals_for(values: "pd.Series[float]", errors: "pd.Series[float]") -> int:
    """Give the decimals that show the usual standard error to one digit, or to two if the first is 1 or 2."""
    sizes = values[np.isfinite(values) & (values != 0)].abs()
    if sizes.empty:
        return 0
    most = _MOST_DIGITS - 1 - math.floor(math.log10(sizes.median()))
    known = errors[errors > 0]
    if known.empty:
        return 0 if (sizes == sizes.round()).all() else most - 1
    return min(_decimals_to_show(known.median()), most)


def _decimals_to_show(se: float) -> int:
    return -math.floor(math.log10(se / 3))


def _own_decimals(shared: int, se: float) -> int:
    """Give an entry's decimals. Beside others that are rounded to tens, a more precise one keeps its units."""
    if shared >= 0:
        return shared
    wanted = _decimals_to_show(se) if se > 0 else 0
    return min(max(wanted, shared), 0)


def _written_se(se: float, decimals: int) -> str:
    """Give a standard error, which is never rounded to 0. An exact value has none, and a withheld one is "?"."""
    if math.isnan(se):
        return "?"
    return written(max(se, 10.0**-decimals), decimals) if se else ""


def pivoted(cells: pd.DataFrame, rows: list[str], columns: list[str], names: Names, caption: str) -> Table:
    """Lay out entries in their order. Each has VALUE, SE and BEST, and its NUMBER and ERROR as text."""
    down = cells.groupby(rows, sort=False, dropna=False).ngroup()
    across = cells.groupby(columns, sort=False, dropna=False).ngroup()
    row_keys = _nested(cells[rows].assign(**{" place": down}), rows)
    column_keys = _nested(cells[columns].assign(**{" place": across}), columns)

    def wide(name: str, empty: Any, is_shown: bool) -> pd.DataFrame:
        table = cells[name].set_axis(pd.MultiIndex.from_arrays([down, across])).unstack(fill_value=empty)
        table = table.loc[row_keys.index, column_keys.index]
        index, headings = (_index_of(keys, names if is_shown else None) for keys in (row_keys, column_keys))
        return pd.DataFrame(table.to_numpy(), index=index, columns=headings)

    values = wide(VALUE, np.nan, False)
    se = wide(SE, np.nan, False)
    best = wide(BEST, False, False)
    return Table(values, se, best.astype(bool), caption, wide(NUMBER, "", True), wide(ERROR, "", True))


def _nested(keys: pd.DataFrame, levels: list[str]) -> pd.DataFrame:
    """Give each distinct heading once, with those that share an outer one together."""
    distinct = keys.drop_duplicates(" place").set_index(" place")
    outer = [distinct.groupby(levels[: depth + 1], sort=False, dropna=False).ngroup() for depth in range(len(levels))]
    return distinct.iloc[np.lexsort(outer[::-1])]


def _index_of(keys: pd.DataFrame, names: Names | None) -> "pd.Index[Any]":
    levels = [cells.tolist() for _, cells in keys.items()]
    titles: list[str | None] = list(keys.columns)
    if names:
        levels = [[names.cell(column, cell) for cell in keys[column].tolist()] for column in keys.columns]
        titles = [
            None if column in SPEAK_FOR_THEMSELVES or column[0] == " " else names.column(column)
            for column in keys.columns
        ]
    return pd.MultiIndex.from_arrays(levels, names=titles) if len(levels) > 1 else pd.Index(levels[0], name=titles[0])


def _caption(source: Source, view: TableView, cells: pd.DataFrame, best: Best) -> Iterator[str]:
    names = source.names
    what = "; ".join(plain(names.axis(quantity, cells)) for quantity in view.value)
    reference = view.relative_to
    yield f"{what}, relative to {plain(names.estimator(reference))}." if reference else f"{what}."
    if cells[ERROR].any():
        yield "Standard errors are in brackets."
    if (cells[ERROR] == "?").any():
        yield "A question mark stands for one that cannot be believed."
    if reference:
        yield source.ratio_words(cells, reference)
    yield from best.caption()
