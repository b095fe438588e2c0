"""Priors for the means. Each is a mixture of normals, exactly or by a quadrature rule that is exact to rounding."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BeforeValidator, Field

from simstudy import kernels, tables
from simstudy.arrays import Array, as_vector, check_aligned
from simstudy.bayes.posterior import Components, LaplacePosterior, MixturePosterior, Posterior
from simstudy.errors import InputError
from simstudy.items import File, Item, NonNegative, Number, Numbers, Positive, Share, Sheet, as_number, table
from simstudy.numerics.quadrature import gauss_legendre
from simstudy.streams import Stream


class Prior(Item):
    """A distribution from which each mean is drawn, anew in every repetition."""

    role = "prior"
    takes_formulas = True
    tail_index: ClassVar[float] = math.inf  # moments of this order and above are infinite
    described: ClassVar[bool] = True  # `components` is the law that `sample` draws from. A subclass must say so again

    @property
    def is_described(self) -> bool:
        """Whether theory and the oracle may rest on `components`."""
        return self.described and self.vouches_for("described")

    @property
    def why_not_described(self) -> str:
        return f"{self.key} does not set `described = True`"

    def support(self) -> tuple[float, float]:
        """Give the least and the greatest mean that it can draw."""
        _, means, variances = self._own_components
        return (-math.inf, math.inf) if variances.any() else (float(means.min()), float(means.max()))

    def components(self, se: float = 1.0) -> Components:
        """The prior as a mixture of normals, fine enough for observations with this standard error."""
        raise NotImplementedError

    def sample(self, stream: Stream, out: Array) -> Array:
        weights, means, variances = self._own_components
        cumulative = np.cumsum(weights)
        sds = np.sqrt(variances)
        uniform = stream.uniform(np.empty((1, out.size)))
        values = stream.normal(out).reshape(1, -1)
        if weights.size <= 200:
            kernels.random.choose_components(cumulative, means, sds, uniform, values)
        else:
            chosen = np.searchsorted(cumulative[:-1], uniform)
            values[:] = means[chosen] + sds[chosen] * values
        return out

    @cached_property
    def _own_components(self) -> Components:
        return self.components()

    def moments(self) -> tuple[float, float]:
        """The mean and the variance."""
        weights, means, variances = self._own_components
        mean = float(np.sum(weights * means))
        return mean, float(np.sum(weights * (variances + (means - mean) ** 2)))

    def null_probability(self) -> float:
        """Pr(mu = 0)."""
        weights, means, variances = self._own_components
        return min(float(weights[(means == 0) & (variances == 0)].sum()), 1.0)

    def posterior(self, x: ArrayLike, se: ArrayLike = 1.0) -> Posterior:
        """Give the posterior of each mu given x ~ N(mu, se^2). A standard error may be 0 or infinite."""
        values, sds = as_observations(x, se)
        return self._posterior(values, sds)

    def _posterior(self, x: Array, se: Array) -> Posterior:
        return MixturePosterior(self.components(float(se.min(where=se > 0, initial=math.inf))), x, se)


def as_observations(x: ArrayLike, se: ArrayLike) -> tuple[Array, Array]:
    check_aligned(x, se)
    values = as_vector(x, "x")
    sds = as_vector(se, "se", finite=False)
    if not sds.min() >= 0:
        raise InputError("se must not be negative or NaN")
    if sds.size != values.size and 1 not in (sds.size, values.size):
        raise InputError(f"se must be one number, or one for each of the {values.size} values, but has {sds.size}")
    size = max(values.size, sds.size)
    return (values if values.size == size else np.full(size, values[0])), (
        sds if sds.size == size else np.full(size, sds[0])
    )


def _mixture(weights: ArrayLike, means: ArrayLike, variances: ArrayLike) -> Components:
    rows = np.array(np.broadcast_arrays(weights, means, variances), np.float64).reshape(3, -1)
    rows = np.ascontiguousarray(rows[:, rows[0] > 0])
    return Components(rows[0] / rows[0].sum(), rows[1], rows[2])


def _check_weights(weights: Sequence[float] | None, **others: Sequence[float] | None) -> None:
    if weights is None:
        return
    if min(weights) < 0 or not sum(weights) > 0:
        raise InputError("must not be negative, nor all zero", ("weights",))
    for name, values in others.items():
        if values is not None and len(values) != len(weights):
            raise InputError(f"has {len(values)} values, but there are {len(weights)} weights", (name,))


class Normal(Prior):
    """N(mean, variance)."""

    key = "normal"
    mean: Number = 0.0
    variance: NonNegative = 1.0

    def components(self, se: float = 1.0) -> Components:
        return _mixture(1.0, self.mean, self.variance)

    def sample(self, stream: Stream, out: Array) -> Array:
        stream.normal(out, math.sqrt(self.variance))
        return np.add(out, self.mean, out=out) if self.mean else out


class SpikeSlab(Prior):
    """Zero with probability null_share, else N(0, variance)."""

    key = "spike_slab"
    words = "spike and slab"
    null_share: Share
    variance: NonNegative

    def components(self, se: float = 1.0) -> Components:
        return _mixture([self.null_share, 1 - self.null_share], 0.0, [0.0, self.variance])


class Discrete(Prior):
    """One of the points, with chances in proportion to the weights (equal by default)."""

    key = "discrete"
    points: Numbers
    weights: Numbers | None = None

    def check(self) -> None:
        _check_weights(self.weights, points=self.points)

    def components(self, se: float = 1.0) -> Components:
        return _mixture(1.0 if self.weights is None else self.weights, self.points, 0.0)


class NormalMixture(Prior):
    """A mixture of normals, with chances in proportion to the weights. Variance 0 makes an atom."""

    key = "normal_mixture"
    words = "normal mixture"
    weights: Numbers
    means: Numbers
    variances: Numbers

    def check(self) -> None:
        _check_weights(self.weights, means=self.means, variances=self.variances)
        if min(self.variances) < 0:
            raise InputError("must not be negative", ("variances",))

    @classmethod
    def of(cls, weights: Array, means: Array, variances: Array) -> Self:
        """From arrays that are known to be valid."""
        return cls.model_construct(
            weights=tuple(weights.tolist()), means=tuple(means.tolist()), variances=tuple(variances.tolist())
        )

    def components(self, se: float = 1.0) -> Components:
        return _mixture(self.weights, self.means, self.variances)


class Laplace(Prior):
    """The density exp(-|mu| / scale) / (2 scale), or zero with probability null_share."""

    key = "laplace"
    words = "Laplace"
    scale: Positive = 1.0
    null_share: Share | None = None

    def components(self, se: float = 1.0) -> Components:
        t = np.arange(-36, 4.5, 0.3)  # the variance is exponential: the trapezoid rule in its logarithm
        slab = 0.3 * np.exp(t - np.exp(t))
        null = self.null_share or 0.0
        return _mixture(np.append(null, (1 - null) * slab), 0.0, np.append(0.0, 2 * self.scale**2 * np.exp(t)))

    def sample(self, stream: Stream, out: Array) -> Array:
        spare = np.empty(out.shape)
        np.log(np.divide(stream.uniform(out), stream.uniform(spare), out=out), out=out)
        out *= self.scale * (stream.uniform(spare) > self.null_share) if self.null_share else self.scale
        return out

    def _posterior(self, x: Array, se: Array) -> Posterior:
        return LaplacePosterior(self.null_share or 0.0, self.scale, x, se)


class StudentT(Prior):
    """Student's t with df degrees of freedom, times scale; or zero with probability null_share."""

    key = "student_t"
    words = "Student's t"
    df: Annotated[float, Field(ge=1, le=1e6), BeforeValidator(as_number)]
    scale: Positive = 1.0
    null_share: Share | None = None

    @property
    def tail_index(self) -> float:  # type: ignore[override]
        return math.inf if self.null_share == 1 else self.df

    def components(self, se: float = 1.0) -> Components:
        t = min(0.3, 0.6 / math.sqrt(self.df)) * np.arange(-60, 300)  # the trapezoid rule in the log of the variance
        log_weights = -self.df / 2 * (t + np.expm1(-t))
        slab = np.exp(log_weights) * (log_weights > -45)
        null = self.null_share or 0.0
        weights = np.append(null * slab.sum(), (1 - null) * slab)
        return _mixture(weights, 0.0, np.append(0.0, self.scale**2 * np.exp(t)))

    def sample(self, stream: Stream, out: Array) -> Array:
        stream.student_t(out, self.df, self.scale)
        if self.null_share:
            out *= stream.uniform(np.empty(out.shape)) > self.null_share
        return out

    def moments(self) -> tuple[float, float]:
        share = 1 - (self.null_share or 0.0)
        if self.df <= 2:
            return 0.0, math.inf if share else 0.0
        return 0.0, share * self.scale**2 * self.df / (self.df - 2)


