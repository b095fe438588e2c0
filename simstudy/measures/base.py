"""What every measure is. The engine knows these kinds, and no measure by name."""

from enum import StrEnum, auto
from typing import Annotated, ClassVar, NamedTuple, Self

import numpy as np

from simstudy.arrays import Array
from simstudy.errors import InputError
from simstudy.estimators.base import Estimator, Fit, TuningPath
from simstudy.estimators.draws import Draws
from simstudy.estimators.setting import Setting, Summary
from simstudy.items import SINGLE, Item
from simstudy.theory.model import Model

MOST_COORDINATES = 10**5  # for a measure that keeps numbers for each


class Units(StrEnum):
    """What a measure's values are, which says what is known of their rare events."""

    SQUARED = auto()  # a sum of squared errors, or a difference of such sums
    SHARE = auto()  # between 0 and about 1
    OTHER = auto()


class Growth(NamedTuple):
    """An error e in one coordinate adds at most weight |e|^degree to a measure."""

    degree: float
    weight: float
    is_root_of_sum: bool = False  # of the squared errors, so that beside the others one adds far less than that


class RuleTraits(NamedTuple):
    """What is known of a rule, by which a figure that never varied may be seen to be constant."""

    is_linear: bool  # by construction
    is_trivial: bool = False  # a user's rule that gave x, or one fixed vector, wherever it was tried
    has_fixed_widths: bool = False  # a user's rule whose intervals had the same widths wherever it was tried


class Subject(NamedTuple):
    """One estimator in one scenario."""

    rule: Estimator  # bound to the setting
    model: Model
    setting: Setting


class Scored(NamedTuple):
    """One estimator on one block of data. `squared_error` and `residual` have a value for each repetition."""

    draws: Draws
    model: Model
    squared_error: Array
    residual: Array  # |estimate - x|^2
    estimates: Fit | None  # None unless a measure needs them
    setting: Setting

    @property
    def fit(self) -> Fit:
        assert self.estimates is not None
        return self.estimates

    @property
    def errors(self) -> Array:
        return self.fit.estimate - self.draws.mu


class Measured(NamedTuple):
    """A measure's values in one block. They are None if the rule gave nothing to measure, such as no intervals."""

    values: Array | None
    failures: dict[int, str]  # row -> what went wrong


class Measure(Item):
    """Subclass one of the kinds below."""

    label: Annotated[str | None, SINGLE] = None

    role = "measure"
    takes_formulas = True
    units: ClassVar[Units] = Units.OTHER
    needs_estimates: ClassVar[bool] = True  # so that the rule's shortcut will not do
    splits_risk: ClassVar[bool] = False  # into parts that add up to the plain mean of the losses
    most_n: ClassVar[int | None] = None

    @property
    def column(self) -> str:
        """Its name in the summary, unless it has a label or is swept."""
        return self.key

    @property
    def title(self) -> str:
        """What heads its figure. It is empty if it has none of the usual kind."""
        return self.words

    def at_level(self, level: float) -> Self:
        """Give the measure to use in a study that asks for intervals of just this level."""
        return self

    def check_in(self, model: Model, setting: Setting, loss: "Loss") -> None:
        """Raise an InputError if it cannot be measured in this scenario, under this loss."""
        if self.most_n and model.n > self.most_n:
            raise InputError(f"{self.key} is limited to n = {self.most_n:,}")

    def applies(self, subject: Subject) -> bool:
        """Say whether it has a value here. Where it has none, its cell is empty."""
        return True

    def cost(self, n: int) -> float:
        """Give roughly the nanoseconds that one repetition takes, beyond a pass over the estimates."""
        return 0.0


class Average(Measure):
    """The mean of one value for each repetition."""

    rare_size: ClassVar[float] = 0.0  # for a share: the most that repetitions too rare to have been drawn may add

    def values(self, scored: Scored) -> Array | None:
        raise NotImplementedError

    def attempt(self, scored: Scored) -> Measured:
        """Give the values, with any exceptions of a user's code recorded against the rows that cause them."""
        return Measured(self.values(scored), {})

    def exact(self, subject: Subject) -> float | None:
        """Give its mean, if theory knows it. The study then checks it."""
        return None

    def growth(self, model: Model) -> Growth | None:
        """Say how it grows with the errors, from which its tail and its rare events follow. None if it is not known."""
        return None

    def mixes_rows(self, scored: Scored, values: Array) -> bool:
        """Say whether one of these values is seen to depend on the other repetitions of its block."""
        return False

    def probed_growth(self, scored: Scored) -> Growth | None:
        """Find its growth by trying it on estimates that are far from these. None if that cannot be done."""
        return None

    def is_constant(self, seen: float, model: Model, traits: RuleTraits) -> bool:
        """Say whether a value that never varied in a run never can."""
        return False


class Loss(Average):
    """The measure whose mean is the risk."""

    role = "loss"
    best_summary: ClassVar[Summary | None] = None  # of a posterior: the one that has the least risk, if it is known
    needs_positive_means: ClassVar[bool] = False

    def is_constant(self, seen: float, model: Model, traits: RuleTraits) -> bool:
        return (traits.is_linear or traits.is_trivial) and not self.is_users

    def terms(self, scored: Scored) -> Array:
        """Give each coordinate's part of the loss, with a row for each repetition."""
        raise NotImplementedError

    def values(self, scored: Scored) -> Array | None:
        return np.asarray(np.einsum("ij->i", self.terms(scored)))

    @property
    def has_terms(self) -> bool:
        return type(self).terms is not Loss.terms

    @property
    def known_weights(self) -> Array | None:
        """The weights of the squared errors, if there are any that a rule may know."""
        return None

    def of_data(self, model: Model) -> float | None:
        """Give the risk of x itself, if it is known."""
        return None

    def of_coordinates(self, subject: Subject) -> Array | None:
        """Give the mean of each term, if theory knows them."""
        return None


class OfTuning(Average):
    """The risk of a tuned rule less the mean of its values, shown beside that mean and the best untuned rule's risk."""

    units = Units.SQUARED
    splits_risk = True
    values_column: ClassVar[str]
    best_column: ClassVar[str]

    def check_in(self, model: Model, setting: Setting, loss: Loss) -> None:
        if loss.units is not Units.SQUARED:
            raise InputError(f"{self.key} needs the squared loss, which is what SURE estimates")

    def applies(self, subject: Subject) -> bool:
        return not subject.model.sds_are_drawn and self.path(subject) is not None

    def is_constant(self, seen: float, model: Model, traits: RuleTraits) -> bool:
        return traits.is_linear

    def path(self, subject: Subject) -> TuningPath | None:
        return subject.rule.path(subject.setting) if subject.rule.vouches_for("path") else None


class ByCoordinate(Measure):
    """A mean for each coordinate, in a table of its own."""

    splits_risk = True
    most_n = MOST_COORDINATES

    def values(self, scored: Scored, loss: Loss) -> Array:
        """Give a row for each coordinate, with a column for each repetition."""
        raise NotImplementedError

    def exact(self, subject: Subject, loss: Loss) -> Array | None:
        return None


class OfErrors(Measure):
    """A function of the errors' sums, with a standard error by the jackknife over groups of repetitions."""

    units = Units.SQUARED
    splits_risk = True
    most_n = MOST_COORDINATES

    def sums(self, scored: Scored, start: int) -> Array:
        """Give the sums of each group in a unit that starts at this repetition. All such measures share them."""
        raise NotImplementedError

    def estimate(self, groups: Array) -> tuple[float, float]:
        """Give the value and its standard error."""
        raise NotImplementedError
