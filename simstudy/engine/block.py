"""Scoring repetitions. These functions are pure: a job and a range of repetitions always give the same tallies."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby

import numpy as np

from simstudy import kernels
from simstudy.arrays import Array, Indices
from simstudy.engine import measures
from simstudy.engine.plan import Job, Plan, plan_of
from simstudy.engine.tally import MESSAGES, Tally, largest
from simstudy.estimators.base import DIVERGENCE, LOSS, RESIDUAL, Estimator
from simstudy.estimators.draws import Draws, scratch
from simstudy.estimators.file_watch import PLACE
from simstudy.estimators.spherical import MLE
from simstudy.streams import key_of


@dataclass
class _Scores:
    rows: Array
    events: Array
    worst: Array
    tails: dict[int, Array] = field(default_factory=dict)
    groups: dict[int, Array] = field(default_factory=dict)
    failures: dict[int, list[tuple[int, str]]] = field(default_factory=dict)
    coordinates: list[Array] = field(default_factory=list)


def simulate(job: Job, units: Sequence[tuple[int, int]]) -> list[Tally]:
    """A tally for each unit. The units are in order."""
    plan, tallies = plan_of(job), []
    size, pairs = plan.sampler.rows, _pairs(job)
    with np.errstate(all="ignore"):
        controls = _control_coefficients(job) if job.variance_reduction else {}
        for block, group in groupby(units, lambda unit: unit[0] // size):
            inside = list(group)
            whole = plan.sampler.draw(plan.key, block, inside[-1][1] - block * size)
            for start, stop in inside:
                draws = whole.part(start - block * size, stop - block * size)
                scores = _score(plan, draws, plan.key, start)
                for (name, what), coefficients in controls.items():
                    terms = zip(coefficients, _controls(plan, name, scores.rows, draws), strict=False)
                    scores.rows[plan.rows[name, what]] = scores.rows[plan.rows[name, "loss"]] - sum(
                        c * term for c, term in terms if c
                    )
                moments = kernels.moments.of_differences(scores.rows, pairs)
                moments = np.concatenate([moments, *scores.coordinates]) if scores.coordinates else moments
                more = (
                    scores.tails,
                    scores.groups,
                    scores.failures,
                    files_read(job),
                    stop - start == plan.unit_size(start),
                )
                tallies.append(Tally(moments, scores.events, scores.worst, *more))
    return tallies


@lru_cache(maxsize=16)
def _pairs(job: Job) -> Indices:
    return np.array(list(plan_of(job).quantities.values()), np.int64)


def files_read(job: Job) -> dict[str, str]:
    reads = {path: digest for code in job.code for path, digest in code.reads.items()}
    return reads | {PLACE: job.place} if reads else reads


def seed_of(key: int, name: str, start: int) -> int:
    """For a random estimator's own stream, in the unit that starts at this repetition."""
    return key_of(key, name, start)


