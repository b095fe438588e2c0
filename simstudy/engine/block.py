"""Simulating units of repetitions. This is pure: a job and a unit always give the same tally."""

import pickle
import random
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from simstudy import kernels
from simstudy.engine.plan import Job, Plan, Unit, plan_of
from simstudy.engine.probes import NOTHING, Habits, Probe, habits_of, probe
from simstudy.engine.scores import Scores
from simstudy.engine.spots import Spot
from simstudy.engine.tally import Tally
from simstudy.estimators.draws import Draws

MOST_DOUBTS = 4  # batches that a process repeats because a global generator moved in them


def simulate(job: Job, units: Sequence[Unit]) -> list[Tally]:
    """Give a tally for each unit. If a user's code moves a global generator, see at once whether it repeats."""
    plan = plan_of(job)
    is_watched = job.has_users_code and len(job.doubts) < MOST_DOUBTS and bool(units)
    generators = _global_generators() if is_watched else None
    tallies = []
    with np.errstate(all="ignore"):
        for start, draws in _draws(plan, units):
            tallies.append(_tally(plan, draws, start))
            if is_watched and start == 0:  # the probes may have moved them, and this unit is repeated in any case
                generators = _global_generators()
    if not is_watched or generators == _global_generators():
        return tallies
    job.doubts.append(units[0])
    pairs = zip(tallies, repeat(job, units), strict=True)
    return [replace(tally, unrepeatable=frozenset(tally.spots[0].differing(again))) for tally, again in pairs]


def repeat(job: Job, units: Sequence[Unit]) -> list[Spot]:
    """Run only the user's code on these units."""
    plan = plan_of(job)
    with np.errstate(all="ignore"):
        return [Scores(plan, draws, start, only_users=True).spot() for start, draws in _draws(plan, units)]


def _draws(plan: Plan, units: Sequence[Unit]) -> Iterator[tuple[int, Draws]]:
    """Give each unit's start and draws. The units are in order, and those of one block share its draws."""
    size = plan.sampler.rows
    for block, group in groupby(units, lambda unit: unit[0] // size):
        inside = list(group)
        offset = block * size
        draws = plan.sampler.draw(plan.key, block, inside[-1][1] - offset)
        for start, stop in inside:
            # The layout sets the order of sums, so it must not depend on which other units are in the batch.
            yield start, draws if plan.unit_size(start) == size else draws.part(start - offset, stop - offset)


def _tally(plan: Plan, draws: Draws, start: int) -> Tally:
    scores = Scores(plan, draws, start)
    moments = np.concatenate([kernels.moments.of_differences(scores.rows, plan.pairs_of_rows), *scores.coordinates])
    return Tally(
        moments=moments,
        events=scores.events,
        worst=scores.worst,
        tails=scores.tails,
        groups=scores.groups,
        failures=scores.failures,
        comoments=scores.comoments(),
        spots=(scores.spot(),) if plan.job.has_users_code else (),
        probes=_probes(plan, scores) if start == 0 else {},
        reads=plan.job.files_read(),
        is_whole=draws.rows == plan.unit_size(start),
    )


def _global_generators() -> Hashable:
    """Give the state of np.random and random. Code that moves it may have seeded it, or may be irreproducible."""
    return pickle.dumps(np.random.get_state(legacy=False)), random.getstate()


def _probes(plan: Plan, scores: Scores) -> dict[int, Probe]:
    """Probe each rule that has not failed, and keep whatever was found."""
    found = {}
    for position, (name, rule) in enumerate(plan.rules.items()):
        if position not in scores.failures:
            found[position] = probe(rule, plan.model, scores.draws, scores[name, "loss"], _habits(plan, name))
    return {position: result for position, result in found.items() if result != NOTHING}


def _habits(plan: Plan, name: str) -> Habits | None:
    """Give a user's rule's habits, which are found once for all the scenarios in which it is the very same rule."""
    rule = plan.rules[name]
    if not rule.is_users:
        return None
    if rule is not plan.job.estimators[name] or plan.model.sds.size > 1:
        return habits_of(rule, plan.model)
    key = name, plan.model.n, plan.model.variance, plan.model.variance_df
    if key not in plan.job.habits:
        plan.job.habits[key] = habits_of(rule, plan.model)
    return plan.job.habits[key]
