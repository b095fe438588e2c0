"""Every estimator's scores on one set of draws, in the rows that the plan lays out."""

import numpy as np

from simstudy import kernels
from simstudy.arrays import Array
from simstudy.engine import controls
from simstudy.engine.moments import CoMoments
from simstudy.engine.plan import Entrant, Plan
from simstudy.engine.quantities import NO_ROW, NOISE_ROW, Column, Rows, Score, What
from simstudy.engine.spots import Spot
from simstudy.engine.tails import Extremes, largest
from simstudy.engine.tally import Failures
from simstudy.estimators.base import DIVERGENCE, LOSS, RESIDUAL, Fit, score_fit
from simstudy.estimators.draws import Draws, scratch
from simstudy.measures.base import Average, ByCoordinate, Growth, OfErrors, Scored
from simstudy.streams import key_of

_NOT_FINITE = "is not finite (NaN or infinite)"
_MIXED = (
    "mixes its rows: one repetition's value depends on the others in the block. Give each sum or mean its axis, as in "
    "errors.sum(axis=1)"
)


def seed_of(key: int, name: str, start: int) -> int:
    """Give the seed of a random estimator's own stream, in the unit that starts at this repetition."""
    return key_of(key, name, start)


def of_data(plan: Plan, draws: Draws) -> Scored:
    """Give x itself as an estimate."""
    return Scored(draws, plan.model, draws.noise_squares, np.zeros(draws.rows), Fit(draws.data), plan.setting)


