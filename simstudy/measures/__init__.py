"""The losses, what else can be measured of an estimator, and the tables of their names."""

from simstudy.items import table
from simstudy.measures.base import Average, Loss, Measure
from simstudy.measures.bias import SquaredBias, Variance
from simstudy.measures.coordinates import CoordinateRisk
from simstudy.measures.intervals import Coverage
from simstudy.measures.losses import Squared
from simstudy.measures.optimism import Optimism
from simstudy.measures.selection import FalseDiscoveryRate, Power
from simstudy.measures.shrinkage import ShrinkageFactor

MEASURES: dict[str, type[Measure]] = table(
    CoordinateRisk, SquaredBias, Variance, Optimism, FalseDiscoveryRate, Power, Coverage
)
AUTOMATIC: tuple[Average, ...] = (FalseDiscoveryRate(), ShrinkageFactor())  # checked wherever theory knows them
LOSSES: dict[str, type[Loss]] = table(Squared)
