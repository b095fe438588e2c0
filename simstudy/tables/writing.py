"""Writing a table as CSV that reads back to the last bit, and that no spreadsheet runs as formulas."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from simstudy.tables.cells import as_text

_BATCH = 20_000  # rows


def write_csv(table: pa.Table, path: Path) -> None:
    """Write a table. Missing cells are empty, and only those that need quotes have them."""
    header = _as_cells(pa.array(table.column_names, pa.string()))
    with open(path, "wb") as file, ThreadPoolExecutor(2) as threads:
        file.write(",".join(header.to_pylist()).encode() + b"\n")
        for lines in threads.map(_as_lines, table.to_batches(_BATCH)):
            file.write(lines)
            file.write(b"\n" if lines.size else b"")


def _as_lines(rows: pa.RecordBatch) -> pa.Buffer:
    """Join the cells here, since Arrow's own writer quotes either all text or none."""
    cells = [pc.fill_null(_as_cells(column), "") for column in rows.columns]
    lines = pc.binary_join_element_wise(*cells, ",")
    return pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0].as_buffer()


def _as_cells(column: pa.Array) -> pa.Array:
    if pa.types.is_boolean(column.type):
        return pc.if_else(column, "True", "False")
    cells = column.cast(pa.string())
    if pa.types.is_floating(column.type):  # a whole number gets a point, or pandas would read a column as integers
        is_whole = pc.ascii_is_decimal(pc.ascii_ltrim(cells, "-"))
        return pc.if_else(is_whole, pc.binary_join_element_wise(cells, ".0", ""), cells)
    return cells if pa.types.is_integer(column.type) else _quoted(_disarmed(cells))


def _disarmed(cells: pa.Array) -> pa.Array:
    """Apply `as_text`, calling it only on the cells that it could change."""
    is_plain = pc.match_substring_regex(cells, r"^([^-=+@'\s]|$|-\d+(\.\d+)?$)")
    is_suspect = pc.fill_null(pc.invert(is_plain), False)
    safe = [as_text(cell) for cell in cells.filter(is_suspect).to_pylist()]
    return pc.replace_with_mask(cells, is_suspect, pa.array(safe, pa.string()))


def _quoted(cells: pa.Array) -> pa.Array:
    needs_quotes = pc.match_substring_regex(cells, '[",\n\r]')
    if not pc.any(needs_quotes).as_py():
        return cells
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(needs_quotes, quoted, cells)
