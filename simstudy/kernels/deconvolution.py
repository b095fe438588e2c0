"""Fitting a prior with the weights softmax(offset + alpha . basis), by penalised likelihood and Newton's method.

`basis` has a row for each element of alpha, and `likelihood` one for each observation. Both have a column for each
component of the prior.
"""

import math

import numpy as np

from simstudy.arrays import Array, Indices
from simstudy.kernels.elementary import exp, log
from simstudy.kernels.jit import helper, kernel
from simstudy.kernels.linear import dot, factor, solve
from simstudy.kernels.simd import WIDTH, fma, load, store, vector

_FLATTEST = 1e-12  # curvature


@kernel
def fit_rows(
    samples: Array, offsets: Indices, means: Array, variances: Array, basis: Array, offset: Array, penalty: float
) -> tuple[Array, Array]:
    """Give alpha and the weights for each sample, whose components are a row of `means` and of `variances`."""
    alphas, weights = np.empty((means.shape[0], basis.shape[0])), np.empty(means.shape)
    for row in range(means.shape[0]):
        part = slice(offsets[row], offsets[row + 1])
        likelihood = _densities(samples[0][part], samples[1][part], means[row], variances[row])
        _maximise(likelihood, samples[2][part], basis, offset, penalty, alphas[row], weights[row])
    return alphas, weights


@helper
def _densities(x: Array, se: Array, means: Array, variances: Array) -> Array:
    """Give the likelihood of each normal component, up to a factor for each observation."""
    out = np.empty((x.size, means.size))
    precisions, logs = np.empty(means.size), np.empty(means.size)
    for i in range(x.size):
        if i == 0 or se[i] != se[i - 1]:
            for k in range(means.size):
                precisions[k] = 1 / (se[i] * se[i] + variances[k])
                logs[k] = -log(precisions[k])
        row, value, least = out[i], x[i], math.inf
        for k in range(means.size):
            row[k] = (value - means[k]) ** 2 * precisions[k] + logs[k]
        for k in range(means.size):
            least = row[k] if row[k] < least else least
        for k in range(means.size):
            row[k] = exp(-0.5 * min(row[k] - least, 598.0))
    return out


@helper
def _maximise(
    likelihood: Array, counts: Array, basis: Array, offset: Array, penalty: float, alpha: Array, out: Array
) -> None:
    """Write the best alpha, and its weights to `out`. If there is no convergence, alpha is NaN."""
    size = basis.shape[0]
    weights, density = np.empty((1, offset.size)), np.empty((2, counts.size))
    gradient, curvature, step, trial = np.empty(size), np.empty((size, size)), np.empty(size), np.zeros(size)
    count = 0.0
    for each in counts:
        count += each
    value = _objective(likelihood, counts, basis, offset, penalty, trial, weights, density)
    for _ in range(500):
        for a in range(size):
            alpha[a] = trial[a]
        length = math.sqrt(_inner(alpha, alpha))
        _derivatives(likelihood, counts, count, basis, weights, density[0], length > 0, gradient, curvature)
        if length > 0:
            _newton_step(alpha, length, penalty, gradient, curvature, step)
        else:
            _step_from_corner(penalty, gradient, curvature, step)
        if _inner(gradient, step) < 1e-14 * count + 1e-12:
            for k in range(offset.size):
                out[k] = weights[0, k]
            return
        share = min(1.0, (10 + length) / math.sqrt(_inner(step, step)))
        floor = value - 1e-14 * abs(value)
        for _ in range(200):
            for a in range(size):
                trial[a] = alpha[a] + share * step[a]
            value = _objective(likelihood, counts, basis, offset, penalty, trial, weights, density)
            if value >= floor:
                break
            share /= 2
    alpha[0] = math.nan


# For Python to call. Had `fit_rows` called kernels, their machine code would be made twice.
densities = kernel(_densities.py_func)  # type: ignore[attr-defined]
maximise = kernel(_maximise.py_func)  # type: ignore[attr-defined]


@helper
def _inner(first: Array, second: Array) -> float:
    result = 0.0
    for k in range(first.size):
        result += first[k] * second[k]
    return result


@helper
def _objective(
    likelihood: Array,
    counts: Array,
    basis: Array,
    offset: Array,
    penalty: float,
    alpha: Array,
    weights: Array,
    density: Array,
) -> float:
    """Give the penalised log-likelihood. Write the weights, and each observation's density to density[0]."""
    logits, top, mass = weights[0], -math.inf, 0.0
    for k in range(logits.size):
        logits[k] = offset[k]
    for a in range(alpha.size):
        row, size = basis[a], alpha[a]
        for k in range(logits.size):
            logits[k] += size * row[k]
    for k in range(logits.size):
        top = logits[k] if logits[k] > top else top
    for k in range(logits.size):
        logits[k] = exp(max(logits[k] - top, -299.0))
    for k in range(logits.size):
        mass += logits[k]
    for k in range(logits.size):
        logits[k] *= 1 / mass
    densities, logs = density[0], density[1]
    for i in range(counts.size):
        densities[i] = dot(likelihood, i, weights, 0)
    for i in range(counts.size):
        logs[i] = log(densities[i])
    return dot(density, 1, counts.reshape((1, counts.size)), 0) - penalty * math.sqrt(_inner(alpha, alpha))


