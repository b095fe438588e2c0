"""Fixed mean vectors."""

import math
from functools import cached_property, lru_cache
from typing import Annotated, Literal

import numpy as np

from simstudy import tables
from simstudy.arrays import Array
from simstudy.errors import InputError, at
from simstudy.estimators.setting import Design, read_or_take, vector_from
from simstudy.items import (
    PATH,
    AnyCase,
    Correlation,
    Count,
    File,
    Item,
    Matrix,
    NonNegative,
    Number,
    Numbers,
    Sheet,
    Whole,
    is_table,
    table,
)
from simstudy.models.noise import equicorrelate
from simstudy.theory.model import Levels

MAX_DESIGN = 50_000_000


class Mean(Item):
    role = "mean"
    takes_formulas = True

    @property
    def size(self) -> int | None:
        """The n that it sets, if it sets one."""
        return None

    def levels(self, n: int) -> Levels:
        """Raises InputError if there is no such vector of length n."""
        raise NotImplementedError

    def design_for(self, n: int) -> Design | None:
        return None


def _scaled(shape: Array, norm: float) -> Levels:
    length = math.sqrt(np.sum(shape * shape))
    if not 0 < length < math.inf:
        raise InputError(f"at n = {shape.size} this shape cannot be scaled to a norm")
    return Levels.of(shape * (norm / length))


class Zero(Mean):
    """Every mean is 0."""

    key = "zero"

    def levels(self, n: int) -> Levels:
        return Levels(np.zeros(1), np.array([n]))


class Constant(Mean):
    """Every mean is `value`, or norm / sqrt(n)."""

    key = "constant"
    norm: NonNegative | None = None
    value: Number | None = None

    def check(self) -> None:
        self.needs_one_of("norm", "value")

    def levels(self, n: int) -> Levels:
        return Levels(np.array([self.value if self.norm is None else self.norm / math.sqrt(n)]), np.array([n]))


class Sparse(Mean):
    """The first `count` means are `value`, and the rest are 0."""

    key = "sparse"
    count: Whole
    value: Number

    def levels(self, n: int) -> Levels:
        if self.count > n:
            raise InputError(f"there cannot be {self.count} signals among n = {n} means", ("count",))
        counts = np.array([self.count, n - self.count])
        return Levels(np.array([self.value, 0.0])[counts > 0], counts[counts > 0])


class Decay(Mean):
    """Mean i is in proportion to i^-rate, and the vector has this norm."""

    key = "decay"
    rate: NonNegative
    norm: NonNegative

    def levels(self, n: int) -> Levels:
        return _scaled(np.arange(1.0, n + 1) ** -self.rate, self.norm)


class Vector(Mean):
    """These values, or those in a file (one column or one row). It sets n."""

    key = "vector"
    values: Numbers | None = None
    file: File | None = None
    sheet: Sheet | None = None

    def check(self) -> None:
        self.needs_one_of("values", "file")
        _ = self.content

    @cached_property
    def content(self) -> Array:
        return vector_from(self.values, self.file, self.sheet)

    @property
    def size(self) -> int | None:
        return self.content.size

    def levels(self, n: int) -> Levels:
        return Levels.of(self.content)


_PLACES = (0.1, 0.13, 0.15, 0.23, 0.25, 0.4, 0.44, 0.65, 0.76, 0.78, 0.81)
_STEPS = (4, -5, 3, -4, 5, -4.2, 2.1, 4.3, -3.1, 2.1, -4.2)
_HEIGHTS = (4, 5, 3, 4, 5, 4.2, 2.1, 4.3, 3.1, 5.1, 4.2)
_WIDTHS = (0.005, 0.005, 0.006, 0.01, 0.01, 0.03, 0.01, 0.01, 0.005, 0.008, 0.005)


class Signal(Mean):
    """One of Donoho and Johnstone's (1994) test functions at the points i / n, scaled to this norm."""

    key = "signal"
    name: Annotated[Literal["blocks", "bumps", "heavisine", "doppler"], AnyCase]
    norm: NonNegative

    def levels(self, n: int) -> Levels:
        t = np.arange(1, n + 1) / n
        if self.name == "blocks":
            shape = sum(step * (1 + np.sign(t - place)) / 2 for place, step in zip(_PLACES, _STEPS, strict=True))
        elif self.name == "bumps":
            bumps = zip(_PLACES, _HEIGHTS, _WIDTHS, strict=True)
            shape = sum(height * (1 + np.abs(t - place) / width) ** -4 for place, height, width in bumps)
        elif self.name == "heavisine":
            shape = 4 * np.sin(4 * math.pi * t) - np.sign(t - 0.3) - np.sign(0.72 - t)
        else:
            shape = np.sqrt(t * (1 - t)) * np.sin(2.1 * math.pi / (t + 0.05))
        return _scaled(np.asarray(shape), self.norm)


