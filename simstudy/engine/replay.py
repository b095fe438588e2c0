"""Drawing one repetition again."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from simstudy.arrays import Array
from simstudy.engine.batch import one_blas_thread
from simstudy.engine.block import repeat
from simstudy.engine.job import Job
from simstudy.engine.plan import Plan, plan_of
from simstudy.engine.scores import seed_of
from simstudy.models.sampler import Span


@dataclass(frozen=True)
class Replay:
    """`table` has mu, x and a column for each estimator. `weight` is not 1 where sampling favoured a pole."""

    table: pd.DataFrame
    losses: dict[str, float]
    failures: dict[str, str]
    weight: float


def gives(job: Job, repetitions: int, first_losses: dict[str, float]) -> bool:
    """Say whether the user's estimators still have these losses in the first unit."""
    if not first_losses:
        return True
    (spot,) = repeat(job, [next(plan_of(job).units(0, repetitions))])
    return all(math.isclose(spot.sums[name][0], loss, rel_tol=1e-6) for name, loss in first_losses.items())


def replay(job: Job, repetition: int, repetitions: int) -> Replay:
    """Run the repetition's whole unit again, since a random estimator's stream runs through the unit."""
    plan = Plan(job)
    offset = repetition - repetition % plan.sampler.rows
    start, stop = next(unit for unit in plan.units(offset, repetitions) if unit[1] > repetition)
    with np.errstate(all="ignore"), one_blas_thread():
        draws, at = plan.sampler.in_full(plan.key, Span(start, stop), repetition)
        mu = draws.mu[at % len(draws.mu)].copy()
        estimates: dict[str, Array] = {}
        failures: dict[str, str] = {}
        for name, entrant in plan.entrants.items():
            fit = entrant.rule.attempt(draws.observe(), draws.sigma, seed_of(plan.key, name, start))
            estimates[name] = fit.estimate[at].copy()
            failures |= {name: fit.failures[at]} if at in fit.failures else {}
    table = pd.DataFrame(np.column_stack([mu, mu + draws.z[at], *estimates.values()]), columns=["mu", "x", *estimates])
    losses = {name: float(np.sum((estimate - mu) ** 2)) for name, estimate in estimates.items()}
    return Replay(table, losses, failures, 1.0 if draws.weights is None else float(draws.weights[at]))
