"""Reading a table, a matrix or a vector from wherever a user has it."""

import io
import os
import zipfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import python_calamine as calamine

from simstudy.arrays import Array
from simstudy.errors import InputError
from simstudy.tables.cells import is_word
from simstudy.tables.delimited import read_delimited
from simstudy.tables.files import name_of, read_bytes, read_text
from simstudy.tables.formats import of_frame, of_parquet, of_workbook
from simstudy.tables.table import Table

TableSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | pd.DataFrame
_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}


def read_table(source: TableSource, sheet: str | None = None, asked: Collection[str] = ()) -> Table:
    """Read a file by its suffix, or take a DataFrame. `asked` are the names of the columns that the user wants."""
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    name = name_of(path) if path else "the DataFrame"
    suffix = Path(name.lower().removesuffix(".gz")).suffix
    if sheet is not None and suffix not in _WORKBOOKS:
        raise InputError(f"{name}: only a workbook has sheets")
    is_binary = suffix in (*_WORKBOOKS, ".parquet", ".pq")
    content: Any = source if path is None else read_bytes(path) if is_binary else read_text(path)
    try:
        if path is None:
            return of_frame(name, pd.DataFrame(content))
        if suffix in _WORKBOOKS:
            return of_workbook(name, io.BytesIO(content), sheet, asked)
        return of_parquet(name, io.BytesIO(content)) if is_binary else read_delimited(name, content, asked)
    except InputError as error:
        raise InputError(f"{name}{f', line {error.place[0]}' if error.place else ''}: {error.cause}") from None
    except (ValueError, OSError, pa.ArrowException, calamine.CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{name}: cannot be read: {error}") from None


def read_matrix(source: TableSource, sheet: str | None = None) -> Array:
    """Give a table of finite numbers, without its header or the labels on its left."""
    table = read_table(source, sheet)
    first = _first_numeric(table)
    for column in range(first):
        if table.top(column)[0].lower() in ("true", "false"):
            raise table.fault(0, column, "is not a number. Write 1 and 0")
    return _finite(table, range(first, len(table.names)))


def read_vector(source: TableSource, sheet: str | None = None) -> Array:
    """Give one row of finite numbers, or one column, which may have labels and notes beside it."""
    table = read_table(source, sheet)
    columns = range(_first_numeric(table), len(table.names))
    values = _finite(table, columns[:1] if all(_are_notes(table.top(k)) for k in columns[1:]) else columns)
    if min(values.shape) > 1:
        found = f"{len(values)} rows of {len(values.T)}"
        raise InputError(f"{table.source}: expected one column or one row of numbers, but found {found}")
    return values.ravel()


def _are_notes(cells: list[str]) -> bool:
    """Say whether a column holds words, and so cannot be the values, written as 5 kg or left out."""
    return len(cells) > 1 and 2 * sum(is_word(cell) and cell[0].isalpha() for cell in cells) > sum(map(bool, cells))


def _first_numeric(table: Table) -> int:
    first = next(filter(table.is_numeric, range(len(table.names))), None)
    if first is None:
        raise InputError(f"{table.source}: it has no column of numbers")
    for column in range(0 if any(table.names) else first):
        if not is_word(table.top(column)[0]):
            raise table.fault(0, column, "is neither a number nor a label. If it is a label, add a header line")
    return first


def _finite(table: Table, columns: range) -> Array:
    values = table.numbers(*columns).T
    for row, column in np.argwhere(~np.isfinite(values))[:1]:
        raise table.fault(int(row), columns[column], "is missing or not finite")
    return np.ascontiguousarray(values)
