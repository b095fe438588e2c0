"""Stein's lemma and SURE for a user's own function."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from simstudy import kernels
from simstudy.arrays import Array, as_floats, as_sds, as_vector
from simstudy.checks.inference import FAIL, INCONCLUSIVE, PASS, Verdict, judge
from simstudy.engine.tally import Estimate, is_heavy_tailed, largest
from simstudy.errors import InputError
from simstudy.estimators.base import Problem, describe_error
from simstudy.streams import Stream, key_of
from simstudy.study.config import Options, read_noise

Function = Callable[..., Any]


@dataclass(frozen=True)
class Findings:
    """`table` has a row for each check, with its `verdict` and `reason`. It is true if every check passed."""

    table: pd.DataFrame

    @property
    def verdict(self) -> str:
        return next((verdict for verdict in (FAIL, INCONCLUSIVE) if (self.table.verdict == verdict).any()), PASS)

    @property
    def passed(self) -> bool:
        return self.verdict == PASS

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return f"{self.table.to_string(index=False, max_rows=30)}\n{self.verdict}"

    def assert_passed(self) -> None:
        __tracebackhide__ = True
        if not self.passed:
            raise AssertionError(repr(self))


def evaluate(function: Function, x: Array, vectorized: bool) -> Array:
    """The function of each row of x (or of each number, if x is a vector), as a matrix with a row for each."""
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


def step_for(values: Array) -> float:
    """A finite difference, in sigmas, that outweighs the rounding of these values, which may be single precision."""
    with np.errstate(over="ignore"):
        return 3e-3 if np.array_equal(values.astype(np.float32), values) else 1e-6


def directional_slopes(function: Function, x: Array, values: Array, step: Array, vectorized: bool) -> Array:
    """The change over `step`, from whichever side it is smaller. So a jump, which has no derivative, never counts."""
    forward, backward = (
        evaluate(function, x + step, vectorized) - values,
        values - evaluate(function, x - step, vectorized),
    )
    smooth = np.abs(forward - backward) <= 0.5 * np.abs(forward + backward)
    return np.where(smooth, (forward + backward) / 2, np.where(np.abs(forward) < np.abs(backward), forward, backward))


def check_stein_identity(
    function: Function,
    mu: ArrayLike = 0.0,
    sigma: float = 1.0,
    *,
    derivative: Function | None = None,
    noise: Any = "normal",
    vectorized: bool = False,
    repetitions: int = 100_000,
    alpha: float = 0.001,
    seed: int = 0,
) -> Findings:
    """Check by simulation that E[(x - mu) f(x)] = sigma^2 E[f'(x)].

    With a number mu, f takes and returns a number. With a vector, f returns a vector, and f' is its divergence; or a
    number, and each coordinate of its gradient is checked. Without a `derivative`, finite differences are used.
    `noise` is as in a config, or a function (rng, shape) that returns noise of mean 0 and variance 1.

    >>> check_stein_identity(np.tanh, 0.5, vectorized=True).passed
    True
    >>> check_stein_identity(np.sign, 0.5, vectorized=True).verdict
    'fail'
    """
    options, centre = Options(repetitions=repetitions, alpha=alpha, seed=seed), as_vector(mu, "mu")
    n, sds, key = centre.size, as_sds(sigma, "sigma", 1), key_of(options.seed, "stein")
    law = noise if callable(noise) else read_noise(noise)
    sds = sds if callable(law) else sds * law.sds(n)
    shape = (-1,) if np.ndim(mu) == 0 else (-1, n)
    middle, sides = None, []
    for block, start in enumerate(range(0, options.repetitions, rows := max(2**19 // n, 1))):
        z, rng = np.empty((min(rows, options.repetitions - start), n)), np.random.default_rng([key % 2**64, block])
        if callable(law):
            z[:] = sds * law(rng, z.shape)
        else:
            law.draw(Stream(key, block), sds, z)
        x = (centre + z).reshape(shape)
        values = evaluate(function, x, vectorized)
        middle = np.median(values[:1000], axis=0) if middle is None else middle  # a constant changes only the noise
        covariance = z * (values - middle) / sds**2
        if derivative is not None:
            slope = evaluate(derivative, x, vectorized)
        else:  # the products of two different signs average to nothing
            signs, size = rng.choice([-1.0, 1.0], z.shape), step_for(values) * max(sds[0], 1e-3 * np.abs(centre).max())
            slope = signs * directional_slopes(function, x, values, size * signs.reshape(shape), vectorized) / size
        if values.shape[1] == n:
            covariance, slope = covariance.sum(axis=1, keepdims=True), slope.sum(axis=1, keepdims=True)
        sides.append(np.concatenate([covariance, np.broadcast_to(slope, covariance.shape)], axis=1).T)
    return Findings(pd.DataFrame(_identity_rows(np.ascontiguousarray(np.concatenate(sides, axis=1)), options.alpha)))


def _identity_rows(sides: Array, alpha: float) -> list[dict[str, Any]]:
    count, rows = len(sides) // 2, []
    for k, moments in enumerate(kernels.moments.of_differences(sides, np.arange(2 * count).reshape(2, count).T.copy())):
        error, terms = Estimate.of(*moments), np.abs(sides[k] - sides[count + k])
        found = judge(error, alpha / count, 1e3 * terms.mean(), terms.max() * math.log(2 * count / alpha) / terms.size)
        share = 0.0 if found.verdict == FAIL else 0.1  # of the sum of squares, that one term must hold to matter
        is_heavy = is_heavy_tailed(
            largest(terms), terms.size, max(math.sqrt(share * np.sum(terms**2)), 10 * terms.mean())
        )
        if is_heavy and not abs(error.mean) > 4 * found.detectable:
            found = Verdict(
                INCONCLUSIVE, math.nan, "the terms have a heavy tail, so they have no reliable standard error"
            )
        name = "identity" if count == 1 else f"coordinate {k + 1}"
        rows.append(
            {
                "check": name,
                "covariance": sides[k].mean(),
                "derivative": sides[count + k].mean(),
                "se": error.se,
                **found._asdict(),
            }
        )
    return rows


def monte_carlo_sure(
    function: Function, x: ArrayLike, sigma: ArrayLike = 1.0, *, probes: int = 200, seed: int = 0
) -> float:
    """SURE for a black-box function of one vector (Ramani, Blu and Unser, 2008).

    With no more coordinates than `probes`, the divergence is found a coordinate at a time, and has no Monte Carlo
    error. Else it is the mean over that many random directions. It is unbiased only if the function has no jumps.

    >>> round(monte_carlo_sure(lambda x: x / 2, [2.0, 4.0, 4.0]), 6)
    9.0
    """
    problem, count = Problem.of(as_vector(x, "x"), sigma), Options(repetitions=probes).repetitions
    n, sds, rng = problem.setting.n, problem.setting.sds, np.random.default_rng(seed)
    estimate = evaluate(function, problem.x, False)
    if estimate.shape != problem.x.shape:
        raise InputError("the function must return one estimate for each coordinate")
    size = 1e-4 * max(1.0, 1e-6 * np.max(np.abs(problem.x) / sds))  # large enough to outweigh a solver's tolerance
    total = 0.0
    for probe in range(min(n, count)):
        direction = sds * (np.eye(1, n, probe) if n <= count else rng.choice([-1.0, 1.0], (1, n)))
        total += np.sum(direction * (evaluate(function, problem.x + size * direction, False) - estimate)) / size
    return float(problem.sure(estimate, np.array([total / np.mean(sds**2) / (1 if n <= count else count)]))[0])
