"""The estimates beside the user's own columns."""

import csv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from simstudy.analysis.observations import Observations
from simstudy.arrays import Array
from simstudy.tables.cells import as_text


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
    columns = [_disarmed(cells) if cells.type == pa.string() else cells for cells in inputs.columns]
    texts = (cells for cells in columns if cells.type == pa.string())
    needs_quotes = any(pc.any(pc.match_substring_regex(cells, '[",\n\r]')).as_py() for cells in texts)
    options = pa.csv.WriteOptions(include_header=False, quoting_style="needed" if needs_quotes else "none")
    for _, values in estimates.items():
        cells = pa.array(values)
        columns.append(pc.if_else(cells, "True", "False") if cells.type == pa.bool_() else cells)
    table = pa.table(columns, [*inputs.column_names, *estimates])

    def as_lines(rows: pa.RecordBatch) -> pa.Buffer:
        lines = pa.BufferOutputStream()
        pa.csv.write_csv(rows, lines, options)
        return lines.getvalue()

    with open(path, "w", encoding="utf-8", newline="") as file, ThreadPoolExecutor(2) as threads:
        csv.writer(file, lineterminator="\n").writerow(map(as_text, table.column_names))
        file.flush()
        for lines in threads.map(as_lines, table.to_batches(20_000)):
            file.buffer.write(lines)


def _disarmed(cells: pa.ChunkedArray) -> pa.Array:
    """Apply `as_text`, calling it only on the cells that it could change."""
    whole = cells.combine_chunks()
    is_plain = pc.match_substring_regex(whole, r"^([^-=+@'\s]|$|-\d+(\.\d+)?$)")
    is_suspect = pc.invert(is_plain)
    safe = [as_text(cell) for cell in whole.filter(is_suspect).to_pylist()]
    return pc.replace_with_mask(whole, is_suspect, pa.array(safe, pa.string()))
