"""The order of the work. Scenarios with one recipe go through their units together."""

import heapq
from collections.abc import Hashable, Iterator, Sequence
from itertools import groupby, repeat
from operator import itemgetter

from simstudy.engine.dispatch import Step
from simstudy.engine.job import Unit
from simstudy.engine.plan import plan_of
from simstudy.engine.track import Track

MOST_TOGETHER = 48  # scenarios, whose sums then stay in the cache
MOST_NUMBERS = 2**21  # in all their means


def bundles_of(tracks: Sequence[Track], chosen: Sequence[int]) -> list[list[int]]:
    """Group the chosen scenarios by their recipes, in bundles of much the same size. One with no recipe is alone."""
    groups: dict[Hashable, list[int]] = {}
    for index in chosen:
        groups.setdefault(tracks[index].recipe or index, []).append(index)
    bundles = []
    for group in groups.values():
        recipe = tracks[group[0]].recipe
        most = min(MOST_TOGETHER, MOST_NUMBERS // recipe.width) if recipe else 1
        count = -(-len(group) // most)
        bundles += [group[len(group) * k // count : len(group) * (k + 1) // count] for k in range(count)]
    return bundles


def steps_of(tracks: Sequence[Track], waiting: Sequence[int]) -> Iterator[Step]:
    """List the units that are still to do, and then each scenario's first again if it has a user's code."""
    starts = {index: tracks[index].start for index in waiting}
    for bundle in bundles_of(tracks, waiting):
        first = tracks[bundle[0]]
        plan = plan_of(first.job)
        by_span: dict[Unit, list[int]] = {}
        for index in bundle:
            by_span.setdefault((starts[index], tracks[index].target), []).append(index)
        each = [zip(plan.units(*span), repeat(indices)) for span, indices in by_span.items()]
        for unit, needing in groupby(heapq.merge(*each), itemgetter(0)):
            yield Step(tuple(index for _, indices in needing for index in indices), unit)
        if first.job.has_users_code:
            yield Step((bundle[0],), first.first_unit, is_repeat=True)
