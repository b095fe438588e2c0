"""Drawing the blocks of one scenario."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from simstudy import kernels
from simstudy.arrays import Array
from simstudy.bayes.priors import Normal, Prior
from simstudy.estimators.base import Centre, Estimator
from simstudy.estimators.draws import LANES, Draws, Layout, Plane, scratch, split_means
from simstudy.estimators.spherical import is_spherical
from simstudy.models.noise import Noise
from simstudy.streams import Stream
from simstudy.theory.model import Levels, Model

NUMBERS = 2**19  # in a block: few enough to stay in cache, and enough that threads seldom wait for the interpreter
MOST_ROWS = 2**15
SHORT = 32  # rows up to this length are interleaved
_NOISE, _SIGMA, _PRIOR, _POLES = 0, 100, 200, 300  # the first substream of each


def has_heavy_loss(rule: Estimator, n: int, moment: int) -> bool:
    """Whether a pole makes this moment of the loss infinite. Near the pole the loss is S^(1 - 2p)."""
    pole = rule.pole_in(n)
    return pole is not None and n - (pole[0] == "mean") <= 2 * moment * (2 * pole[1] - 1)


class Sampler:
    """The draws depend on the key, the block and the method alone."""

    def __init__(self, model: Model, noise: Noise, rules: Sequence[Estimator], needs_estimates: bool) -> None:
        self.model, self.noise = model, noise
        # The verdicts estimate skewness, so they need a fourth moment. A pole 8 sigmas away is never met.
        found = [pole[0] for rule in rules if has_heavy_loss(rule, model.n, 4) and (pole := rule.pole_in(model.n))]
        near = [
            centre
            for centre in found
            if isinstance(model.truth, Prior) or model.squared_distance(centre) < 64 * model.variance
        ]
        self.poles: list[Centre] = sorted(set(near), key=str) if model.is_spherical else []
        simple = model.is_spherical and type(model.truth) in (Levels, Normal) and all(map(is_spherical, rules))
        self.is_reduced = simple and not self.poles and not needs_estimates
        plain = model.is_spherical and not model.variance_df and isinstance(model.truth, Levels)
        self._interleaves = plain and model.n <= SHORT and not self.poles and not self.is_reduced
        self.rows = MOST_ROWS if self.is_reduced else min(2 ** max(round(math.log2(NUMBERS / model.n)), 0), MOST_ROWS)

    @property
    def method(self) -> str:
        return "two-variable" if self.is_reduced else "full, importance-sampled near poles" if self.poles else "full"

    @property
    def cost(self) -> float:
        return (
            5.0
            if self.is_reduced
            else self.model.n * (2.0 if isinstance(self.model.truth, Prior) else 0.7) + 15 * len(self.poles)
        )

    @cached_property
    def _fixed(self) -> tuple[Array, tuple[Array, Array]]:
        """mu and Draws.axes, in the layout that is drawn."""
        assert isinstance(self.model.truth, Levels)
        mu = self.model.truth.vector()[None]
        means = split_means(mu, direction := np.empty_like(mu))
        if self._interleaves:
            mu, direction = mu.repeat(LANES, axis=1), direction.repeat(LANES, axis=1)
        return mu, (means, direction)

    def draw(self, key: int, block: int, rows: int) -> Draws:
        """The first rows of a block. They are valid until this thread draws again."""
        model, n = self.model, self.model.n
        draws = Draws(rows, n, self.noise.reported_sigma(Stream(key, block, _SIGMA), model.sds, rows))
        if self.is_reduced:
            draws.known_plane = self._plane(key, block, rows)
            return draws
        z = scratch("z", -(-rows // LANES), n * LANES) if self._interleaves else scratch("z", rows, n)
        self.noise.draw(Stream(key, block, _NOISE), model.sds, z)
        if isinstance(model.truth, Prior):
            mu = model.truth.sample(Stream(key, block, _PRIOR), scratch("mu", rows, n))
        else:
            mu, draws.axes = self._fixed
        draws.layout = Layout(mu, z, self._interleaves)
        if self.poles:
            stream, draws.weights = Stream(key, block, _POLES), np.empty(rows)
            poles = np.array([math.nan if centre == "mean" else centre for centre in self.poles])
            uniform, radius = stream.uniform(np.empty(rows)), stream.normal(np.empty(rows), model.sds[0])
            kernels.poles.resample(mu, z, model.sds[0], poles, uniform, radius, draws.weights)
        return draws

    def _plane(self, key: int, block: int, rows: int) -> Plane:
        """Two normals and a chi-square stand for all n coordinates. One normal would do if all rules had one centre."""
        truth, n, sd = self.model.truth, self.model.n, self.model.sds[0]
        stream, noise = Stream(key, block, _NOISE), scratch("z", 4, rows)
        stream.normal(noise[0], sd)
        stream.normal(noise[1], sd if n > 1 else 0.0)
        stream.chi_square(noise[2], n - 2, sd * sd)
        kernels.sums.complete_plane(noise)
        if isinstance(truth, Levels):
            return Plane(self._fixed_plane, noise)
        assert isinstance(truth, Normal)
        stream, means = Stream(key, block, _PRIOR), scratch("mu", 2, rows)
        np.add(stream.normal(means[0], math.sqrt(truth.variance)), truth.mean * math.sqrt(n), out=means[0])
        np.sqrt(stream.chi_square(means[1], n - 1, truth.variance), out=means[1])
        return Plane(means, noise)

    @cached_property
    def _fixed_plane(self) -> Array:
        assert isinstance(self.model.truth, Levels)
        return np.array(
            [[self.model.truth.mean() * math.sqrt(self.model.n)], [math.sqrt(self.model.squared_distance("mean"))]]
        )

    def complete(self, draws: Draws, seed: int) -> Draws:
        """One repetition of the reduced sampler as vectors: the directions that it left open are drawn from the
        seed."""
        n, rng = self.model.n, np.random.default_rng(seed % 2**64)
        spanning = np.column_stack([np.ones(n), rng.standard_normal((n, 2))])
        if isinstance(self.model.truth, Levels) and self._fixed_plane[1, 0] > 0:
            spanning[:, 1] = self._fixed[1][1][0]
        axes, triangle = np.linalg.qr(spanning)
        axes, (means, noise) = axes * np.sign(np.diag(triangle)), draws.plane
        mu = self._fixed[0] if isinstance(self.model.truth, Levels) else (axes[:, :2] @ means[:n, 0])[None]
        z = axes @ np.append(noise[:2, 0], math.sqrt(noise[2, 0]))[:n]
        return Draws(1, n, draws.sigma, Layout(mu, z[None]))
