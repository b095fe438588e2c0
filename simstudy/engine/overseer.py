"""Holding workers to the code that the driver has now."""

import math
from collections.abc import Sequence

from simstudy.engine.batch import Done, Trial, WorkerError, spot_of
from simstudy.engine.block import repeat
from simstudy.engine.spots import Spot
from simstudy.engine.track import Track


class Overseer:
    """Compares with the driver's own results one trial unit from every worker, and one unit of every scenario."""

    def __init__(self, tracks: Sequence[Track], first: Track) -> None:
        self.tracks = tracks
        self.first = first
        self.trial = Trial(first.job, first.first_unit)
        self._checked: set[int] = set()

    def check(self, done: Done) -> None:
        if done.proof and (own := spot_of(self.trial)):
            _compare(self.first, own, done.proof, is_trial=True)
        for part in done.parts:
            spots = [spot for tally in part.tallies[:1] for spot in tally.spots] + part.spots
            if spots and part.track not in self._checked:
                self._checked.add(part.track)
                track = self.tracks[part.track]
                _compare(track, repeat(track.job, [spots[0].unit])[0], spots[0], is_trial=False)


def _compare(track: Track, own: Spot, theirs: Spot, is_trial: bool) -> None:
    """Raise a WorkerError if a worker differs from the driver, unless the driver also differs from itself."""
    if own.differing(theirs) - track.unrepeatable:
        track.unrepeatable |= own.differing(repeat(track.job, [own.unit])[0])
    differing = sorted(own.differing(theirs) - track.unrepeatable)
    if differing:
        error = WorkerError(
            f"a worker gives other values for {' or '.join(track.job.suspects(differing[0]))} than this process does. "
            "Its code may keep state, or depend on a file, a module or an environment variable that differs there"
        )
        has_failed = any(math.isnan(spot.loss_of(differing[0])) for spot in (own, theirs))  # which may pass
        error.tainted = () if is_trial or has_failed else tuple(differing)
        raise error
