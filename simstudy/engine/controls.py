"""Control variates. Their coefficients come from a pilot run of their own, so each controlled loss is exactly unbiased,
and its standard error and skewness are those of a plain mean."""

from functools import lru_cache

import numpy as np

from simstudy.arrays import Array
from simstudy.engine.plan import Job, Quantity, plan_of
from simstudy.engine.scores import Scores
from simstudy.streams import key_of


def _controls(scores: Scores, name: str) -> list[Array]:
    """Quantities whose mean is 0. Only the last assumes anything of the rule: that its SURE is unbiased."""
    draws = scores.draws
    weights = np.ones(draws.rows) if draws.weights is None else draws.weights
    noise = scores.rows[0] - weights * (draws.n * scores.plan.model.variance)
    return [noise, weights - 1, scores[name, "loss"] - scores[name, "sure"]]


def apply_controls(scores: Scores, coefficients: dict[Quantity, Array]) -> None:
    for (name, what), fitted in coefficients.items():
        terms = zip(fitted, _controls(scores, name), strict=False)
        scores[name, what][:] = scores[name, "loss"] - sum(size * control for size, control in terms if size)


@lru_cache(maxsize=16)
def fit_controls(job: Job) -> dict[Quantity, Array]:
    """Two regressions for each rule: `controlled`, for the summary, and `checked`, which never uses SURE."""
    plan = plan_of(job)
    key, total = key_of(plan.key, "pilot"), int(min(max(2e8 / plan.cost, 128), 4096))
    samples: dict[str, list[Array]] = {name: [] for name in plan.rules if (name, "controlled") in plan.rows}
    for block, start in enumerate(range(0, total, plan.sampler.rows)):
        scores = Scores(plan, plan.sampler.draw(key, block, min(plan.sampler.rows, total - start)), key, start)
        for name, parts in samples.items():
            parts.append(np.array([scores[name, "loss"], *_controls(scores, name)]))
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
