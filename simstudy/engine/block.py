"""Simulating units of repetitions. This is pure: a job and a unit always give the same tally."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from simstudy import kernels
from simstudy.engine.controls import apply_controls, fit_controls
from simstudy.engine.plan import Job, plan_of
from simstudy.engine.scores import Scores
from simstudy.engine.tally import Tally


def simulate(job: Job, units: Sequence[tuple[int, int]]) -> list[Tally]:
    """A tally for each unit. The units are in order, and those of one block share its draws."""
    plan, tallies = plan_of(job), []
    size, pairs = plan.sampler.rows, np.array(list(plan.quantities.values()), np.int64)
    with np.errstate(all="ignore"):
        controls = fit_controls(job) if job.variance_reduction else {}
        for block, group in groupby(units, lambda unit: unit[0] // size):
            inside, offset = list(group), block * size
            draws = plan.sampler.draw(plan.key, block, inside[-1][1] - offset)
            for start, stop in inside:
                # The layout sets the order of sums, so it must not depend on which other units are in the batch.
                own = draws if plan.unit_size(start) == size else draws.part(start - offset, stop - offset)
                scores = Scores(plan, own, plan.key, start)
                apply_controls(scores, controls)
                moments = np.concatenate([kernels.moments.of_differences(scores.rows, pairs), *scores.coordinates])
                kept = scores.events, scores.worst, scores.tails, scores.groups, scores.failures
                tallies.append(Tally(moments, *kept, job.files_read(), is_whole=stop - start == plan.unit_size(start)))
    return tallies
