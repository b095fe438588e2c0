"""One scenario's progress."""

from dataclasses import dataclass, field

from simstudy.engine.job import Job, Unit
from simstudy.engine.plan import plan_of
from simstudy.engine.recipe import Recipe
from simstudy.engine.spots import Spot
from simstudy.engine.tally import Tally


@dataclass(eq=False)
class Track:
    job: Job
    inputs: str | None  # its digest, if its work can be stored
    cost: float  # of a repetition
    is_compiled: bool
    recipe: Recipe | None = None  # if it is fused
    target: int = 0
    tally: Tally | None = None
    whole: Tally | None = None  # the latest tally that ends between two units
    unrepeatable: set[str] = field(default_factory=set)  # the estimators that failed a spot check

    @property
    def done(self) -> int:
        return self.tally.repetitions if self.tally else 0

    @property
    def start(self) -> int:
        """The repetition from which it goes on."""
        return self.whole.repetitions if self.whole else 0

    @property
    def first_unit(self) -> Unit:
        return next(plan_of(self.job).units(0, self.target))

    def take(self, tally: Tally) -> None:
        """Go on from this tally of the repetitions so far."""
        self.tally = tally
        if tally.is_whole:
            self.whole = tally

    def extend(self, tally: Tally) -> None:
        """Fold in the next unit."""
        self.take(self.whole.then(tally) if self.whole else tally)
        if tally.unrepeatable:
            self.unrepeatable |= tally.unrepeatable - self._failed

    def restart(self) -> None:
        self.tally = self.whole = None

    def check(self, again: Spot) -> None:
        """Hold the user's code to what it gave before, in the first or the last unit."""
        assert self.tally is not None
        before = next(spot for spot in self.tally.spots if spot.unit == again.unit)
        self.unrepeatable |= before.differing(again) - self._failed

    @property
    def _failed(self) -> set[str]:
        """The estimators with a failure, of which nothing more need be said."""
        if self.tally is None or not self.tally.failures:
            return set()
        return {name for (name, _), row in plan_of(self.job).moment_rows.items() if row in self.tally.failures}