@helper
def _derivatives(
    likelihood: Array,
    counts: Array,
    count: float,
    basis: Array,
    weights: Array,
    density: Array,
    is_exact: bool,
    gradient: Array,
    curvature: Array,
) -> None:
    """Write the log-likelihood's gradient, and minus its Hessian. Unless `is_exact`, only the scores' part."""
    size, width = basis.shape
    centred, jacobian, surplus = np.empty((size, width)), np.empty((size, width)), np.zeros((1, width))
    scores, counted = np.empty((size, counts.size)), np.empty((size, counts.size))
    for a in range(size):
        mean = dot(basis, a, weights, 0)
        for k in range(0, width, WIDTH):
            store(centred, a, k, load(basis, a, k, 0.0) - mean)
            store(jacobian, a, k, load(centred, a, k, 0.0) * load(weights, 0, k, 0.0))
    for i in range(counts.size):
        inverse = 1 / density[i]
        for a in range(size):
            scores[a, i] = dot(likelihood, i, jacobian, a) * inverse
            counted[a, i] = scores[a, i] * counts[i]
        for k in range(0, width, WIDTH):
            store(surplus, 0, k, fma(load(likelihood, i, k, 0.0), counts[i] * inverse, load(surplus, 0, k, 0.0)))
    for a in range(size):
        gradient[a] = dot(scores, a, counts.reshape((1, counts.size)), 0)
        for k in range(0, width, WIDTH):
            excess = load(surplus, 0, k, 0.0) - count if is_exact else vector(0.0)
            store(jacobian, a, k, load(jacobian, a, k, 0.0) * excess)
        for b in range(a + 1):
            curvature[a, b] = curvature[b, a] = dot(counted, a, scores, b) - dot(jacobian, a, centred, b)


@helper
def _step_from_corner(penalty: float, gradient: Array, information: Array, step: Array) -> None:
    """The penalty has a corner at alpha = 0, which only a steeper gradient leaves."""
    steepness = math.sqrt(_inner(gradient, gradient))
    for a in range(step.size):
        gradient[a] *= 1 - penalty / steepness if steepness > penalty else 0.0
    for a in range(step.size):
        step[a] = _inner(information[a], gradient)
    length = _inner(gradient, gradient) / (_inner(gradient, step) + 1e-300)
    for a in range(step.size):
        step[a] = length * gradient[a]


@helper
def _newton_step(alpha: Array, length: float, penalty: float, gradient: Array, curvature: Array, step: Array) -> None:
    """Add the penalty's derivatives, and solve. The likelihood is not concave: wrong curvature is turned round."""
    size = alpha.size
    for a in range(size):
        gradient[a] -= penalty * alpha[a] / length
        step[a] = gradient[a]
        for b in range(size):
            curvature[a, b] += penalty / length * ((a == b) - alpha[a] * alpha[b] / (length * length))
    lower = curvature.copy()
    for a in range(size):
        lower[a, a] += _FLATTEST
    if factor(lower, size):
        solve(lower, size, step)
        return
    axes = _diagonalise(curvature)
    for a in range(size):
        step[a] = 0.0
    for k in range(size):
        along = _inner(axes[k], gradient) / max(abs(curvature[k, k]), _FLATTEST)
        for a in range(size):
            step[a] += along * axes[k, a]


@helper
def _diagonalise(matrix: Array) -> Array:
    """Make a symmetric matrix diagonal by Jacobi's rotations, and give its eigenvectors as rows."""
    size = matrix.shape[0]
    axes = np.zeros((size, size))
    for a in range(size):
        axes[a, a] = 1.0
    for _ in range(30):
        is_diagonal = True
        for p in range(size):
            for q in range(p):
                if abs(matrix[p, q]) > 1e-9 * math.sqrt(abs(matrix[p, p] * matrix[q, q])) + 1e-300:
                    is_diagonal = False
                    _rotate(matrix, axes, p, q)
        if is_diagonal:
            break
    return axes


@helper
def _rotate(matrix: Array, axes: Array, p: int, q: int) -> None:
    cotangent = (matrix[q, q] - matrix[p, p]) / (2 * matrix[p, q])
    tangent = math.copysign(1.0, cotangent) / (abs(cotangent) + math.sqrt(1 + cotangent * cotangent))
    cosine = 1 / math.sqrt(1 + tangent * tangent)
    sine = tangent * cosine
    for k in range(matrix.shape[0]):
        matrix[k, p], matrix[k, q] = (
            cosine * matrix[k, p] - sine * matrix[k, q],
            sine * matrix[k, p] + cosine * matrix[k, q],
        )
    for k in range(matrix.shape[0]):
        matrix[p, k], matrix[q, k] = (
            cosine * matrix[p, k] - sine * matrix[q, k],
            sine * matrix[p, k] + cosine * matrix[q, k],
        )
        axes[p, k], axes[q, k] = cosine * axes[p, k] - sine * axes[q, k], sine * axes[p, k] + cosine * axes[q, k]
    matrix[p, q] = matrix[q, p] = 0.0
