"""Averages of the errors, other than the loss."""

import numpy as np

from simstudy.arrays import Array
from simstudy.errors import InputError
from simstudy.estimators.setting import Setting
from simstudy.estimators.tweedie import PosteriorMean
from simstudy.items import Count
from simstudy.measures.base import Average, Growth, Loss, RuleTraits, Scored, Subject
from simstudy.theory.model import Model


class RootMeanSquaredError(Average):
    """The square root of the mean squared error of one repetition, averaged over the repetitions."""

    key = "rmse"
    words = "Root mean squared error"
    needs_estimates = False

    def values(self, scored: Scored) -> Array:
        return np.sqrt(scored.squared_error / scored.draws.n)

    def growth(self, model: Model) -> Growth:
        return Growth(1.0, model.n**-0.5, is_root_of_sum=True)

    def is_constant(self, seen: float, model: Model, traits: RuleTraits) -> bool:
        return traits.is_linear or traits.is_trivial


class SelectedBias(Average):
    """The mean of estimate - mu over the `top` largest x of each repetition: the winner's curse."""

    key = "selected_bias"
    top: Count = 1

    @property
    def title(self) -> str:
        return "Bias at the largest x" if self.top == 1 else f"Bias at the {self.top} largest x"

    def check_in(self, model: Model, setting: Setting, loss: Loss) -> None:
        if self.top > model.n:
            raise InputError(f"cannot be more than n, which is {model.n}", ("top",))

    def values(self, scored: Scored) -> Array:
        """Values that tie for the last places share them, so that the order of the means cannot matter."""
        x = scored.draws.data
        cut = np.partition(x, -self.top, axis=1)[:, -self.top, None]
        errors = scored.errors
        above = x > cut
        tied = x == cut
        share = (self.top - np.count_nonzero(above, axis=1)) / np.count_nonzero(tied, axis=1)
        return np.asarray((errors.sum(axis=1, where=above) + share * errors.sum(axis=1, where=tied)) / self.top)

    def growth(self, model: Model) -> Growth:
        return Growth(1.0, 1 / self.top)

    def exact(self, subject: Subject) -> float | None:
        """Give 0 for the posterior mean under the true prior, which is immune to selection (Efron, 2011)."""
        model = subject.model
        is_bayes = type(subject.rule) is PosteriorMean and not model.is_fixed and model.is_independent_normal
        return 0.0 if is_bayes else None
