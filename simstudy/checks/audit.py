"""An audit of an estimator's code, before any study trusts it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simstudy.arrays import Array
from simstudy.checks.differences import directional_slopes, exact_steps, step_for
from simstudy.checks.jumps import find_jumps, means_near
from simstudy.checks.lemma import Findings, check_stein_identity
from simstudy.engine.rows import MIXED, depends_on_company, depends_on_place
from simstudy.engine.trials import estimates_of
from simstudy.errors import InputError
from simstudy.estimators.base import Estimator, Fit, bind, setting_of
from simstudy.estimators.plugin import Python
from simstudy.storage.verdicts import FAIL, INCONCLUSIVE, PASS

ROWS = 24
SIGMAS = (1.0, 2.5, 0.4)  # times the one that is given. At sigma = 1, a wrong power of sigma does not show
ALPHA = 0.001  # of all the simulations of one audit together
_MOST_SIMULATIONS = 3 * len(SIGMAS)


class Finding(NamedTuple):
    check: str
    verdict: str
    reason: str = ""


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
    each row apart from the others. A claimed divergence must match finite differences, and satisfy Stein's identity,
    also near any jump that a search finds. All this is tried at `sigma`, and at a larger and a smaller one.

    >>> check_estimator(lambda x: x / 2, divergence=lambda x: x.size / 2).passed
    True
    """
    if not isinstance(estimator, Estimator):
        estimator = Python(function=estimator, divergence_function=divergence, **parameters)
    elif divergence or parameters:
        raise InputError("an Estimator brings its own divergence and parameters")
    worst: dict[str, Finding] = {}
    for factor in SIGMAS:
        with np.errstate(all="ignore"):
            findings = list(_Audit(estimator, n, factor * sigma, design).findings())
        for finding in findings:
            if finding.check not in worst or _severity(finding) > _severity(worst[finding.check]):
                where = f" (at sigma = {factor * sigma:g})" if finding.reason else ""
                worst[finding.check] = finding._replace(reason=finding.reason + where)
    return Findings(pd.DataFrame(worst.values()))


def _severity(finding: Finding) -> int:
    return (PASS, INCONCLUSIVE, FAIL).index(finding.verdict)


def _holds(check: str, holds: Any, otherwise: str) -> Finding:
    return Finding(check, PASS) if holds else Finding(check, FAIL, otherwise)


class _Audit:
    """The audit at one sigma."""

    def __init__(self, estimator: Estimator, n: int, sigma: float, design: Array | None) -> None:
        setting = setting_of(n, sigma, design)
        self.rule = bind(estimator, setting)
        self.n = n
        self.sigma = sigma
        self.sds = setting.sds
        rng = np.random.default_rng(0)
        spreads = np.geomspace(0.5, 5, ROWS)[:, None]
        self.x = sigma * (rng.standard_normal((ROWS, n)) * spreads + rng.standard_normal((ROWS, 1)))

    def fit(self, x: Array) -> Fit:
        return self.rule.attempt(x.copy(), self.sds[None], 0)

    def estimate(self, x: Array) -> Array:
        return self.fit(x).estimate

    def findings(self) -> Iterator[Finding]:
        first = self.fit(self.x)
        if not np.isfinite(first.estimate).all():
            yield Finding("shape", FAIL, next(iter(first.failures.values()), "the estimate is not finite"))
            return
        yield Finding("shape", PASS)
        estimate = first.estimate.copy()
        is_pure = np.array_equal(self.estimate(self.x), estimate)
        yield _holds("purity", is_pure, "the same data gave another estimate: it keeps state, or draws without `rng`")
        argument = self.x.copy()
        self.rule.attempt(argument, self.sds[None], 0)
        is_untouched = not isinstance(self.rule, Python) or np.array_equal(argument, self.x)
        yield _holds("input", is_untouched, "it changes its argument")
        apply = partial(estimates_of, self.rule)
        is_mixed = depends_on_place(apply, self.x[::6], self.sds[None])
        is_mixed = is_mixed or depends_on_company(apply, self.n, self.sds[None], self.rule.is_random)
        yield _holds("rows", not is_mixed, MIXED)
        if first.divergence is not None and is_pure and not is_mixed:
            yield self._divergence(estimate, first.divergence)
            yield from self._lemma(0.9 * float(np.median(first.divergence)) / self.n)

    def _divergence(self, estimate: Array, claimed: Array) -> Finding:
        relative = max(1e-5, *(step_for(self.estimate, row[None], self.sds, True) for row in self.x[[0, -1]]))
        (step,) = exact_steps(relative * self.sds)
        changes = (
            directional_slopes(self.estimate, self.x, estimate, step * np.eye(1, self.n, i), True)[:, i]
            for i in range(self.n)
        )
        numerical = np.sum(list(changes), axis=0) / step
        wrong = ~np.isclose(claimed, numerical, 10 * relative, 10 * relative * np.sqrt(self.n))
        row = int(wrong.argmax())
        reason = f"it claims {claimed[row]:.6g} where finite differences give {numerical[row]:.6g}"
        return _holds("divergence", wrong.sum() <= 1, reason)  # one row in 24 may sit on a kink

    def _lemma(self, slope: float) -> Iterator[Finding]:
        """Simulate Stein's identity at a plain mean, and near the rule's largest jump if it has one."""
        yield self._identity(np.linspace(0, 3 * self.sigma, self.n), slope)
        for jump in [] if self.rule.is_random else find_jumps(self.estimate, self.n, self.sigma)[:1]:
            for mu in means_near(jump, self.sigma):
                yield self._identity(mu, slope)
            where = f"where |x| = {np.linalg.norm(jump.at):.4g}"
            yield Finding("lemma", INCONCLUSIVE, f"it jumps by {jump.size:.3g} {where}, which may bias its SURE")

    def _identity(self, mu: Array, slope: float) -> Finding:
        """Test the identity for the rule less `slope` times x. It holds for x itself, which would only add noise.

        The slope is a little under the rule's own, so that a linear rule leaves more than its rounding error.
        """

        def derivative(x: Array) -> Array:
            return np.asarray(self.fit(x).divergence, np.float64) - slope * self.n

        found = check_stein_identity(
            lambda x: self.estimate(x) - slope * x,
            mu,
            self.sigma,
            derivative=derivative,
            vectorized=True,
            repetitions=10_000,
            alpha=ALPHA / _MOST_SIMULATIONS,
        )
        if found.verdict == FAIL:
            return Finding("lemma", FAIL, "the divergence is not unbiased for the covariance: does the rule jump?")
        return Finding("lemma", found.verdict, "" if found.passed else found.table.reason[0])
