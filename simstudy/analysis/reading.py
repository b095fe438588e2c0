"""Finding a user's numbers: in the columns of a table, or in arrays."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from simstudy.analysis.covariates import Column, as_levels, columns_of
from simstudy.analysis.origin import Origin, Role
from simstudy.arrays import Array, as_vector, check_aligned
from simstudy.errors import InputError
from simstudy.tables.formats import with_row_names
from simstudy.tables.reading import read_table
from simstudy.tables.table import Table


class Found(NamedTuple):
    """Numbers as they were given, of which nothing has been made yet."""

    given: dict[Role, Array]
    covariates: dict[str, Column]
    origin: Origin

    def with_array(self, role: Role, values: Any) -> "Found":
        """Add one number for every row, or one for each."""
        if values is None:
            return self
        size = self.given[Role.X].size
        vector = as_vector(_unmasked(values), role, finite=False)
        if vector.size not in (1, size):
            raise InputError(f"{role} must be one number, or one for each of the {size} values, but has {vector.size}")
        return self._replace(given=self.given | {role: vector + np.zeros(size)})


def in_arrays(x: ArrayLike, se: ArrayLike | None, df: ArrayLike | None, covariates: Any) -> Found:
    if isinstance(df, str) or isinstance(covariates, str):
        raise InputError("names of columns go with a table. With an array, give `t_df` and `covariates` as arrays")
    for other in (se, df):
        check_aligned(x, other)
    index = x.index if isinstance(x, pd.Series) else None
    if index is not None and isinstance(covariates, pd.DataFrame | pd.Series) and not index.equals(covariates.index):
        raise InputError("x and the covariates have different indexes. Align them first")
    columns = {} if covariates is None else columns_of(covariates)
    found = Found({Role.X: as_vector(_unmasked(x), "x", finite=False)}, columns, Origin(index=index))
    return found.with_array(Role.SE, se).with_array(Role.DF, df)


def in_table(
    source: Path | pd.DataFrame, names: dict[Role, str], covariates: Sequence[str], sheet: str | None
) -> Found:
    """Read the columns of these names. Without a name, the values are the only column of numbers that is left."""
    _check_roles(names)
    path = source if isinstance(source, Path) else None
    frame = None if isinstance(source, Path) else source
    table = read_table(source if frame is None else with_row_names(frame), sheet, [*names.values(), *covariates])
    columns = {role: _column_named(name, table, frame) for role, name in names.items()}
    others = [_column_named(name, table, frame) for name in covariates]
    taken = [*columns.values(), *others]
    for column in taken:
        if taken.count(column) > 1:
            raise InputError(f"{table.source}: the column {table.title(column)!r} is named for two purposes")
    if Role.X not in columns:
        columns[Role.X] = _only_column_left(table, taken)
    numeric = [*columns.values(), *filter(table.is_numeric, others)]
    numbers = dict(zip(numeric, table.numbers(*numeric), strict=True))
    given = {role: numbers[column] for role, column in columns.items()}
    if Role.X not in names and len(table.names) > 1 and _counts_rows(given[Role.X]):
        raise InputError(f"{table.source}: its only column of numbers counts the rows. Name the values with --column")
    read = {table.title(k): numbers[k] if k in numbers else as_levels(table.column(k).to_pandas()) for k in others}
    return Found(given, read, Origin(table, columns, frame, path))


def _check_roles(names: dict[Role, str]) -> None:
    if (Role.LOWER in names) != (Role.UPPER in names):
        raise InputError("give both --lower-column and --upper-column")
    if len(names.keys() & {Role.SE, Role.VARIANCE, Role.LOWER}) > 1:
        raise InputError("give only one of --se-column, --variance-column and the two limits")


def _column_named(name: str, table: Table, frame: pd.DataFrame | None) -> int:
    """Find a column. A position among a DataFrame's columns does not count its index, which its table may have."""
    if frame is not None and name.isdecimal() and name not in table.names and name != "0":
        name = str(int(name) + len(table.names) - len(frame.columns))
    return table.find(name)


def _only_column_left(table: Table, taken: list[int]) -> int:
    width = len(table.names)
    found = [k for k in range(width) if k not in taken and (width == 1 or table.is_numeric(k))]
    if len(found) != 1:
        titles = ", ".join(map(table.title, found[:20]))
        cause = f"several columns hold numbers ({titles})" if found else "no column is left that holds numbers"
        advice = "Name the values with --column, and any standard errors with --se-column"
        raise InputError(f"{table.source}: {cause}. {advice}")
    return found[0]


def _counts_rows(values: Array) -> bool:
    return values.size > 1 and bool((np.diff(values) == 1).all())


def _unmasked(values: Any) -> Any:
    return values.to_numpy(na_value=np.nan) if isinstance(values, pd.Series) and values.hasnans else values
