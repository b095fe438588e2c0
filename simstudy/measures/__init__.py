"""The losses, what else can be measured of an estimator, and the tables of their names."""

from simstudy.items import table
from simstudy.measures import bias, coordinates, errors, intervals, losses, optimism, selection, shrinkage, users
from simstudy.measures.base import Average, Loss, Measure

LOSSES: dict[str, type[Loss]] = table(
    losses.Squared,
    losses.Absolute,
    losses.Normalised,
    losses.Weighted,
    users.PythonLoss,
)
MEASURES: dict[str, type[Measure]] = table(
    coordinates.CoordinateRisk,
    bias.SquaredBias,
    bias.Variance,
    errors.RootMeanSquaredError,
    errors.SelectedBias,
    optimism.Optimism,
    selection.FalseDiscoveryRate,
    selection.Power,
    intervals.Coverage,
    intervals.IntervalWidth,
    users.PythonMeasure,
)
# These are measured unasked, and checked, wherever theory knows them.
AUTOMATIC: tuple[Average, ...] = (selection.FalseDiscoveryRate(), shrinkage.ShrinkageFactor())
