"""An audit of an estimator's code, before any study trusts it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from simstudy.arrays import Array
from simstudy.checks.inference import FAIL, INCONCLUSIVE, PASS
from simstudy.checks.lemma import Findings, check_stein_identity, directional_slopes, step_for
from simstudy.errors import InputError
from simstudy.estimators.base import Estimator, Fit, bind, setting_of
from simstudy.estimators.plugin import Python

ROWS = 24


def check_estimator(
    estimator: Estimator | Callable[..., Any] | str,
    n: int = 10,
    sigma: float = 1.0,
    *,
    divergence: Callable[..., Any] | None = None,
    design: Array | None = None,
    **parameters: Any,
) -> Findings:
    """Audit an Estimator, or a function with the `parameters` that a config's `python:` takes, such as `vectorized`.

    It must return finite estimates of the right shape; give the same answer again; leave its input alone; and treat
    each row apart from the others. A claimed divergence must match finite differences, and satisfy Stein's identity.

    >>> check_estimator(lambda x: x / 2, divergence=lambda x: x.size / 2).passed
    True
    """
    if isinstance(estimator, Estimator) and (divergence or parameters):
        raise InputError("an Estimator brings its own divergence and parameters")
    given = (
        estimator
        if isinstance(estimator, Estimator)
        else Python(function=estimator, divergence_function=divergence, **parameters)
    )
    setting = setting_of(n, sigma, design)
    rule, rng = bind(given, setting), np.random.default_rng(0)
    x = sigma * (rng.standard_normal((ROWS, n)) * np.geomspace(0.5, 5, ROWS)[:, None] + rng.standard_normal((ROWS, 1)))

    def fit(data: Array, seed: int = 0) -> Fit:
        with np.errstate(all="ignore"):
            return rule.attempt(data.copy(), setting.sds[None], seed)

    first = fit(x)
    if not np.isfinite(first.estimate).all():
        return _findings([("shape", FAIL, next(iter(first.failures.values()), "the estimate is not finite"))])
    estimate, scratch = first.estimate.copy(), x.copy()
    rule.attempt(scratch, setting.sds[None], 0)
    is_random = not np.array_equal(fit(x, seed=1).estimate, estimate)
    others = np.vstack([x[:1], 3 * sigma + 2 * x[1:-1], x[-1:]])
    ends = [fit(others).estimate[[0, -1]]]  # the same rows among others; then alone, and in the other order
    ends += (
        [] if is_random else [np.vstack([fit(x[:1]).estimate, fit(x[-1:]).estimate]), fit(x[::-1]).estimate[[-1, 0]]]
    )
    found = [
        ("shape", PASS, ""),
        _holds(
            "purity",
            np.array_equal(fit(x).estimate, estimate),
            "the same data gave another estimate: it keeps state, or draws without `rng`",
        ),
        _holds("input", not isinstance(rule, Python) or np.array_equal(scratch, x), "it changes its argument"),
        _holds(
            "rows",
            all(np.allclose(rows, estimate[[0, -1]], 1e-6, 1e-6 * sigma) for rows in ends),
            "one data set's estimate depends on the others",
        ),
    ]
    if first.divergence is not None:
        found += _divergence(fit, x, first.divergence, sigma)
    return _findings(found)


def _divergence(fit: Callable[[Array], Fit], x: Array, claimed: Array, sigma: float) -> list[tuple[str, str, str]]:
    def estimate(data: Array) -> Array:
        return fit(data).estimate

    n, values = x.shape[1], estimate(x)
    step = 10 * sigma * min(step_for(values), 1e-4)
    numerical = (
        sum(directional_slopes(estimate, x, values, step * np.eye(1, n, i), True)[:, i] for i in range(n)) / step
    )
    wrong = ~np.isclose(claimed, numerical, 10 * step / sigma, 10 * step / sigma)
    row = int(wrong.argmax())
    # One row in 24 may sit on a kink.
    found = [
        _holds(
            "divergence",
            wrong.sum() <= 1,
            f"it claims {claimed[row]:.6g} where finite differences give {np.asarray(numerical)[row]:.6g}",
        )
    ]
    identity = check_stein_identity(
        estimate,
        np.linspace(0, 3 * sigma, n),
        sigma,
        derivative=lambda data: fit(data).divergence,
        vectorized=True,
        repetitions=10_000,
    )
    advice = {
        PASS: "",
        FAIL: "the divergence is not unbiased for the covariance: does the rule jump?",
        INCONCLUSIVE: identity.table.reason[0],
    }
    return [*found, ("lemma", identity.verdict, advice[identity.verdict])]


def _holds(check: str, holds: Any, otherwise: str) -> tuple[str, str, str]:
    return (check, PASS, "") if holds else (check, FAIL, otherwise)


def _findings(rows: list[tuple[str, str, str]]) -> Findings:
    return Findings(pd.DataFrame(rows, columns=["check", "verdict", "reason"]))
