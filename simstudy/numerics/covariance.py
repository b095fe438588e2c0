"""A covariance matrix that a user gave, checked and factored."""

from dataclasses import dataclass

import numpy as np

from simstudy.arrays import Array, one_if_equal
from simstudy.errors import InputError

_ASYMMETRY = 1e-6  # of a correlation, that rounding in a file may leave
_LEAST_PIVOT = 1e-12  # of the variance that a coordinate has beyond the earlier ones, as a share


@dataclass(frozen=True, eq=False)
class Factored:
    sds: Array
    correlation: Array
    root: Array  # lower triangular, with root root' = correlation

    @classmethod
    def of(cls, matrix: Array) -> "Factored":
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
            raise InputError(f"a covariance must be a square matrix, but this has shape {matrix.shape}")
        variances = np.diag(matrix)
        if variances.min() <= 0:
            raise InputError(f"the variance in row {variances.argmin() + 1} is not above 0")
        sds = np.sqrt(variances)
        scaled = matrix / np.outer(sds, sds)
        for row, column in np.argwhere(np.abs(scaled - scaled.T) > _ASYMMETRY)[:1] + 1:
            raise InputError(f"a covariance is symmetric, but row {row}, column {column} differs from its mirror image")
        correlation = (scaled + scaled.T) / 2
        np.fill_diagonal(correlation, 1.0)
        return cls(sds, correlation, _root_of(correlation))

    @property
    def is_correlated(self) -> bool:
        return bool(np.count_nonzero(self.correlation) > self.sds.size)

    def sds_for(self, n: int) -> Array:
        """Give one sd if they are equal, else n."""
        if self.sds.size != n:
            raise InputError(f"the covariance has {self.sds.size} rows, but n is {n}")
        return one_if_equal(self.sds)

    def correlation_for(self, n: int) -> Array:
        return self.correlation


def _root_of(correlation: Array) -> Array:
    try:
        root = np.ascontiguousarray(np.linalg.cholesky(correlation))
    except np.linalg.LinAlgError:
        root = np.zeros((1, 1))
    if np.diag(root).min() ** 2 < _LEAST_PIVOT:
        raise InputError(
            "the covariance is not positive definite: some combination of the values has no variance above 0"
        )
    return root
