"""How one scenario is simulated: its bound rules, its sampler, the quantities to average, and its units of work.

Nothing here depends on timing, on the number of workers or on the number of repetitions, so neither do the results.
"""

import math
import os
import uuid
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from simstudy import theory
from simstudy.engine.controls import controls_of
from simstudy.engine.probes import Habits
from simstudy.engine.sampler import Sampler
from simstudy.estimators.base import Estimator, TuningPath, bind
from simstudy.estimators.plugin import Python
from simstudy.estimators.spherical import MLE
from simstudy.estimators.user_code import UserCode
from simstudy.measures import AUTOMATIC
from simstudy.measures.base import Average, Measure, OfErrors, OfTuning, Subject
from simstudy.streams import key_of
from simstudy.study.config import Study
from simstudy.study.scenario import Scenario

UNIT = 2e7  # nanoseconds of work, roughly, between two points at which a run can be stored or stopped
PLACE = ""  # among the files read, the entry for where the code ran: a copy elsewhere may read other files
Unit = tuple[int, int]  # its first repetition, and the one after its last
Quantity = tuple[str, str]  # an estimator, and what is measured of it


@dataclass(frozen=True)
class Job:
    """All that determines a scenario's numbers. It is what workers are sent."""

    scenario: Scenario = field(compare=False)
    estimators: dict[str, Estimator] = field(compare=False)
    measures: tuple[Measure, ...] = field(compare=False)
    pairs: tuple[tuple[str, str], ...] = field(compare=False)  # whose losses are compared
    variance_reduction: bool = field(compare=False)
    seed: int = field(compare=False)
    place: str = field(compare=False, default="")  # a digest of the working folder and of where the plug-ins are
    token: str = ""  # tells copies of one job from another job
    exact_risks: dict[str, float | None] = field(compare=False, default_factory=dict)  # filled in by its first plan
    doubts: list[Unit] = field(compare=False, default_factory=list)  # repeated for using a global generator; shared
    habits: dict[Hashable, Habits] = field(compare=False, default_factory=dict)  # shared by the jobs of a study

    @cached_property
    def users_estimators(self) -> list[str]:
        return [name for name, rule in self.estimators.items() if rule.is_users]

    @property
    def drawn_by_users(self) -> list[str]:
        """The scenario's prior and noise, if they are the user's own."""
        return [entry.item.key for entry in (self.scenario.truth, self.scenario.noise) if entry.item.is_users]

    @cached_property
    def has_users_code(self) -> bool:
        return bool(self.users_estimators or self.drawn_by_users)

    def load_code(self) -> None:
        for code in _code_of(self.estimators):
            code.load()

    def forget_state(self) -> None:
        for code in _code_of(self.estimators):
            code.imports.forget_state(code.module, code.reference)

    def files_read(self) -> dict[str, str]:
        """Give the files that its plug-ins have read so far in this process."""
        codes = _code_of(self.estimators) if self.users_estimators else []
        reads = {path: digest for code in codes for path, digest in code.imports.reads.items()}
        return reads | {PLACE: self.place} if reads else reads


def _code_of(rules: dict[str, Estimator]) -> list[UserCode]:
    plugins = (rule for rule in rules.values() if isinstance(rule, Python))
    return [code for rule in plugins for code in rule.code if isinstance(code, UserCode)]


def jobs_of(study: Study) -> list[Job]:
    pairs: list[set[tuple[str, str]]] = [set() for _ in study.scenarios]
    for claim in study.claims:
        for index in claim.scenarios if claim.over not in (None, "mle") else ():
            pairs[index].add((claim.estimator, claim.over or ""))
    rules = {name: entry.item for name, entry in study.estimators.items()}
    run = uuid.uuid4().hex
    place = str(key_of(os.getcwd(), [code.folders for code in _code_of(rules)]))
    habits: dict[Hashable, Habits] = {}
    doubts: list[Unit] = []
    return [
        Job(
            scenario=scenario,
            estimators=rules,
            measures=study.measures,
            pairs=tuple(sorted(pairs[index])),
            variance_reduction=study.options.variance_reduction,
            seed=study.options.seed,
            place=place,
            token=f"{run}{index}",
            habits=habits,
            doubts=doubts,
        )
        for index, scenario in enumerate(study.scenarios)
    ]


class Controlled(NamedTuple):
    """A quantity that is regressed on the controls."""

    row: int  # among the plan's quantities
    sure_of: str | None = None  # the rule whose loss less SURE is a further control, which no check uses


