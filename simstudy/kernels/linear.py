"""Small dense linear algebra for kernels. BLAS would cost more in calls than in arithmetic, and its bits vary."""

import math
from typing import Any

from simstudy.arrays import Array
from simstudy.kernels.jit import helper, inline
from simstudy.kernels.simd import WIDTH, fma, load, store, total, totals, vector


@inline
def dot(a: Array, i: int, b: Array, j: int) -> float:
    """a[i] . b[j], for matrices of the same width."""
    sums = vector(0.0)
    for k in range(0, a.shape[1], WIDTH):
        sums = fma(load(a, i, k, 0.0), load(b, j, k, 0.0), sums)
    return float(total(sums))


@inline
def put_sums(out: Array, row: int, interleaved: bool, a: Any, b: Any, c: Any, d: Any) -> None:
    """Write four sums over a row of data to the four rows of `out`. If interleaved, each lane is a repetition."""
    if interleaved:
        store(out, 0, WIDTH * row, a)
        store(out, 1, WIDTH * row, b)
        store(out, 2, WIDTH * row, c)
        store(out, 3, WIDTH * row, d)
    else:
        out[0, row], out[1, row], out[2, row], out[3, row] = totals(a, b, c, d)


@helper
def factor(matrix: Array, size: int) -> bool:
    """Replace the lower triangle of matrix[:size, :size] by its Cholesky factor. False if it is not positive
    definite."""
    for i in range(size):
        first = 0
        while first < i and matrix[i, first] == 0.0:  # a banded matrix keeps its band
            first += 1
        for j in range(first, i + 1):
            rest = matrix[i, j]
            for k in range(first, j):
                rest -= matrix[i, k] * matrix[j, k]
            if j == i and not rest > 0.0:
                return False
            matrix[i, j] = rest / matrix[j, j] if j < i else math.sqrt(rest)
    return True


@helper
def solve(lower: Array, size: int, values: Array) -> None:
    """Solve the system that `factor` factored, in place."""
    for i in range(size):
        rest = values[i]
        for k in range(i):
            rest -= lower[i, k] * values[k]
        values[i] = rest / lower[i, i]
    for i in range(size - 1, -1, -1):
        values[i] /= lower[i, i]
        for k in range(i):
            values[k] -= lower[i, k] * values[i]
