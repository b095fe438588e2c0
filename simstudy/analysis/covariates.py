"""A user's columns on which the effects may depend, as numbers."""

import unicodedata
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy

from simstudy.arrays import Array
from simstudy.errors import InputError
from simstudy.tables.cells import MISSING

MOST_TERMS = 12
_MOST_SPELLINGS = 1000
Column = Array | pd.Categorical  # NaN is missing


class Term(NamedTuple):
    """One number that a covariate gives each row: its value, or else whether it is this `level` of it."""

    name: str
    level: str | None = None
    baseline: str | None = None  # the commonest level, which has no term


class Covariates(NamedTuple):
    terms: list[Term]
    values: Array  # a row for each term, with NaN where the covariate is missing

    @classmethod
    def of(cls, columns: Mapping[str, Column], size: int, terms: list[Term] | None = None) -> "Covariates":
        """Turn columns into numbers: for the terms of an earlier table, if those are given."""
        if terms is None:
            terms = [term for name, column in columns.items() for term in _terms_of(name, column)]
        if len(terms) > MOST_TERMS:
            counted = "counting one for each level of a column of text but the first"
            raise InputError(f"the covariates make {len(terms):,} terms, {counted}. The limit is {MOST_TERMS}")
        if absent := [term.name for term in terms if term.name not in columns]:
            raise InputError(f"the effects depend on the covariate {absent[0]!r}, so give it for these values too")
        for name, column in columns.items():
            _check(name, column, size, [term for term in terms if term.name == name])
        rows = [np.broadcast_to(_values_of(term, columns[term.name]), size) for term in terms]
        return cls(terms, np.array(rows).reshape(len(terms), size))

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(term.name for term in self.terms))


def as_levels(cells: "pd.Series[Any]") -> "pd.Categorical[Any]":
    """Read text as levels. Spellings that differ only in case, spaces or a last full stop are one: the commonest."""
    typed = pd.Categorical(cells.astype("string"))
    commonest_first = pd.Series(typed).value_counts().index[: _MOST_SPELLINGS + 1]
    if len(commonest_first) > _MOST_SPELLINGS:
        return typed
    levels: dict[str, str | None] = dict.fromkeys(set(MISSING) - {"none", "null"})
    spellings = {text: levels.setdefault(_folded(text), text.strip()) for text in commonest_first}
    return pd.Categorical(pd.Series(typed).astype(object).map(spellings))


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")


def columns_of(given: Any) -> dict[str, Column]:
    """Read covariates from Python: a DataFrame, a dict of columns, one column, or a matrix with a row for each x."""
    try:
        is_named = isinstance(given, Mapping)
        frame = pd.DataFrame({key: np.atleast_1d(each) for key, each in given.items()} if is_named else given)
    except (ValueError, TypeError) as error:
        raise InputError(f"covariates must be columns of one length, such as a DataFrame: {error}") from None
    columns: dict[str, Column] = {}
    for key, cells in frame.items():
        name = f"covariate {key + 1}" if isinstance(key, int) else str(key)
        is_numeric = pd.api.types.is_numeric_dtype(cells)
        columns[name] = cells.to_numpy(np.float64, na_value=np.nan) if is_numeric else as_levels(cells)
    return columns


def _terms_of(name: str, column: Column) -> list[Term]:
    if not isinstance(column, pd.Categorical):
        return [Term(name)]
    levels = pd.Series(column).value_counts(sort=False).sort_values(ascending=False, kind="stable").index.tolist()
    return [Term(name, level, levels[0]) for level in levels[1:]]


def _check(name: str, column: Column, size: int, terms: list[Term]) -> None:
    if len(column) not in (1, size):
        raise InputError(f"the covariate {name!r} has {len(column)} values, but there are {size} rows")
    is_text = isinstance(column, pd.Categorical)
    if any(is_text != (term.level is not None) for term in terms):
        raise InputError(f"the covariate {name!r} must hold {'numbers' if is_text else 'text'}, as it did in the data")
    if isinstance(column, pd.Categorical):
        known = {level for term in terms for level in (term.level, term.baseline)}
        if terms and (new := set(column.categories) - known):
            raise InputError(f"the covariate {name!r} had no level {min(new)!r} in the data")
    elif (np.abs(column) > 1e120).any():
        raise InputError(f"the covariate {name!r} is infinite, or too large, in row {np.nanargmax(np.abs(column)) + 1}")


def _values_of(term: Term, column: Column) -> Array:
    if isinstance(column, pd.Categorical):
        return np.where(column.isna(), np.nan, column == term.level)
    return column


def check_apart_from_noise(covariates: Covariates, x: Array, se: Array) -> None:
    """Refuse a covariate that was computed from the values. It would make noise look like knowledge of the effects."""
    if x.size < 10:
        return
    every = slice(None, None, x.size // 20_000 + 1)
    z = (x / se)[every]
    for term, values in zip(covariates.terms, covariates.values[:, every], strict=True):
        if np.ptp(values) > 0 and (_fits_noise(values, x[every], se[every]) or _follows(values, z)):
            raise InputError(
                f"the covariate {term.name!r} follows the values more closely than their noise allows, so it seems to "
                "be computed from them. Use only covariates that were known beforehand"
            )


def _fits_noise(values: Array, x: Array, se: Array) -> bool:
    """Say whether a line in the covariate leaves far less than the noise, where a constant would not."""
    design = np.column_stack([np.ones(x.size), (values - values.mean()) / values.std()]) * (se.min() / se)[:, None]
    z = x / se
    alone, with_it = (np.sum((z - part @ np.linalg.lstsq(part, z, None)[0]) ** 2) for part in (design[:, :1], design))
    return bool(with_it < min(alone, x.size) / 4 and scipy.special.chdtr(x.size - 2, with_it) < 1e-6)


def _follows(values: Array, z: Array) -> bool:
    """Say whether the covariate ranks the rows as z or |z| does, though those are mostly noise."""
    ranks = pd.DataFrame({"covariate": values, "z": z, "size": np.abs(z)}).rank().corr().to_numpy()
    return bool(np.median(np.abs(z - np.median(z))) < 3 and np.any(np.abs(ranks[0, 1:]) > 0.998))
