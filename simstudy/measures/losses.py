"""The losses. Each is a total over the coordinates."""

import math
from functools import cached_property

import numpy as np

from simstudy import theory
from simstudy.arrays import Array
from simstudy.errors import InputError
from simstudy.estimators.setting import Setting, vector_from
from simstudy.items import File, Numbers, Sheet
from simstudy.measures.base import Growth, Loss, Scored, Subject, Units
from simstudy.theory import absolute, counts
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
        if model.has_known_variance:
            return model.n * model.variance
        return _total(_variances(model))

    def of_coordinates(self, subject: Subject) -> Array | None:
        return theory.coordinate_risks(subject.rule, subject.model)


class Absolute(Loss):
    """The sum of |estimate - mu|."""

    key = "absolute"
    words = "total absolute error"
    best_summary = "median"

    def terms(self, scored: Scored) -> Array:
        errors = scored.errors
        return np.abs(errors, out=errors)

    def growth(self, model: Model) -> Growth:
        return Growth(1.0, 1.0)

    def exact(self, subject: Subject) -> float | None:
        return _total(self.of_coordinates(subject))

    def of_data(self, model: Model) -> float | None:
        if not (model.has_known_variance and model.facts.is_normal):
            return None
        return model.n * float(model.sds.mean()) * math.sqrt(2 / math.pi)

    def of_coordinates(self, subject: Subject) -> Array | None:
        return absolute.coordinate_risks(subject.rule, subject.model)


class WeightedSquares(Loss):
    """A sum of squared errors, each with a weight."""

    def weights_in(self, model: Model) -> Array | None:
        """Give the weights, unless they change from one repetition to the next."""
        raise NotImplementedError

    def growth(self, model: Model) -> Growth:
        weights = self.weights_in(model)
        if weights is None:
            return Growth(2.0, 0.0)
        variances = _variances(model)
        if variances is None:
            return Growth(2.0, float(weights.max()))
        if model.facts.is_poisson:  # however small its mean, a count moves by 1
            return Growth(2.0, float(np.max(weights * np.maximum(variances, 1)) / max(variances.mean(), 1)))
        return Growth(2.0, float(np.max(weights * variances) / variances.mean()))

    def exact(self, subject: Subject) -> float | None:
        weights = self.weights_in(subject.model)
        return None if weights is None else theory.weighted_risk(subject.rule, subject.model, weights)

    def of_data(self, model: Model) -> float | None:
        return _total(self._weighted(_variances(model), model))

    def of_coordinates(self, subject: Subject) -> Array | None:
        return self._weighted(theory.coordinate_risks(subject.rule, subject.model), subject.model)

    def _weighted(self, values: Array | None, model: Model) -> Array | None:
        weights = self.weights_in(model)
        return None if weights is None or values is None else weights * values


class Normalised(WeightedSquares):
    """The sum of (estimate - mu)^2 / mu, which is the usual loss for counts. Every mean must be above 0."""

    key = "normalised"
    words = "normalised squared error"
    needs_positive_means = True

    def check_in(self, model: Model, setting: Setting, loss: Loss) -> None:
        if model.has_known_means and model.range_of_means()[0] <= 0:
            raise InputError("it divides by mu, so every mean must be above 0, and a prior must stay away from 0")

    def terms(self, scored: Scored) -> Array:
        mu = scored.draws.mu
        return np.square(scored.errors) / np.where(mu > 0, mu, np.nan)

    def weights_in(self, model: Model) -> Array | None:
        return 1 / model.fixed_means if model.is_fixed else None

    def exact(self, subject: Subject) -> float | None:
        if subject.rule.is_identity and subject.model.has_known_means:
            return self.of_data(subject.model)
        return super().exact(subject)

    def of_data(self, model: Model) -> float | None:
        return float(model.n) if model.facts.is_poisson else super().of_data(model)


class Weighted(WeightedSquares):
    """The sum of weight (estimate - mu)^2, with these `weights` or those in a `file`: one for each mean."""

    key = "weighted"
    words = "weighted total squared error"
    best_summary = "mean"
    weights: Numbers | None = None
    file: File | None = None
    sheet: Sheet | None = None

    def check(self) -> None:
        self.needs_one_of("weights", "file")
        if self.content.min() < 0 or not self.content.any():
            raise InputError("the weights must not be negative, nor all zero", ("weights" if self.weights else "file",))

    @cached_property
    def content(self) -> Array:
        return vector_from(self.weights, self.file, self.sheet)

    def check_in(self, model: Model, setting: Setting, loss: Loss) -> None:
        if self.content.size != model.n:
            raise InputError(f"there are {self.content.size} weights, but n is {model.n}")

    def terms(self, scored: Scored) -> Array:
        return np.square(scored.errors) * self.content

    @property
    def known_weights(self) -> Array:
        return self.content

    def weights_in(self, model: Model) -> Array:
        return self.content


def _variances(model: Model) -> Array | None:
    """Give the mean of (x - mu)^2 in each coordinate, if it is known."""
    if model.has_known_variance:
        return np.zeros(model.n) + model.sds**2
    return counts.variances(model) if model.facts.is_poisson and model.has_known_means else None


def _total(values: Array | None) -> float | None:
    return None if values is None else float(values.sum())
