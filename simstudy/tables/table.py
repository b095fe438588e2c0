"""A table as cells of text, so that identifiers pass through as typed, and the numbers in it."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from simstudy.arrays import Array
from simstudy.errors import InputError, unknown
from simstudy.tables.cells import MISSING, NUMBER, SIGNS, is_number, is_value, lean
from simstudy.tables.layout import SAMPLE, Row

_TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")
# The pooled rows of a meta-analysis, such as "Total (95% CI)" and "Random effects model"
_POOLED = re.compile(
    r"(sub-?total|total(?= \()|overall|pooled|all studies|(random|fixed|common)[ -]effects?|(re|fe)(?= model))"
    r"( (effects?|estimate|model|result))?( \(.*\))?"
)
_MOST_POOLED = 500  # rows in a table in which those are looked for


@dataclass(frozen=True)
class Table:
    source: str  # as messages name it
    names: list[str]  # empty for a column that has none
    cells: pa.ChunkedArray  # one column after another
    lines: Sequence[int]  # of each row
    separator: str = ""

    @classmethod
    def of_columns(
        cls, source: str, names: list[str], columns: list[pa.ChunkedArray], lines: Sequence[int], separator: str = ""
    ) -> "Table":
        chunks = [chunk for column in columns for chunk in column.chunks]
        return cls(source, names, pa.chunked_array(chunks, pa.string()), lines, separator)

    @classmethod
    def of_rows(cls, source: str, names: list[str], rows: Iterator[Row], separator: str = "") -> "Table":
        """Gather rows, of which short ones end in missing values. An error's place is its line."""
        width = len(names)
        lines: list[int] = []
        chunks = []
        while chunk := list(islice(rows, 1 + 100_000 // width)):
            for line, cells in chunk:
                if len(cells) != width and ("".join(cells[width:]).strip() or separator == " "):
                    raise InputError(f"the row has {len(cells)} cells, but the table has {width}", (line,))
                lines.append(line)
                cells[width:] = [""] * (width - len(cells))
            chunks.append(pa.array([cell for row in chunk for cell in row.cells], pa.string()))
        by_columns = np.arange(len(lines) * width).reshape(-1, width).T.ravel()
        return cls(source, names, pa.chunked_array(chunks).take(by_columns), lines, separator)

    def column(self, column: int) -> pa.ChunkedArray:
        return self.cells.slice(column * len(self.lines), len(self.lines))

    def top(self, column: int) -> list[str]:
        """Give the first cells of a column, which are enough to tell its kind."""
        return list(self.column(column)[:SAMPLE].to_pylist())

    def title(self, column: int) -> str:
        return self.names[column] or f"column_{column + 1}"

    def find(self, name: str) -> int:
        """Give the column of this name (in any letter case, if that is not ambiguous), or of this position from 1."""
        try:
            return find_name("column", name, [self.title(column) for column in range(len(self.names))])
        except InputError as error:
            raise InputError(f"{self.source}: {error}") from None

    def is_numeric(self, column: int) -> bool:
        """Say whether a column is mostly numbers, and not row names or identifiers such as 007."""
        cells = self.top(column)
        is_padded = len(self.names) > 1 and any(re.fullmatch(r"0\d+", cell) for cell in cells)
        is_row_names = column == 0 and not self.names[0] and any(self.names)
        return any(map(is_value, cells)) and lean(cells) >= 0 and not is_padded and not is_row_names

    def fault(self, row: int, column: int, cause: str) -> InputError:
        cell = self.column(column)[row].as_py()
        return InputError(f"{self.source}, line {self.lines[row]}, column {self.title(column)!r}: {cell!r:.60} {cause}")

    def _check_no_summaries(self) -> None:
        rows = range(len(self.lines))
        for row, column in product(rows if len(rows) <= _MOST_POOLED else rows[-3:], range(len(self.names))[:2]):
            label = self.column(column)[row].as_py().strip(" :").lower()
            is_summary = (label in _TOTALS and row in rows[-3:]) or _POOLED.fullmatch(label)
            if is_summary and not (column and self.column(0)[row].as_py()):
                raise self.fault(row, column, "looks like a summary of the other rows. Remove the row, or rename it")

    def numbers(self, *columns: int) -> Array:
        """Give a row for each of these columns, with NaN where a value is missing."""
        height = len(self.lines)
        self._check_no_summaries()
        runs = np.split(columns, np.flatnonzero(np.diff(columns) != 1) + 1)
        parts = [self.cells.slice(run[0] * height, len(run) * height) for run in runs]
        cells = pa.chunked_array([chunk for part in parts for chunk in part.chunks])
        if self.separator != ";":
            with suppress(pa.ArrowInvalid):
                return _floats(cells).reshape(-1, height)
        cells = _tidied(cells)
        mark, problems = _decimal_mark(cells, self.separator)
        for is_wrong, cause in problems:
            if (position := pc.index(is_wrong, True).as_py()) >= 0:
                raise self.fault(position % height, columns[position // height], cause(cells[position].as_py()))
        for other in ".,' ".replace(mark, ""):
            cells = pc.replace_substring(cells, other, "")
        return _floats(pc.replace_substring(cells, mark, ".")).reshape(-1, height)


def find_name(kind: str, name: str, names: list[str]) -> int:
    for fold in (str, str.casefold):
        matches = [k for k, other in enumerate(names) if fold(other.strip()) == fold(name.strip())]
        if len(matches) > 1:
            raise InputError(f"{len(matches)} {kind}s are named {name!r}; give its position, from 1")
        if matches:
            return matches[0]
    if name.isdecimal() and 1 <= int(name) <= len(names):
        return int(name) - 1
    raise InputError(unknown(kind, name, names))


def _floats(cells: pa.ChunkedArray) -> Array:
    return np.array(cells.cast(pa.float64()))


def _tidied(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Give the cells with plain signs and no spaces around them, and null where a value is missing."""
    for sign, plain in SIGNS.items() if not pc.all(pc.string_is_ascii(cells)).as_py() else ():
        cells = pc.replace_substring(cells, sign, plain)
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.is_in(pc.ascii_lower(cells), pa.array(MISSING)), None, cells)


_Cause = Callable[[str], str]  # says what is wrong with a cell


def _why_no_number(cell: str) -> str:
    if is_number(cell):
        return "has another decimal mark than the rest"
    if "%" in cell:
        return "is not a number. Remove the per cent signs, from the values and their errors alike"
    if cell.startswith(("<", ">")):
        return "is not a number, but a bound. Give the number itself"
    return "is not a number"


def _decimal_mark(cells: pa.ChunkedArray, separator: str) -> tuple[str, list[tuple[pa.ChunkedArray, _Cause]]]:
    """Give the mark under which more cells are numbers, and which cells are wrong, for each cause."""
    usual, other = ",." if separator == ";" else ".,"
    fits = {mark: pc.match_substring_regex(cells, pattern) for mark, pattern in NUMBER.items()}
    lead = pc.sum(fits[usual], min_count=0).as_py() - pc.sum(fits[other], min_count=0).as_py()
    mark = usual if lead >= 0 else other
    problems: list[tuple[pa.ChunkedArray, _Cause]] = [(pc.invert(fits[mark]), _why_no_number)]
    if lead == 0:
        doubt = "could have a decimal mark or a thousands separator. Write it with a decimal point only"
        problems.append((pc.match_substring(cells, other), lambda _: doubt))
    return mark, problems
