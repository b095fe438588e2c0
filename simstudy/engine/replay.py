"""Drawing one repetition again."""

import logging
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from simstudy.engine.batch import one_blas_thread
from simstudy.engine.block import repeat
from simstudy.engine.fingerprint import digests_of, draws_digest, shortened
from simstudy.engine.job import jobs_of
from simstudy.engine.manifest import file_digests
from simstudy.engine.plan import Entrant, Plan
from simstudy.engine.scores import seed_of
from simstudy.engine.spots import ELSEWHERE
from simstudy.errors import InputError
from simstudy.estimators.base import LOSS, RESIDUAL, Fit, score_fit
from simstudy.estimators.draws import Draws
from simstudy.measures.base import Average, OfTuning, Scored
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
    """The data and the estimates of one repetition.

    `table` has mu, x, whatever else a model drew for each mean, and each estimator's estimates and intervals.

    `measures` are by estimator and column. `weight` is not 1 where sampling favoured a pole.
    """

    table: pd.DataFrame
    losses: dict[str, float]
    failures: dict[str, str]
    weight: float
    measures: dict[str, dict[str, float]]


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
    has_same_losses = all(_is_close(spot.loss_of(name), loss) for spot in spots for name, loss in losses)
    has_same_inputs = shortened(digests.inputs or "") == stored["inputs"]
    if not (has_same_files and has_same_losses and has_same_inputs):
        log.warning("A plug-in or its data has changed since this result was made, so only the draws are as they were")
    return found


def _is_close(now: float, stored: float) -> bool:
    return math.isclose(now if math.isfinite(now) else 0.0, stored, rel_tol=ELSEWHERE)


def _replay(plan: Plan, repetition: int, repetitions: int) -> Replay:
    """Run the repetition's whole unit again, since a random estimator's stream runs through the unit."""
    offset = repetition - repetition % plan.sampler.rows
    start, stop = next(unit for unit in plan.units(offset, repetitions) if unit[1] > repetition)
    draws, row = plan.sampler.in_full(plan.key, Span(start, min(stop, offset + plan.sampler.rows)), repetition)
    weight = 1.0 if draws.weights is None else float(draws.weights[row])
    if row in draws.failures:
        causes = dict.fromkeys(plan.entrants, draws.failures[row])
        return Replay(pd.DataFrame(columns=["mu", "x"]), dict.fromkeys(plan.entrants, math.nan), causes, weight, {})
    columns = _data_columns(plan, draws.part(row, row + 1))
    found = Replay(pd.DataFrame(), {}, {}, weight, {})
    for name, entrant in plan.entrants.items():
        draws.seed = seed_of(plan.key, name, start)
        fit = plan.fit(entrant, draws)
        columns.append(pd.Series(fit.estimate[row].copy(), name=name))
        if fit.lower is not None and fit.upper is not None:
            columns += [
                pd.Series(fit.lower[row], name=f"{name} lower"),
                pd.Series(fit.upper[row], name=f"{name} upper"),
            ]
        _measure(plan, entrant, draws, fit, row, found)
    return replace(found, table=pd.concat(columns, axis=1))


def _data_columns(plan: Plan, draws: Draws) -> list["pd.Series[Any]"]:
    """Give what one repetition has for each coordinate."""
    values = {"mu": draws.mu[0], "x": draws.data[0]}
    if plan.model.sds_are_drawn:
        values["sigma"] = np.broadcast_to(draws.sigma[0], draws.n)
    covariates = {name: each[0] for name, each in draws.given.each.items()} | dict(draws.given.shared)
    values |= {name: each for name, each in covariates.items() if getattr(each, "shape", ()) == (draws.n,)}
    return [pd.Series(np.array(each), name=name) for name, each in values.items()]


def _measure(plan: Plan, entrant: Entrant, draws: Draws, fit: Fit, row: int, found: Replay) -> None:
    """Note a rule's loss and measures in this row, or why it has none."""
    name = entrant.name
    if not np.isfinite(fit.estimate[row]).all():
        found.losses[name] = math.nan
        found.failures[name] = fit.failures.get(row, "the estimate is not finite")
        return
    scores = np.empty((4, draws.rows))
    score_fit(fit, draws, scores)
    scored = Scored(draws, plan.model, scores[LOSS], scores[RESIDUAL], fit, plan.setting)
    averages = {column: each for column, each in plan.measures.items() if column in entrant.measure_rows}
    numbers = {}
    for column, measure in {"risk": plan.loss, **averages}.items():
        assert isinstance(measure, Average)
        values, causes = measure.attempt(scored)
        if values is not None and not isinstance(measure, OfTuning):
            numbers[column] = float(values[row])
        if row in causes:
            found.failures.setdefault(name, causes[row])
    found.losses[name] = numbers.pop("risk")
    found.measures[name] = numbers
