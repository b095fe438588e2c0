"""The losses. Each is a total over the coordinates."""

import numpy as np

from simstudy import theory
from simstudy.arrays import Array
from simstudy.measures.base import Growth, Loss, Scored, Subject, Units
from simstudy.theory.model import Model


class Squared(Loss):
    """The sum of (estimate - mu)^2."""

    key = "squared"
    words = "total squared error"
    units = Units.SQUARED
    best_summary = "mean"

    def terms(self, scored: Scored) -> Array:
        return np.square(scored.errors)

    def growth(self, model: Model) -> Growth:
        return Growth(2.0, 1.0)

    def exact(self, subject: Subject) -> float | None:
        return theory.risk(subject.rule, subject.model)

    def of_data(self, model: Model) -> float | None:
        return model.n * model.variance if model.facts.has_sds else None

    def of_coordinates(self, subject: Subject) -> Array | None:
        return theory.coordinate_risks(subject.rule, subject.model)
