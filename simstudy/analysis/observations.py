"""A user's values and standard errors, from a file or from arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from simstudy.arrays import Array, as_vector, check_aligned
from simstudy.errors import InputError
from simstudy.tables.formats import with_row_names
from simstudy.tables.reading import read_table
from simstudy.tables.table import Table

MOST_Z = 1e12


@dataclass(frozen=True)
class Observations:
    """NaN marks a missing value. `se` is None if none was given, and then it is 1."""

    x: Array
    se: Array | None
    table: Table | None = None
    columns: tuple[int, ...] = ()  # of the table, that x and se came from
    index: Any = None  # of a pandas Series
    frame: pd.DataFrame | None = None  # that the table was made from
    path: Path | None = None  # of the table's file

    @classmethod
    def of(cls, x: ArrayLike, se: ArrayLike | None) -> "Observations":
        check_aligned(x, se)
        values = as_vector(_unmasked(x), "x", finite=False)
        sds = None if se is None else as_vector(_unmasked(se), "se", finite=False)
        if sds is not None and sds.size not in (1, values.size):
            raise InputError(f"se must be one number, or one for each of the {values.size} values, but has {sds.size}")
        found = cls(
            values,
            None if sds is None else sds + np.zeros_like(values),
            index=x.index if isinstance(x, pd.Series) else None,
        )
        return found._checked(lambda row, k, cause: InputError(f"{('x', 'se')[k]}[{row}] {cause}"))

    @classmethod
    def read(
        cls, source: Path | pd.DataFrame, column: str | None, se_column: str | None, sheet: str | None
    ) -> "Observations":
        asked = [name for name in (column, se_column) if name]
        table = read_table(source if isinstance(source, Path) else with_row_names(source), sheet, asked)
        if not isinstance(source, Path):
            column, se_column = (_past_index(name, source, table) for name in (column, se_column))
        se = [] if se_column is None else [table.find(se_column)]
        columns = (_values_column(table, column, se), *se)
        values = table.numbers(*columns)
        counts_rows = values[0].size > 1 and (np.diff(values[0]) == 1).all()
        if counts_rows and column is None and len(table.names) > 1:
            raise InputError(
                f"{table.source}: its only column of numbers counts the rows. Name the values with --column"
            )
        found = cls(
            x=values[0],
            se=values[1] if se else None,
            table=table,
            columns=columns,
            frame=None if isinstance(source, Path) else source,
            path=source if isinstance(source, Path) else None,
        )
        return found._checked(lambda row, k, cause: table.fault(row, columns[k], cause))

    def _checked(self, fault: Callable[[int, int, str], InputError]) -> "Observations":
        se = self.sds
        with np.errstate(all="ignore"):
            problems = (
                (np.abs(self.x) > 1e120, 0, "is infinite, or too large"),
                (se < 0, 1, "is negative, and a standard error cannot be"),
                ((se > 0) & (se < 1e-120) | (se > 1e120) & (se < np.inf), 1, "is outside 1e-120 to 1e120"),
                ((se > 0) & (np.abs(self.x / se) > MOST_Z), 0, f"is more than {MOST_Z:g} standard errors from 0"),
            )
        for wrong, which, cause in problems:
            if wrong.any():
                raise fault(int(wrong.argmax()), which, cause)
        if np.isnan(self.x + 0 * np.minimum(se, 1)).all():
            raise InputError(f"{self.table.source if self.table else 'x'}: there are no values to analyse")
        return self

    @property
    def sds(self) -> Array:
        return np.ones_like(self.x) if self.se is None else self.se

    @property
    def title(self) -> str:
        """The table's name, without its folder. Empty for arrays."""
        source = self.table.source if self.table else ""
        return source.replace(str(self.path), self.path.name, 1) if self.path else source

    @property
    def description(self) -> str:
        """What was read, so that a reader can see at once if it is not what was meant."""
        errors = "" if self.se is not None else " Every standard error was taken to be 1."
        if self.table is None:
            return f"Rows: {self.x.size:,}.{errors}"
        if self.path and any(self.table.names) and not self.table.names[0]:
            errors += " The first column has no heading, and was taken for row names."
        values, *se = (repr(self.table.title(column)) for column in self.columns)
        start = f", from line {self.table.lines[0]}" if self.path else ""
        source = f"{self.title}{start}: the values in {values}"
        return (
            f"Read {self.x.size:,} rows of {source}{f', and their standard errors in {se[0]}' if se else ''}.{errors}"
        )


def _past_index(name: str | None, frame: pd.DataFrame, table: Table) -> str | None:
    """Turn a position among a DataFrame's columns into one in its table, which may begin with the index."""
    if name is None or not name.isdecimal() or name in table.names or name == "0":
        return name
    return str(int(name) + len(table.names) - len(frame.columns))


def _values_column(table: Table, name: str | None, taken: list[int]) -> int:
    """Give the column of this name or, without a name, the only column of numbers that is not taken."""
    if name is not None:
        found = [table.find(name)]
    else:
        found = [k for k in range(len(table.names)) if len(table.names) == 1 or table.is_numeric(k)]
    found = [column for column in found if column not in taken]
    if len(found) != 1:
        titles = ", ".join(map(table.title, found[:20]))
        cause = f"several columns hold numbers ({titles})" if found else "no column is left that holds numbers"
        advice = "Name the values with --column, and any standard errors with --se-column"
        raise InputError(f"{table.source}: {cause}. {advice}")
    return found[0]


def _unmasked(values: Any) -> Any:
    return values.to_numpy(na_value=np.nan) if isinstance(values, pd.Series) and values.hasnans else values
