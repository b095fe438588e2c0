"""The estimates beside the user's own columns."""

from pathlib import Path

import pandas as pd
import pyarrow as pa

from simstudy.analysis.observations import Observations
from simstudy.arrays import Array
from simstudy.tables.writing import write_csv


def _titles(data: Observations, ours: list[str]) -> list[str]:
    """Give the input's column names. Any that is one of `ours`, or is repeated, gets a prefix."""
    own = dict(zip(_analysed(data), ("x", "se"), strict=False))
    names = list(own.values())
    if data.table:
        names = [name or own.get(k) or data.table.title(k) for k, name in enumerate(data.table.names)]
    titles: list[str] = []
    for name in names:
        while name in ours or name in titles:
            name = f"input_{name}"
        titles.append(name)
    return titles


def _analysed(data: Observations) -> dict[int, Array]:
    """Give the values and any standard errors, by their column."""
    given = [data.x] if data.se is None else [data.x, data.se]
    return dict(zip(data.columns or range(2), given, strict=False))


def _inputs(data: Observations, ours: list[str]) -> pa.Table:
    """Give the input's columns. Those that were not analysed stay text."""
    columns = {k: data.table.column(k) for k in range(len(data.table.names))} if data.table else {}
    columns |= {k: pa.array(values, from_pandas=True) for k, values in _analysed(data).items()}
    return pa.table(list(columns.values()), _titles(data, ours))


def beside(data: Observations, estimates: pd.DataFrame) -> pd.DataFrame:
    """Give the input's columns, then the estimates."""
    if data.frame is not None:
        titles = _titles(data, list(estimates.columns))[-len(data.frame.columns) :]
        return pd.concat([data.frame.set_axis(titles, axis=1), estimates.set_axis(data.frame.index)], axis=1)
    inputs: pd.DataFrame = _inputs(data, list(estimates.columns)).to_pandas()
    frame = pd.concat([inputs, estimates], axis=1)
    return frame if data.index is None else frame.set_axis(data.index)


def input_rows(data: Observations, chosen: list[int]) -> pd.DataFrame:
    """Give a few of the input's rows, as typed."""
    if data.table is None:
        labels = chosen if data.index is None else data.index[chosen].astype(str)
        return pd.DataFrame({"row": labels, "x": data.x[chosen]})
    columns = [data.table.column(k) for k in range(len(data.table.names))]
    rows = [[column[row].as_py() for column in columns] for row in chosen]
    return pd.DataFrame(rows, columns=_titles(data, []), dtype=object)


def write_beside(data: Observations, estimates: pd.DataFrame, path: Path) -> None:
    """Write the input's columns, then the estimates."""
    inputs = _inputs(data, list(estimates.columns))
    ours = [pa.array(values) for _, values in estimates.items()]
    write_csv(pa.table([*inputs.columns, *ours], [*inputs.column_names, *estimates]), path)
