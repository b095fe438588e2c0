"""Drawing the repetitions of one scenario. The draws depend on the key, the repetition and the method alone."""

import math
from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np

from simstudy import kernels
from simstudy.arrays import Array
from simstudy.bayes.priors import Normal, Prior
from simstudy.estimators.base import Estimator
from simstudy.estimators.centres import Centre, as_flat
from simstudy.estimators.draws import LANES, Draws, Packed, Plane, scratch, split_means
from simstudy.estimators.spherical import Spherical
from simstudy.models.joint import JointModel
from simstudy.models.noise import Noise
from simstudy.streams import Stream, key_of
from simstudy.theory.model import Levels, Model

NUMBERS = 2**19  # in a block: few enough to stay in cache, and enough that threads seldom wait for the interpreter
MOST_ROWS = 2**15
LOT = 2**18  # numbers that a model draws at a time: its own arrays must stay in cache too
MOST_SINGLY = 256  # repetitions in a lot of a model that draws one at a time
SHORT = 32  # rows up to this length are interleaved
NEAR_POLES = 0.2  # the share of the repetitions that are drawn there
NOISE, SIGMA, PRIOR, POLES = 0, 100, 200, 300  # the first substream of each


class Ramp(NamedTuple):
    """A user's code may be slow beyond any guess. So its work comes in pieces that grow with the work already done."""

    first: int  # repetitions in the first piece
    share: int  # a later piece has at most those before it, over this

    @classmethod
    def for_cost(cls, cost: float) -> "Ramp":
        """Give the ramp for code that takes so many nanoseconds, at the least, for each repetition."""
        return cls(4, 8) if cost > 1000 else cls(128, 2)

    def size_at(self, repetition: int) -> int:
        """Give the size of the piece that holds this repetition. It is a power of two that divides its start."""
        return 1 << (max(self.first, repetition // self.share).bit_length() - 1)


class Span(NamedTuple):
    """Some repetitions within one block."""

    start: int
    stop: int
    is_block: bool = False  # it is the whole block, unless the run ends first


class Sampler:
    """A way to draw, a block at a time."""

    method: str
    rows: int  # in a block
    width: int  # the coordinates that it draws for a repetition
    cost: float  # of a repetition, in nanoseconds
    poles: Sequence[Centre] = ()  # near which it draws more often, and weights the draws down
    ramp: Ramp | None = None

    def __init__(self, model: Model, noise: Noise) -> None:
        self.model = model
        self.noise = noise

    @property
    def recipe(self) -> list[object]:
        """All that its draws depend on, beside the key, the means and the noise."""
        return [self.method, self.rows, *map(str, self.poles)]

    def draw(self, key: int, block: int, rows: int) -> Draws:
        """Give the first rows of a block. They are valid until this thread draws again."""
        raise NotImplementedError

    def each(self, key: int, spans: Sequence[Span]) -> Iterator[Draws]:
        """Give the draws of each span. The spans are in order, and a block is drawn once for all that lie in it."""
        for block, group in groupby(spans, lambda span: span.start // self.rows):
            inside = list(group)
            offset = block * self.rows
            draws = self.draw(key, block, inside[-1].stop - offset)
            for span in inside:
                # The layout sets the order of sums, so it must not depend on which other spans are drawn with it.
                yield draws if span.is_block else draws.part(span.start - offset, span.stop - offset)

    def in_full(self, key: int, span: Span, repetition: int) -> tuple[Draws, int]:
        """Give draws that hold every coordinate of this repetition of the span, and its row among them."""
        (draws,) = self.each(key, [span])
        return draws, repetition - span.start

    def moved_to(self, model: Model) -> Self:
        """Give the same sampler for a model that differs only in its fixed means."""
        moved = copy(self)
        moved.model = model
        vars(moved).pop("_fixed", None)
        return moved

    def arranged(self, means: Sequence[Levels]) -> "kernels.sweep.Means":
        """Lay out some fixed means as its noise is."""
        raise NotImplementedError

    def _told_sigma(self, key: int, block: int, rows: int) -> Array:
        return self.noise.reported_sigma(Stream(key, block, SIGMA), self.model.sds, rows)


def block_rows(numbers: float, width: int) -> int:
    """Give the power of two of repetitions, each of this width, that comes nearest to so many numbers."""
    return int(min(2 ** max(round(math.log2(numbers / width)), 0), MOST_ROWS))


class FullSampler(Sampler):
    """Draws every coordinate."""

    def __init__(self, model: Model, noise: Noise, poles: Sequence[Centre]) -> None:
        super().__init__(model, noise)
        self.poles = poles
        self.method = "full, importance-sampled near poles" if poles else "full"
        self.rows = block_rows(NUMBERS, model.n)
        self.width = model.n
        self.cost = model.n * (0.7 if model.is_fixed else 2.0) + 15 * len(poles) + noise.cost(model.n)
        self._interleaves = model.is_plain and model.n <= SHORT and not poles

    def arranged(self, means: Sequence[Levels]) -> "kernels.sweep.Means":
        mu = np.array([mean.vector() for mean in means])
        direction = np.empty_like(mu)
        plane = split_means(mu, direction).T.copy()
        if self._interleaves:
            return kernels.sweep.Means(plane, mu.repeat(LANES, axis=1), direction.repeat(LANES, axis=1))
        return kernels.sweep.Means(plane, mu, direction)

    @cached_property
    def _fixed(self) -> "kernels.sweep.Means":
        assert isinstance(self.model.truth, Levels)
        return self.arranged([self.model.truth])

    def draw(self, key: int, block: int, rows: int) -> Draws:
        model = self.model
        n = model.n
        draws = Draws(rows, n, self._told_sigma(key, block, rows))
        if isinstance(model.truth, Prior):
            mu = model.truth.sample(Stream(key, block, PRIOR), scratch("mu", rows, n))
        else:
            mu = self._fixed.mu
            draws.axes = self._fixed.plane.reshape(2, 1), self._fixed.direction
        z = scratch("z", -(-rows // LANES), n * LANES) if self._interleaves else scratch("z", rows, n)
        draws.layout = Packed(mu, z, self._interleaves)
        if self._interleaves:  # the facts say that every value is alike, and a noise expects a row for each repetition
            Stream(key, block, NOISE).normal(z, model.sds[0])
        else:
            self._add_noise(draws, key, block, model.sds)
        return draws

    @property
    def recipe(self) -> list[object]:
        return [*super().recipe, np.__version__] if self.model.facts.is_poisson else super().recipe

    def _add_noise(self, draws: Draws, key: int, block: int, sds: Array) -> None:
        """Fill in the noise of draws that have their means."""
        assert draws.layout is not None
        mu, z, _ = draws.layout
        least, most = self.noise.means_allowed
        if least > -math.inf and not self.model.has_known_means:
            is_outside = (mu < least) | (mu > most)
            cause = f"{self.noise.key} noise needs means from {least:g} to {most:g}"
            draws.failures |= dict.fromkeys(np.flatnonzero(is_outside.any(axis=1)).tolist(), cause)
            mu = np.where(is_outside, least, mu)
        draws.x = self.noise.observe(Stream(key, block, NOISE), mu, sds, z)
        if self.poles:
            stream = Stream(key, block, POLES)
            sd = self.model.sds[0]
            uniform = stream.uniform(np.empty(len(z)))
            radius = stream.normal(np.empty(len(z)), sd)
            draws.weights = move_toward_poles(self.poles, mu, z, sd, uniform, radius)


def move_toward_poles(poles: Sequence[Centre], mu: Array, z: Array, sd: float, uniform: Array, radius: Array) -> Array:
    """Move a share of the rows of z, and give every row's weight. Each row has a uniform and a normal draw for this."""
    flats = [as_flat(centre, z.shape[1]) for centre in poles]
    share = NEAR_POLES / len(flats)
    for position, flat in enumerate(flats):
        chosen = np.flatnonzero((position * share <= uniform) & (uniform < (position + 1) * share))
        kernels.poles.move(mu, z, flat.offset, flat.basis, chosen, radius)
    densities = np.full(len(z), 1 - NEAR_POLES)
    for flat in flats:
        kernels.poles.add_density(mu, z, sd, flat.offset, flat.basis, share, densities)
    densities **= -1
    return densities


class JointSampler(FullSampler):
    """Draws from a model, in lots. Their sizes depend on the model alone, so adding an estimator changes no draw."""

    def __init__(self, model: Model, noise: Noise, poles: Sequence[Centre]) -> None:
        super().__init__(model, noise, poles)
        assert isinstance(model.truth, JointModel)
        self.source = model.truth
        example = self.source.form.example
        self.rows = block_rows(LOT, example.width if example else model.n)
        if not self.source.draws_blocks:
            self.rows = min(self.rows, MOST_SINGLY)
        np.empty(4 * NUMBERS)  # once glibc has freed this much, it keeps smaller arrays' pages, which saves a fifth
        self.cost += self.source.cost(model.n)
        self.ramp = Ramp.for_cost(self.source.cost(1))

    @property
    def recipe(self) -> list[object]:
        return [*super().recipe, np.__version__]

    def each(self, key: int, spans: Sequence[Span]) -> Iterator[Draws]:
        for (start, stop, _), group in groupby(spans, self._lot_of):
            inside = list(group)
            end = stop if self.source.draws_blocks else inside[-1].stop  # the rows of a block depend on its size
            draws = self.draw(key, start, end - start)
            for span in inside:
                yield draws.part(span.start - start, span.stop - start)

    def _lot_of(self, span: Span) -> Span:
        assert self.ramp is not None
        size = min(self.ramp.size_at(span.start), self.rows)
        start = span.start - span.start % size
        return Span(start, start + size)

    def draw(self, key: int, block: int, rows: int) -> Draws:
        """Give the rows of a lot. Here `block` is the first of its repetitions."""
        n = self.model.n
        lot = self.source.lot(Stream(key, block, PRIOR).generator(), rows)
        sigma = self._told_sigma(key, block, rows) if lot.sigma is None else lot.sigma
        z = scratch("z", rows, n)
        draws = Draws(rows, n, sigma, Packed(lot.mu, z), x=lot.x, given=lot.covariates, failures=lot.failures)
        if lot.x is not None:
            np.subtract(lot.x, lot.mu, out=z)
        elif lot.sigma is None:
            self._add_noise(draws, key, block, self.model.sds)
        else:
            self._add_noise(draws, key, block, np.ones(1))
            z *= lot.sigma
        return draws


class PlaneSampler(Sampler):
    """Two normals and a chi-square stand for all n coordinates. One normal would do if all rules had one centre."""

    method = "two-variable"
    rows = MOST_ROWS
    width = 3
    cost = 5.0

    def draw(self, key: int, block: int, rows: int) -> Draws:
        n = self.model.n
        sd = self.model.sds[0]
        stream = Stream(key, block, NOISE)
        noise = scratch("z", 4, rows)
        stream.normal(noise[0], sd)
        stream.normal(noise[1], sd if n > 1 else 0.0)
        stream.chi_square(noise[2], n - 2, sd * sd)
        kernels.sums.complete_plane(noise)
        means = self._fixed if self.model.is_fixed else self._drawn_plane(Stream(key, block, PRIOR), rows)
        return Draws(rows, n, self._told_sigma(key, block, rows), known_plane=Plane(means, noise))

    def arranged(self, means: Sequence[Levels]) -> "kernels.sweep.Means":
        root = math.sqrt(self.model.n)
        plane = np.array([[mean.mean() * root, math.sqrt(mean.squared_distance("mean"))] for mean in means])
        return kernels.sweep.Means(plane, np.empty((len(means), 0)), np.empty((len(means), 0)))

    @cached_property
    def _fixed(self) -> Array:
        assert isinstance(self.model.truth, Levels)
        return self.arranged([self.model.truth]).plane.reshape(2, 1)

    def _drawn_plane(self, stream: Stream, rows: int) -> Array:
        prior = self.model.truth
        assert isinstance(prior, Normal)
        means = scratch("mu", 2, rows)
        along, across = means
        stream.normal(along, math.sqrt(prior.variance))
        along += prior.mean * math.sqrt(self.model.n)
        np.sqrt(stream.chi_square(across, self.model.n - 1, prior.variance), out=across)
        return means

    def in_full(self, key: int, span: Span, repetition: int) -> tuple[Draws, int]:
        """Give the one repetition as vectors, with the directions that were left open drawn now."""
        (draws,) = self.each(key, [Span(repetition, repetition + 1)])
        n = self.model.n
        axes = self._axes(np.random.default_rng(key_of(key, "direction", repetition) % 2**64))
        means = draws.plane.means[:, 0]
        along, across, rest, _ = draws.plane.noise[:, 0]
        mu = self.model.fixed_means if self.model.is_fixed else axes[:, :2] @ means[:n]
        z = axes @ np.array([along, across, math.sqrt(rest)])[:n]
        return Draws(1, n, draws.sigma, Packed(mu[None], z[None])), 0

    def _axes(self, rng: np.random.Generator) -> Array:
        """Give unit columns at right angles: the diagonal, the way from it to mu, and one more."""
        n = self.model.n
        spanning = np.column_stack([np.ones(n), rng.standard_normal((n, 2))])
        if self.model.is_fixed and self.model.squared_distance("mean") > 0:
            direction = np.empty((1, n))
            split_means(self.model.fixed_means[None], direction)
            spanning[:, 1] = direction[0]
        axes, triangle = np.linalg.qr(spanning)
        return np.asarray(axes * np.sign(np.diag(triangle)))


def sampler_for(
    model: Model, noise: Noise, rules: Sequence[Estimator], poles: Sequence[Centre], needs_estimates: bool
) -> Sampler:
    """Choose the quickest sampler that the model's facts, the rules and the measures allow."""
    if isinstance(model.truth, JointModel):
        return JointSampler(model, noise, poles)
    is_simple = model.is_spherical and type(model.truth) in (Levels, Normal)
    has_plane = is_simple and all(isinstance(rule, Spherical) and rule.has_plane for rule in rules)
    if has_plane and not poles and not needs_estimates:
        return PlaneSampler(model, noise)
    return FullSampler(model, noise, poles)
