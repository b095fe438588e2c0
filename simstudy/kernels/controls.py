"""Control variates whose slopes come from a pilot, so that a reduced loss is one more row of the scores.

A row of `terms` names five rows of the scores: a rule's loss, its SURE, and three controls. A control or a SURE that
is missing is named as the loss again. A row of `weights` has theirs, and then a constant.
"""

import numpy as np

from simstudy.arrays import Array, Indices
from simstudy.kernels.formulas import reduce_row
from simstudy.kernels.jit import helper, kernel
from simstudy.kernels.linear import dot, factor, solve

TERMS = 5
_RIDGE = 1e-12  # so that a control which repeats the others does no harm


@kernel
def fit_weights(pilot: Array, height: int, terms: Indices, noise_mean: float) -> Array:
    """Regress each loss on its difference from SURE, and on the controls. Only the first of those has a mean.

    `pilot` has `height` rows of scores for each scenario. The result has a row for each scenario and rule.
    """
    scenarios = pilot.shape[0] // height
    weights = np.zeros((scenarios * terms.shape[0], TERMS + 1))
    centred = np.empty((TERMS, pilot.shape[1]))
    matrix = np.empty((TERMS - 1, TERMS - 1))
    slopes = np.empty(TERMS - 1)
    for row in range(weights.shape[0]):
        scenario, rule = divmod(row, terms.shape[0])
        _centre(pilot, scenario * height, terms[rule], centred)
        for i in range(TERMS - 1):
            slopes[i] = dot(centred, 0, centred, i + 1)
            for j in range(i + 1):
                matrix[i, j] = dot(centred, i + 1, centred, j + 1)
            matrix[i, i] = matrix[i, i] * (1 + _RIDGE) + 1e-300
        weights[row, 0] = 1.0
        if factor(matrix, TERMS - 1):
            solve(matrix, TERMS - 1, slopes)
            weights[row, 0] += slopes[0]
            for k in range(1, TERMS):
                weights[row, k] = -slopes[k - 1]
            weights[row, TERMS] = slopes[1] * noise_mean
    return weights


@helper
def _centre(pilot: Array, first: int, terms: Indices, out: Array) -> None:
    """Write the loss, SURE less the loss, and the controls, each less its mean. One that hardly varies becomes 0."""
    count = pilot.shape[1]
    loss = first + terms[0]
    for k in range(TERMS):
        is_missing = k > 0 and terms[k] == terms[0]
        mean = 0.0
        size = 0.0
        for i in range(count):
            value = pilot[first + terms[k], i]
            out[k, i] = 0.0 if is_missing else value - pilot[loss, i] if k == 1 else value
            mean += out[k, i] / count
            size += value * value
        for i in range(count):
            out[k, i] -= mean
        if not dot(out, k, out, k) > 1e-20 * size:
            for i in range(count):
                out[k, i] = 0.0


@kernel
def reduce(scores: Array, terms: Indices, weights: Array, targets: Indices) -> None:
    """Fill the `targets`, which are the rows of the reduced losses."""
    for rule in range(targets.size):
        reduce_row(scores, terms, rule, weights, rule, targets[rule], scores.shape[1])