class LowRank(Mean):
    """A matrix with this many rows, read row by row, whose `rank` singular values are equal."""

    key = "low_rank"
    rows: Count
    rank: Count
    norm: NonNegative

    def levels(self, n: int) -> Levels:
        if n % self.rows:
            raise InputError(f"n = {n} values do not fill {self.rows} rows", ("rows",))
        if self.rank > min(self.rows, n // self.rows):
            raise InputError(f"a {self.rows} by {n // self.rows} matrix cannot have rank {self.rank}", ("rank",))
        left, right = (
            np.cos(np.outer(np.arange(self.rank), np.arange(0.5, k)) * math.pi / k) for k in (self.rows, n // self.rows)
        )
        left[0] /= 2  # cosines are orthogonal, and the constant one is sqrt(2) times as long on each side
        return _scaled(np.einsum("ki,kj->ij", left, right).ravel(), self.norm)


class Regression(Mean):
    """X times the coefficients (a list or a file). The design X is a file, which sets n, or `gaussian`.

    A Gaussian design has `columns` standard normal columns, each pair with this correlation; coefficients that are not
    given are 0. It is drawn once, from its own `seed`.
    """

    key = "regression"
    design: Matrix = "gaussian"
    coefficients: Annotated[Numbers | str, PATH]
    sheet: Sheet | None = None
    coefficients_sheet: Sheet | None = None
    columns: Count | None = None
    correlation: Correlation | None = None
    seed: Whole | None = None

    def check(self) -> None:
        matrix, coefficients = self.content
        columns = matrix.shape[1] if matrix.size else self.columns or coefficients.size
        if matrix.size and (extra := {"columns", "correlation", "seed"} & set(self.parameters)):
            raise InputError("belongs to a Gaussian design, not to one that is given", (min(extra),))
        if coefficients.size > columns or (matrix.size and coefficients.size < columns):
            raise InputError(f"there are {coefficients.size}, but the design has {columns} columns", ("coefficients",))
        if 1 + (columns - 1) * (self.correlation or 0) <= 0:
            raise InputError(f"{columns} columns cannot all have so negative a correlation", ("correlation",))

    @cached_property
    def content(self) -> tuple[Array, Array]:
        """The design, which is empty if it is Gaussian, and the coefficients."""
        if isinstance(self.design, str) and self.design.lower() == "gaussian":
            matrix = np.empty((0, 0))
        elif isinstance(self.design, dict) and not is_table(self.design):
            raise InputError("must be a file or `gaussian`; put `columns` and `correlation` beside it", ("design",))
        else:
            with at("design"):
                matrix = read_or_take(self.design, self.sheet)
        if matrix.size and not matrix.any():
            raise InputError("must be a matrix that is not all zero", ("design",))
        if isinstance(self.coefficients, str):
            return matrix, tables.read_vector(self.coefficients, self.coefficients_sheet)
        return matrix, np.array(self.coefficients)

    @property
    def size(self) -> int | None:
        return len(self.content[0]) or None

    @cached_property
    def _given_design(self) -> Design:
        return Design(self.content[0])

    def design_for(self, n: int) -> Design:
        if self.size:
            return self._given_design
        return _gaussian_design(n, self.columns or self.content[1].size, self.correlation or 0.0, self.seed or 0)

    def levels(self, n: int) -> Levels:
        coefficients = self.content[1]
        return Levels.of(np.einsum("ij,j->i", self.design_for(n).matrix[:, : coefficients.size], coefficients))


@lru_cache(maxsize=4)
def _gaussian_design(n: int, columns: int, correlation: float, seed: int) -> Design:
    if n * columns > MAX_DESIGN:
        raise InputError(f"a design is limited to {MAX_DESIGN:,} numbers, but this is {n} by {columns}")
    matrix = np.random.RandomState(seed % 2**32).standard_normal(
        (n, columns)
    )  # the one stream that NumPy never changes
    equicorrelate(matrix, correlation)
    return Design(matrix)


MEANS: dict[str, type[Mean]] = table(Zero, Constant, Sparse, Decay, Vector, Signal, LowRank, Regression)
