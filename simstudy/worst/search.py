"""Searching for the worst mean of any rule. What it finds is only a candidate, for fresh draws to confirm."""

import heapq
import math
from itertools import chain, count, cycle
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from simstudy.arrays import Array
from simstudy.estimators.centres import Flat, as_flat
from simstudy.theory.model import Levels
from simstudy.worst import candidates
from simstudy.worst.question import Question
from simstudy.worst.sampling import FAILED, NUDGE, Rough, Trials

# The shares of the calls. The rest confirm.
SCREEN = 0.2
SCATTER = 0.08
ASCEND = 0.4
SELECT = 0.1
GAIN = 0.01
MOST_STEPS = 60
_ODDEST = 12  # of the scattered x, which are screened
_FEWEST = 16  # calls at one mean
_SURE = 4.0  # standard errors, from which a finalist is chosen for its size. Confirming takes 15 times the calls


class Choice(NamedTuple):
    mu: list[float]
    calls: int
    gains: bool  # the first rule was clearly better somewhere
    failure: str  # the first, if a rule or the loss failed anywhere


class Tried(NamedTuple):
    mu: Array
    sample: Rough


def rounded(mean: Levels, sd: float, digits: int = 4) -> Levels:
    """Cut the values toward 0, so that they can be typed. The mean moves by at most about sigma / 10^digits."""
    places = digits - round(math.log10(sd / math.sqrt(mean.counts.sum())))
    cut = np.trunc(mean.values * 10.0**places * (1 + 1e-15)) / 10.0**places
    return Levels(np.array([round(value, places) + 0.0 for value in cut.tolist()]), mean.counts)


