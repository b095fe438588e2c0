"""All that determines one scenario's numbers. It is what workers are sent."""

import os
import uuid
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property

from simstudy.engine.poles import Pole
from simstudy.engine.probes import Habits
from simstudy.estimators.base import Estimator
from simstudy.estimators.user_code import UserCode
from simstudy.items import Item
from simstudy.measures.base import Loss, Measure
from simstudy.streams import key_of
from simstudy.study.config import Study
from simstudy.study.scenario import Scenario

PLACE = ""  # among the files read, the entry for where the code ran: a copy elsewhere may read other files
Unit = tuple[int, int]  # its first repetition, and the one after its last


@dataclass(frozen=True)
class Job:
    """Two jobs are equal if they are copies of one."""

    scenario: Scenario = field(compare=False)
    estimators: dict[str, Estimator] = field(compare=False)
    loss: Loss = field(compare=False)
    measures: dict[str, Measure] = field(compare=False)  # by column
    pairs: tuple[tuple[str, str], ...] = field(compare=False)  # whose losses are compared
    variance_reduction: bool = field(compare=False)
    seed: int = field(compare=False)
    token: str = ""  # tells copies of one job from another job
    poles: tuple[Pole, ...] = field(compare=False, default=())  # to sample near, beside those that rules declare
    has_sharp_controls: bool = field(compare=False, default=False)
    working_folder: str = field(compare=False, default="")
    exact_risks: dict[str, float | None] = field(compare=False, default_factory=dict)  # filled in by its first plan
    doubts: list[Unit] = field(compare=False, default_factory=list)  # repeated for using a global generator; shared
    habits: dict[Hashable, Habits] = field(compare=False, default_factory=dict)  # shared by the jobs of a study

    @cached_property
    def users_sources(self) -> list[Item]:
        """The user's own code that draws the data."""
        return [item for item in (self.scenario.truth.item, self.scenario.noise.item) if item.is_users]

    @property
    def source(self) -> str:
        """Names that code. It is empty if there is none."""
        return " and ".join(item.mention for item in self.users_sources)

    @cached_property
    def users_shared(self) -> list[Item]:
        """The user's own code on which every estimator's figures depend."""
        return self.users_sources + [item for item in (self.loss, *self.measures.values()) if item.is_users]

    @cached_property
    def spotted(self) -> list[str]:
        """The estimators whose figures depend on a user's code, and so are spot-checked."""
        return [name for name, rule in self.estimators.items() if rule.is_users or self.users_shared]

    @property
    def has_users_code(self) -> bool:
        return bool(self.spotted)

    def suspects(self, name: str) -> list[str]:
        """Name each piece of the user's code that is behind this estimator's figures."""
        own = [repr(name)] if self.estimators[name].is_users else []
        return own + [item.mention for item in self.users_shared]

    @cached_property
    def _code(self) -> list[UserCode]:
        items = [*self.estimators.values(), *self.users_shared]
        return [code for item in items for code in item.code if isinstance(code, UserCode)]

    @cached_property
    def place(self) -> str:
        """A digest of the working folder and of where the plug-ins are."""
        return str(key_of(self.working_folder, [code.folders for code in self._code]))

    def load_code(self) -> None:
        for code in self._code:
            code.load()

    def forget_state(self) -> None:
        for code in self._code:
            code.imports.forget_state(code.module, code.reference)

    def files_read(self) -> dict[str, str]:
        """Give the files that its plug-ins have read so far in this process."""
        reads = {path: digest for code in self._code for path, digest in code.imports.reads.items()}
        return reads | {PLACE: self.place} if reads else reads


def jobs_of(study: Study) -> list[Job]:
    pairs: list[set[tuple[str, str]]] = [set() for _ in study.scenarios]
    for claim in study.claims:
        if claim.rival is not None:
            for index in claim.scenarios:
                pairs[index].add((claim.estimator, claim.rival))
    rules = {name: entry.item for name, entry in study.estimators.items()}
    run = uuid.uuid4().hex
    working_folder = os.getcwd()
    habits: dict[Hashable, Habits] = {}
    doubts: list[Unit] = []
    return [
        Job(
            scenario=scenario,
            estimators=rules,
            loss=study.loss,
            measures=study.measures,
            pairs=tuple(sorted(pairs[index])),
            variance_reduction=study.options.variance_reduction,
            seed=study.options.seed,
            token=f"{run}{index}",
            working_folder=working_folder,
            habits=habits,
            doubts=doubts,
        )
        for index, scenario in enumerate(study.scenarios)
    ]
