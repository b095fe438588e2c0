"""What is averaged over the repetitions, and where its values lie among a block's scores."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

NO_ROW = -1
NOISE_ROW = 0  # of the scores: the squared length of the noise


class Score(Enum):
    """The quantities that do not depend on which measures were asked for."""

    RISK = auto()  # under the study's loss
    REDUCED = auto()  # the loss less its regression on the controls, with slopes from a pilot
    GAIN = auto()  # the loss of x itself, less the rule's
    SQUARED_ERROR = auto()  # whatever the loss is
    COVARIANCE = auto()  # of the noise with the estimate
    SURE = auto()
    SURE_ERROR = auto()  # SURE less the squared error
    DIVERGENCE_ERROR = auto()  # the divergence less the covariance, which Stein's lemma says has the mean 0
    NOISE = auto()  # its squared length

    __hash__ = object.__hash__  # Enum's own is slow enough to show in a study of many scenarios


@dataclass(frozen=True)
class Column:
    """A measure's values."""

    name: str


@dataclass(frozen=True)
class Over:
    """Another rule's loss, less this one's."""

    rival: str


@dataclass(frozen=True)
class OnPath:
    """The loss of one of the rules among which a tuned rule chooses."""

    step: int


What = Score | Column | Over | OnPath
Quantity = tuple[str, What]  # an estimator, and what is averaged of it


class Rows(NamedTuple):
    """A quantity's values are one row of the scores, less another if there is one."""

    first: int
    less: int = NO_ROW
