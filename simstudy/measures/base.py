"""What every measure is. The engine knows these kinds, and no measure by name."""

from typing import ClassVar, NamedTuple

from simstudy.arrays import Array
from simstudy.estimators.base import Estimator, Fit, TuningPath
from simstudy.estimators.draws import Draws
from simstudy.estimators.setting import Setting
from simstudy.items import Item
from simstudy.theory.model import Model

MOST_COORDINATES = 10**5  # for a measure that keeps numbers for each


class Subject(NamedTuple):
    """One estimator in one scenario."""

    rule: Estimator  # bound to the setting
    model: Model
    setting: Setting


class Scored(NamedTuple):
    """One estimator on one block of data. `loss` and `residual` have a value for each repetition."""

    draws: Draws
    model: Model
    loss: Array
    residual: Array  # |estimate - x|^2
    estimates: Fit | None  # None unless a measure needs them

    @property
    def fit(self) -> Fit:
        assert self.estimates is not None
        return self.estimates


class Measure(Item):
    """Subclass one of the kinds below."""

    title: ClassVar[str] = ""  # of its figure, if it has one of the usual kind
    is_share: ClassVar[bool] = False  # as against in the units of the loss
    is_drawn_from_zero: ClassVar[bool] = True
    needs_estimates: ClassVar[bool] = True  # so that the rule's shortcut will not do
    most_n: ClassVar[int | None] = None

    @classmethod
    def column(cls) -> str:
        """Give its name in the summary."""
        return cls.key

    def applies(self, subject: Subject) -> bool:
        """Say whether it has a value here. Where it has none, its cell is empty."""
        return True


class Average(Measure):
    """The mean of one value for each repetition."""

    rare_size: ClassVar[float] = 0.0  # for a share: the most that repetitions too rare to have been drawn may add

    def values(self, scored: Scored) -> Array:
        raise NotImplementedError

    def exact(self, subject: Subject) -> float | None:
        """Give its mean, if theory knows it. The study then checks it."""
        return None

    def is_constant(self, seen: float, model: Model, is_linear: bool) -> bool:
        """Say whether a value that never varied in a run never can. `is_linear` is of the rule."""
        return is_linear


class OfTuning(Average):
    """The risk of a tuned rule less the mean of its values, shown beside that mean and the best untuned rule's risk."""

    values_column: ClassVar[str]
    best_column: ClassVar[str]

    def applies(self, subject: Subject) -> bool:
        return self.path(subject) is not None

    def path(self, subject: Subject) -> TuningPath | None:
        return subject.rule.path(subject.setting) if subject.rule.claims("path") else None


class ByCoordinate(Measure):
    """A mean for each coordinate, in a table of its own."""

    most_n = MOST_COORDINATES

    def values(self, scored: Scored) -> Array:
        """Give a row for each coordinate, with a column for each repetition."""
        raise NotImplementedError

    def exact(self, subject: Subject) -> Array | None:
        return None


class OfErrors(Measure):
    """A function of the errors' sums, with a standard error by the jackknife over groups of repetitions."""

    most_n = MOST_COORDINATES

    def estimate(self, groups: Array) -> tuple[float, float]:
        """Give the value and its standard error, from `bias.group_sums`."""
        raise NotImplementedError
