"""Finite differences of a user's function, with a step that suits its precision."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from simstudy.arrays import Array, as_floats
from simstudy.errors import InputError
from simstudy.estimators.base import describe_error

Function = Callable[..., Any]
_LINES = 7  # along which the function's rounding error is measured
_SINGLE_STEP = 1e-3  # in sigmas, for values that may be in single precision
_MOST_STEP = 0.25


def evaluate(function: Function, x: Array, vectorized: bool) -> Array:
    """Give the function of each row of x (or of each number, if x is a vector), as a matrix with a row for each."""
    try:
        results = function(x.copy()) if vectorized else [np.array(function(row)) for row in x.copy()]
    except Exception as error:
        raise InputError(f"the function raised {describe_error(error)}") from error
    values = as_floats(results, "the function's values")
    if values.shape[:1] != x.shape[:1] or values.size not in (len(x), x.size):
        raise InputError(
            f"the function must return one number, or one for each coordinate, but returned shape {values.shape[1:]}"
        )
    return values.reshape(len(x), -1)


def step_for(function: Function, near: Array, sds: Array, vectorized: bool) -> float:
    """Choose a step, in sigmas, for differences near this x, which has one row.

    What matters is the precision inside the function, which its result's type need not show. So its rounding error is
    measured, as the fourth difference along short lines. The median over the lines leaves out kinks and jumps. A
    forward difference then errs least with a step near the root of that error, as a share of the function's change.
    """
    spacing = 2e-3
    lines = _along_lines(function, near, sds, spacing, vectorized)
    coarse = 1e-6 * float(np.max(np.abs(near) / sds))  # several units in the last place of a float32
    if coarse > spacing and _is_stepped(lines):
        spacing = coarse
        lines = _along_lines(function, near, sds, spacing, vectorized)
    if not lines.size:
        return _SINGLE_STEP
    error = np.median(np.abs(np.diff(lines, 4, axis=1)), axis=0).max() / 4
    slope = np.abs(lines[:, -1] - lines[:, 0]).max() / (6 * spacing)
    with np.errstate(over="ignore"):  # a function that is flat here shows no error, yet may have one elsewhere
        least = _SINGLE_STEP if np.array_equal(lines.astype(np.float32), lines) else max(1e-6, 5e-4 * coarse)
    return min(max(2 * math.sqrt(error / slope) if slope else 0.0, least), _MOST_STEP)


def _is_stepped(lines: Array) -> bool:
    """Say whether the lines are flat, or more of them are broken than kinks would explain."""
    rise = np.abs(np.diff(lines, axis=1)).max(initial=0.0) if lines.size else 0.0
    return not rise or bool(np.mean(np.abs(np.diff(lines, 4, axis=1)) > 1e-3 * rise) > 0.05)


def _along_lines(function: Function, near: Array, sds: Array, spacing: float, vectorized: bool) -> Array:
    """Give the function at five points on each of some short lines. A line that leaves its domain is left out."""
    rng = np.random.default_rng(0)
    lines: list[Array] = []
    for _ in range(_LINES if near.size >= 10 else 5 * _LINES):
        start = near + 0.3 * sds * rng.standard_normal(near.shape)
        direction = spacing * sds * rng.uniform(1, 2, near.shape) * rng.choice([-1.0, 1.0], near.shape)
        points = np.concatenate([start + k * direction for k in range(5)])
        try:
            with np.errstate(all="ignore"):
                values = evaluate(function, points, vectorized)
        except InputError:
            continue
        if not lines:
            _refuse_if_random(values, evaluate(function, points, vectorized))
        lines.append(values)
    return np.array(lines)


def _refuse_if_random(values: Array, again: Array) -> None:
    """Raise unless two evaluations along a line agree, to within the rounding of a sum in another order."""
    rounding = min(1e-6 * np.abs(values).max(), 0.1 * np.ptp(values, axis=0).max())
    if np.abs(values - again).max() > rounding:
        raise InputError(
            "the function gave two different values at the same x, so it has no derivative. If it is random, fix its "
            "seed inside it"
        )


def exact_steps(steps: Array) -> Array:
    """Round each step to a power of two, so that x and x plus the step are rounded alike at any precision."""
    return np.asarray(np.exp2(np.round(np.log2(steps))))


def directional_slopes(function: Function, x: Array, values: Array, step: Array, vectorized: bool) -> Array:
    """Give the change over `step`, from whichever side it is smaller. So a jump, which has no slope, never counts."""
    forward = evaluate(function, x + step, vectorized) - values
    backward = values - evaluate(function, x - step, vectorized)
    is_smooth = np.abs(forward - backward) <= 0.5 * np.abs(forward + backward)
    smaller = np.where(np.abs(forward) < np.abs(backward), forward, backward)
    return np.where(is_smooth, (forward + backward) / 2, smaller)
