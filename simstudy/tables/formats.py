"""Tables whose cells have types: DataFrames, Parquet and workbooks."""

import io
import zipfile
from collections.abc import Collection
from typing import Any

import pandas as pd
import pyarrow as pa
import python_calamine as calamine

from simstudy.errors import InputError
from simstudy.tables.files import check_size
from simstudy.tables.layout import SAMPLE, Row, Top
from simstudy.tables.table import Table, find_name


def of_frame(name: str, frame: pd.DataFrame) -> Table:
    if frame.empty:
        raise InputError("it is empty")
    typed = [values if values.dtype.kind in "fiu" else values.astype("string") for _, values in frame.items()]
    columns = pa.table(list(map(pa.array, typed)), names=[""] * len(typed)).columns
    texts = [column.cast(pa.string()).fill_null("") for column in columns]  # numbers read back exactly
    return Table.of_columns(name, [str(title) for title in frame.columns], texts, range(1, len(frame) + 1))


def of_parquet(name: str, file: io.BytesIO) -> Table:
    import pyarrow.parquet

    batches = []
    for batch in pyarrow.parquet.ParquetFile(file).iter_batches():
        batches.append(batch)
        check_size(sum(batch.nbytes for batch in batches))
    frame = pa.Table.from_batches(batches).to_pandas(integer_object_nulls=True) if batches else pd.DataFrame()
    return of_frame(name, with_row_names(frame))


def with_row_names(frame: pd.DataFrame) -> pd.DataFrame:
    """Put the index in front of the columns, unless it is the default one."""
    if frame.index.equals(pd.RangeIndex(len(frame))) and frame.index.name is None:
        return frame
    return frame.reset_index(names=[title or "" for title in frame.index.names], allow_duplicates=True)


def of_workbook(name: str, file: io.BytesIO, sheet: str | None, asked: Collection[str]) -> Table:
    if zipfile.is_zipfile(file):
        check_size(sum(part.file_size for part in zipfile.ZipFile(file).infolist()))
    file.seek(0)
    chosen = _sheet(calamine.load_workbook(file), sheet)
    top = chosen.start[0] if chosen.start else 0
    typed = ([_shown(value) for value in values] for values in chosen.to_python(preserve_errors=True))
    rows = [Row(line, cells) for line, cells in enumerate(typed, top + 1) if "".join(cells).strip()]
    names, first = Top(rows[:SAMPLE], "").header(asked)
    return Table.of_rows(f"{name} (sheet {chosen.name})", names, (row for row in rows if row.line >= first))


def _sheet(book: calamine.CalamineWorkbook, sheet: str | None) -> calamine.CalamineSheet:
    """Give the sheet that was asked for, or else the only one that shows anything."""
    titles = [about.name for about in book.sheets_metadata if about.visible == calamine.SheetVisibleEnum.Visible]
    if sheet is not None:
        titles = [titles[find_name("sheet", sheet, titles)]]
    filled = [found for title in titles if (found := book.get_sheet_by_name(title, load_merged_cells=False)).height]
    if not filled:
        raise InputError("it is empty")
    if len(filled) > 1:
        listed = ", ".join(found.name for found in filled[:20])
        raise InputError(f"it has several sheets ({listed}). Choose one with --sheet, or in a config with `sheet`")
    return filled[0]


def _shown(value: Any) -> str:
    if isinstance(value, calamine.CellError):
        return value.value
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e21
    return str(int(value) if is_whole else value)
