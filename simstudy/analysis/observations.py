"""A user's values and standard errors, from a file or from arrays, and their way back out beside the estimates."""

import csv
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy
from numpy.typing import ArrayLike

from simstudy.arrays import Array, as_vector, check_aligned
from simstudy.errors import InputError
from simstudy.tables import Table, as_text, read_table

MOST_Z = 1e12
_CHUNK = 20_000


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
        values, *se = (repr(self.table.title(column)) for column in self.columns)
        source = f"{self.table.path.name}, from line {self.table.first_line}: the values in {values}"
        return (
            f"Read {self.x.size:,} rows of {source}{f', and their standard errors in {se[0]}' if se else ''}.{errors}"
        )

    def titles(self, ours: list[str]) -> list[str]:
        """The input's column names. Any that is one of `ours`, or is repeated, gets a prefix."""
        own = dict(
            zip(self.columns if self.table else range(2), ("x", "se")[: 1 + (self.se is not None)], strict=False)
        )
        names = (
            [name or own.get(k) or self.table.title(k) for k, name in enumerate(self.table.names)]
            if self.table
            else own.values()
        )
        taken, titles = set(ours), []
        for name in names:
            while name in taken:
                name = f"input_{name}"
            taken.add(name)
            titles.append(name)
        return titles

    def beside(self, estimates: pd.DataFrame) -> pd.DataFrame:
        """The input's columns, then the estimates. Columns that were not analysed stay text."""
        numbers = dict(zip(self.columns or range(2), (self.x, self.se), strict=False))
        cells = list(zip(*(cells for _, cells in self.table.rows()), strict=True)) if self.table else []
        columns = {
            name: numbers[k] if k in numbers else cells[k] for k, name in enumerate(self.titles(list(estimates)))
        }
        frame = pd.concat([pd.DataFrame(columns), estimates], axis=1)
        return frame if self.index is None else frame.set_axis(self.index)

    def rows(self, chosen: list[int]) -> pd.DataFrame:
        """A few of the input's rows, as typed."""
        if self.table is None:
            return pd.DataFrame(
                {"row": chosen if self.index is None else self.index[chosen].astype(str), "x": self.x[chosen]}
            )
        wanted = set(chosen)
        found = {
            k: cells
            for k, (_, cells) in enumerate(islice(self.table.rows(), max(chosen, default=0) + 1))
            if k in wanted
        }
        return pd.DataFrame([found[k] for k in chosen], columns=self.titles([]), dtype=object)

    def write_beside(self, estimates: pd.DataFrame, path: Path) -> None:
        """A chunk at a time, so that a large table never stands in memory as cells."""
        given = (self.x,) if self.se is None else (self.x, self.se)
        source = (cells for _, cells in self.table.rows()) if self.table else ([""] * len(given) for _ in self.x)
        with open(path, "w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow([*map(as_text, self.titles(list(estimates))), *estimates])
            for start in range(0, len(estimates), _CHUNK):
                part = slice(start, start + _CHUNK)
                typed = list(zip(*islice(source, _CHUNK), strict=True))
                numbers = {
                    k: _cells(pd.Series(values[part]))
                    for k, values in zip(self.columns or range(2), given, strict=False)
                }
                inputs = [
                    map(_number, cells, numbers[k]) if k in numbers else map(as_text, cells)
                    for k, cells in enumerate(typed)
                ]
                writer.writerows(zip(*inputs, *(_cells(estimates[name].iloc[part]) for name in estimates), strict=True))


def _unmasked(values: Any) -> Any:
    return values.to_numpy(na_value=np.nan) if isinstance(values, pd.Series) and values.hasnans else values


def _cells(values: "pd.Series[Any]") -> list[Any]:
    return list(values.to_numpy(object, na_value=None) if values.hasnans else values.tolist())


def _number(typed: str, value: float | None) -> Any:
    """As it was typed, unless that needs a decimal comma or the like to be read."""
    return (
        typed
        if value is not None
        and typed.isascii()
        and typed.removeprefix("-").replace(".", "", 1).isdigit()
        and float(typed) == value
        else value
    )


def t_to_z(t: Array, df: float) -> Array:
    """The z with the same tail probability. It works from the log of the smaller tail, so that z stays finite."""
    size = np.abs(t)
    with np.errstate(all="ignore"):
        log_tail = np.log(scipy.special.stdtr(df, -size))
        log_density = -scipy.special.betaln(0.5, df / 2) - 0.5 * np.log(df) - (df + 1) / 2 * np.log1p(size**2 / df)
        far = (
            log_density + np.log((df + size**2) / (df * size)) - df / ((df + 2) * size**2)
        )  # where the tail underflows
    return np.asarray(np.sign(t) * np.abs(scipy.special.ndtri_exp(np.where(log_tail < -680, far, log_tail))))
