"""Where a user's numbers came from, so that rows can be named and faults placed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from simstudy.arrays import Mask
from simstudy.errors import InputError
from simstudy.tables.table import Table


class Role(StrEnum):
    """What a column of numbers is to the analysis."""

    X = "x"
    SE = "se"
    VARIANCE = "variance"
    LOWER = "lower"
    UPPER = "upper"
    DF = "t_df"


@dataclass(frozen=True)
class Origin:
    """A table, or else arrays."""

    table: Table | None = None
    columns: dict[Role, int] = field(default_factory=dict)
    frame: pd.DataFrame | None = None  # that the table was made from
    path: Path | None = None  # of the table's file
    index: Any = None  # of a pandas Series

    @property
    def title(self) -> str:
        """The table's name, without its folder. Empty for arrays."""
        source = self.table.source if self.table else ""
        return source.replace(str(self.path), self.path.name, 1) if self.path else source

    def heading(self, role: Role) -> str:
        """Give a column's heading, which is empty if it has none."""
        return self.table.names[self.columns[role]].strip() if self.table and role in self.columns else ""

    def mention(self, role: Role) -> str:
        return repr(self.table.title(self.columns[role])) if self.table and role in self.columns else str(role)

    def refusal(self, role: Role, cause: str) -> InputError:
        """Give an error about a whole column."""
        place = f"{self.table.source}, column {self.mention(role)}" if self.table and role in self.columns else role
        return InputError(f"{place}: {cause}")

    def refuse_any(self, is_wrong: Mask, role: Role, cause: str) -> None:
        """Raise an error about the first cell that is wrong, if any is."""
        if not is_wrong.any():
            return
        row = int(is_wrong.argmax())
        if self.table and role in self.columns:
            raise self.table.fault(row, self.columns[role], cause)
        raise InputError(f"{role}[{row}] {cause}")

    @cached_property
    def name_column(self) -> int | None:
        """The column of text that best tells the rows apart, or else a first column of whole numbers that does."""
        table = self.table
        if table is None:
            return None
        free = [k for k in range(len(table.names)) if k not in self.columns.values()]
        shares = {k: len(set(table.top(k)) - {"", None}) / len(table.top(k)) for k in free}
        texts = [k for k in free if shares[k] > 0.5 and not table.is_numeric(k)]
        is_numbered = shares.get(0) == 1 and all(cell.strip().isdecimal() for cell in table.top(0))
        return max(texts, key=shares.__getitem__, default=0 if is_numbered else None)

    def names(self, rows: Sequence[int]) -> list[str]:
        """Name some rows: by their label, or else by their number from 1."""
        if self.table and self.name_column is not None:
            labels = [self.table.column(self.name_column)[row].as_py() for row in rows]
            if self.table.is_numeric(self.name_column):
                labels = [f"{self.table.title(self.name_column)} {label}" for label in labels]
        elif self.index is not None and not isinstance(self.index, pd.RangeIndex):
            labels = [str(self.index[row]) for row in rows]
        else:
            labels = [""] * len(rows)
        return [" ".join((label or "").split()) or f"row {row + 1}" for label, row in zip(labels, rows, strict=True)]


def shortened(name: str, most: int) -> str:
    """Cut the middle out of a long name, since its end often has a year or a number."""
    tail = most // 3
    return name if len(name) <= most else f"{name[: most - tail - 1]}\N{HORIZONTAL ELLIPSIS}{name[-tail:]}"
