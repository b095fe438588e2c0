"""A study's scenarios, from their plans to their outcomes."""

import math
import time
from collections import defaultdict
from itertools import chain

from simstudy.engine import precision, workers
from simstudy.engine.batch import one_blas_thread
from simstudy.engine.block import simulate
from simstudy.engine.cluster import Client
from simstudy.engine.dispatch import Dispatcher
from simstudy.engine.fingerprint import digests_of
from simstudy.engine.first_use import compiling_on_two_cores
from simstudy.engine.job import jobs_of
from simstudy.engine.outcome import Outcome
from simstudy.engine.plan import plan_of, plans_of
from simstudy.engine.runner import Progress, Runner
from simstudy.engine.steps import bundles_of
from simstudy.engine.store import Store
from simstudy.study.config import Study


class Simulation:
    def __init__(self, study: Study) -> None:
        self.study = study
        jobs = jobs_of(study)
        self.outcomes = [Outcome(plan, digests) for plan, digests in zip(plans_of(jobs), digests_of(jobs), strict=True)]

    @property
    def started(self) -> list[Outcome]:
        """All of them, unless the run was stopped."""
        return [outcome for outcome in self.outcomes if outcome.track.tally]

    def run(self, store: Store | None, cores: int | None, client: Client | None, progress: Progress | None) -> int:
        """Bring every scenario to its target. Gives how many repetitions were not taken from the store."""
        runner = Runner([outcome.track for outcome in self.outcomes], store, Dispatcher(cores, client), progress)
        while (targets := self._targets()) != [outcome.track.target for outcome in self.outcomes]:
            try:
                with compiling_on_two_cores(entry.item for entry in self.study.estimators.values()):
                    runner.advance(targets)
            finally:
                self._share_faults()
        return runner.computed

    def _share_faults(self) -> None:
        """Distrust, in every scenario that it touches, a rule that was seen to mix its rows or not to repeat."""
        names = list(self.study.estimators)
        probes = [found for outcome in self.started for found in outcome.tally.probes.items()]
        mixers = [names[position] for position, probe in probes if probe.mixes_rows]
        tracks = [outcome.track for outcome in self.started]
        unsound = frozenset(mixers).union(*(track.unrepeatable for track in tracks if not track.job.users_sources))
        # Where a user's code draws the data, the fault may be its own.
        by_source: dict[str, set[str]] = defaultdict(set)
        for track in tracks:
            by_source[track.job.source] |= track.unrepeatable
        users = {name for name, entry in self.study.estimators.items() if entry.item.is_users}
        unsound |= users.intersection(set().union(*by_source.values()))
        for outcome in self.outcomes:
            outcome.distrust(unsound | by_source[outcome.track.job.source])

    def _targets(self) -> list[int]:
        if self.study.precision:
            return [precision.next_target(outcome, self.study.precision) for outcome in self.outcomes]
        return [self.study.options.repetitions] * len(self.outcomes)

    def forecast(self, cores: int | None) -> tuple[list[int], float]:
        """Each scenario's repetitions and the seconds that they will take, from a short trial of some of them."""
        tracks = [outcome.track for outcome in self.outcomes]
        bundles = bundles_of(tracks, range(len(tracks)))
        stride = math.ceil(len(bundles) / 8)
        targets = self._targets()
        seconds = 0.0
        for position in range(0, len(bundles), stride):
            tried = bundles[position]
            each, needed = self._trial([self.outcomes[index] for index in tried], targets[tried[0]])
            for index in chain.from_iterable(bundles[position : position + stride]):
                if wanted := self.study.precision:
                    targets[index] = int(min(max(needed, targets[index]), wanted.max_repetitions))
                seconds += targets[index] * each * tracks[index].cost / tracks[tried[0]].cost
        return targets, seconds / (cores or workers.cores())

    def _trial(self, bundle: list[Outcome], target: int) -> tuple[float, float]:
        """Give the seconds for a repetition of one of these scenarios, and the repetitions that a precision needs."""
        jobs = [outcome.track.job for outcome in bundle]
        first = bundle[0]
        with one_blas_thread():
            simulate(jobs, [(0, 1)])  # to compile
            began = time.perf_counter()
            for unit in plan_of(jobs[0]).units(0, min(target, 2**17)):
                (first.track.tally,) = simulate(jobs, [unit])[0]
                if (spent := time.perf_counter() - began) > 0.2:
                    break
        wanted = self.study.precision
        needed = first.tally.repetitions * precision.MARGIN * precision.shortfall(first, wanted) if wanted else 0
        first.track.tally = None
        return spent / unit[1] / len(bundle), needed
