"""How one scenario is simulated: its bound rules, its sampler, the quantities to average, and its units of work.

Nothing here depends on timing, on the number of workers or on the number of repetitions, so neither do the results.
"""

import math
from collections.abc import Hashable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import count
from typing import NamedTuple

import numpy as np

from simstudy.engine.controls import Control, controls_of
from simstudy.engine.job import Job, Unit
from simstudy.engine.joint import Joint
from simstudy.engine.poles import centres_to_sample, declared_pole
from simstudy.engine.quantities import NOISE_ROW, Column, OnPath, Over, Quantity, Rows, Score, What
from simstudy.engine.recipe import Recipe, Reduction
from simstudy.engine.surrogate import LEAST_COST, Surrogates
from simstudy.estimators.base import COVARIANCE, DIVERGENCE, LOSS, RESIDUAL, Estimator, Fit, TuningPath, bind
from simstudy.estimators.drawn_sds import fit_with_drawn_sds
from simstudy.estimators.draws import Draws
from simstudy.estimators.forms import Form
from simstudy.measures import AUTOMATIC
from simstudy.measures.base import Average, Measure, OfErrors, OfTuning, Subject, Units
from simstudy.models.sampler import Ramp, sampler_for
from simstudy.streams import key_of
from simstudy.theory import binned

UNIT = 2e7  # nanoseconds of work, roughly, between two points at which a run can be stored or stopped
MOST_PILOTED = 500  # nanoseconds for a repetition. Beyond them, the moments with every control cost little
MOST_FUSED = 2**16  # coordinates, if each is drawn
_LATE_SHARE = 64  # a unit of a user's code spans blocks only while it is under the work done, over this
_MOST_BLOCKS = 64  # in such a unit


@dataclass
class Entrant:
    """One estimator in a plan, with the rows of the scores that it fills."""

    name: str
    position: int  # among the study's estimators
    subject: Subject
    first: int  # of the four rows that `Estimator.score` fills
    loss: int  # the first of those, unless the loss is not squared error
    measures: dict[str, Measure]  # those that apply, by column
    measure_rows: dict[str, int] = field(default_factory=dict)
    surrogate_row: int | None = None  # of that control, if it has it
    path: TuningPath | None = None  # of a tuned rule, if a measure asks for it
    path_rows: dict[int, Estimator] = field(default_factory=dict)  # its rules, where theory cannot say which is best

    @property
    def rule(self) -> Estimator:
        return self.subject.rule

    @property
    def passes(self) -> int:
        """The passes that measures make over its estimates. Those of the errors' sums share one."""
        wanting = [measure for measure in self.measures.values() if measure.needs_estimates]
        apart = [measure for measure in wanting if not isinstance(measure, OfErrors)]
        return len(apart) + (len(apart) < len(wanting)) + (self.loss != self.first)


class Controlled(NamedTuple):
    """A quantity that is regressed on the controls."""

    row: int  # among the plan's quantities
    own: tuple[Rows, ...] = ()  # further controls that are made from the rule itself. No check uses them


