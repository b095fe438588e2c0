"""Simulating units of repetitions. This is pure: a job and a unit always give the same tally."""

import pickle
import random
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from simstudy.arrays import Array
from simstudy.engine import pilot
from simstudy.engine.fused import sweep_of
from simstudy.engine.job import Job, Unit
from simstudy.engine.pilot import Reducer
from simstudy.engine.plan import Entrant, Plan, plan_of
from simstudy.engine.probes import NOTHING, Habits, Probe, habits_of, has_fixed_widths, probe
from simstudy.engine.scores import Scores
from simstudy.engine.spots import Spot
from simstudy.engine.tally import Tally
from simstudy.estimators.draws import Draws
from simstudy.models.sampler import Span

MOST_DOUBTS = 4  # batches that a process repeats because a global generator moved in them


def simulate(jobs: Sequence[Job], units: Sequence[Unit]) -> list[list[Tally]]:
    """Give each job's tally of each unit. Several jobs must have one recipe."""
    if plan_of(jobs[0]).recipe is None:
        (job,) = jobs
        return [_simulate(job, units)]
    sweep = sweep_of(tuple(jobs))
    by_unit = [sweep.tallies(unit) for unit in units]
    return [[tallies[position] for tallies in by_unit] for position in range(len(jobs))]


def _simulate(job: Job, units: Sequence[Unit]) -> list[Tally]:
    """Give a tally for each unit. If a user's code moves a global generator, see at once whether it repeats."""
    plan = plan_of(job)
    is_watched = job.has_users_code and len(job.doubts) < MOST_DOUBTS and bool(units)
    generators = _global_generators() if is_watched else None
    tallies: list[Tally] = []
    with np.errstate(all="ignore"):
        reduce = _reduction_of(job)
        starts = {start for start, _ in units}
        for start, draws in _draws(plan, units):
            tally = _tally(plan, draws, start, reduce)
            tallies.append(tally if start in starts else tallies.pop().then(tally))
            if is_watched and start == 0:  # the probes may have moved them, and this unit is repeated in any case
                generators = _global_generators()
    if not is_watched or generators == _global_generators():
        return tallies
    job.doubts.append(units[0])
    first_blocks = [tally.spots[0].unit for tally in tallies]
    pairs = zip(tallies, repeat(job, first_blocks), strict=True)
    return [replace(tally, unrepeatable=frozenset(tally.spots[0].differing(again))) for tally, again in pairs]


def repeat(job: Job, units: Sequence[Unit]) -> list[Spot]:
    """Run only the user's code on these units."""
    plan = plan_of(job)
    with np.errstate(all="ignore"):
        return [Scores(plan, draws, start, is_repeat=True).spot() for start, draws in _draws(plan, units)]


def _draws(plan: Plan, units: Sequence[Unit]) -> Iterator[tuple[int, Draws]]:
    """Give the start and the draws of each unit, or of each of its blocks if it has several."""
    rows = plan.sampler.rows
    spans = [
        Span(first, min(first + rows, stop), is_block=plan.unit_size(start) >= rows)
        for start, stop in units
        for first in range(start, stop, rows)
    ]
    return zip((span.start for span in spans), plan.sampler.each(plan.key, spans), strict=True)


@lru_cache(maxsize=16)
def _reduction_of(job: Job) -> Callable[[Array], None] | None:
    """Run the pilot, and give the function that fills the reduced losses in the scores. None if there are none."""
    plan = plan_of(job)
    if not plan.reductions:
        return None
    reducer = Reducer.of(list(plan.reductions.values()), plan.model.n * plan.model.variance)
    draws = plan.sampler.draw(pilot.pilot_key(plan.key), 0, pilot.repetitions(plan.sampler.width))
    weights = reducer.weights_from(Scores(plan, draws, 0).rows, plan.height)
    return partial(reducer.fill, weights=weights)


def _tally(plan: Plan, draws: Draws, start: int, reduce: Callable[[Array], None] | None) -> Tally:
    scores = Scores(plan, draws, start)
    if reduce:
        reduce(scores.rows)
    return Tally(
        moments=scores.moments(),
        fallbacks=scores.fallbacks,
        worst=scores.worst,
        joint=scores.joint(),
        tails=scores.tails,
        groups=scores.groups,
        failures=scores.failures,
        comoments=scores.comoments(),
        extremes=scores.extremes(),
        growths=scores.growths,
        spots=(scores.spot(),) if plan.job.has_users_code else (),
        probes=_probes(plan, scores) if start == 0 else {},
        reads=plan.job.files_read(),
        is_whole=plan.ends_unit(start + draws.rows),
    )


def _global_generators() -> Hashable:
    """Give the state of np.random and random. Code that moves it may have seeded it, or may be irreproducible."""
    return pickle.dumps(np.random.get_state(legacy=False)), random.getstate()


def _probes(plan: Plan, scores: Scores) -> dict[int, Probe]:
    """Probe each rule that has not failed, and keep whatever was found."""
    found = {}
    for entrant in plan.entrants.values():
        if not scores.has_failed(entrant):
            squared_errors = scores.rows[entrant.first]
            habits = _habits(plan, entrant)
            found[entrant.position] = probe(entrant.rule, plan.model, scores.draws, squared_errors, habits)
            if habits and entrant.measures and has_fixed_widths(entrant.rule, plan.model):
                found[entrant.position] = replace(found[entrant.position], has_fixed_widths=True)
    return {position: result for position, result in found.items() if result != NOTHING}


def _habits(plan: Plan, entrant: Entrant) -> Habits | None:
    """Give a user's rule's habits, which are found once for all the scenarios in which it is the very same rule."""
    rule = entrant.rule
    name = entrant.name
    if not rule.is_users:
        return None
    if rule is not plan.job.estimators[name] or plan.model.sds.size > 1:
        return habits_of(rule, plan.model)
    key = name, plan.model.n, plan.model.variance, plan.model.variance_df
    if key not in plan.job.habits:
        plan.job.habits[key] = habits_of(rule, plan.model)
    return plan.job.habits[key]
