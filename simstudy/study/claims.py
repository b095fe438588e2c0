"""The checks that a config can ask for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, Field

from simstudy.errors import InputError, at, unknown
from simstudy.estimators.base import Estimator, bind
from simstudy.items import SINGLE, AnyCase, Item, NonNegative, as_integer, show, table
from simstudy.measures.base import ByCoordinate, Loss, Measure, Subject
from simstudy.measures.losses import Normalised
from simstudy.models.means import Mean
from simstudy.numerics.formula import REDUCTIONS, Formula
from simstudy.study.choosing import match, select
from simstudy.study.claimed import Claimed, value_of
from simstudy.study.regions import Region, Within
from simstudy.study.scenario import Scenario
from simstudy.study.scopes import restricts_means, scopes_of

NO_WORST_MEAN = "the oracle is another rule at each mean, so it has no worst one"
Calls = Annotated[int, Field(ge=10**4, le=10**9), BeforeValidator(as_integer)]


class Subjects(NamedTuple):
    """What a check can speak of."""

    scenarios: Sequence[Scenario]
    estimators: Mapping[str, Estimator]
    loss: Loss
    measures: Mapping[str, Measure]  # by column


class Relation(StrEnum):
    EQUALS = auto()
    AT_LEAST = auto()
    AT_MOST = auto()


@dataclass(frozen=True)
class Claim:
    """A check, for one estimator, with its scenarios picked out and its formula worked out."""

    check: "Check"
    estimator: str
    scenarios: list[int]
    over: str | None = None
    expected: Sequence[float] = ()
    column: str = "risk"
    relation: Relation = Relation.EQUALS
    region: Region | None = None  # of means, if it speaks of more than its scenarios. Those then differ only in that
    scope: str = ""  # what they have in common, in words
    calls: int | None = None  # that a search may make

    @property
    def bound(self) -> float:
        """Of a claim about every mean: that on the risk, or on its excess over the other rule's."""
        return self.expected[0] if self.expected else 0.0

    @property
    def rival(self) -> str | None:
        """The estimator with whose losses it is paired, unless that is the MLE, which is always scored."""
        return None if self.over == "mle" else self.over


class Check(Item):
    role = "check"
    estimator: str
    where: Annotated[dict[str, Any] | None, SINGLE] = None
    expect: Annotated[Literal["pass", "fail"], AnyCase] = "pass"

    def claims_on(self, subjects: Subjects) -> list[Claim]:
        with at("where"):
            chosen = select(self.where or {}, subjects.scenarios)
        with at("estimator"):
            names = match(self.estimator, subjects.estimators)
        return self.spelled_out([Claim(self, name, chosen) for name in names], subjects)

    def spelled_out(self, claims: list[Claim], subjects: Subjects) -> list[Claim]:
        """Complete the claims, which so far have only their estimators and scenarios."""
        raise NotImplementedError


class OfEveryMean(Check):
    """A check that can speak of every mean `within` a set, and not only of the scenarios."""

    within: Within = Field(default="all", validate_default=True)
    calls: Calls | None = None

    def _in_scopes(self, claim: Claim, subjects: Subjects, chosen: list[int], names: set[str]) -> list[Claim]:
        """Give a claim for each group of the chosen scenarios that differ only in their means."""
        assert isinstance(self.within, Region)
        scenarios = {index: subjects.scenarios[index] for index in chosen}
        names = names | self.within.names_used | subjects.loss.names_used
        found = []
        for scope in scopes_of(scenarios, _rules_of(claim, subjects), names):
            with at("within"):
                region = self.within.worked_out(scenarios[scope.scenarios[0]].values)
            name = scope.name if region.is_all else f"{scope.name}, {region}"
            found.append(replace(claim, scenarios=scope.scenarios, region=region, scope=name, calls=self.calls))
        return found

    def _check_movable(self, claim: Claim, subjects: Subjects) -> None:
        """Raise an InputError unless the claim's rules and noises would be the same at any other means."""
        if _knows_truth(claim, subjects):
            raise InputError(NO_WORST_MEAN, ("estimator",))
        for scenario in (subjects.scenarios[index] for index in claim.scenarios):
            if not scenario.has_plain_normal_noise:
                cause = f"a set of means needs normal noise and no model, but the scenario {scenario.name} is not so"
                advice = "Leave it out with `where`, or add a `means` item. `dominates` can speak of any scenarios"
                raise InputError(f"{cause}. {advice}")


class Dominates(OfEveryMean):
    """The estimator is worse than `over` at no mean, and better at one: by proof, by exact risks, or by search.

    `within` is `all`, `scenarios`, `{ball: R}`, `{box: B}` or `{sparse: K}`. `calls` is the budget of a search.
    """

    key = "dominates"
    over: str = "mle"

    def spelled_out(self, claims: list[Claim], subjects: Subjects) -> list[Claim]:
        with at("over"):
            others = ["mle"] if self.over == "mle" else match(self.over, subjects.estimators)
            pairs = [replace(claim, over=other) for claim in claims for other in others if claim.estimator != other]
            if not pairs:
                raise InputError("an estimator cannot dominate itself")
        return [part for pair in pairs for part in self._parts(pair, subjects)]

    def _parts(self, claim: Claim, subjects: Subjects) -> list[Claim]:
        """Split a claim into those about every mean, and one about any scenarios that are left."""
        if not isinstance(self.within, Region):
            return [claim]
        if not self.within.is_all:
            self._check_movable(claim, subjects)
            return self._in_scopes(claim, subjects, claim.scenarios, set())
        if restricts_means(self.where) or _knows_truth(claim, subjects):
            return [claim]
        movable = [index for index in claim.scenarios if _has_movable_means(subjects.scenarios[index])]
        rest = sorted(set(claim.scenarios).difference(movable))
        parts = self._in_scopes(claim, subjects, movable, set())
        return [*parts, replace(claim, scenarios=rest)] if rest else parts


