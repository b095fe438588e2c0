"""Every estimator's scores on one set of draws, in the rows that the plan lays out."""

import numpy as np

from simstudy import kernels
from simstudy.arrays import Array
from simstudy.engine import controls
from simstudy.engine.moments import CoMoments
from simstudy.engine.plan import Plan
from simstudy.engine.spots import Spot
from simstudy.engine.tails import largest
from simstudy.engine.tally import FAILURES, FALLBACKS, MESSAGES
from simstudy.estimators.base import DIVERGENCE, LOSS, RESIDUAL, Estimator
from simstudy.estimators.draws import Draws, scratch
from simstudy.estimators.spherical import MLE
from simstudy.measures.base import Average, ByCoordinate, OfErrors, Scored
from simstudy.measures.bias import group_sums
from simstudy.streams import key_of

_NOT_FINITE = "the estimate is not finite (NaN or infinite)"


def seed_of(key: int, name: str, start: int) -> int:
    """For a random estimator's own stream, in the unit that starts at this repetition."""
    return key_of(key, name, start)


class Scores:
    """`rows` has a column for each repetition, already weighted. The other attributes are as in a Tally."""

    def __init__(self, plan: Plan, draws: Draws, start: int, only_users: bool = False) -> None:
        self.plan, self.draws, self.start = plan, draws, start
        self.rows = scratch("scores", len(plan.rows), draws.rows)
        self.events, self.worst = np.zeros((2, len(plan.rules), 2))
        self.tails: dict[int, Array] = {}
        self.groups: dict[int, Array] = {}
        self.failures: dict[int, list[tuple[int, str]]] = {}
        self.coordinates: list[Array] = []
        self.rows[0] = draws.noise_squares
        for position, (name, rule) in enumerate(plan.rules.items()):
            draws.seed = seed_of(plan.key, name, start) if rule.is_users else 0
            if rule.is_users or not only_users:
                self._score(position, name, rule)
        for name, rule in () if only_users else plan.fixed.items():
            rule.score(draws, spare := scratch("spare", 4, draws.rows))
            self[name, "loss"][:] = spare[LOSS]
        if draws.weights is not None:
            self.rows *= draws.weights
            for name, rule in plan.rules.items():
                if type(rule) is MLE:  # weights would only add noise to a constant
                    self[name, "sure"][:] = draws.n * plan.model.variance

    def __getitem__(self, row: tuple[str, str]) -> Array:
        return self.rows[self.plan.rows[row]]  # type: ignore[no-any-return]

    def spot(self) -> Spot:
        """Sum up what the user's code gave."""
        plan, draws = self.plan, self.draws
        firsts = {name: plan.rows[name, "loss"] for name, rule in plan.rules.items() if rule.is_users}
        sums = {name: self.rows[first : first + 3].sum(axis=1).tolist() for name, first in firsts.items()}
        drawn = 0.0
        if plan.job.drawn_by_users:
            drawn = float(draws.noise_squares.sum() + (np.abs(draws.mu).sum() if draws.layout else 0))
        return Spot.made_here(self.start, self.start + draws.rows, sums, drawn)

    def comoments(self) -> dict[int, CoMoments]:
        """Give the moments with the controls of each quantity that has them, and has a value."""
        plan = self.plan
        if not plan.controlled:
            return {}
        values = scratch("controls", len(plan.controls) + 1, self.draws.rows)
        for control, out in zip(plan.controls, values, strict=False):
            controls.fill(control, self.draws, plan.model, out)
        found = {}
        for row, sure_of in plan.controlled:
            first, second = plan.pairs_of_rows[row].tolist()
            if np.isnan(self.rows[first, 0]):
                continue
            if sure_of:
                np.subtract(self[sure_of, "loss"], self[sure_of, "sure"], out=values[-1])
            found[row] = CoMoments.of(self.rows, (first, second), values if sure_of else values[:-1], self.start)
        return found

    def _score(self, position: int, name: str, rule: Estimator) -> None:
        plan, draws, first = self.plan, self.draws, self.plan.rows[name, "loss"]
        out = self.rows[first : first + 4]
        fit = rule.score_estimates(draws, out) if plan.passes[name] else rule.score(draws, out)
        worst = out[LOSS].argmax()  # NaN counts as the greatest
        if not out[LOSS, worst] < np.inf:
            self._record_failures(position, fit.failures if fit else {}, out)
        self.worst[position] = out[LOSS, worst], self.start + worst
        if rule.is_erratic or not plan.model.is_described:
            self.tails[position] = largest(self._watched(out))
        if fit and fit.fallbacks is not None:
            self.events[position, FALLBACKS] = fit.fallbacks.sum()
        if plan.measures[name]:
            self._measure(position, name, Scored(draws, plan.model, out[LOSS], out[RESIDUAL], fit))
        kernels.sums.unbiased_risk(out[RESIDUAL], out[DIVERGENCE], plan.model.variance, draws.n)

    def _watched(self, out: Array) -> Array:
        """Give the values whose tail is watched: the loss, without the part of its tail that is already known."""
        model = self.plan.model
        watched: Array = out[RESIDUAL] if model.facts.has_sds else out[LOSS]
        if model.has_rare_part:
            centre = model.spread_of_prior.centre
            squares = np.empty(self.draws.rows)
            kernels.sums.squared_lengths(self.draws.mu - centre if centre else self.draws.mu, squares)
            watched = watched / (1 + squares / (model.n * model.variance))
        return watched if self.draws.weights is None else watched * self.draws.weights

    def _record_failures(self, position: int, messages: dict[int, str], out: Array) -> None:
        """NaN then spreads to every mean of this estimator, so that no failure can be dropped."""
        failed = np.flatnonzero(~np.isfinite(out[LOSS])).tolist()
        self.events[position, FAILURES] = len(failed)
        out[:, failed] = np.nan
        self.failures[position] = [(self.start + row, messages.get(row, _NOT_FINITE)) for row in failed[:MESSAGES]]

    def _measure(self, position: int, name: str, scored: Scored) -> None:
        for measure in self.plan.measures[name]:
            if isinstance(measure, Average):
                self[name, measure.column()][:] = np.where(np.isnan(scored.loss), np.nan, measure.values(scored))
            elif isinstance(measure, ByCoordinate):
                self.coordinates.append(self._moments_of_rows(measure.values(scored)))
            elif isinstance(measure, OfErrors) and position not in self.groups:
                self.groups[position] = group_sums(scored, self.start)

    def _moments_of_rows(self, values: Array) -> Array:
        if self.draws.weights is not None:
            values *= self.draws.weights
        each_alone = np.column_stack([np.arange(len(values)), np.full(len(values), -1)])
        return kernels.moments.of_differences(values, each_alone)
