"""Telling the header from titles and from data, by the rules in docs/real-data.md. An error's place is its line."""

import re
from collections.abc import Collection
from itertools import pairwise, zip_longest
from statistics import mode
from typing import NamedTuple

from simstudy.errors import InputError
from simstudy.tables.cells import is_number, is_value, is_word, lean

SAMPLE = 2000  # rows from which the layout is worked out


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def is_alone(self) -> bool:
        """Whether only its first cell holds anything."""
        return not "".join(self.cells[1:]).strip()

    @property
    def is_phrase(self) -> bool:
        return self.is_alone and " " in self.cells[0].strip()


class Top:
    """The top of a table. A workbook has no `separator`."""

    def __init__(self, rows: list[Row], separator: str, may_be_from_r: bool = False) -> None:
        self.separator = separator
        self.may_be_from_r = may_be_from_r
        body = [cells for _, cells in rows if any(map(is_value, cells))]
        if not body:
            raise InputError(f"there are no numbers in its first {len(rows)} rows" if rows else "it is empty")
        self.width = mode(map(len, reversed(body)))
        while not any("".join(cells[self.width - 1 :]).strip() for cells in body):
            self.width -= 1
        columns = list(zip_longest(*(cells[:50] for cells in body[-20:]), fillvalue=""))[: self.width]
        self.numeric = [k for k, cells in enumerate(columns) if lean(cells) > 0] or list(range(len(columns)))
        first = next(k for k, row in enumerate(rows) if row.cells is body[0])
        start = next((k for k, row in enumerate(rows) if self._has_values(row)), first)
        self.above = rows[:start]
        self.body = rows[start:]

    def _under_numbers(self, row: Row) -> list[str]:
        return [row.cells[k].strip() for k in self.numeric if k < len(row.cells)]

    def _has_values(self, row: Row) -> bool:
        own = self._under_numbers(row)
        is_full = len(row.cells) >= self.width and not re.match(r"# +[^\W\d]", row.cells[0])
        return is_full and any(map(is_value, own)) and lean(own) >= 0

    def header(self, asked: Collection[str]) -> tuple[list[str], int]:
        """Give the columns' names, empty where there are none, and the first line of the data.

        `asked` are the names of the columns that the user wants.
        """
        worded = [row for row in self.above if lean(self._under_numbers(row)) < 0 or self._lacks_corner(row)]
        headers = [row for row, below in zip_longest(worded, worded[1:]) if not self._is_title(row, below)]
        if headers or self._is_numeric_header(self.body[0], asked):
            return self._names([*headers, *self.body][0])
        gappy = [row for row in self.above if row not in worded and self._may_be_data(row)]
        return [""] * self.width, [*gappy, *self.body][0].line

    def _is_title(self, row: Row, below: Row | None) -> bool:
        """Say whether a row of words is a title. `below` is the next such row above the numbers, if there is one."""
        if below is None:
            is_sentence = self.separator == " " and len(row.cells) > self.width
            return self.width > 1 and (row.is_phrase or is_sentence or len(row.cells) == 1 < self.width - 1)
        stands_alone = row.is_phrase or (row.is_alone and self.width > 1)
        could_be_header = self.width > 1 and len(row.cells) == len(below.cells) and self.separator != " "
        is_set_apart = row.cells[0].startswith("#") or (below.line > row.line + 1 and not could_be_header)
        return stands_alone or is_set_apart or len(row.cells) > len(below.cells) >= self.width

    def _may_be_data(self, row: Row) -> bool:
        """Say whether a row above the first values, in a table with no header, could be data with gaps."""
        is_set_apart = row.cells[0].startswith("#") or self.body[0].line > self.above[-1].line + 1
        is_title = is_set_apart or (row.is_phrase and len(row.cells) == 1)
        return not (is_title and is_word(row.cells[0]))

    def _lacks_corner(self, row: Row) -> bool:
        """Say whether it is a header from R's write.table, which has no cell above the row names."""
        labels = [cells[0] for _, cells in self.body]
        are_numbers = all(map(str.isdecimal, labels)) and ("1" in labels or _rises(labels))
        are_names = are_numbers or 0 not in self.numeric
        return self.may_be_from_r and are_names and len(row.cells) == self.width - 1 and all(map(is_word, row.cells))

    def _names(self, header: Row) -> tuple[list[str], int]:
        names = [name.strip() for name in header.cells]
        if self._lacks_corner(header):
            names.insert(0, "")
        while len(names) > self.width and not names[-1]:
            names.pop()
        if len(names) < self.width:
            raise InputError(f"the header has {len(names)} names, but the rows have {self.width} cells", (header.line,))
        return names, next(row.line for row in self.above + self.body if row.line > header.line)

    def _is_numeric_header(self, row: Row, asked: Collection[str]) -> bool:
        """Say whether a first row of numbers is a header of years, or pandas' 0, 1, 2. Refuse one that may be."""
        own = self._under_numbers(row)
        below = [cell for other in self.body[1:] for cell in self._under_numbers(other)[:1] if is_number(cell)]
        if not below:
            return False
        if any(name in row.cells and not self._is_position(name) for name in asked):
            return True
        if all(map(_is_year, own)) and not any(map(_is_year, below)):
            is_header = _are_consecutive(own)
        elif self._may_be_from_pandas(row, own, below):
            is_header = not row.cells[0] or (bool(self.separator) and _are_from_pandas(below))
        else:
            return False
        if not is_header:
            raise InputError(f"{own[0]} could be a heading or a value. Give the table a header of words", (row.line,))
        return True

    def _is_position(self, name: str) -> bool:
        """Say whether what a user asked for may be a column's number."""
        return name.isdecimal() and int(name) <= self.width

    def _may_be_from_pandas(self, row: Row, own: list[str], below: list[str]) -> bool:
        """Say whether a row counts 0, 1, 2, and stands out: by an empty corner, its length, or fractions below it."""
        filled = [cell for cell in own if cell]
        if filled != [str(k) for k in range(len(filled))]:
            return False
        is_fraction = [bool(re.search("[.,e]", cell)) for cell in below]
        has_fractions = all(is_fraction) if self.separator else any(is_fraction)  # a workbook drops a final .0
        return not row.cells[0] or len(own) > 2 or has_fractions


def _are_consecutive(cells: list[str]) -> bool:
    """Say whether there are several whole numbers, each 1 more than the last."""
    return {int(second) - int(first) for first, second in pairwise(cells)} == {1}


def _are_from_pandas(cells: list[str]) -> bool:
    """Say whether they are floats in Python's own digits (R and Excel write 15), and no grid that goes on from 0."""
    if not all(re.fullmatch(r"-?\d+(\.\d+)?(e[-+]\d+)?", cell) and cell == repr(float(cell)) for cell in cells):
        return False
    return any(re.search(r"[1-9](\.?\d){15}", cell) for cell in cells) and not _rises(["0", *cells])


def _rises(cells: list[str]) -> bool:
    return all(float(first) < float(second) for first, second in pairwise(cells))


def _is_year(cell: str) -> bool:
    return bool(re.fullmatch(r"(19|20)\d\d", cell))
