"""What can be measured of an estimator beside its risk, and the table of their names."""

from simstudy.items import table
from simstudy.measures.base import Average, Measure
from simstudy.measures.bias import SquaredBias, Variance
from simstudy.measures.coordinates import CoordinateRisk
from simstudy.measures.intervals import Coverage
from simstudy.measures.optimism import Optimism
from simstudy.measures.selection import FalseDiscoveryRate, Power
from simstudy.measures.shrinkage import ShrinkageFactor

MEASURES: dict[str, type[Measure]] = table(
    CoordinateRisk, SquaredBias, Variance, Optimism, FalseDiscoveryRate, Power, Coverage
)
AUTOMATIC: tuple[Average, ...] = (FalseDiscoveryRate(), ShrinkageFactor())  # checked wherever theory knows them
BY_COLUMN = {kind.column(): kind for kind in MEASURES.values()}


def is_share(column: str) -> bool:
    """Say whether this column of a summary lies between 0 and about 1, and so is not in the units of the loss."""
    return column in BY_COLUMN and BY_COLUMN[column].is_share