class Plan:
    """A block's scores are a matrix with a column for each repetition. A quantity is one row, or a difference."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.model = job.scenario.model()
        self.key = key_of(job.seed, job.scenario.group)
        self.loss = job.loss.worked_out(job.scenario.values)
        self.is_squared = job.loss.units is Units.SQUARED
        self.measures = {column: each.worked_out(job.scenario.values) for column, each in job.measures.items()}
        self.setting = job.scenario.setting(self.model, job.loss, needs_estimates=bool(job.measures))
        self._free_rows = count(NOISE_ROW + 1)
        self.baseline_row = NOISE_ROW if self.is_squared else next(self._free_rows)  # the loss of x itself
        self.quantities: dict[Quantity, Rows] = {}
        self.entrants: dict[str, Entrant] = {}
        self._lay_out()
        self._find_exact_risks()
        self._choose_sampler()
        self.control_rows = {Control.ALONG: next(self._free_rows), Control.WEIGHT: next(self._free_rows)}
        self.reductions = self._reductions()
        for name, reduction in self.reductions.items():
            self.quantities[name, Score.REDUCED] = Rows(reduction.target)
        self._add_surrogate_rows()
        self.height = next(self._free_rows)  # of the scores
        self.moment_rows = {quantity: row for row, quantity in enumerate(self.quantities)}  # in a tally
        self.pairs_of_rows = np.array(list(self.quantities.values()), np.int64)
        self.watched = [row for (_, what), row in self.moment_rows.items() if self._is_watched(what)]
        self.controlled = list(self._controlled()) if self.controls else []
        self.joint = self._joint()
        self.surrogates = Surrogates(self.model)
        self.recipe = self._recipe() if self._is_fused else None
        self._size_units()

    def _lay_out(self) -> None:
        for position, (name, rule) in enumerate(self.job.estimators.items()):
            entrant = self._entrant(position, name, rule)
            self.entrants[name] = entrant
            for what, rows in (self._scores_of(entrant) | self._measured_of(entrant)).items():
                self.quantities[name, what] = rows
        for name, rival in self.job.pairs:
            self.quantities[name, Over(rival)] = Rows(self.entrants[rival].loss, self.entrants[name].loss)
        if not self.model.has_known_variance:
            self.quantities[next(iter(self.entrants)), Score.NOISE] = Rows(NOISE_ROW)

    def _entrant(self, position: int, name: str, rule: Estimator) -> Entrant:
        subject = Subject(bind(rule, self.setting), self.model, self.setting)
        first, *_ = [next(self._free_rows) for _ in (LOSS, COVARIANCE, RESIDUAL, DIVERGENCE)]
        loss = first if self.is_squared else self.baseline_row if subject.rule.is_identity else next(self._free_rows)
        measures = {column: measure for column, measure in self.measures.items() if measure.applies(subject)}
        for measure in AUTOMATIC:
            if measure not in measures.values() and measure.applies(subject) and measure.exact(subject) is not None:
                measures.setdefault(measure.column, measure)
        return Entrant(name, position, subject, first, loss, measures)

    def _scores_of(self, entrant: Entrant) -> dict[What, Rows]:
        """Give the quantities that every rule has. The kernels turn its residual into SURE."""
        loss = entrant.loss
        squared = entrant.first + LOSS
        covariance = entrant.first + COVARIANCE
        sure = entrant.first + RESIDUAL
        divergence = entrant.first + DIVERGENCE
        if entrant.rule.is_identity:  # its covariance term is its squared error, and a repeated quantity is free
            squared = covariance = NOISE_ROW
            loss = NOISE_ROW if self.is_squared else loss
            divergence = sure
        found: dict[What, Rows] = {
            Score.RISK: Rows(loss),
            Score.COVARIANCE: Rows(covariance),
            Score.GAIN: Rows(self.baseline_row, loss),
        }
        if self.model.has_steins_lemma(entrant.rule):
            if self.is_squared:
                found[Score.SURE] = Rows(sure)
                found[Score.SURE_ERROR] = Rows(sure, squared)
            found[Score.DIVERGENCE_ERROR] = Rows(divergence, covariance)
        if any(isinstance(measure, OfErrors) for measure in entrant.measures.values()):
            found[Score.SQUARED_ERROR] = Rows(squared)
        return found

    def _measured_of(self, entrant: Entrant) -> dict[What, Rows]:
        found: dict[What, Rows] = {}
        for column, measure in entrant.measures.items():
            if not isinstance(measure, Average):
                continue
            row = next(self._free_rows)
            entrant.measure_rows[column] = row
            if isinstance(measure, OfTuning):
                found[Column(column)] = Rows(entrant.loss, row)
                found[Column(measure.values_column)] = Rows(row)
                found |= self._path_of(entrant, measure)
            else:
                found[Column(column)] = Rows(row)
        return found

    def _path_of(self, entrant: Entrant, measure: OfTuning) -> dict[What, Rows]:
        """Give a quantity for each rule on a tuned rule's path, unless theory can say which of them is best."""
        path = measure.path(entrant.subject)
        assert path is not None
        entrant.path = path
        if self.loss.exact(entrant.subject._replace(rule=path.rule(path.grid[0]))) is not None:
            return {}
        entrant.path_rows = {next(self._free_rows): path.rule(value) for value in path.grid}
        return {OnPath(step): Rows(row) for step, row in enumerate(entrant.path_rows)}

    def _is_watched(self, what: What) -> bool:
        """Say whether the extremes of a quantity are kept, since less is known of it than of a squared error."""
        if isinstance(what, Column):
            return what.name in self.measures and self.measures[what.name].units is Units.OTHER
        return not self.is_squared and (what in (Score.RISK, Score.GAIN) or isinstance(what, Over))

    def _choose_sampler(self) -> None:
        """Choose the sampler and the controls."""
        n = self.model.n
        entrants = self.entrants.values()
        rules = [entrant.rule for entrant in entrants]
        passes = sum(entrant.passes for entrant in entrants)
        self._poles = [*self.job.poles, *(declared_pole(rule, n) for rule in rules)]
        poles = centres_to_sample(self.model, self._poles)
        self.sampler = sampler_for(self.model, self.job.scenario.noise.item, rules, poles, needs_estimates=passes > 0)
        self.controls = controls_of(self.model, bool(self.sampler.poles), self.job.has_sharp_controls)
        is_ours = not self.job.users_shared and not self.model.sds_are_drawn
        self.is_compiled = is_ours and all(rule.is_compiled for rule in rules)
        self._is_fused = is_ours and self._can_fuse()
        self._size_work(rules + [rule for entrant in entrants for rule in entrant.path_rows.values()], passes)

    def _size_work(self, rules: list[Estimator], passes: int) -> None:
        """Work out the cost of a repetition, and how small the first units must be where users' code runs."""
        n = self.model.n
        users_measures = [measure for measure in (self.loss, *self.measures.values()) if measure.is_users]
        self.cost = self.sampler.cost + sum(rule.cost(n) for rule in rules) + 20 * n * passes
        self.cost += len(self.entrants) * sum(measure.cost(n) for measure in users_measures)
        unknown = [rule.cost(1) for rule in rules if rule.is_users and not rule.is_compiled]
        unknown += [measure.cost(1) for measure in users_measures]
        ramps = [Ramp.for_cost(cost) for cost in unknown] + ([self.sampler.ramp] if self.sampler.ramp else [])
        self._ramp = min(ramps, default=None)

    def _can_fuse(self) -> bool:
        """Say whether the means are fixed, the noise is plain, and only built-in rules with a form are scored."""
        is_plain = self.model.is_plain and not self.sampler.poles
        if not (is_plain and self.is_squared and self.sampler.width <= MOST_FUSED):
            return False
        if self.measures:  # even if none applies here, since `moved_to` must hold at any other means
            return False
        return all(self._is_fusible(entrant) for entrant in self.entrants.values())

    def _is_fusible(self, entrant: Entrant) -> bool:
        if entrant.rule.is_users or entrant.measures or self.job.exact_risks[entrant.name] is None:
            return False
        return self._form_of(entrant) is not None

    def _form_of(self, entrant: Entrant) -> Form | None:
        return entrant.rule.form(self.model.n, float(self.model.sds[0]))

    def _recipe(self) -> Recipe:
        entrants = self.entrants.values()
        return Recipe(
            draws=(self.key, *self.sampler.recipe),
            n=self.model.n,
            width=self.sampler.width,
            variance=self.model.variance,
            height=self.height,
            along_row=self.control_rows[Control.ALONG],
            forms=tuple((each.first, None if each.rule.is_identity else self._form_of(each)) for each in entrants),
            reductions=tuple(self.reductions.values()),
            quantities=tuple(self.quantities.values()),
            joint=self.joint.rows,
        )

    def _size_units(self) -> None:
        """Choose the greatest size of a unit, and how units grow to it.

        Each costs the driver the same, so in a long run they become large. Those of a user's code do so only late.
        """
        rows = 2 ** max(int(math.log2(UNIT / self.cost)), 0)
        self.unit_rows: int = min(rows, self.sampler.rows)
        self._grows_late = self.job.has_users_code and self.unit_rows == self.sampler.rows
        if self._is_fused:
            self._ramp = Ramp(max(rows // 4, self.sampler.rows), 8)
            self.unit_rows = max(32 * rows, self.sampler.rows)
        elif not self.job.has_users_code and not self._ramp:
            self._ramp = Ramp(self.unit_rows, 8)
            self.unit_rows = 4 * rows

    def _reductions(self) -> dict[str, Reduction]:
        """Give the rules whose losses are reduced with slopes from a pilot: quick ones, with an exact risk."""
        is_quick = self._is_fused or (self.cost <= MOST_PILOTED and not self.job.has_users_code)
        if not (self.job.variance_reduction and self.controls and is_quick):
            return {}
        found = {}
        for name, entrant in self.entrants.items():
            if entrant.rule.is_identity or self.job.exact_risks[name] is None:
                continue
            loss = entrant.loss
            found[name] = Reduction(
                target=next(self._free_rows),
                loss=loss,
                sure=entrant.first + RESIDUAL if self._trusts_sure(entrant) else loss,
                noise=NOISE_ROW,
                along=self.control_rows[Control.ALONG] if Control.ALONG in self.controls else loss,
                weight=self.control_rows[Control.WEIGHT] if Control.WEIGHT in self.controls else loss,
            )
        return found

    def _trusts_sure(self, entrant: Entrant) -> bool:
        """Say whether a rule's loss less its SURE is known to have the mean 0."""
        rule = entrant.rule
        has_sure = (entrant.name, Score.SURE_ERROR) in self.quantities and not rule.jump(self.model.n)
        return has_sure and not rule.is_users and not rule.landmarks

    def _controlled(self) -> Iterator[Controlled]:
        """List the quantities that get control variates: for the summary if asked, and for checks with no theory."""
        exact = self.job.exact_risks
        rows = self.moment_rows
        for name, entrant in self.entrants.items():
            if entrant.rule.is_identity:  # its squared error is a control
                continue
            has_sure = (name, Score.SURE_ERROR) in rows
            if self.job.variance_reduction and name not in self.reductions:
                yield Controlled(rows[name, Score.RISK], tuple(self._own_controls(entrant)))
            elif exact[name] is None:
                yield Controlled(rows[name, Score.RISK])
            if has_sure and exact[name] is None:
                yield Controlled(rows[name, Score.SURE_ERROR])
        for name, rival in self.job.pairs:
            if exact[name] is None or exact[rival] is None:
                yield Controlled(rows[name, Over(rival)])

    def _joint(self) -> Joint:
        if self._is_fused:
            return Joint.of_fused(self.quantities)
        by_row = {each.row: each.own for each in self.controlled if self.job.variance_reduction}
        rows = {name: self.moment_rows[name, Score.RISK] for name in self.entrants}
        own = {name: by_row[row] for name, row in rows.items() if row in by_row}
        return Joint.of(self.quantities, own, len(self.controls) if own else 0, self.cost)

    def _add_surrogate_rows(self) -> None:
        """Give a surrogate to each rule that writes its estimates out, and is slow enough to hide the cost."""
        if not (self.job.variance_reduction and binned.is_known(self.model)):
            return
        for name, entrant in self.entrants.items():
            rule = entrant.rule
            if name not in self.reductions and not rule.has_shortcut and rule.cost(self.model.n) >= LEAST_COST:
                entrant.surrogate_row = next(self._free_rows)

    def _own_controls(self, entrant: Entrant) -> Iterator[Rows]:
        """List a rule's loss less its SURE, and its surrogate's loss less that one's risk, where they can be had."""
        if self._trusts_sure(entrant):
            yield Rows(entrant.first + LOSS, entrant.first + RESIDUAL)
        if entrant.surrogate_row is not None:
            yield Rows(entrant.surrogate_row)

    def moved_to(self, job: Job) -> "Plan | None":
        """Give a fused plan for a job that differs from its own only in the means, or None if that is near a pole."""
        model = replace(self.model, truth=job.scenario.fixed_means())
        if centres_to_sample(model, self._poles):
            return None
        plan = copy(self)
        plan.job = job
        plan.model = model
        plan.sampler = self.sampler.moved_to(model)
        plan.entrants = {
            name: replace(each, subject=each.subject._replace(model=model)) for name, each in self.entrants.items()
        }
        plan._find_exact_risks()
        return plan

    def _find_exact_risks(self) -> None:
        if not self.job.exact_risks:
            self.job.exact_risks.update({name: self.loss.exact(each.subject) for name, each in self.entrants.items()})

    def fit(self, entrant: Entrant, draws: Draws) -> Fit:
        """Give a rule's estimates, written out."""
        if self.model.sds_are_drawn:
            return fit_with_drawn_sds(self.job.estimators[entrant.name], entrant.rule, self.setting, draws)
        return entrant.rule.attempt(draws.observe(), draws.sigma, draws.seed, draws.given)

    def units(self, start: int, stop: int) -> Iterator[Unit]:
        """List the units from a boundary between two. Only the last can be cut short."""
        while start < stop:
            end = start + self.unit_size(start)
            yield start, min(end, stop)
            start = end

    def ends_unit(self, repetitions: int) -> bool:
        """Say whether so many repetitions are a whole number of units."""
        return repetitions % self.unit_size(repetitions - 1) == 0

    def unit_size(self, start: int) -> int:
        """Give a power of two that divides `start`, so that a unit lies in one block or is made of whole ones."""
        rows = self.unit_rows
        if self._grows_late and start >= _LATE_SHARE * rows:
            return min(Ramp(rows, _LATE_SHARE).size_at(start), _MOST_BLOCKS * rows)
        return min(rows, self._ramp.size_at(start)) if self._ramp else rows


@lru_cache(maxsize=16)
def plan_of(job: Job) -> Plan:
    return Plan(job)


def plans_of(jobs: Sequence[Job]) -> Iterator[Plan]:
    """Give each job's plan. Jobs that are fused together have one layout, which is made once."""
    first = jobs[0]
    names = {name for item in (*first.estimators.values(), first.loss) for name in item.names_used}
    fused: dict[Hashable, Plan] = {}
    for job in jobs:
        scenario = job.scenario
        values = [scenario.columns.get(name) for name in names]
        family = scenario.group, id(scenario.noise.item), id(type(scenario.truth.item)), job.pairs, tuple(values)
        moved = fused[family].moved_to(job) if family in fused else None
        plan = moved or plan_of(job)
        if plan.recipe:
            fused.setdefault(family, plan)
        yield plan