class Uniform(Prior):
    """Uniform between low and high."""

    key = "uniform"
    low: Number
    high: Number

    def check(self) -> None:
        if not self.low < self.high:
            raise InputError("must be greater than low", ("high",))

    def components(self, se: float = 1.0) -> Components:
        panels = max(math.ceil((self.high - self.low) / se), 32)
        if panels > 100_000:
            raise InputError("the posterior of a uniform prior is limited to a width of 100,000 standard errors")
        nodes, weights = gauss_legendre(10)
        places = (np.arange(panels)[:, None] + (nodes + 1) / 2).ravel() / panels
        return _mixture(np.tile(weights, panels), self.low + (self.high - self.low) * places, 0.0)

    @cached_property
    def _own_components(self) -> Components:
        return self.components(math.inf)

    def support(self) -> tuple[float, float]:
        return self.low, self.high

    def sample(self, stream: Stream, out: Array) -> Array:
        return np.add(np.multiply(stream.uniform(out), self.high - self.low, out=out), self.low, out=out)


class Fitted(Prior):
    """The prior.csv that `simstudy analyze` wrote: a mixture of normals with the columns weight, mean and sd."""

    key = "fitted"
    file: File
    sheet: Sheet | None = None

    def check(self) -> None:
        _ = self.content

    @cached_property
    def content(self) -> Components:
        rows = tables.read_table(self.file, self.sheet)
        columns = [rows.find(name) for name in ("weight", "mean", "sd")]
        values = rows.numbers(*columns)
        for column, row in np.argwhere(~np.isfinite(values) | (values * [[1], [0], [1]] < 0))[:1]:
            raise rows.fault(int(row), columns[column], "is missing, infinite or negative")
        if abs(values[0].sum() - 1) > 1e-3:
            raise InputError(f"{rows.source}: the weights sum to {values[0].sum():.4g}, not 1. Is the file whole?")
        return _mixture(values[0], values[1], values[2] ** 2)

    def components(self, se: float = 1.0) -> Components:
        return self.content


PRIORS: dict[str, type[Prior]] = table(Normal, SpikeSlab, Discrete, NormalMixture, Laplace, StudentT, Uniform, Fitted)
