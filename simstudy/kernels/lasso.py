"""The lasso, solved exactly by following its path down from the penalty at which it is zero.

While the active columns and their signs s stay the same, everything is linear in the penalty. With the active columns
factored as X = Q'T, and w = T^-T s, the fit is Q'(Qy - penalty w), and the coefficients are T^-1 (Qy - penalty w).
A column in the span of the active ones never joins, so repeated and redundant columns change nothing. Every tolerance
is relative to the column's own length, so units change nothing either.

Matrices hold a vector in each row: `columns` is X transposed, `basis` is Q, and `triangle` is T transposed.
"""

import math

import numpy as np

from simstudy.arrays import Array, Indices
from simstudy.kernels.jit import helper, inline, kernel
from simstudy.kernels.linear import dot

DEPENDENT = 1e-11  # a column whose cosine with the residual is below this adds nothing to the active ones
TIE = 1e-5  # two penalties this close, relatively, are one knot: a redundant column may have been rounded
PENALTY, SIZE, VIOLATION = range(3)  # the columns of the summary
_Y, _RESIDUAL, _DRIFT, _SPARE = range(4)  # rows of the workspace that are vectors of data
_SIGN, _QY, _W, _AT_ZERO, _RATE = range(5)  # rows of the workspace that have an entry for each active column


@inline
def _add(target: Array, row: int, size: float, source: Array, other: int) -> None:
    for i in range(target.shape[1]):
        target[row, i] += size * source[other, i]


@helper
def _join(columns: Array, column: int, basis: Array, triangle: Array, size: int) -> None:
    """Extend the factors by one column, by Gram and Schmidt's method. The second pass removes the rounding error."""
    for i in range(basis.shape[1]):
        basis[size, i] = columns[column, i]
    for k in range(size):
        triangle[size, k] = 0.0
    for _ in range(2):
        for k in range(size):
            overlap = dot(basis, k, basis, size)
            triangle[size, k] += overlap
            _add(basis, size, -overlap, basis, k)
    length = math.sqrt(dot(basis, size, basis, size))
    triangle[size, size] = length
    for i in range(basis.shape[1]):
        basis[size, i] /= length


@helper
def _leave(position: int, basis: Array, triangle: Array, size: int) -> None:
    """Take one column out of the factors, and restore the triangle by plane rotations."""
    for k in range(position, size - 1):
        for j in range(k + 2):
            triangle[k, j] = triangle[k + 1, j]
    for k in range(position, size - 1):
        length = math.hypot(triangle[k, k], triangle[k, k + 1])
        cosine = triangle[k, k] / length
        sine = triangle[k, k + 1] / length
        for j in range(k, size - 1):
            first = triangle[j, k]
            triangle[j, k] = cosine * first + sine * triangle[j, k + 1]
            triangle[j, k + 1] = cosine * triangle[j, k + 1] - sine * first
        for i in range(basis.shape[1]):
            first = basis[k, i]
            basis[k, i] = cosine * first + sine * basis[k + 1, i]
            basis[k + 1, i] = cosine * basis[k + 1, i] - sine * first


@helper
def _solve_segment(basis: Array, triangle: Array, size: int, data: Array, terms: Array) -> None:
    """Work out this segment: the residual is _RESIDUAL + penalty _DRIFT; the coefficients, _AT_ZERO - penalty _RATE."""
    for i in range(data.shape[1]):
        data[_RESIDUAL, i] = data[_Y, i]
        data[_DRIFT, i] = 0.0
    for k in range(size):
        rest = terms[_SIGN, k]
        for j in range(k):
            rest -= triangle[k, j] * terms[_W, j]
        terms[_W, k] = terms[_RATE, k] = rest / triangle[k, k]
        terms[_QY, k] = terms[_AT_ZERO, k] = dot(basis, k, data, _Y)
        _add(data, _RESIDUAL, -terms[_QY, k], basis, k)
        _add(data, _DRIFT, terms[_W, k], basis, k)
    for row in (_AT_ZERO, _RATE):
        for k in range(size - 1, -1, -1):
            terms[row, k] /= triangle[k, k]
            for j in range(k):
                terms[row, j] -= triangle[k, j] * terms[row, k]


@helper
def _next_to_join(columns: Array, lengths: Array, data: Array) -> tuple[float, int, float]:
    """Find the greatest penalty at which an inactive column's correlation reaches it, that column, and its sign."""
    negligible = DEPENDENT * math.sqrt(dot(data, _Y, data, _Y))
    knot, chosen, chosen_sign = 0.0, -1, 0.0
    for column in range(columns.shape[0]):
        correlation = dot(columns, column, data, _RESIDUAL)
        if abs(correlation) <= negligible * lengths[column]:
            continue
        sign = math.copysign(1.0, correlation)
        closing = 1 - sign * dot(columns, column, data, _DRIFT)
        reached = abs(correlation) / closing if closing > 0 else math.inf
        if reached > knot:
            knot, chosen, chosen_sign = reached, column, sign
    return knot, chosen, chosen_sign


