"""Text with a separator. An error's place is its line."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from statistics import mode

import pyarrow as pa
import pyarrow.csv

from simstudy.errors import InputError
from simstudy.tables.cells import MISSING, is_number, is_word
from simstudy.tables.layout import SAMPLE, Row, Top
from simstudy.tables.table import Table

_NONE = "\x1f"  # the separator of a single column


def read_delimited(source: str, text: str, asked: Collection[str]) -> Table:
    lines = text.split("\n", 2 * SAMPLE)[: 2 * SAMPLE]
    stated = re.fullmatch("sep=([ -~\t])", lines[0])
    separator = stated[1] if stated else _separator(lines)
    sample = _sample(lines, separator)[bool(stated) :]
    while len(sample) > 1 and all(map(is_word, sample[1].cells)) and _is_prose(sample[:2], lines, separator):
        del sample[0]
    may_be_from_r = separator in "\t " or text.startswith('"')
    names, first = Top(sample, separator, may_be_from_r).header(asked)
    body = text.split("\n", first - 1)[-1]
    end = body.find("\n", len(body.rstrip(f"\n {separator}")))  # of the last line that holds anything
    body = body[:end] if end >= 0 else body
    if (columns := _regular_columns(body, separator, len(names))) is not None:
        return Table.of_columns(source, names, columns, range(first, first + len(columns[0])), separator)
    return Table.of_rows(source, names, _rows(body, separator, first), separator)


def _regular_columns(body: str, separator: str, width: int) -> list[pa.ChunkedArray] | None:
    """Read at speed a tall table that has one full row on each line. None for any other."""
    gaps = ("\t", "  ", "\n ", " \n") if separator == " " else (f'{separator} "',)
    count = body.count("\n") + 1
    has_blank_row = re.search(f'\n[ \t"{re.escape(separator)}]*(\n|$)', body)
    is_padded = f"{separator} " in body[: body.find("\n")]
    if count > width and not (has_blank_row or is_padded or any(gap in body for gap in gaps)):
        names = [str(k) for k in range(width)]
        with suppress(pa.ArrowInvalid):
            table = pa.csv.read_csv(
                pa.py_buffer(body.encode()),
                pa.csv.ReadOptions(column_names=names),
                pa.csv.ParseOptions(delimiter=separator),
                pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
            return table.columns if table.num_rows == count else None
    return None


def _rows(text: str, separator: str, first: int = 1) -> Iterator[Row]:
    """Give the rows that hold anything. A lone pair of quotes, which is how pandas writes a missing value, counts."""
    lines = ("\n" if line.isspace() else line for line in io.StringIO(text))
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    done = 0
    try:
        for cells in reader:
            if reader.line_num > done + 1 and _swallows_rows(cells, separator):
                raise csv.Error("a quoted cell runs on over other rows")
            if cells == [""] or "".join(cells).strip():
                yield Row(first + done, cells)
            done = reader.line_num
    except csv.Error as error:
        raise InputError(f"{error}. Is a quote left open?", (first + done,)) from None


def _swallows_rows(cells: list[str], separator: str) -> bool:
    inner = [line.split(separator) for cell in cells for line in cell.splitlines()[1:]]
    return any(len(parts) >= max(len(cells), 2) and any(map(is_number, parts)) for parts in inner)


def _sample(lines: list[str], separator: str) -> list[Row]:
    return list(islice(_rows("\n".join(lines), separator), SAMPLE))


def _is_prose(rows: list[Row], lines: list[str], separator: str) -> bool:
    """Say whether the first of two rows has a space after its separators, as a sentence does, and the second not."""
    return [f"{separator} " in lines[row.line - 1] for row in rows] == [True, False]


def _separator(lines: list[str]) -> str:
    """Give the separator that parts numbers from other cells, in the most lines. Spaces are the last resort."""
    fits: dict[str, tuple[int, int]] = {}
    for separator in filter("".join(lines).__contains__, "\t;|, "):
        sample = _sample(lines, separator) if separator != " " or not fits else []
        numbered = [cells for _, cells in sample if any(map(is_number, cells[:50]))]
        if mode(map(len, numbered[::-1] or [[""]])) == 1:
            continue
        if separator != "," or fits or not _commas_are_decimal(sample):
            with_points = sum("." in cell and is_number(cell) for cell in numbered[-1][:50])
            fits[separator] = sum(len(cells) > 1 for _, cells in sample), with_points
    return max(fits, key=fits.__getitem__, default=_NONE)


def _commas_are_decimal(sample: list[Row]) -> bool:
    """Say whether lines such as 1,25 are one number each, not two."""
    start = next(k for k, row in enumerate(sample) if any(map(is_number, row.cells)))
    body = [text for row in sample[start:] if (text := ",".join(row.cells).strip()).lower() not in MISSING]
    if any("." in text for text in body):
        return False
    if any(re.search(r"\d,\d+ +[-+]?\d+,\d", text) for text in body):
        return True  # spaces separate the columns
    if len(body) == 1 or not all(map(is_number, body)) or (start and len(sample[start - 1].cells) > 1):
        return False
    if start or any(re.match(r"-0,|.*,0\d|[^,]*$", text) for text in body):
        return True
    raise InputError(f"{body[0]!r} could be one number or two. Add a header line", (sample[0].line,))
