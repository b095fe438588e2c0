"""Reading tables as R, spreadsheets and people save them. What is ambiguous is refused, never guessed."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from simstudy.arrays import Array
from simstudy.errors import InputError, unknown
from simstudy.tables.cells import COMMA, MISSING, POINT, SIGNS, holds_several, is_number, is_text, is_value
from simstudy.tables.layout import SAMPLE, Row, find_layout, split_rows

MAX_BYTES = 2**30
_TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: this is not a regular file")
        if path.stat().st_size > limit:
            raise InputError(f"{path}: the file is larger than the limit of {limit // 2**20} MiB")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: this is not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8')"
        ) from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None


@dataclass(frozen=True)
class Table:
    """A table that is kept as text, so that its cells pass through as typed and a large one stays small."""

    path: Path
    data: bytes
    separator: str
    names: list[str]  # empty for a column that has none
    first_line: int  # of the rows below the header

    def rows(self) -> Iterator[Row]:
        width = len(self.names)
        for line, cells in split_rows(self.path, self.data, self.separator):
            if line < self.first_line:
                continue
            if len(cells) != width:
                if "".join(cells[width:]).strip() or (len(cells) < width and self.separator == " "):
                    raise InputError(
                        f"{self.path}, line {line}: the row has {len(cells)} cells, but the table has {width}"
                    )
                cells = (cells + [""] * width)[:width]
            yield line, cells

    def title(self, column: int) -> str:
        return self.names[column] or f"column_{column + 1}"

    def find(self, name: str) -> int:
        """The column of this name (in any letter case, if that is not ambiguous), or of this position from 1."""
        titles = [self.title(column) for column in range(len(self.names))]
        for fold in (str, str.casefold):
            matches = [column for column, title in enumerate(titles) if fold(title.strip()) == fold(name.strip())]
            if len(matches) > 1:
                raise InputError(f"{self.path}: {len(matches)} columns are named {name!r}; give its position, from 1")
            if matches:
                return matches[0]
        if name.isdecimal() and 1 <= int(name) <= len(titles):
            return int(name) - 1
        raise InputError(f"{self.path}: {unknown('column', name, titles)}")

    def numeric_columns(self) -> list[int]:
        """The columns that are mostly numbers, but not row names or identifiers such as 007."""
        sample = [cells for _, cells in islice(self.rows(), SAMPLE)]
        found = []
        for column, cells in enumerate(zip(*sample, strict=True)):
            numbers, words = sum(map(is_value, cells)), sum(is_text(cell) and not is_value(cell) for cell in cells)
            padded = len(self.names) > 1 and any(re.fullmatch(r"0\d+", cell) for cell in cells)
            row_names = column == 0 and not self.names[0] and any(self.names)
            if numbers and numbers >= words and not padded and not row_names:
                found.append(column)
        return found

    def numbers(self, *columns: int) -> Array:
        """One row for each of these columns, with NaN where a value is missing."""
        texts: list[list[str]] = [[] for _ in columns]
        for _, cells in self.rows():
            for text, column in zip(texts, columns, strict=True):
                text.append(cells[column])
        if cells[0].strip(" :").lower() in _TOTALS:
            raise self.fault(
                len(texts[0]) - 1, 0, ("looks like a summary of the other rows. Remove the row, or rename it")
            )
        marks = self._decimal_marks([cell for text in texts for cell in text[:SAMPLE]])
        return np.array([self._convert(text, column, marks) for text, column in zip(texts, columns, strict=True)])

    def fault(self, row: int, column: int, cause: str) -> InputError:
        line, cells = next(islice(self.rows(), row, None))
        return InputError(f"{self.path}, line {line}, column {self.title(column)!r}: {cells[column]!r:.60} {cause}")

    def _decimal_marks(self, cells: list[str]) -> str:
        """The decimal mark that most cells prove, or both marks if none does: then the second must not occur."""
        votes = [
            bool(POINT.fullmatch(cell)) - bool(COMMA.fullmatch(cell))
            for cell in (c.translate(SIGNS).strip() for c in cells)
        ]
        if any(votes):
            return "." if sum(votes) >= 0 else ","
        if self.separator != ";":
            return ".,"
        return ",." if any("." in cell for cell in cells) else ","

    def _convert(self, cells: list[str], column: int, marks: str) -> Array:
        pattern, point = (COMMA, ",") if marks[0] == "," else (POINT, ".")
        plain = str.maketrans({mark: "." if mark == point else None for mark in ".,' "})
        values = np.empty(len(cells))
        for row, cell in enumerate(cells):
            if point == "." and "_" not in cell:
                try:
                    values[row] = float(cell)
                    continue
                except ValueError:
                    pass
            text = cell.translate(SIGNS).strip()
            if text.lower() in MISSING:
                values[row] = math.nan
            elif not pattern.fullmatch(text):
                raise self.fault(
                    row, column, "has another decimal mark than the rest" if is_number(text) else "is not a number"
                )
            elif len(marks) == 2 and marks[1] in text:
                raise self.fault(
                    row, column, "could have a decimal mark or a thousands separator. Save it as a comma-separated file"
                )
            else:
                values[row] = float(text.translate(plain))
        return values


def read_table(path: Path) -> Table:
    text = read_text(path)
    if "\0" in text:
        raise InputError(f"{path}: this is not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8')")
    data = text.encode()
    return Table(path, data, *find_layout(path, data))


def read_matrix(path: Path) -> Array:
    """A table of finite numbers, without its header or columns of labels."""
    table = read_table(path)
    columns = table.numeric_columns()
    if not columns:
        raise InputError(f"{path}: the file has no column of numbers")
    columns = list(range(columns[0], len(table.names)))  # labels come first: text further right is a mistake
    for column, cell in enumerate(next(table.rows())[1][: columns[0]]):
        if not any(table.names) and (is_value(cell) or holds_several(cell) or not is_text(cell)):
            raise table.fault(0, column, "is neither a number nor a label. If it is a label, add a header line")
    values = table.numbers(*columns).T
    for row, column in np.argwhere(~np.isfinite(values))[:1]:
        raise table.fault(int(row), columns[column], "is missing or not finite")
    return np.ascontiguousarray(values)


def read_vector(path: Path) -> Array:
    """One column or one row of finite numbers."""
    values = read_matrix(path)
    if min(values.shape) > 1:
        raise InputError(
            f"{path}: expected one column or one row of numbers, but found {values.shape[0]} rows of {values.shape[1]}"
        )
    return values.ravel()
