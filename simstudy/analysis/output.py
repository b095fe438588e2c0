"""The estimates beside the user's own columns."""

import csv
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from simstudy.analysis.observations import Observations
from simstudy.tables import as_text

_CHUNK = 20_000


def _titles(data: Observations, ours: list[str]) -> list[str]:
    """The input's column names. Any that is one of `ours`, or is repeated, gets a prefix."""
    own = dict(zip(data.columns if data.table else range(2), ("x", "se")[: 1 + (data.se is not None)], strict=False))
    names = (
        [name or own.get(k) or data.table.title(k) for k, name in enumerate(data.table.names)]
        if data.table
        else own.values()
    )
    taken, titles = set(ours), []
    for name in names:
        while name in taken:
            name = f"input_{name}"
        taken.add(name)
        titles.append(name)
    return titles


def beside(data: Observations, estimates: pd.DataFrame) -> pd.DataFrame:
    """The input's columns, then the estimates. Columns that were not analysed stay text."""
    numbers = dict(zip(data.columns or range(2), (data.x, data.se), strict=False))
    cells = list(zip(*(cells for _, cells in data.table.rows()), strict=True)) if data.table else []
    columns = {name: numbers[k] if k in numbers else cells[k] for k, name in enumerate(_titles(data, list(estimates)))}
    frame = pd.concat([pd.DataFrame(columns), estimates], axis=1)
    return frame if data.index is None else frame.set_axis(data.index)


def input_rows(data: Observations, chosen: list[int]) -> pd.DataFrame:
    """A few of the input's rows, as typed."""
    if data.table is None:
        return pd.DataFrame(
            {"row": chosen if data.index is None else data.index[chosen].astype(str), "x": data.x[chosen]}
        )
    wanted = set(chosen)
    found = {
        k: cells for k, (_, cells) in enumerate(islice(data.table.rows(), max(chosen, default=0) + 1)) if k in wanted
    }
    return pd.DataFrame([found[k] for k in chosen], columns=_titles(data, []), dtype=object)


def write_beside(data: Observations, estimates: pd.DataFrame, path: Path) -> None:
    """A chunk at a time, so that a large table never stands in memory as cells."""
    given = (data.x,) if data.se is None else (data.x, data.se)
    source = (cells for _, cells in data.table.rows()) if data.table else ([""] * len(given) for _ in data.x)
    with open(path, "w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([*map(as_text, _titles(data, list(estimates))), *estimates])
        for start in range(0, len(estimates), _CHUNK):
            part = slice(start, start + _CHUNK)
            typed = list(zip(*islice(source, _CHUNK), strict=True))
            numbers = {
                k: _cells(pd.Series(values[part])) for k, values in zip(data.columns or range(2), given, strict=False)
            }
            inputs = [
                map(_number, cells, numbers[k]) if k in numbers else map(as_text, cells)
                for k, cells in enumerate(typed)
            ]
            writer.writerows(zip(*inputs, *(_cells(estimates[name].iloc[part]) for name in estimates), strict=True))


def _cells(values: "pd.Series[Any]") -> list[Any]:
    return list(values.to_numpy(object, na_value=None) if values.hasnans else values.tolist())


def _number(typed: str, value: float | None) -> Any:
    """As it was typed, unless that needs a decimal comma or the like to be read."""
    return (
        typed
        if value is not None
        and typed.isascii()
        and typed.removeprefix("-").replace(".", "", 1).isdigit()
        and float(typed) == value
        else value
    )
