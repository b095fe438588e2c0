"""Bringing every scenario to its number of repetitions.

Tallies are folded strictly from left to right, a unit at a time. How units are batched, and where they run, depends on
timing; the fold does not. So any number of workers, and any interruption, gives the same bits.
"""

import logging
import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, nullcontext
from functools import cache
from itertools import chain

from simstudy import guard
from simstudy.engine.batch import Part, WorkerError, one_blas_thread
from simstudy.engine.block import repeat
from simstudy.engine.dispatch import Dispatcher, Step
from simstudy.engine.job import PLACE
from simstudy.engine.steps import steps_of
from simstudy.engine.store import Store
from simstudy.engine.tally import Tally
from simstudy.engine.track import Track
from simstudy.estimators.file_watch import digest_of_file

Progress = Callable[[float, float], None]  # the work done, and the work in all, in any one unit
log = logging.getLogger("simstudy")


class Runner:
    def __init__(
        self, tracks: Sequence[Track], store: Store | None, dispatcher: Dispatcher, progress: Progress | None
    ) -> None:
        self.tracks = tracks
        self.store = store
        self.dispatcher = dispatcher
        self.progress = progress
        self.computed = 0  # repetitions, as against those taken from the store
        self._trusts_store = True
        self._digest = cache(digest_of_file)

    def advance(self, targets: Sequence[int]) -> None:
        for track, target in zip(self.tracks, targets, strict=True):
            track.target = target
        try:
            with nullcontext() if all(track.is_compiled for track in self.tracks) else one_blas_thread():
                try:
                    self._resume()
                    self._simulate()
                except WorkerError as error:
                    if error.tainted:
                        self._begin_again(error.tainted)
                    self.dispatcher.stay_here(error)
                    self.advance(targets)
        finally:
            if self.store:
                self.store.commit()

    def _waiting(self) -> list[int]:
        return [index for index, track in enumerate(self.tracks) if track.done < track.target]

    def _resume(self) -> None:
        """Take each scenario's stored work, unless the user's code no longer gives it."""
        found = {index: tally for index in self._waiting() if (tally := self._stored(self.tracks[index]))}
        changed = self._changed({index: tally for index, tally in found.items() if tally.spots})
        if not changed:
            for index, tally in found.items():
                self.tracks[index].take(tally)
            return
        suspects = (self.tracks[index].job.suspects(name) for index in found for name in changed)
        who = " or ".join(dict.fromkeys(chain.from_iterable(suspects)))
        log.warning("%s no longer gives its stored results to the last bit, so they are computed again", who)
        # One that now fails may do so only in passing, and its work stays for a later run.
        self._begin_again([name for name, loss in changed.items() if math.isfinite(loss)])

    def _begin_again(self, estimators: Iterable[str]) -> None:
        """Drop all work of these estimators. Having differed in one scenario, they may differ unseen in any."""
        self._trusts_store = False
        for track in self.tracks:
            track.restart()
        if self.store:
            for name in estimators:
                self.store.forget(name)

    def _stored(self, track: Track) -> Tally | None:
        """Find the most work, beyond what the scenario has, whose files are unchanged."""
        if self.store is None or track.inputs is None or not self._trusts_store:
            return None
        for tally in self.store.find(track.inputs, track.start, track.target):
            now = {path: track.job.place if path == PLACE else self._digest(path) for path in tally.reads}
            if now == tally.reads:
                return tally
        return None

    def _changed(self, stored: dict[int, Tally]) -> dict[str, float]:
        """Compute each tally's first and last unit again until a bit differs. Gives those estimators' new losses."""
        if not stored:
            return {}
        spots = {(index, spot.unit): spot for index, tally in stored.items() for spot in tally.spots}
        steps = [Step((index,), unit, is_repeat=True) for index, unit in spots]
        cost = sum((stop - start) * self.tracks[index].cost for index, (start, stop) in spots)
        with closing(self.dispatcher.run(self.tracks, list(stored), steps, cost)) as results:
            repeats = ((part.track, spot) for done in results for part in done.parts for spot in part.spots)
            for index, again in repeats:
                if names := spots[index, again.unit].differing(again, to_the_bit=True):
                    return {name: again.loss_of(name) for name in sorted(names)}
        return {}

    def _simulate(self) -> None:
        waiting = self._waiting()
        if not waiting:
            return
        total = sum((self.tracks[k].target - self.tracks[k].start) * self.tracks[k].cost for k in waiting)
        steps = steps_of(self.tracks, waiting)
        spent = 0.0
        with closing(self.dispatcher.run(self.tracks, waiting, steps, total)) as results:
            for done in results:
                guard.raise_if_stopped()
                for part in done.parts:
                    spent += self._fold(part, is_last=part.track == waiting[-1])
                if self.progress:
                    self.progress(spent, total)

    def _fold(self, part: Part, is_last: bool) -> float:
        """Add a part to its scenario, check it, and store it. Returns its cost."""
        track = self.tracks[part.track]
        for tally in part.tallies:
            track.extend(tally)
        spots = part.spots
        if spots and is_last and track.tally:  # a longer unit, in this process, and as if it came first
            track.job.forget_state()
            spots = spots + repeat(track.job, [track.tally.spots[-1].unit])
        for spot in spots:
            track.check(spot)
        self._note(track)
        repetitions = sum(tally.repetitions for tally in part.tallies)
        self.computed += repetitions
        return repetitions * track.cost

    def _note(self, track: Track) -> None:
        if not (self.store and track.inputs and track.tally and track.tally.is_sound) or track.unrepeatable:
            return
        is_finished = track.done == track.target
        if track.whole:
            self.store.note(track.inputs, track.whole, kept=is_finished)
        if track.tally is not track.whole:
            self.store.note(track.inputs, track.tally, kept=True)
        if is_finished and track.job.has_users_code:
            self.store.commit_early()
