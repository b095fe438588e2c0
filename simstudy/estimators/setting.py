"""What an estimator may know before it sees the data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from simstudy.arrays import Array
from simstudy.bayes.priors import Prior

Summary = Literal["mean", "median"]  # of a posterior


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
    sds: Array  # of x: one value if they are equal, else n
    variance_df: float | None = None  # set where the estimator is given an estimate of sigma in place of sigma
    design: Design | None = None
    rows: int | None = None  # where x is a matrix, row by row
    truth: Callable[[], Prior] | None = None  # for the oracle alone
    values: Mapping[str, float] = field(default_factory=dict)  # the scenario's parameters, for formulas
    needs_estimates: bool = True
    weights: Array | None = None  # of the squared errors in the loss, if it has any that a rule may know
    best_summary: Summary | None = "mean"  # under the loss, if it is known