class Search:
    """Screen many means, climb from the best, and choose one. It depends on the key, and never on timing."""

    def __init__(self, question: Question, trials: Trials) -> None:
        self.question = question
        self.trials = trials
        self.rng = np.random.default_rng(trials.key % 2**64)
        self.blocks = count()
        # A far mean can be surely worse, yet by less than a check can tell from rare events.
        self.least_se = 2000 * question.unit / question.calls
        self.best_gain: Tried | None = None

    def run(self, starts: list[Array]) -> Choice:
        """Search, and choose one mean. `starts` are further means to screen."""
        calls = self.question.calls
        oddest = self._scatter(SCATTER * calls)
        screened = self._halve(self._candidates([*starts, *oddest]), SCREEN * calls, 3)
        first, second, third = (tried.mu for tried in screened)
        odd = oddest[0]
        climbs = [(first, True), (first, False), (second, True), (third, False), (odd, False)]
        ends = [self._ascend(mu, ASCEND * calls / len(climbs), is_bold) for mu, is_bold in climbs]
        finalists = self._halve([*ends, first, odd, self._allowed(np.zeros_like(odd))], SELECT * calls, 4)
        chosen = max(finalists, key=self._merit).mu
        gains = self._gains(int(GAIN * calls))
        mu = rounded(Levels.of(chosen), self.question.sd).values.tolist()
        return Choice(mu, self.trials.calls, gains, self.trials.failure)

    def _allowed(self, mu: Array) -> Array:
        question = self.question
        if question.loss.needs_positive_means:
            mu = np.maximum(np.abs(mu), 2 * NUDGE * question.sd)
        return question.region.nearest(mu)

    def _candidates(self, starts: list[Array]) -> list[Array]:
        question = self.question
        number = max(min(question.calls // 666, 1500, 2**24 // question.n), 40)
        shapes = candidates.candidates(self.rng, question.n, number)
        origins = self._origins()
        means = [origin + question.sd * shape for origin, shape in zip(cycle(origins), shapes)]
        return [self._allowed(mu) for mu in (*starts, *origins[1:], *means)]

    def _origins(self) -> list[Array]:
        """List zero, and any other point toward which a rule shrinks, or at which it has a pole."""
        n = self.question.n
        centres = [getattr(rule, "centre", None) for rule in self.question.rules.values()]
        centres += [pole.centre for pole in self.trials.poles]
        points = [as_flat(centre, n).offset for centre in centres if isinstance(centre, float | Flat)]
        return [np.zeros(n), *(point for point in points if point.any())]

    def _halve(self, means: list[Array], calls: float, kept: int) -> list[Tried]:
        """Try the means on common noise, and drop half of them in each round until so many are left."""
        rounds = max(math.ceil(math.log2(len(means) / kept)), 2)
        for _ in range(rounds):
            calls_each = max(int(calls / rounds / len(means)), _FEWEST)
            block = next(self.blocks)
            tried = [Tried(mu, self.trials.value(mu, calls_each, block)) for mu in means]
            self._note(tried)
            ranked = self._ranked(tried)[: max(len(means) // 2, kept)]
            means = [each.mu for each in ranked]
        return ranked[:kept]

    def _note(self, tried: list[Tried]) -> None:
        """Keep, from the first round, the mean at which the first rule gains most."""
        valid = [each for each in tried if each.sample is not FAILED]
        if self.best_gain is None and valid:
            self.best_gain = min(valid, key=lambda each: each.sample.mean + 2 * each.sample.se)

    def _sureness(self, tried: Tried) -> float:
        sample = tried.sample
        if self.question.over is None:
            return sample.mean - sample.se
        return sample.mean / (sample.se + self.least_se + 1e-300)

    def _ranked(self, tried: list[Tried]) -> list[Tried]:
        """Take the surest and the largest in turn. A good rule's value tends to 0 far out, so neither is enough."""
        places = range(len(tried))
        surest = sorted(places, key=lambda k: -self._sureness(tried[k]))
        largest = sorted(places, key=lambda k: -(tried[k].sample.mean + tried[k].sample.se))
        return [tried[k] for k in dict.fromkeys(chain.from_iterable(zip(surest, largest, strict=True)))]

    def _merit(self, tried: Tried) -> tuple[int, float]:
        """Prefer the largest of the sure values; then the surest of the positive ones; then the largest."""
        sureness = self._sureness(tried)
        if self.question.over is None:
            return 0, sureness
        if sureness > _SURE:
            return 2, tried.sample.mean
        return (1, sureness) if sureness > 0 else (0, tried.sample.mean)

    def _scatter(self, calls: float) -> list[Array]:
        """List the x at which the rules differ most, beside others of their length. A small fault may lie there."""
        n = self.question.n
        size = max(min(2**16 // n, 250), _FEWEST)
        lengths = self.question.sd * math.sqrt(n) * np.geomspace(0.3, 20, int(calls) // size * size)
        best: list[tuple[float, Array]] = []
        for shell in lengths.reshape(-1, size):
            x = self.rng.standard_normal((size, n))
            x *= (shell / np.linalg.norm(x, axis=1))[:, None]
            gaps = np.nan_to_num(self.trials.gaps(x, next(self.blocks)), posinf=0.0)
            oddness = gaps.max() / (np.median(gaps) + 0.01 * self.question.sd**2)
            best = heapq.nlargest(_ODDEST, [*best, (oddness, x[gaps.argmax()].copy())], key=itemgetter(0))
        return [self._allowed(x) for _, x in best]

    def _ascend(self, mu: Array, calls: float, is_bold: bool) -> Array:
        """Climb with momentum, in steps that shrink to nothing. A bold climb's steps are in proportion to the mean."""
        sd = self.question.sd
        steps = max(min(MOST_STEPS, int(calls // (8 * _FEWEST))), 1)
        farthest = max(100 * math.sqrt(mu.size) * sd, float(np.linalg.norm(mu)))
        heading = np.zeros_like(mu)
        for step in range(steps):
            gradient = self.trials.gradient(mu, int(calls / steps), next(self.blocks))
            heading = (heading + gradient / (np.linalg.norm(gradient) or 1.0)) / 2
            stride = max(float(np.linalg.norm(mu)), 2 * sd) / 2 if is_bold else sd
            mu = mu + stride * (1 - step / steps) ** 1.5 * heading
            mu = self._allowed(mu * (farthest / max(float(np.linalg.norm(mu)), farthest)))
        return mu

    def _gains(self, calls: int) -> bool:
        """Say whether, on fresh noise, the first rule is clearly better where it looked best."""
        if self.question.over is None or self.best_gain is None:
            return False
        sample = self.trials.value(self.best_gain.mu, calls, next(self.blocks))
        return sample is not FAILED and sample.mean < -5 * sample.se - self.least_se
