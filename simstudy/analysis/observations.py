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
from simstudy.tables import Table, read_table

MOST_Z = 1e12


@dataclass(frozen=True)
class Observations:
    """NaN marks a missing value. `se` is None if none was given, and then it is 1."""

    x: Array
    se: Array | None
    table: Table | None = None
    columns: tuple[int, ...] = ()  # of the table, that x and se came from
    index: Any = None  # of a pandas Series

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
    def read(cls, path: Path, column: str | None, se_column: str | None) -> "Observations":
        table = read_table(path)
        se = [] if se_column is None else [table.find(se_column)]
        candidates = (
            [table.find(column)] if column is not None else table.numeric_columns() if len(table.names) > 1 else [0]
        )
        candidates = [candidate for candidate in candidates if candidate not in se]
        if len(candidates) != 1:
            titles = ", ".join(map(table.title, candidates[:20]))
            cause = f"several columns hold numbers ({titles})" if candidates else "no column is left that holds numbers"
            raise InputError(
                f"{path}: {cause}. Name the values with --column, and any standard errors with --se-column"
            )
        columns = (*candidates, *se)
        values = table.numbers(*columns)
        if (
            column is None
            and len(table.names) > 1
            and np.array_equal(np.diff(values[0]), np.ones(max(values[0].size - 1, 1)))
        ):
            raise InputError(f"{path}: its only column of numbers counts the rows. Name the values with --column")
        found = cls(values[0], values[1] if se else None, table, columns)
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
            raise InputError(f"{self.table.path if self.table else 'x'}: there are no values to analyse")
        return self

    @property
    def sds(self) -> Array:
        return np.ones_like(self.x) if self.se is None else self.se

    @property
    def description(self) -> str:
        """What was read, so that a reader can see at once if it is not what was meant."""
        errors = "" if self.se is not None else " Every standard error was taken to be 1."
        if self.table is None:
            return f"Rows: {self.x.size:,}.{errors}"
        if any(self.table.names) and not self.table.names[0]:
            errors += " The first column has no heading, and was taken for row names."
        values, *se = (repr(self.table.title(column)) for column in self.columns)
        source = f"{self.table.path.name}, from line {self.table.first_line}: the values in {values}"
        return (
            f"Read {self.x.size:,} rows of {source}{f', and their standard errors in {se[0]}' if se else ''}.{errors}"
        )


def _unmasked(values: Any) -> Any:
    return values.to_numpy(na_value=np.nan) if isinstance(values, pd.Series) and values.hasnans else values
