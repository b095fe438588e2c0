"""Simulating a question at means of the search's choosing: its value, and the direction in which that rises."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from simstudy.arrays import Array
from simstudy.engine.poles import Pole, centres_to_sample
from simstudy.estimators.base import LOSS, RESIDUAL, Fit, score_fit
from simstudy.estimators.draws import Draws, Packed
from simstudy.measures.base import Scored
from simstudy.measures.losses import Squared
from simstudy.models.sampler import NOISE, POLES, SIGMA, move_toward_poles
from simstudy.streams import Stream, key_of
from simstudy.theory.model import Levels
from simstudy.worst.question import Question

NUDGE = 0.05  # in sigmas: the step in mu of a loss's finite difference
_MANY = 48  # calls, from which a second control can be fitted
_NUMBERS = 2**16  # in one chunk of calls


class Rough(NamedTuple):
    """A mean whose standard error is good enough to steer by, and never gives a verdict."""

    mean: float
    se: float


FAILED = Rough(-math.inf, 1.0)


class Chunk(NamedTuple):
    """Some calls at one mean. The second half has the noise of the first with its sign turned."""

    draws: Draws
    weights: Array
    fits: list[Fit]
    losses: list[Array]  # for each rule

    @property
    def values(self) -> Array:
        return _first_less_second(self.losses)

    def paired(self, rows: list[Array]) -> Array:
        """Weight each row, and average it over each pair."""
        weighted = np.array(rows) * self.weights
        half = self.draws.rows // 2
        return np.asarray((weighted[:, :half] + weighted[:, half:]) / 2)


class Trials:
    """Makes the calls, counts them, and keeps the first failure. Equal keys and blocks give equal noise."""

    def __init__(self, question: Question, poles: list[Pole], key: int, on_calls: Callable[[int], None]) -> None:
        self.question = question
        self.poles = poles
        self.key = key
        self.on_calls = on_calls
        self.calls = 0
        self.failure = ""

    def value(self, mu: Array, calls: int, block: int) -> Rough:
        return self.values(mu, calls, block, lambda chunk: [chunk.values])[0]

    def values(self, mu: Array, calls: int, block: int, wanted: Callable[[Chunk], list[Array]]) -> list[Rough]:
        """Estimate the means of what is wanted. The two calls of a pair are averaged, and there are controls."""
        controls = []
        quantities = []
        for chunk in self._chunks(mu, calls, block):
            controls.append(chunk.paired(self._controls(chunk.draws, is_many=calls >= _MANY)))
            quantities.append(chunk.paired(wanted(chunk)))
        return [_regressed(values, np.hstack(controls)) for values in np.hstack(quantities)]

    def _controls(self, draws: Draws, is_many: bool) -> list[Array]:
        """Give the squares of the noise's length and of its part along the mean, each less its own mean."""
        model = self.question.model
        mu = draws.mu[0]
        found = [draws.noise_squares - model.n * model.variance]
        if is_many and model.is_spherical and mu.size > 1 and mu.any():
            found.append((draws.z @ mu) ** 2 / (mu @ mu) - model.variance)
        return found

    def gradient(self, mu: Array, calls: int, block: int) -> Array:
        """Estimate the direction of ascent, which is 0 where a rule fails. It needs no derivative of either rule."""
        total = sum(self._gradient(chunk) for chunk in self._chunks(mu, calls, block)) / self.question.model.sds**2
        return np.asarray(total) if np.isfinite(total).all() else np.zeros_like(mu)

    def gaps(self, x: Array, block: int) -> Array:
        """Give the squared distance between the two estimates of each row; with one rule, between that and x."""
        draws = self._draws(np.zeros((1, x.shape[1])), x, block)
        own, *others = (fit.estimate for fit in self._fits(draws))
        return _squares(own - (others[0] if others else x))

    def _chunks(self, mu: Array, calls: int, block: int) -> Iterator[Chunk]:
        most = max(_NUMBERS // (2 * mu.size), 4)
        count = math.ceil(calls / 2 / most)
        for part in range(count):
            yield self._chunk(mu, calls // 2 // count, block * 2**24 + part)

    def _chunk(self, mu: Array, pairs: int, block: int) -> Chunk:
        question = self.question
        z = np.empty((2 * pairs, mu.size))
        question.job.scenario.noise.item.draw(Stream(self.key, block, NOISE), question.model.sds, z[:pairs])
        np.negative(z[:pairs], out=z[pairs:])
        weights = self._weights(mu, z, block)
        draws = self._draws(mu[None], z, block)
        fits = self._fits(draws)
        losses = [self._loss(fit, draws) for fit in fits]
        for name, fit, loss in zip(question.rules, fits, losses, strict=True):
            if not self.failure and not np.isfinite(loss).all():
                cause = next(iter(fit.failures.values()), "its loss is not finite")
                self.failure = failed_at(name, mu, cause)
        return Chunk(draws, weights, fits, losses)

    def _weights(self, mu: Array, z: Array, block: int) -> Array:
        """Move some pairs toward any pole that is near, and give the weights that undo this."""
        centres = centres_to_sample(self.question.model_at(Levels.of(mu)), self.poles) if self.poles else []
        if not centres:
            return np.ones(len(z))
        stream = Stream(self.key, block, POLES)
        uniform = np.tile(stream.uniform(np.empty(len(z) // 2)), 2)
        radius = np.tile(stream.normal(np.empty(len(z) // 2), self.question.sd), 2)
        return move_toward_poles(centres, mu[None], z, self.question.sd, uniform, radius)

    def _draws(self, mu: Array, z: Array, block: int) -> Draws:
        noise = self.question.job.scenario.noise.item
        sigma = noise.reported_sigma(Stream(self.key, block, SIGMA), self.question.model.sds, len(z))
        return Draws(len(z), z.shape[1], sigma, Packed(mu, z), seed=key_of(self.key, block))

    def _fits(self, draws: Draws) -> list[Fit]:
        fits = []
        for position, rule in enumerate(self.question.rules.values()):
            x = draws.data
            fits.append(Fit(x) if rule.is_identity else rule.attempt(x.copy(), draws.sigma, draws.seed + position))
        self.calls += draws.rows
        self.on_calls(self.calls)
        return fits

    def _loss(self, fit: Fit, draws: Draws) -> Array:
        question = self.question
        scores = np.empty((4, draws.rows))
        score_fit(fit, draws, scores)
        if type(question.loss) is Squared:
            return np.asarray(scores[LOSS])
        scored = Scored(draws, question.model, scores[LOSS], scores[RESIDUAL], fit, question.setting)
        values, failures = question.loss.attempt(scored)
        assert values is not None
        fit.failures = failures | fit.failures
        return values

    def _gradient(self, chunk: Chunk) -> Array:
        """Give the sum of z times the value, plus the loss's own slope in mu, with two control variates.

        The slope enters as z (z . slope), whose noise cancels that of the first term. While the value is negative, a
        further term makes the ascent climb it relative to the rules' squared gap, and not toward where they agree.
        """
        z = chunk.draws.z
        weights = chunk.weights
        terms = chunk.values + z @ self._slope(chunk)
        if len(chunk.fits) == 2:
            gaps = _squares(chunk.fits[0].estimate - chunk.fits[1].estimate)
            if weights @ gaps > 0:
                terms -= min(float(weights @ chunk.values) / float(weights @ gaps), 0.0) * gaps
        terms -= np.average(terms, weights=weights)
        return np.asarray((weights * terms) @ z)

    def _slope(self, chunk: Chunk) -> Array:
        """Give the mean slope of the value in mu, with the estimates held fixed."""
        draws = chunk.draws
        shares = chunk.weights / draws.rows
        if type(self.question.loss) is Squared:
            return _first_less_second([-2 * shares @ (fit.estimate - draws.mu) for fit in chunk.fits])
        signs = np.random.default_rng(draws.seed % 2**64).choice([-1.0, 1.0], draws.z.shape)
        step = NUDGE * self.question.sd
        sides = []
        for nudge in (step * signs, -step * signs):
            nudged = Draws(draws.rows, draws.n, draws.sigma, Packed(draws.mu + nudge, draws.z - nudge))
            sides.append(_first_less_second([self._loss(fit, nudged) for fit in chunk.fits]))
        return np.asarray((shares * _first_less_second(sides) / (2 * step)) @ signs)


def failed_at(name: str, mu: Array, cause: str) -> str:
    return f"{name} failed at a mean of norm {np.linalg.norm(mu):.3g}: {cause}"


def _first_less_second(values: list[Array]) -> Array:
    return values[0] - values[1] if len(values) == 2 else values[0]


def _squares(rows: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))


def _regressed(values: Array, controls: Array) -> Rough:
    """Estimate a mean, with a row for each control. Their own means are 0."""
    centred = controls - controls.mean(axis=1, keepdims=True)
    residuals = values - np.linalg.solve(centred @ centred.T, centred @ values) @ controls
    mean = float(residuals.mean())
    se = float(residuals.std()) / math.sqrt(values.size - 1 - len(controls))
    return Rough(mean, se) if math.isfinite(mean + se) else FAILED
