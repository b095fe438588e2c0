"""Measures of each coordinate."""

import numpy as np

from simstudy.arrays import Array
from simstudy.errors import InputError
from simstudy.estimators.setting import Setting
from simstudy.measures.base import ByCoordinate, Loss, Scored, Subject
from simstudy.theory.model import Model


class CoordinateRisk(ByCoordinate):
    """The risk of each coordinate, in coordinates.csv."""

    key = "coordinate_risk"

    def check_in(self, model: Model, setting: Setting, loss: Loss) -> None:
        super().check_in(model, setting, loss)
        if not loss.has_terms:
            raise InputError(f"{self.key} needs a loss that is known to be a sum over the coordinates")

    def values(self, scored: Scored, loss: Loss) -> Array:
        return np.ascontiguousarray(loss.terms(scored).T)

    def exact(self, subject: Subject, loss: Loss) -> Array | None:
        return loss.of_coordinates(subject)