class Scores:
    """`rows` has a column for each repetition, already weighted. The other attributes are as in a Tally.

    With `is_repeat`, only what depends on a user's code is scored.
    """

    def __init__(self, plan: Plan, draws: Draws, start: int, is_repeat: bool = False) -> None:
        self.plan = plan
        self.draws = draws
        self.start = start
        self.rows = scratch("scores", plan.height, draws.rows)
        self.fallbacks = np.zeros(len(plan.entrants))
        self.worst = np.zeros((len(plan.entrants), 2))
        self.tails: dict[int, Array] = {}
        self.groups: dict[int, Array] = {}
        self.failures: dict[int, Failures] = {}
        self.growths: dict[int, Growth] = {}
        self.coordinates: list[Array] = []
        self._no_sure: set[int] = set()  # the rows that would hold SURE, of the rules that gave no divergence
        self._control_values: Array | None = None
        self._probes = start == 0 and not is_repeat
        if draws.failures:
            self._fail_everyone()
            return
        self.rows[NOISE_ROW] = draws.noise_squares
        for name in plan.job.spotted if is_repeat else plan.entrants:
            self._score(plan.entrants[name])
        if not is_repeat:
            self._score_baselines()
        if draws.weights is not None:
            self._weigh(draws.weights)
        for control, row in plan.control_rows.items() if plan.reductions else ():
            if control in plan.controls:
                controls.fill(control, draws, plan.model, self.rows[row])

    def has_failed(self, entrant: Entrant) -> bool:
        return self.plan.moment_rows[entrant.name, Score.RISK] in self.failures

    def moments(self) -> Array:
        """Give those of the plan's quantities, and then of any coordinates."""
        return np.concatenate([kernels.moments.of_differences(self.rows, self.plan.pairs_of_rows), *self.coordinates])

    def extremes(self) -> dict[int, Extremes]:
        quantities = list(self.plan.quantities.values())
        return {row: Extremes.of(self._values_of(quantities[row])) for row in self.plan.watched}

    def spot(self) -> Spot:
        """Sum up what the user's code gave."""
        draws = self.draws
        sums = {}
        for name in self.plan.job.spotted:
            entrant = self.plan.entrants[name]
            own = range(entrant.first, entrant.first + DIVERGENCE)
            rows = dict.fromkeys([entrant.loss, *own, *entrant.measure_rows.values()])
            sums[name] = [float(self.rows[row].sum()) for row in rows]
        drawn = 0.0
        if self.plan.job.users_sources:
            means = draws.mu[:16] if draws.layout else draws.plane.means
            drawn = float(draws.noise_squares.sum() + _squared_lengths(means).sum())
        return Spot.made_here(self.start, self.start + draws.rows, sums, drawn)

    def comoments(self) -> dict[int, CoMoments]:
        """Give the moments with the controls of each quantity that has them, and has a value."""
        plan = self.plan
        if not plan.controlled:
            return {}
        shared = len(plan.controls)
        values = self._controls()
        found = {}
        for row, own in plan.controlled:
            first, less = plan.pairs_of_rows[row].tolist()
            if np.isnan(self.rows[first, 0]):
                continue
            usable = [rows for rows in own if self._no_sure.isdisjoint(rows)]
            for place, rows in enumerate(usable, start=shared):
                values[place] = self._values_of(rows)
            found[row] = CoMoments.of(self.rows, (first, less), values[: shared + len(usable)], self.start)
        return found

    def joint(self) -> Array:
        """Give the means and the sums of products of the variables of the plan's Joint."""
        joint = self.plan.joint
        if not joint.rows:
            return np.empty((1, 0))
        shared = self._controls()[: joint.shared] if joint.shared else self.rows[:0]
        return kernels.moments.products(self.rows, np.array(joint.rows), shared)

    def _controls(self) -> Array:
        """Give the values of the shared controls, with room below them for any one rule's own."""
        plan = self.plan
        if self._control_values is None:  # in Python 3.11 a cached_property would make the threads take turns
            height = len(plan.controls) + max(len(each.own) for each in plan.controlled)
            self._control_values = scratch("controls", height, self.draws.rows)
            for control, out in zip(plan.controls, self._control_values, strict=False):
                controls.fill(control, self.draws, plan.model, out)
        return self._control_values

    def _values_of(self, rows: Rows) -> Array:
        first: Array = self.rows[rows.first]
        return first if rows.less == NO_ROW else first - self.rows[rows.less]

    def _fail_everyone(self) -> None:
        """Record the repetitions that could not be drawn as every estimator's failures."""
        self.rows[:] = np.nan
        causes = {self.start + row: cause for row, cause in sorted(self.draws.failures.items())}
        for entrant in self.plan.entrants.values():
            self.failures[self.plan.moment_rows[entrant.name, Score.RISK]] = Failures.of(causes)
            if any(isinstance(measure, ByCoordinate) for measure in entrant.measures.values()):
                self.coordinates.append(self._moments_of_rows(np.full((self.draws.n, self.draws.rows), np.nan)))

    def _score_baselines(self) -> None:
        """Score x itself, and the rules on each tuned rule's path."""
        plan = self.plan
        if not plan.is_squared and all(entrant.loss != plan.baseline_row for entrant in plan.entrants.values()):
            # Where x has no loss there is no gain, which is no estimator's failure.
            values = plan.loss.attempt(of_data(plan, self.draws)).values
            self.rows[plan.baseline_row] = np.nan if values is None else values
        for entrant in plan.entrants.values():
            for row, rule in entrant.path_rows.items():
                spare = scratch("spare", 4, self.draws.rows)
                rule.score(self.draws, spare)
                self.rows[row] = spare[LOSS]

    def _weigh(self, weights: Array) -> None:
        self.rows *= weights
        for entrant in self.plan.entrants.values():
            if entrant.rule.is_identity:  # weights would only add noise to its SURE, which is constant
                self.rows[entrant.first + RESIDUAL] = self.draws.n * self.plan.model.variance

    def _score(self, entrant: Entrant) -> None:
        plan = self.plan
        draws = self.draws
        rule = entrant.rule
        out = self.rows[entrant.first : entrant.first + 4]
        draws.seed = seed_of(plan.key, entrant.name, self.start) if rule.is_users else 0
        fit = self._fill(entrant, out)
        if not out[LOSS].max() < np.inf:
            self._record(entrant, Score.RISK, out[LOSS], fit.failures if fit else {}, f"the estimate {_NOT_FINITE}")
            out[:, ~np.isfinite(out[LOSS])] = np.nan
        has_known_law = plan.model.is_described or (plan.model.facts.is_poisson and plan.model.has_known_means)
        if rule.is_erratic or not has_known_law:
            self.tails[entrant.position] = largest(self._watched(out))
        if fit and fit.divergence is None:
            self._no_sure.add(entrant.first + RESIDUAL)
        if fit and fit.fallbacks is not None:
            self.fallbacks[entrant.position] = fit.fallbacks.sum()
        if entrant.measures or not plan.is_squared:
            self._measure(entrant, Scored(draws, plan.model, out[LOSS], out[RESIDUAL], fit, plan.setting))
        worst = self.rows[entrant.loss].argmax()
        self.worst[entrant.position] = self.rows[entrant.loss, worst], self.start + worst
        self._turn_into_sure(out)

    def _fill(self, entrant: Entrant, out: Array) -> Fit | None:
        """Fill a rule's four rows: by its shortcut, if the data are mu plus a plain noise and nothing needs more."""
        draws = self.draws
        if entrant.surrogate_row is not None:
            fit = self.plan.fit(entrant, draws)
            self.plan.surrogates.score(fit, draws, entrant.rule.cost(draws.n), out, self.rows[entrant.surrogate_row])
            return fit
        if not entrant.passes and draws.x is None and not self.plan.model.sds_are_drawn:
            return entrant.rule.score(draws, out)
        fit = self.plan.fit(entrant, draws)
        score_fit(fit, draws, out)
        return fit

    def _turn_into_sure(self, out: Array) -> None:
        """Turn the residual into SURE, and the divergence into the covariance that it estimates."""
        model = self.plan.model
        if not model.sds_are_drawn or np.isnan(out[DIVERGENCE, 0]):  # with no divergence, both become NaN
            kernels.sums.unbiased_risk(out[RESIDUAL], out[DIVERGENCE], model.variance, model.n)
            return
        sigma = self.draws.sigma
        variances = _squared_lengths(sigma) / sigma.shape[1]
        out[RESIDUAL] /= variances
        kernels.sums.unbiased_risk(out[RESIDUAL], out[DIVERGENCE], 1.0, model.n)
        out[RESIDUAL:] *= variances

    def _watched(self, out: Array) -> Array:
        """Give the values whose tail is watched: the squared error, less the part of its tail that is known."""
        model = self.plan.model
        watched: Array = out[RESIDUAL] if model.has_known_variance else out[LOSS]
        if model.has_rare_tail:
            centre = model.spread_of_prior.centre
            squares = _squared_lengths(self.draws.mu - centre if centre else self.draws.mu)
            watched = watched / (1 + squares / (model.n * model.variance))
        return watched if self.draws.weights is None else watched * self.draws.weights

    def _record(self, entrant: Entrant, what: What, values: Array, messages: dict[int, str], default: str) -> None:
        """Record each value that is not finite as a failure. It spreads to the mean, so that none can be dropped."""
        if not np.isfinite(values).all():
            failed = np.flatnonzero(~np.isfinite(values)).tolist()
            causes = {self.start + row: messages.get(row, default) for row in failed}
            self.failures[self.plan.moment_rows[entrant.name, what]] = Failures.of(causes)

    def _measure(self, entrant: Entrant, scored: Scored) -> None:
        plan = self.plan
        if not plan.is_squared:
            self._average(entrant, Score.RISK, plan.loss, scored, self.rows[entrant.loss])
        for column, measure in entrant.measures.items():
            if isinstance(measure, Average):
                self._average(entrant, Column(column), measure, scored, self.rows[entrant.measure_rows[column]])
            elif isinstance(measure, ByCoordinate):
                self.coordinates.append(self._moments_of_rows(measure.values(scored, plan.loss)))
            elif isinstance(measure, OfErrors) and entrant.position not in self.groups:
                self.groups[entrant.position] = measure.sums(scored, self.start)

    def _average(self, entrant: Entrant, what: What, measure: Average, scored: Scored, out: Array) -> None:
        """Fill a row with a measure's values. A rule that has failed is not measured."""
        out[:] = np.nan
        if self.has_failed(entrant):
            return
        values, messages = measure.attempt(scored)
        if values is None:
            return
        out[:] = values
        if self._probes and measure.mixes_rows(scored, out):
            out[:] = np.nan
            messages = dict.fromkeys(range(len(out)), f"{measure.mention} {_MIXED}")
        self._record(entrant, what, out, messages, f"{measure.mention} {_NOT_FINITE}")
        if self._probes and (growth := measure.probed_growth(scored)):
            self.growths[self.plan.moment_rows[entrant.name, what]] = growth

    def _moments_of_rows(self, values: Array) -> Array:
        if self.draws.weights is not None:
            values *= self.draws.weights
        each_alone = np.column_stack([np.arange(len(values)), np.full(len(values), NO_ROW)])
        return kernels.moments.of_differences(values, each_alone)


def _squared_lengths(rows: Array) -> Array:
    squares = np.empty(len(rows))
    kernels.sums.squared_lengths(rows, squares)
    return squares
