"""Gathering units into batches, and choosing where they run. Both depend on timing, and neither changes a result."""

import logging
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

from simstudy.engine import workers
from simstudy.engine.batch import Batch, Done, Packer, Piece, WorkerError
from simstudy.engine.cluster import SHORTEST_BATCH, Client, Cluster
from simstudy.engine.job import Job, Unit
from simstudy.engine.overseer import Overseer
from simstudy.engine.track import Track

BATCH = 0.05  # seconds
WORTH_THREADS, WORTH_PROCESSES = 0.015, 2.5  # seconds of work left
MOST_UNITS = 1024  # in a batch
MOST_SCENARIOS = 8  # in a batch, so that their plans are still cached when it runs


class Step(NamedTuple):
    """One unit, to simulate or to repeat: of one scenario, or of several with one recipe."""

    tracks: tuple[int, ...]
    unit: Unit
    is_repeat: bool = False


class Dispatcher:
    def __init__(self, cores: int | None, client: Client | None) -> None:
        self.cores = cores
        self.client = client
        self._pace = 1e-9  # seconds for each unit of cost, as last measured
        self._budget = 0.0  # seconds in a batch: the first is a single unit, since its pace is only a guess
        self._most_scenarios = MOST_SCENARIOS

    def run(
        self, tracks: Sequence[Track], chosen: list[int], steps: Iterable[Step], cost: float
    ) -> Generator[Done, None, None]:
        """Give the results of the steps in order. They belong to the chosen tracks, and have this cost in all."""
        batches = self._batches(tracks, steps)
        is_compiled = all(tracks[index].is_compiled for index in chosen)
        if self.client:
            self._budget = SHORTEST_BATCH if is_compiled else 0.0
            results = self._elsewhere(batches, tracks, chosen, cost)
        elif is_compiled:
            results = self._on_threads(batches, cost * 1e-9)
        else:
            results = self._here_at_first(batches, tracks, chosen, cost)
        for done in results:
            self._pace = done.seconds / done.cost
            yield done

    def stay_here(self, error: WorkerError) -> None:
        """Do without worker processes from now on. On a cluster that is no remedy, so the error stands."""
        if self.client:
            raise error
        logging.getLogger("simstudy").warning("Going on in one process, since %s", error)
        self.cores = 1

    def _on_threads(self, batches: Iterator[Batch], seconds: float) -> Iterator[Done]:
        cores = 1 if seconds < WORTH_THREADS else self.cores or workers.cores()
        self._budget = min(BATCH, seconds / (16 * cores)) if cores > 1 else BATCH
        return workers.on_threads(batches, cores) if cores > 1 else (batch() for batch in batches)

    def _here_at_first(
        self, batches: Iterator[Batch], tracks: Sequence[Track], chosen: list[int], cost: float
    ) -> Iterator[Done]:
        """Time Python code in this process, and start others only if that is worth the second that it takes."""
        self._most_scenarios = 1  # so that a crash in one loses nothing of another
        began = None
        for batch in batches:
            yield batch()
            cost -= batch.cost
            began = began or time.monotonic()
            self._budget = BATCH
            is_worthwhile = time.monotonic() - began > 0.1 and cost * self._pace > WORTH_PROCESSES
            if is_worthwhile and (self.cores or workers.cores()) > 1:
                self._most_scenarios = MOST_SCENARIOS
                yield from self._elsewhere(batches, tracks, chosen, cost)
                return

    def _elsewhere(
        self, batches: Iterator[Batch], tracks: Sequence[Track], chosen: list[int], cost: float
    ) -> Iterator[Done]:
        """Run the batches in other processes, and hold those to this one's results. `cost` is that of them all."""
        first = tracks[chosen[0]]
        overseer = Overseer(tracks, first)
        parcels = map(Packer(overseer.trial, has_live_code=first.inputs is None), batches)
        suspects = _suspects_in(tracks[index].job for index in chosen)
        cluster = Cluster(self.client, suspects) if self.client else None
        if cluster:
            results = cluster.run(parcels)
        else:
            results = workers.on_processes(parcels, self.cores or workers.cores(), suspects)
        with closing(results):
            for done in results:
                overseer.check(done)
                cost -= done.cost
                self._budget = cluster.batch_seconds(cost * done.seconds / done.cost) if cluster else BATCH
                yield done

    def _batches(self, tracks: Sequence[Track], steps: Iterable[Step]) -> Iterator[Batch]:
        batch = Batch()
        size = 0
        for step in steps:
            if batch.pieces and not self._has_room(batch, size, step):
                yield batch
                batch = Batch()
                size = 0
            _add(step, batch, tracks)
            size += 1
        if batch.pieces:
            yield batch

    def _has_room(self, batch: Batch, size: int, step: Step) -> bool:
        """Say whether a step may join a batch of so many. A repeat always stays with the work that it follows."""
        last = batch.pieces[-1]
        is_same_piece = last.tracks == step.tracks
        if step.is_repeat and is_same_piece and last.units:
            return True
        is_full = batch.cost * self._pace >= self._budget or size >= MOST_UNITS
        pieces = len(batch.pieces) if is_same_piece else len(batch.pieces) + 1
        return not is_full and pieces <= self._most_scenarios


def _add(step: Step, batch: Batch, tracks: Sequence[Track]) -> None:
    if not batch.pieces or batch.pieces[-1].tracks != step.tracks:
        jobs = [tracks[index].job for index in step.tracks]
        batch.pieces.append(Piece(step.tracks, jobs, units=[], repeats=[]))
    piece = batch.pieces[-1]
    if step.is_repeat:
        piece.repeats.append(step.unit)
    else:
        piece.units.append(step.unit)
    start, stop = step.unit
    batch.cost += (stop - start) * tracks[step.tracks[0]].cost * len(step.tracks)


def _suspects_in(jobs: Iterable[Job]) -> str:
    """Name the users' code that a worker's fault may be due to."""
    names = [suspect for job in jobs for name in job.spotted for suspect in job.suspects(name)]
    distinct = list(dict.fromkeys(names))
    return " or ".join(distinct[:10])
