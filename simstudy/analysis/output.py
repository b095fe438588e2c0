"""The estimates beside the user's own columns."""

import re
from pathlib import Path

import pandas as pd
import pyarrow as pa

from simstudy.analysis.observations import Observations
from simstudy.analysis.origin import Role, shortened
from simstudy.tables.writing import write_csv


def _analysed(data: Observations) -> dict[int, Role]:
    """Give the role of each column that was read as numbers."""
    if data.origin.table:
        return {column: role for role, column in data.origin.columns.items()}
    return dict(enumerate(role for role in (Role.X, Role.SE) if role in data.given))


def _titles(data: Observations, ours: list[str]) -> list[str]:
    """Give the input's column names. Any that is one of `ours`, or is repeated, gets a prefix."""
    table = data.origin.table
    roles = {column: str(role) for column, role in _analysed(data).items()}
    names = list(roles.values())
    if table:
        names = [name or roles.get(k) or table.title(k) for k, name in enumerate(table.names)]
    titles: list[str] = []
    for name in names:
        while name in ours or name in titles:
            name = f"input_{name}"
        titles.append(name)
    return titles


def _inputs(data: Observations, ours: list[str]) -> pa.Table:
    """Give the input's columns. Those that were not analysed stay text."""
    table = data.origin.table
    columns = {k: table.column(k) for k in range(len(table.names))} if table else {}
    columns |= {k: pa.array(data.given[role], from_pandas=True) for k, role in _analysed(data).items()}
    return pa.table(list(columns.values()), _titles(data, ours))


def beside(data: Observations, estimates: pd.DataFrame) -> pd.DataFrame:
    """Give the input's columns, then the estimates."""
    origin = data.origin
    if origin.frame is not None:
        titles = _titles(data, list(estimates.columns))[-len(origin.frame.columns) :]
        return pd.concat([origin.frame.set_axis(titles, axis=1), estimates.set_axis(origin.frame.index)], axis=1)
    inputs: pd.DataFrame = _inputs(data, list(estimates.columns)).to_pandas()
    frame = pd.concat([inputs, estimates], axis=1)
    return frame if origin.index is None else frame.set_axis(origin.index)


def other_columns(data: Observations, rows: list[int], most: int) -> dict[str, list[str]]:
    """Give some rows, as typed, of the first columns that hold neither their names nor their values."""
    table = data.origin.table
    if table is None:
        return {}
    limits = [data.origin.columns.get(role) for role in (Role.LOWER, Role.UPPER)]  # they would pass for the intervals
    shown = (data.origin.name_column, data.origin.columns[Role.X], *limits)
    columns = [k for k in range(len(table.names)) if k not in shown][:most]
    return {table.title(k): [_short(table.column(k)[row].as_py() or "") for row in rows] for k in columns}


def _short(cell: str) -> str:
    return f"{float(cell):.4g}" if re.fullmatch(r"-?\d+\.\d{6,}(e[-+]?\d+)?", cell) else shortened(cell, 24)


def write_beside(data: Observations, estimates: pd.DataFrame, path: Path) -> None:
    """Write the input's columns, then the estimates."""
    inputs = _inputs(data, list(estimates.columns))
    ours = [pa.array(values) for _, values in estimates.items()]
    write_csv(pa.table([*inputs.columns, *ours], [*inputs.column_names, *estimates]), path)