@helper
def _next_to_leave(terms: Array, size: int) -> tuple[float, int]:
    """Find the greatest penalty at which an active coefficient reaches zero, and its position."""
    knot, chosen = 0.0, -1
    for k in range(size):
        if terms[_SIGN, k] * terms[_AT_ZERO, k] < 0 and terms[_AT_ZERO, k] / terms[_RATE, k] > knot:
            knot, chosen = terms[_AT_ZERO, k] / terms[_RATE, k], k
    return knot, chosen


@helper
def _keep(penalty: float, active: Indices, size: int, data: Array, terms: Array, fit: Array, weights: Array) -> None:
    """Write the fit and the coefficients at this penalty."""
    for i in range(fit.size):
        fit[i] = data[_Y, i] - data[_RESIDUAL, i] - penalty * data[_DRIFT, i]
    for column in range(weights.size):
        weights[column] = 0.0
    for k in range(size):
        weights[active[k]] = terms[_AT_ZERO, k] - penalty * terms[_RATE, k]


@helper
def _violation(columns: Array, lengths: Array, penalty: float, data: Array, fit: Array, weights: Array) -> float:
    """Measure how far a solution is from the conditions of Karush, Kuhn and Tucker, relative to the data's length.

    The fit must be X times the coefficients. No column's correlation with the residual may exceed the penalty, and
    that of an active column must equal it, with the coefficient's sign.
    """
    length = math.sqrt(dot(data, _Y, data, _Y))
    for i in range(fit.size):
        data[_RESIDUAL, i] = data[_Y, i] - fit[i]
        data[_SPARE, i] = fit[i]
    worst, terms = 0.0, length
    for column in range(weights.size):
        correlation = dot(columns, column, data, _RESIDUAL)
        excess = abs(correlation) - penalty
        part = abs(weights[column]) * lengths[column]
        if part > DEPENDENT * length:
            excess = abs(correlation - math.copysign(penalty, weights[column]))
        if excess > worst * length * lengths[column]:
            worst = excess / (length * lengths[column])
        terms += part
        _add(data, _SPARE, -weights[column], columns, column)
    mismatch = math.sqrt(dot(data, _SPARE, data, _SPARE))
    return worst + (mismatch / terms if terms else mismatch)


@kernel
def solve(columns: Array, y: Array, least: float, variances: Array, fits: Array, summary: Array) -> None:
    """Fit each row of y at the penalty `least`; or, given `variances`, at the penalty above it that minimises SURE.

    `summary` gets a row for each: the penalty, the number of active columns, and the violation of optimality.
    Within a segment the size is fixed and the residual falls with the penalty, so SURE is least at its lower end.
    """
    count, width = columns.shape
    most = min(count, width) + 1
    lengths = np.empty(count)
    for column in range(count):
        lengths[column] = math.sqrt(dot(columns, column, columns, column))
    basis, triangle = np.empty((most, width)), np.empty((most, most))
    data, terms = np.empty((4, width)), np.empty((5, most))
    active, weights = np.empty(most, np.int64), np.empty(count)
    for row in range(y.shape[0]):
        for i in range(width):
            data[_Y, i] = y[row, i]
        size = int(np.int64(0))  # as a literal, it would have each helper compiled twice
        upper = best = math.inf
        summary[row, VIOLATION] = math.inf
        for _ in range(50 * (count + width)):
            _solve_segment(basis, triangle, size, data, terms)
            joining, column, sign = _next_to_join(columns, lengths, data)
            leaving, position = _next_to_leave(terms, size)
            lower = max(min(max(joining, leaving), upper), least)
            is_last = lower == least
            if is_last or (variances.size and lower < upper * (1 - TIE)):
                sure = dot(data, _RESIDUAL, data, _RESIDUAL) + lower * lower * dot(data, _DRIFT, data, _DRIFT)
                sure += 2 * variances[row] * size if variances.size else 0.0
                if sure < best:
                    best = sure
                    summary[row, PENALTY], summary[row, SIZE] = lower, size
                    _keep(lower, active, size, data, terms, fits[row], weights)
            if is_last:
                summary[row, VIOLATION] = _violation(columns, lengths, summary[row, PENALTY], data, fits[row], weights)
                break
            if leaving >= joining:
                _leave(position, basis, triangle, size)
                size -= 1
                for k in range(position, size):
                    active[k], terms[_SIGN, k] = active[k + 1], terms[_SIGN, k + 1]
            elif size < most - 1:
                _join(columns, column, basis, triangle, size)
                active[size], terms[_SIGN, size] = column, sign
                size += 1
            upper = lower