def _score(plan: Plan, draws: Draws, key: int, start: int) -> _Scores:
    count, n, variance = len(plan.rules), draws.n, plan.model.variance
    scores = _Scores(scratch("scores", len(plan.rows), draws.rows), np.zeros((count, 2)), np.empty((count, 2)))
    scores.rows[0] = draws.noise_squares
    for index, (name, rule) in enumerate(plan.rules.items()):
        first = plan.rows[name, "loss"]
        out = scores.rows[first : first + 4]
        draws.seed = seed_of(key, name, start) if rule.is_users else 0
        fit = Estimator.score(rule, draws, out) if plan.extras[name] else rule.score(draws, out)
        row = out[LOSS].argmax()  # NaN counts as the greatest
        if not out[LOSS, row] < np.inf:
            failed = np.flatnonzero(~np.isfinite(out[LOSS])).tolist()
            reasons = [
                (fit.failures if fit else {}).get(k, "the estimate is not finite (NaN or infinite)")
                for k in failed[:MESSAGES]
            ]
            scores.events[index, 1], scores.failures[index] = (
                len(failed),
                [(start + k, why) for k, why in zip(failed, reasons, strict=False)],
            )
            out[:, failed] = np.nan
        scores.worst[index] = out[LOSS, row], start + row
        if fit and fit.fallbacks is not None:
            scores.events[index, 0] = fit.fallbacks.sum()
        if rule.is_erratic:
            scores.tails[index] = largest(out[RESIDUAL] if draws.weights is None else out[RESIDUAL] * draws.weights)
        for measure in plan.extras[name]:
            assert fit is not None
            if measure == "coordinates":
                scores.coordinates.append(measures.coordinate_moments(fit, draws))
            elif measure == "groups":
                scores.groups[index] = measures.group_sums(fit, draws, out[LOSS], start)
            else:
                scores.rows[plan.rows[name, measure]] = (
                    measures.OF_FIT[measure](fit, draws, plan.model, out[RESIDUAL]) + 0 * out[LOSS]
                )
        if (name, "factor") in plan.rows:  # James-Stein's |estimate - x|^2 is sigma^2 (n - 2)^2 / S
            scores.rows[plan.rows[name, "factor"]] = 1 - out[RESIDUAL] / (variance * (n - 2))
        kernels.sums.unbiased_risk(out[RESIDUAL], out[DIVERGENCE], variance, n)
    for name, rule in plan.fixed.items():
        rule.score(draws, spare := scratch("spare", 4, draws.rows))
        scores.rows[plan.rows[name, "loss"]] = spare[LOSS]
    if draws.weights is not None:
        scores.rows *= draws.weights
    for name, rule in plan.rules.items() if draws.weights is not None else ():
        if type(rule) is MLE:  # weights would only add noise to a constant
            scores.rows[plan.rows[name, "sure"]] = n * variance
    return scores


def _controls(plan: Plan, name: str, rows: Array, draws: Draws) -> list[Array]:
    """Quantities whose mean is 0. Only the last assumes anything of the rule: that its SURE is unbiased."""
    weights = np.ones(draws.rows) if draws.weights is None else draws.weights
    noise = rows[0] - weights * (draws.n * plan.model.variance)
    return [noise, weights - 1, rows[plan.rows[name, "loss"]] - rows[plan.rows[name, "sure"]]]


@lru_cache(maxsize=16)
def _control_coefficients(job: Job) -> dict[tuple[str, str], Array]:
    """Regressions of each loss on the controls, in a pilot run of their own. So each controlled loss is exactly
    unbiased, and its standard error and skewness are those of a plain mean. Checks use the one without SURE."""
    plan = plan_of(job)
    key, total = key_of(plan.key, "pilot"), int(min(max(2e8 / plan.cost, 128), 4096))
    samples: dict[str, list[Array]] = {name: [] for name in plan.rules if (name, "controlled") in plan.rows}
    for block, start in enumerate(range(0, total, plan.sampler.rows)):
        draws = plan.sampler.draw(key, block, min(plan.sampler.rows, total - start))
        rows = _score(plan, draws, key, start).rows
        for name, parts in samples.items():
            parts.append(np.array([rows[plan.rows[name, "loss"]], *_controls(plan, name, rows, draws)]))
    coefficients = {}
    for name, parts in samples.items():
        sample = np.concatenate(parts, axis=1)
        sample -= sample.mean(axis=1, keepdims=True)
        products = np.einsum("ik,jk->ij", sample, sample)
        has_sure = plan.model.is_independent_normal and not plan.rules[name].is_users  # theirs may be wrong
        usable = np.isfinite(products[0, : 3 + has_sure]).sum()
        for what, size in (("checked", min(usable, 3)), ("controlled", usable)):
            scale = np.sqrt(np.diag(products)[1:size]) + 1e-150
            inverse = np.linalg.pinv(products[1:size, 1:size] / np.outer(scale, scale), 1e-13)
            coefficients[name, what] = inverse @ (products[0, 1:size] / scale) / scale
    return coefficients
