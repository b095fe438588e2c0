"""Drawing one repetition again."""

import logging
import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from simstudy.arrays import Array
from simstudy.engine.batch import one_blas_thread
from simstudy.engine.block import repeat
from simstudy.engine.fingerprint import digests_of, draws_digest
from simstudy.engine.job import jobs_of
from simstudy.engine.manifest import file_digests
from simstudy.engine.plan import Plan
from simstudy.engine.scores import seed_of
from simstudy.errors import InputError
from simstudy.models.sampler import Span
from simstudy.storage.manifest import Manifest
from simstudy.study.config import Study

CHANGED_DRAWS = (
    "the draws of this result can no longer be made: a data file, a model, or the way that simstudy draws has changed "
    "since. Its tables still hold. Run the study again to get a result that can be replayed"
)
log = logging.getLogger("simstudy")


@dataclass(frozen=True)
class Replay:
    """`table` has mu, x and a column for each estimator. `weight` is not 1 where sampling favoured a pole."""

    table: pd.DataFrame
    losses: dict[str, float]
    failures: dict[str, str]
    weight: float


def replay_stored(study: Study, manifest: Manifest, scenario: str, repetition: int) -> Replay:
    """Draw a repetition of a stored study again. Raises InputError unless the draws are those that were scored."""
    stored = manifest["scenarios"][scenario]
    job = next((job for job in jobs_of(study) if job.scenario.name == scenario), None)
    if job is None:
        raise InputError(CHANGED_DRAWS)
    plan = Plan(job)
    (digests,) = digests_of([job])
    if draws_digest(digests, plan.sampler) != stored["draws"]:
        raise InputError(CHANGED_DRAWS)
    with np.errstate(all="ignore"), one_blas_thread():
        spots = repeat(job, [next(plan.units(0, stored["repetitions"]))]) if job.has_users_code else []
        found = _replay(plan, repetition, stored["repetitions"])
    has_same_files = set(file_digests(job.files_read())) <= set(manifest["files_read"])
    if job.users_sources and not (has_same_files and _is_close(spots[0].draws, stored["first_draws"])):
        raise InputError(CHANGED_DRAWS)
    losses = stored["first_losses"].items()
    has_same_losses = all(_is_close(spot.sums[name][0], loss) for spot in spots for name, loss in losses)
    if not (has_same_files and has_same_losses and (digests.inputs or "")[:16] == stored["inputs"]):
        log.warning("A plug-in or its data has changed since this result was made, so only the draws are as they were")
    return found


def _is_close(now: float, stored: float) -> bool:
    return math.isclose(now if math.isfinite(now) else 0.0, stored, rel_tol=1e-6)


def _replay(plan: Plan, repetition: int, repetitions: int) -> Replay:
    """Run the repetition's whole unit again, since a random estimator's stream runs through the unit."""
    offset = repetition - repetition % plan.sampler.rows
    start, stop = next(unit for unit in plan.units(offset, repetitions) if unit[1] > repetition)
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
