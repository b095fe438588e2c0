"""Stein's lemma and SURE for a user's own function."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from simstudy import kernels
from simstudy.arrays import Array, as_sds, as_vector
from simstudy.checks.differences import Function, directional_slopes, evaluate, exact_steps, step_for
from simstudy.checks.inference import Verdict, judge
from simstudy.engine.moments import Estimate
from simstudy.engine.tails import largest, watched_tail
from simstudy.engine.unseen import unseen_chance
from simstudy.errors import InputError
from simstudy.estimators.base import Problem
from simstudy.items import ConfigItem
from simstudy.storage.verdicts import FAIL, INCONCLUSIVE, PASS, worst_of
from simstudy.streams import Stream, key_of
from simstudy.study.options import Options
from simstudy.study.sections import read_noise


@dataclass(frozen=True)
class Findings:
    """What an audit found. `table` has a row for each check, with its `verdict` and `reason`.

    It is true if every check passed.
    """

    table: pd.DataFrame

    @property
    def verdict(self) -> str:
        """The worst of its verdicts: "fail", "inconclusive" or "pass"."""
        return worst_of(self.table.verdict)

    @property
    def passed(self) -> bool:
        """Whether every check passed."""
        return self.verdict == PASS

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return f"{self.table.to_string(index=False, max_rows=30)}\n{self.verdict}"

    def assert_passed(self) -> None:
        """Raise an AssertionError that lists the checks, unless every one passed."""
        __tracebackhide__ = True
        if not self.passed:
            raise AssertionError(repr(self))


def check_stein_identity(
    function: Function,
    mu: ArrayLike = 0.0,
    sigma: float = 1.0,
    *,
    derivative: Function | None = None,
    noise: ConfigItem = "normal",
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
    options = Options(repetitions=repetitions, alpha=alpha, seed=seed)
    centre = as_vector(mu, "mu")
    n = centre.size
    key = key_of(options.seed, "stein")
    law = noise if callable(noise) else read_noise(noise).worked_out({"n": n, "d": n})
    sds = as_sds(sigma, "sigma", 1) * (1.0 if callable(law) else law.sds(n))
    shape = (-1,) if np.ndim(mu) == 0 else (-1, n)
    step = 0.0 if derivative else step_for(function, centre.reshape(shape), sds, vectorized)
    rows = max(2**19 // n, 1)
    middle = None
    sides = []
    for block, start in enumerate(range(0, options.repetitions, rows)):
        z = np.empty((min(rows, options.repetitions - start), n))
        rng = np.random.default_rng([key % 2**64, block])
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
            steps = rng.choice([-1.0, 1.0], z.shape) * exact_steps(step * sds)
            slope = directional_slopes(function, x, values, steps.reshape(shape), vectorized) / steps
        if values.shape[1] == n:
            covariance = covariance.sum(axis=1, keepdims=True)
            slope = slope.sum(axis=1, keepdims=True)
        sides.append(np.concatenate([covariance, np.broadcast_to(slope, covariance.shape)], axis=1).T)
    both = np.ascontiguousarray(np.concatenate(sides, axis=1))
    return Findings(pd.DataFrame(_identity_rows(both, options.alpha, step)))


def _identity_rows(sides: Array, alpha: float, step: float) -> list[dict[str, Any]]:
    """Judge each identity. `sides` has a row for each covariance, and then one for each derivative."""
    count = len(sides) // 2
    pairs = np.arange(2 * count).reshape(2, count).T.copy()
    rows = []
    for k, moments in enumerate(kernels.moments.of_differences(sides, pairs)):
        error = Estimate.of(*moments)
        covariance = sides[k]
        derivative = sides[count + k]
        bias = step * np.abs(derivative).mean() / 2  # of a finite difference, from the kinks within its reach
        found = _judge_terms(
            error._replace(se=math.hypot(error.se, bias)), np.abs(covariance - derivative), alpha / count
        )
        name = "identity" if count == 1 else f"coordinate {k + 1}"
        means = {"covariance": covariance.mean(), "derivative": derivative.mean()}
        rows.append({"check": name, **means, "se": error.se, **found._asdict()})
    return rows


def _judge_terms(error: Estimate, terms: Array, alpha: float) -> Verdict:
    """Judge a mean of terms that have these sizes."""
    slack = terms.max() * unseen_chance(terms.size, alpha)
    found = judge(error, alpha, 1e3 * terms.mean(), slack)
    share = 0.0 if found.verdict == FAIL else 0.1  # of the sum of squares, that one term must hold to matter
    typical = max(math.sqrt(share * np.sum(terms**2)), 10 * terms.mean())
    tail = watched_tail(largest(terms), terms.size, typical)
    if tail.has_variance or abs(error.mean) > 4 * found.detectable:
        return found
    return Verdict(INCONCLUSIVE, math.nan, "the terms have a heavy tail, so they have no reliable standard error")


def monte_carlo_sure(
    function: Function, x: ArrayLike, sigma: ArrayLike = 1.0, *, probes: int = 200, seed: int = 0
) -> float:
    """Estimate SURE for a black-box function of one vector (Ramani, Blu and Unser, 2008).

    With no more coordinates than `probes`, the divergence is found a coordinate at a time, and has no Monte Carlo
    error. Else it is the mean over that many random directions. It is unbiased only if the function has no jumps.
    The step suits the precision of the function, and one that is random is refused.

    >>> round(monte_carlo_sure(lambda x: x / 2, [2.0, 4.0, 4.0]), 6)
    9.0
    """
    problem = Problem.of(as_vector(x, "x"), sigma)
    count = Options(repetitions=probes).repetitions
    n = problem.setting.n
    sds = problem.setting.sds
    estimate = evaluate(function, problem.x, False)
    if estimate.shape != problem.x.shape:
        raise InputError("the function must return one estimate for each coordinate")
    steps = exact_steps(sds * max(step_for(function, problem.x, sds, False), 1e-4))  # which outweighs a solver's error
    weights = sds**2 / np.mean(sds**2) / steps
    rng = np.random.default_rng(seed)
    total = 0.0
    for probe in range(min(n, count)):
        direction = np.eye(1, n, probe) if n <= count else rng.choice([-1.0, 1.0], (1, n))
        change = evaluate(function, problem.x + steps * direction, False) - estimate
        total += np.sum(weights * direction * change)
    divergence = total if n <= count else total / count
    return float(problem.sure(estimate, np.array([divergence]))[0])