class WorstRisk(OfEveryMean):
    """The risk is `at_most` a number or a formula, at every mean `within` a set: by exact risks, or by search.

    `at_most: mle` asks whether the rule is minimax. `within` is `all`, `{ball: R}`, `{box: B}` or `{sparse: K}`.
    `calls` is the budget of a search.
    """

    key = "worst_risk"
    at_most: Claimed

    @property
    def _names(self) -> set[str]:
        return Formula(self.at_most).names if isinstance(self.at_most, str) else set()

    @property
    def _is_of_minimaxity(self) -> bool:
        return str(self.at_most).strip().lower() == "mle"

    def check(self) -> None:
        if not isinstance(self.within, Region):
            raise InputError("for a bound in each scenario, write measure: {name: risk, at_most: ...}", ("within",))
        if names := self._names & {"norm", "value", *REDUCTIONS}:
            raise InputError(f"one bound must hold at every mean, so it cannot use {min(names)}", ("at_most",))

    def spelled_out(self, claims: list[Claim], subjects: Subjects) -> list[Claim]:
        found = []
        for claim in claims:
            self._check_movable(claim, subjects)
            for part in self._in_scopes(claim, subjects, claim.scenarios, self._names):
                scenario = subjects.scenarios[part.scenarios[0]]
                with at("at_most"):
                    bound = self._bound(part, scenario, subjects)
                found.append(replace(part, expected=[bound], relation=Relation.AT_MOST))
        return found

    def _bound(self, claim: Claim, scenario: Scenario, subjects: Subjects) -> float:
        if not self._is_of_minimaxity:
            return value_of(self.at_most, scenario, subjects.estimators[claim.estimator], claim.region)
        risk = subjects.loss.worked_out(scenario.values).of_data(scenario.model())
        if risk is None or isinstance(subjects.loss, Normalised):
            raise InputError("the MLE's risk is no known constant under this loss. Give a number, or use `dominates`")
        return risk


class Risk(Check):
    """The risk equals a formula, or a printed number whose own standard error is `se`. An exact risk decides."""

    key = "risk"
    equals: Claimed
    se: NonNegative = 0.0

    def spelled_out(self, claims: list[Claim], subjects: Subjects) -> list[Claim]:
        with at("equals"):
            return [_with_values(claim, self.equals, subjects) for claim in claims]


class MeasureCheck(Check):
    """The measure of this `name` (or `risk`, or `gain`) equals a number or a formula, or is at least or at most one.

    `se` is the standard error of a printed number.
    """

    key = "measure"
    name: Annotated[str, BeforeValidator(show)]
    equals: Claimed | None = None
    at_least: Claimed | None = None
    at_most: Claimed | None = None
    se: NonNegative = 0.0

    def check(self) -> None:
        is_bounded = self.at_least is not None or self.at_most is not None
        if is_bounded == (self.equals is not None):
            raise InputError("needs either 'equals', or one or both of 'at_least' and 'at_most'")

    def spelled_out(self, claims: list[Claim], subjects: Subjects) -> list[Claim]:
        with at("name"):
            claims = [replace(claim, column=column) for column in self._columns(subjects) for claim in claims]
            for claim in claims:
                _check_applies(claim, subjects)
        found = []
        for relation in Relation:
            if (claimed := getattr(self, relation)) is not None:
                with at(relation.value):
                    found += [_with_values(replace(claim, relation=relation), claimed, subjects) for claim in claims]
        return found

    def _columns(self, subjects: Subjects) -> list[str]:
        if self.name.lower() in ("risk", "gain"):
            return [self.name.lower()]
        single = {column: each for column, each in subjects.measures.items() if not isinstance(each, ByCoordinate)}
        try:
            return match(self.name, single)
        except InputError:
            hint = unknown("measure", self.name, ["risk", "gain", *single])
            raise InputError(f"{hint}. A measure must be listed under `measures`") from None


CHECKS: dict[str, type[Check]] = table(Dominates, WorstRisk, Risk, MeasureCheck)


def _rules_of(claim: Claim, subjects: Subjects) -> list[Estimator]:
    return [subjects.estimators[name] for name in (claim.estimator, claim.rival) if name is not None]


def _knows_truth(claim: Claim, subjects: Subjects) -> bool:
    return any(rule.knows_truth for rule in _rules_of(claim, subjects))


def _has_movable_means(scenario: Scenario) -> bool:
    return isinstance(scenario.truth.item, Mean) and scenario.has_plain_normal_noise


def _with_values(claim: Claim, claimed: float | str, subjects: Subjects) -> Claim:
    items = [subjects.estimators[claim.estimator], *filter(None, [subjects.measures.get(claim.column)])]
    return replace(claim, expected=[value_of(claimed, subjects.scenarios[index], *items) for index in claim.scenarios])


def _check_applies(claim: Claim, subjects: Subjects) -> None:
    """Raise an InputError if the claim is about a measure that its estimator cannot have."""
    measure = subjects.measures.get(claim.column)
    if measure is None:
        return
    for index in claim.scenarios:
        scenario = subjects.scenarios[index]
        model = scenario.model()
        setting = scenario.setting(model, subjects.loss, needs_estimates=True)
        subject = Subject(bind(subjects.estimators[claim.estimator], setting), model, setting)
        if not measure.applies(subject):
            raise InputError(f"{claim.estimator} has no {claim.column} in the scenario {scenario.name}")