class Plan:
    """A block's scores are a matrix with a column for each repetition. Row 0 is the MLE's loss, and each rule has four
    rows from its loss, then any that its measures need. A quantity is one row, or the difference of two."""

    def __init__(self, job: Job) -> None:
        self.job, self.model = job, job.scenario.model()
        self.key = key_of(job.seed, job.scenario.name)
        self.setting = job.scenario.setting(self.model, needs_estimates=bool(job.measures))
        self.rules = {name: bind(rule, self.setting) for name, rule in job.estimators.items()}
        if not job.exact_risks:
            job.exact_risks.update({name: theory.risk(rule, self.model) for name, rule in self.rules.items()})
        self.paths: dict[str, TuningPath] = {}  # of the tuned rules, if a measure asks for them
        self.rows: dict[Quantity, int] = {("mle", "noise"): 0}
        self.quantities: dict[Quantity, tuple[int, int]] = {}
        self.measures: dict[str, list[Measure]] = {}  # for each rule, those that apply
        self.fixed: dict[str, Estimator] = {}  # the rules on a tuned rule's path, where theory cannot say which is best
        for name, rule in self.rules.items():
            self._lay_out(name, rule)
        for name, other in job.pairs:
            self.quantities[name, f"over {other}"] = self.rows[other, "loss"], self.rows[name, "loss"]
        self.passes = {name: _passes(measures) for name, measures in self.measures.items()}
        self.sampler = Sampler(
            self.model, job.scenario.noise.item, list(self.rules.values()), any(self.passes.values())
        )
        self.moment_rows = {quantity: row for row, quantity in enumerate(self.quantities)}  # in a tally
        self.pairs_of_rows = np.array(list(self.quantities.values()), np.int64)
        self.controls = controls_of(self.model, is_weighted=bool(self.sampler.poles))
        self.controlled = list(self._controlled()) if self.controls else []
        self.is_compiled = all(rule.is_compiled for rule in self.rules.values())
        n, everything = self.model.n, [*self.rules.values(), *self.fixed.values()]
        self.cost = self.sampler.cost + sum(rule.cost(n) for rule in everything) + 20 * n * sum(self.passes.values())
        self.unit_rows = min(2 ** max(int(math.log2(UNIT / self.cost)), 0), self.sampler.rows)
        # A user's function may be slow beyond any guess, so its units start small, and grow with the work already done.
        unknown = [rule.cost(1) for rule in everything if rule.is_users and not rule.is_compiled]
        self._ramp = None if not unknown else (4, 8) if max(unknown) > 1000 else (128, 2)

    def _row(self, name: str, what: str) -> int:
        return self.rows.setdefault((name, what), len(self.rows))

    def subject(self, name: str) -> Subject:
        return Subject(self.rules[name], self.model, self.setting)

    def _lay_out(self, name: str, rule: Estimator) -> None:
        loss, covariance, sure, divergence = (
            self._row(name, what) for what in ("loss", "covariance", "sure", "divergence")
        )
        if type(rule) is MLE:  # its covariance term is its loss, and a repeated quantity is free
            loss = covariance = 0
            divergence = sure
        found = {"risk": (loss, -1), "covariance": (covariance, -1), "gain": (0, loss)}
        if self.model.is_independent_normal:
            found |= {"sure": (sure, -1), "sure error": (sure, loss), "divergence error": (divergence, covariance)}
        self.measures[name] = self._measures_of(self.subject(name))
        for measure in self.measures[name]:
            if isinstance(measure, OfTuning):
                row = self._row(name, measure.column())
                found |= {measure.column(): (loss, row), measure.values_column: (row, -1)}
                found |= self._lay_out_path(name, measure)
            elif isinstance(measure, Average):
                found[measure.column()] = self._row(name, measure.column()), -1
        self.quantities |= {(name, what): pair for what, pair in found.items()}

    def _measures_of(self, subject: Subject) -> list[Measure]:
        """List the measures that were asked for and apply, then any others that theory can check here."""
        asked = [measure for measure in self.job.measures if measure.applies(subject)]
        others = [measure for measure in AUTOMATIC if measure not in asked and measure.applies(subject)]
        return asked + [measure for measure in others if measure.exact(subject) is not None]

    def _lay_out_path(self, name: str, measure: OfTuning) -> dict[str, tuple[int, int]]:
        """Give a quantity for each rule on a tuned rule's path, unless theory can say which of them is best."""
        path = measure.path(self.subject(name))
        assert path is not None
        self.paths[name] = path
        if theory.risk(path.rule(path.grid[0]), self.model) is not None:
            return {}
        found = {}
        for step, value in enumerate(path.grid):
            self.fixed[f"{name}\0{step}"] = path.rule(value)
            found[f"fixed {step}"] = self._row(f"{name}\0{step}", "loss"), -1
        return found

    def _controlled(self) -> Iterator[Controlled]:
        """List the quantities that get control variates: for the summary if asked, and for checks with no theory."""
        exact = self.job.exact_risks
        rows = self.moment_rows
        for name, rule in self.rules.items():
            if type(rule) is MLE:  # its loss is a control
                continue
            has_sure = (name, "sure error") in rows
            if self.job.variance_reduction:
                is_trusted = has_sure and not rule.is_users and not rule.landmarks
                yield Controlled(rows[name, "risk"], name if is_trusted else None)
            elif exact[name] is None:
                yield Controlled(rows[name, "risk"])
            if has_sure and exact[name] is None:
                yield Controlled(rows[name, "sure error"])
        for name, other in self.job.pairs:
            if exact[name] is None or exact[other] is None:
                yield Controlled(rows[name, f"over {other}"])

    def units(self, start: int, stop: int) -> Iterator[Unit]:
        """From a boundary between units. Only the last can be cut short."""
        while start < stop:
            end = start + self.unit_size(start)
            yield start, min(end, stop)
            start = end

    def unit_size(self, start: int) -> int:
        """A power of two that divides `start`, so that no unit straddles two blocks."""
        if self._ramp is None:
            return int(self.unit_rows)
        return int(min(self.unit_rows, 1 << (max(self._ramp[0], start // self._ramp[1]).bit_length() - 1)))


def _passes(measures: list[Measure]) -> int:
    """Count the passes that these measures make over a rule's estimates. Those of the errors' sums share one."""
    apart = [measure for measure in measures if measure.needs_estimates and not isinstance(measure, OfErrors)]
    return len(apart) + any(isinstance(measure, OfErrors) for measure in measures)


@lru_cache(maxsize=16)
def plan_of(job: Job) -> Plan:
    return Plan(job)
