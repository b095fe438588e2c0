"""Measures of each coordinate."""

import numpy as np

from simstudy import theory
from simstudy.arrays import Array
from simstudy.measures.base import ByCoordinate, Scored, Subject


class CoordinateRisk(ByCoordinate):
    """The risk of each coordinate, in coordinates.csv."""

    key = "coordinate_risk"

    def values(self, scored: Scored) -> Array:
        errors = scored.fit.estimate - scored.draws.mu
        return np.asarray(np.square(errors.T, order="C"))

    def exact(self, subject: Subject) -> Array | None:
        return theory.coordinate_risks(subject.rule, subject.model)
