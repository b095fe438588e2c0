"""What an estimator may know before it sees the data."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from simstudy import tables
from simstudy.arrays import Array, as_floats
from simstudy.bayes.priors import Prior
from simstudy.errors import InputError
from simstudy.estimators.given import NOTHING_MORE, Given
from simstudy.items import is_table

MOST_CORRELATED = 5000  # coordinates, where a covariance is written out as a matrix
Summary = Literal["mean", "median"]  # of a posterior


def vector_from(values: Sequence[float] | None, file: Any, sheet: str | None) -> Array:
    """Give the values that were typed, or else those in a file."""
    return np.array(values) if file is None else tables.read_vector(file, sheet)


def read_or_take(source: Any, sheet: str | None) -> Array:
    """Give the matrix in a file or a table; or, from Python, the array that stands for one."""
    if isinstance(source, str | os.PathLike) or is_table(source):
        return tables.read_matrix(source, sheet)
    matrix = as_floats(source, "it")
    if matrix.ndim != 2 or not matrix.size:
        raise InputError(f"must be a file or a matrix, but has shape {matrix.shape}")
    return matrix


@dataclass(frozen=True, eq=False)
class Design:
    """A regression's matrix, factored at most once."""

    matrix: Array

    @cached_property
    def spectrum(self) -> tuple[Array, Array]:
        """An orthonormal basis of the columns' span, and the squared singular values."""
        basis, values, _ = np.linalg.svd(self.matrix, full_matrices=False)
        kept = values > values[0] * max(self.matrix.shape) * np.finfo(np.float64).eps
        return np.ascontiguousarray(basis[:, kept]), values[kept] ** 2

    @cached_property
    def in_its_span(self) -> tuple[Array, Array]:
        """An orthonormal basis of the span, whatever each column's units; and a row for each column, in that basis."""
        sizes = np.abs(self.matrix).max(axis=0)
        basis = Design(self.matrix[:, sizes > 0] / sizes[sizes > 0]).spectrum[0]
        return basis, np.ascontiguousarray(self.matrix.T @ basis)


@dataclass(frozen=True, eq=False)
class Setting:
    n: int
    sds: Array  # of x: one value if they are equal, else n. If they are drawn, those of one repetition
    variance_df: float | None = None  # set where the estimator is given an estimate of sigma in place of sigma
    sds_are_drawn: bool = False  # anew in each repetition
    has_sigma: bool = True  # counts have none to tell, since theirs would give mu away
    sigma_doubt: str = ""  # why the sigma that is told plainly is not that of the data
    may_be_counts: bool = True
    correlation: Callable[[int], Array] | None = None  # gives the matrix for an n, unless the noise is uncorrelated
    has_covariance: bool = True  # the sds and that correlation are known to be those of the noise
    example: Given | None = NOTHING_MORE  # a model's covariates in one repetition; None if it never gave any
    design: Design | None = None
    rows: int | None = None  # where x is a matrix, row by row
    truth: Callable[[], Prior] | None = None  # for the oracle alone
    values: Mapping[str, float] = field(default_factory=dict)  # the scenario's parameters, for formulas
    needs_estimates: bool = True
    weights: Array | None = None  # of the squared errors in the loss, if it has any that a rule may know
    best_summary: Summary | None = "mean"  # under the loss and the noise, if it is known

    @property
    def sigma_varies(self) -> bool:
        """Whether each repetition is told a sigma of its own."""
        return self.sds_are_drawn or self.variance_df is not None

    @cached_property
    def covariance(self) -> Array:
        if self.n > MOST_CORRELATED:
            raise InputError(f"a covariance matrix is limited to n = {MOST_CORRELATED:,}")
        sds = np.broadcast_to(self.sds, self.n)
        return np.diag(sds**2) if self.correlation is None else self.correlation(self.n) * np.outer(sds, sds)

    @property
    def covariates(self) -> set[str]:
        return set() if self.example is None else self.example.names

    @cached_property
    def offered(self) -> set[str]:
        """What a user's function may name, of what is known here."""
        names = self.covariates
        if self.has_sigma:
            names.add("sigma")
        if self.has_covariance and not self.sigma_varies:
            names.add("covariance")
        return names

    def check_for(self, options: Collection[str], wants: Collection[str]) -> None:
        """Raise an InputError if a function with these options cannot be given what else it wants."""
        for name in self.covariates.intersection(options):
            raise InputError("the model gives this too. Rename one of them", (name,))
        if "covariance" in wants and "covariance" in self.offered - self.covariates:
            _ = self.covariance

    def arguments(self, names: Collection[str], rows: int, sigma: Array, given: Given, is_block: bool) -> Given:
        """Give what is named of sigma, the covariance and the covariates. A probe has only the example of those."""
        found = given.only(names)
        if self.example and self.example.names and not given.names:
            found = self.example.only(names).repeated(rows)
        if "covariance" in names and "covariance" in self.offered - self.covariates:
            found = found.joined(Given(shared={"covariance": self.covariance}))
        if "sigma" not in names or not self.has_sigma:
            return found
        if len(sigma) == 1 and not self.sigma_varies:
            return found.joined(Given(shared={"sigma": float(sigma[0, 0]) if sigma.size == 1 else sigma[0]}))
        by_row = np.broadcast_to(sigma, (rows, sigma.shape[1]))
        return found.joined(Given({"sigma": by_row if is_block or sigma.shape[1] > 1 else by_row[:, 0]}))
