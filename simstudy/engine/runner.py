"""Bringing every scenario to its number of repetitions.

Tallies are folded strictly from left to right, a unit at a time. How units are batched, and where they run, depends on
timing; the fold does not. So any number of workers, and any interruption, gives the same bits.
"""

import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass

from simstudy.engine import workers
from simstudy.engine.plan import Job, plan_of
from simstudy.engine.store import Store
from simstudy.engine.tally import Tally
from simstudy.engine.workers import Batch, Done

Progress = Callable[[float, float], None]  # the work done, and the work in all, in any one unit
BATCH = 0.05  # seconds
WORTH_THREADS, WORTH_PROCESSES = 0.015, 2.5  # seconds of work left
MOST_UNITS = 256  # in a batch


@dataclass
class Track:
    """One scenario's progress."""

    job: Job
    inputs: str | None  # its digest, if its work can be stored
    cost: float  # of a repetition
    is_compiled: bool
    target: int = 0
    tally: Tally | None = None
    whole: Tally | None = None  # the latest tally that ends between two units


class Runner:
    def __init__(
        self,
        tracks: Sequence[Track],
        store: Store | None,
        jobs: int | None,
        on_cluster: bool,
        progress: Progress | None,
    ) -> None:
        self.tracks, self.store, self.jobs, self.on_cluster, self.progress = tracks, store, jobs, on_cluster, progress
        self.computed = 0  # repetitions, as against those taken from the store
        self._pace = 1e-9  # seconds for each unit of cost, as last measured
        self._budget = 0.0  # seconds in a batch: the first is a single unit, since its pace is only a guess

    def advance(self, targets: Sequence[int]) -> None:
        waiting = []
        for index, (track, target) in enumerate(zip(self.tracks, targets, strict=True)):
            track.target = target
            found = self.store.find(track.inputs, target, track.job.place) if self.store and track.inputs else None
            if found and found.repetitions > _count(track.whole):
                track.tally, track.whole = found, found if found.is_whole else track.whole
            if _count(track.tally) < target:
                waiting.append(index)
        total = sum((self.tracks[k].target - _count(self.tracks[k].whole)) * self.tracks[k].cost for k in waiting)
        compiled, done = all(self.tracks[k].is_compiled for k in waiting), 0.0
        try:
            with (
                nullcontext() if compiled else workers.one_blas_thread(),
                closing(self._results(waiting, total, compiled)) as results,
            ):
                for result in results:
                    self._pace, done = result.seconds / result.cost, done + result.cost
                    for index, tallies in result.tallies:
                        self._fold(self.tracks[index], tallies)
                    if self.progress:
                        self.progress(done, total)
        finally:
            if self.store:
                self.store.commit()

    def _results(self, waiting: list[int], total: float, compiled: bool) -> Generator[Done, None, None]:
        batches = self._batches(waiting)
        if self.on_cluster and waiting:
            self._budget = 4 * BATCH if compiled else 0.0
            for result in workers.in_order(batches, "dask", -1):
                self._budget = 4 * BATCH
                yield result
            return
        cores = 1 if compiled and total * 1e-9 < WORTH_THREADS else self.jobs or workers.cores()
        if compiled:
            self._budget = min(BATCH, total * 1e-9 / (16 * cores)) if cores > 1 else BATCH
            yield from workers.in_order(batches, "threading", cores) if cores > 1 else (batch() for batch in batches)
            return
        # Python code holds the interpreter lock, and processes take a second to start: time it here first.
        began = None
        for batch in batches:
            yield batch()
            total, began, self._budget = total - batch.cost, began or time.monotonic(), BATCH
            if cores > 1 and time.monotonic() - began > 0.1 and total * self._pace > WORTH_PROCESSES:
                if workers.can_send(batch.parts[0][1]):
                    yield from workers.in_order(batches, "loky", cores)
                cores = 1

    def _batches(self, waiting: list[int]) -> Iterator[Batch]:
        batch, size = Batch([], 0.0), 0
        for index, start in [(index, _count(self.tracks[index].whole)) for index in waiting]:
            track = self.tracks[index]
            for unit in plan_of(track.job).units(start, track.target):
                if not batch.parts or batch.parts[-1][0] != index:
                    batch.parts.append((index, track.job, []))
                batch.parts[-1][2].append(unit)
                batch.cost, size = batch.cost + (unit[1] - unit[0]) * track.cost, size + 1
                # Few scenarios, so that their plans are still cached when the batch runs.
                if batch.cost * self._pace >= self._budget or size >= MOST_UNITS or len(batch.parts) >= 8:
                    yield batch
                    batch, size = Batch([], 0.0), 0
        if batch.parts:
            yield batch

    def _fold(self, track: Track, tallies: list[Tally]) -> None:
        for tally in tallies:
            before = track.whole
            merged = before.then(tally) if before else tally
            track.tally, track.whole = merged, merged if tally.is_whole else before
            self.computed += tally.repetitions
        if self.store and track.inputs and track.tally:
            finished = track.tally.repetitions == track.target
            if track.whole:
                self.store.note(track.inputs, track.whole, kept=finished)
            if track.tally is not track.whole:
                self.store.note(track.inputs, track.tally, kept=True)


def _count(tally: Tally | None) -> int:
    return tally.repetitions if tally else 0
