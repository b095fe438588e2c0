"""Telling the header from titles and from data, by the rules in docs/real-data.md.

An error's place is its line.
"""

import logging
import re
from collections.abc import Collection
from itertools import pairwise, zip_longest
from statistics import mode
from typing import NamedTuple

from simstudy.errors import InputError
from simstudy.tables.cells import is_number, is_value, is_word

SAMPLE = 200  # rows, and columns, from which the layout is worked out


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell.strip() for cell in self.cells if cell.strip()]

    @property
    def is_phrase(self) -> bool:
        return len(self.filled) == 1 and " " in self.filled[0]


class Layout:
    """The top of a table. A workbook has no `separator`. `asked` are the names of the columns that the user wants."""

    def __init__(self, rows: list[Row], separator: str, asked: Collection[str], may_be_from_r: bool = False) -> None:
        self.separator = separator
        self.asked = asked
        self.may_be_from_r = may_be_from_r
        body = [row.cells for row in rows if any(map(is_value, row.cells))][-20:]
        if not body:
            raise InputError("it holds no numbers" if rows else "it is empty")
        self.width = mode(map(len, reversed(body)))
        while not any("".join(cells[self.width - 1 :]).strip() for cells in body):
            self.width -= 1
        seen = min(self.width, SAMPLE)
        columns = zip(*(cells[:seen] for cells in body if len(cells) >= self.width), strict=True)
        self.numeric = [k for k, cells in enumerate(columns) if lean(cells) > 0] or list(range(seen))
        start = next((k for k, row in enumerate(rows) if self._is_full(row)), len(rows) - 1)
        self.above = rows[:start]
        self.body = rows[start:]

    def _under_numbers(self, row: Row) -> list[str]:
        return [row.cells[k].strip() for k in self.numeric if k < len(row.cells)]

    def _is_full(self, row: Row) -> bool:
        own = self._under_numbers(row)
        return len(row.cells) >= self.width and any(map(is_value, own)) and lean(own) >= 0

    def header(self) -> tuple[list[str], int]:
        """Give the columns' names, empty where there are none, and the first line of the data."""
        worded = [row for row in self.above if lean(self._under_numbers(row)) < 0 or self._lacks_corner(row)]
        for row, below in zip_longest(worded, worded[1:]):
            if not self._is_title(row, below):
                return self._names(row)
        if self._is_numeric_header(self.body[0]):
            return self._names(self.body[0])
        gappy = [row for row in self.above if row not in worded and self._may_be_data(row)]
        return [""] * self.width, [*gappy, *self.body][0].line

    def _is_title(self, row: Row, below: Row | None) -> bool:
        """Say whether a row of words is a title. `below` is the next such row above the numbers, if there is one."""
        if below is None:
            is_sentence = self.separator == " " and len(row.cells) > self.width
            return self.width > 1 and (row.is_phrase or is_sentence or len(row.cells) == 1 < self.width - 1)
        is_set_apart = row.cells[0].startswith("#") or below.line > row.line + 1
        fits_worse = len(row.filled) < len(below.filled) or len(row.cells) > len(below.cells) >= self.width
        return row.is_phrase or is_set_apart or fits_worse

    def _may_be_data(self, row: Row) -> bool:
        """Say whether a row above the first full one, in a table with no header, could be data with gaps."""
        is_set_apart = row.cells[0].startswith("#") or self.body[0].line > self.above[-1].line + 1
        is_title = is_set_apart or (row.is_phrase and len(row.cells) == 1)
        return not (is_title and any(map(is_word, row.cells)))

    def _lacks_corner(self, row: Row) -> bool:
        """Say whether it is a header from R's write.table, which has no cell above the row names."""
        labels = [cells[0] for _, cells in self.body]
        do_count = all(map(str.isdecimal, labels)) and all(int(a) < int(b) for a, b in pairwise(labels))
        is_short = len(row.cells) == self.width - 1 and all(map(is_word, row.cells))
        return self.may_be_from_r and is_short and (do_count or 0 not in self.numeric)

    def _names(self, header: Row) -> tuple[list[str], int]:
        names = [name.strip() for name in header.cells]
        while len(names) > self.width and not names[-1]:
            names.pop()
        if self._lacks_corner(header):
            names.insert(0, "")
        if len(names) < self.width:
            raise InputError(f"the header has {len(names)} names, but the rows have {self.width} cells", (header.line,))
        return names, next(row.line for row in self.above + self.body if row.line > header.line)

    def _is_numeric_header(self, row: Row) -> bool:
        """Say whether a first row of numbers is a header. One that could be either is refused."""
        below = [cell for other in self.body[1:] for cell in self._under_numbers(other) if is_number(cell)]
        if not below:
            return False
        counting = [str(k) for k in range(len(row.cells))]
        is_asked = any(name in row.cells and name not in [*counting, str(self.width)] for name in self.asked)
        if is_asked or row.cells == ["", *counting[:-1]]:
            return True
        are_floats = all(re.fullmatch(r"-?(\d+\.\d*[1-9]|\d+\.0|\d(\.\d+)?e[-+]\d+)", cell) for cell in below)
        if row.cells == counting and are_floats and self.separator and _are_from_pandas(below):
            logging.getLogger("simstudy").warning("The 0 on line %s was taken for a heading from pandas", row.line)
            return True
        own = self._under_numbers(row)
        are_years = all(map(_is_year, own)) and not any(map(_is_year, below))
        if are_years and {int(b) - int(a) for a, b in pairwise(own)} == {1}:
            return True
        if are_years or (row.cells == counting and (are_floats or self.width > 2)):
            raise InputError(f"{own[0]} could be a heading or a value. Give the table a header of words", (row.line,))
        return False


def lean(cells: Collection[str]) -> int:
    """Count the values less the words."""
    return sum(map(is_value, cells)) - sum(map(is_word, cells))


def _are_from_pandas(cells: list[str]) -> bool:
    """Say whether a 0 above these numbers would have been written 0.0, and begins no typed list such as 0, 0.5, 1.0."""
    is_rising = all(a < b for a, b in pairwise([0.0, *map(float, cells)]))
    return not is_rising and any(cell.endswith(".0") or len(cell) > 16 for cell in cells)


def _is_year(cell: str) -> bool:
    return bool(re.fullmatch(r"(19|20)\d\d", cell))
