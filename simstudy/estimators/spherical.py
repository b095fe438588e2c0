"""Rules that shrink x straight toward a centre, by an amount that depends only on its distance from there."""

import math
from collections.abc import Mapping
from functools import cached_property, partial
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, ConfigDict, Field

from simstudy import kernels
from simstudy.arrays import Array
from simstudy.errors import InputError, at, unknown
from simstudy.estimators.base import COVARIANCE, DIVERGENCE, LOSS, RESIDUAL, Estimator, Fit, blame
from simstudy.estimators.centres import Centre, Flat, Toward, as_centre, check_fits, nearest, rank_of
from simstudy.estimators.draws import Draws, scratch
from simstudy.estimators.forms import Capped, Form, SphericalForm
from simstudy.estimators.setting import Setting
from simstudy.items import NonNegative, Number, as_number, show
from simstudy.numerics import landmarks
from simstudy.numerics.formula import Formula, read_as_number
from simstudy.numerics.landmarks import Landmark
from simstudy.numerics.quadrature import power_at_zero


class Spherical(Estimator):
    """A rule of the form x - g(S) (x - centre), where S = |x - centre|^2 / sigma^2.

    A subclass defines `shrinkage`, which is g. That is enough for the estimate, SURE, the reduced sampler and exact
    risk.
    """

    _jumps: bool = False  # so that the numerical slope would give a biased SURE
    _landmarks: tuple[Landmark, ...] = ()

    def shrinkage(self, s: Array, n: int) -> Array:
        """Give g(S). `n` is the number of directions that are shrunk, which is fewer toward the mean or a design."""
        raise NotImplementedError

    def decay(self, s: Array, n: int, g: Array) -> Array:
        """-S g'(S), given g(S). By default a central difference, good to about 1e-10."""
        if self._jumps:
            return np.full_like(s, np.nan)
        return (self.shrinkage(s * (1 - 2e-6), n) - self.shrinkage(s * (1 + 2e-6), n)) / 4e-6

    @property
    def centre(self) -> Centre:
        """The parameter `toward`, if the rule has one."""
        return as_centre(getattr(self, "toward", 0.0))

    def dimension(self, n: int) -> int:
        return n - rank_of(self.centre)

    @property
    def has_plane(self) -> bool:
        """Whether it sees the data only through their `Plane`, since its centre is on the diagonal."""
        return is_spherical(self) and not isinstance(self.centre, Flat)

    def pole_in(self, n: int) -> tuple[Centre, float] | None:
        power = power_at_zero(partial(self.tried_at, n=n)) if self.is_erratic and is_spherical(self) else 0.0
        return (self.centre, power) if power > 0.5 else None

    def tried_at(self, s: Array, n: int) -> Array:
        """Give g at values that the data may never take. If a user's code fails there, only a real failure counts."""
        try:
            with np.errstate(all="ignore"):
                return _full(self.shrinkage(s.copy(), self.dimension(n)), s)
        except Exception:
            if not self.is_users:
                raise
            return np.full_like(s, np.nan)

    @property
    def landmarks(self) -> tuple[Landmark, ...]:
        return self._landmarks

    def _hints(self, n: int) -> Array | None:
        """Give values of S at which g may be irregular, where more is known than a scan of it would show."""
        return None

    def bind(self, setting: Setting) -> Estimator:
        check_fits(self.centre, setting.n)
        if setting.sds.size > 1 and isinstance(self.centre, Flat) and rank_of(self.centre):
            raise InputError("toward a design it needs equal variances. For unequal ones there is normal_prior")
        if not is_spherical(self):
            return self
        if (pole := self.pole_in(setting.n)) and self.dimension(setting.n) <= 4 * pole[1] - 2:
            raise InputError(
                f"its risk is infinite at n = {setting.n}: it is unbounded near its centre. "
                "A positive part would not be"
            )
        if setting.sds.size > 1 and not self.vouches_for("unequal_variances"):
            raise InputError("it needs equal variances, since S is measured in one sigma")
        return self._surveyed(setting.n) if self.is_erratic else self

    def _surveyed(self, n: int) -> Estimator:
        """Give a copy that knows its landmarks, and whether its numerical slope is its divergence."""
        g = partial(self.tried_at, n=n)
        found = landmarks.find(g, n, self._hints(n))
        jumps_at_centre = self.dimension(n) == 1 and power_at_zero(g) >= 0.5
        is_broken = jumps_at_centre or any(landmark.is_jump or landmark.power for landmark in found)
        has_own_decay = self.vouches_for("decay") and type(self).decay is not Spherical.decay
        return self.with_private(_landmarks=found, _jumps=is_broken and not has_own_decay)

    def cost(self, n: int) -> float:
        return n * (5.0 + rank_of(self.centre)) if isinstance(self.centre, Flat) else 5.0

    def _shrink(self, s: Array, n: int, divergence: Array) -> Array:
        dimension = self.dimension(n)
        g = _full(self.shrinkage(s.copy() if self.is_users else s, dimension), s)
        decay = self.decay(s, dimension, g) if self.vouches_for("decay") else Spherical.decay(self, s, dimension, g)
        kernels.sums.spherical_divergence(g, _full(decay, s), n, dimension, divergence)
        return g

    def fit(self, x: Array, sigma: Array) -> Fit:
        centre = nearest(self.centre, x)
        x -= centre
        divergence = np.empty(len(x))
        g = self._shrink(np.einsum("ij,ij->i", x, x) / sigma[:, 0] ** 2, x.shape[1], divergence)
        x *= (1 - g)[:, None]
        x += centre
        return self.report(x, divergence, g)

    def report(self, x: Array, divergence: Array, g: Array) -> Fit:
        return Fit(x, None if self._jumps else divergence)

    @property
    def is_compiled(self) -> bool:
        return self.has_plane

    @property
    def may_give_intervals(self) -> bool:
        return not is_spherical(self)

    def _place(self, n: int) -> tuple[float, float]:
        """Give the centre as the kernels take it: its place along the diagonal, and whether that direction shrinks."""
        centre = self.centre
        assert not isinstance(centre, Flat)
        return (0.0, 0.0) if centre == "mean" else (centre * math.sqrt(n), 1.0)

    def squared_distances(self, draws: Draws) -> Array:
        """Give S for each repetition, in a buffer of this thread."""
        s: Array = scratch("s", 1, draws.rows)[0]
        kernels.sums.squared_distances(*draws.plane, *self._place(draws.n), draws.sigma[0, 0] ** -2, s)
        if len(draws.sigma) > 1:
            s *= (draws.sigma[0, 0] / draws.sigma[:, 0]) ** 2
        return s

    def score(self, draws: Draws, out: Array) -> Fit | None:
        if isinstance(self.centre, Flat):
            return self.score_estimates(draws, out)
        if self.vouches_for("shortcut") or not is_spherical(self):
            return super().score(draws, out)
        return Spherical.shortcut(self, draws, out)  # which needs only the subclass's `shrinkage`

    def shortcut(self, draws: Draws, out: Array) -> Fit | None:
        s = self.squared_distances(draws)
        try:
            g = self._shrink(s, draws.n, out[DIVERGENCE])
            kernels.sums.score_spherical(*draws.plane, *self._place(draws.n), g, out)
        except Exception as error:
            if not self.is_users:
                raise
            fit = blame(lambda row: self._shrink(s[row : row + 1], draws.n, np.empty(1)), (draws.rows, 1), error)
            out[:] = fit.estimate.T
            return fit
        return None


def _full(values: Any, like: Array) -> Array:
    values = np.asarray(values, np.float64)
    return values if values.shape == like.shape and values.flags.carray else np.full(like.shape, values)


def is_spherical(rule: Estimator) -> bool:
    """Say whether the rule is given by its `shrinkage` alone, which one that has replaced `fit` is not."""
    kind = type(rule)
    if not issubclass(kind, Spherical):
        return False
    return not rule.is_users or (kind.fit is Spherical.fit and kind.report is Spherical.report)


class CappedRatio(Spherical):
    """A rule whose g is a multiple of 1 / S with a cap, or a constant."""

    def capped(self, n: int) -> Capped:
        """Give the form of g. `n` is the number of directions that are shrunk."""
        raise NotImplementedError

    def shrinkage(self, s: Array, n: int) -> Array:
        return self.capped(n).shrinkage(s)

    def decay(self, s: Array, n: int, g: Array) -> Array:
        return self.capped(n).decay(s)

    def form(self, n: int, sigma: float) -> Form | None:
        if isinstance(self.centre, Flat):
            return None
        dimension = self.dimension(n)
        return SphericalForm(*self._place(n), dimension, self.capped(dimension))


class MLE(CappedRatio):
    """x itself: the maximum likelihood estimate."""

    key = "mle"
    words = "MLE"
    needs_sigma = False
    takes_any_sigma = True
    unequal_variances = True

    def capped(self, n: int) -> Capped:
        return Capped()

    @property
    def is_identity(self) -> bool:
        return self.vouches_for("is_identity")

    def shortcut(self, draws: Draws, out: Array) -> Fit | None:
        out[LOSS] = draws.noise_squares
        out[COVARIANCE] = draws.noise_squares
        out[RESIDUAL] = 0.0
        out[DIVERGENCE] = draws.n
        return None


class Linear(CappedRatio):
    """centre + factor (x - centre)."""

    key = "linear"
    words = "Linear shrinkage"
    needs_sigma = False
    takes_any_sigma = True
    unequal_variances = True
    factor: Number
    toward: Toward = "zero"

    def capped(self, n: int) -> Capped:
        return Capped(offset=1 - self.factor)


class JamesStein(CappedRatio):
    """g = constant / S. By default the constant is n - 2; n - 3 toward the mean; n - p - 2 toward a design of rank p.

    Where sigma^2 is estimated on nu degrees of freedom, the constant is multiplied by nu / (nu + 2).
    """

    key = "james_stein"
    words = "James\N{EN DASH}Stein"
    toward: Toward = "zero"
    constant: NonNegative | None = None

    def constant_in(self, dimension: int) -> float:
        return float(dimension - 2) if self.constant is None else self.constant

    def bind(self, setting: Setting) -> Estimator:
        if self.constant is None and setting.n < 3:
            raise InputError(
                f"James-Stein needs n >= 3, since its constant is n - 2, but n is {setting.n}. Below that, "
                "use james_stein_plus with a constant"
            )
        check_fits(self.centre, setting.n)
        if self.constant is None and isinstance(self.centre, Flat) and self.dimension(setting.n) < 3:
            raise InputError(
                f"James-Stein needs 3 directions to shrink, but the design leaves {self.dimension(setting.n)}"
            )
        bound = super().bind(setting)
        if df := setting.variance_df:
            return bound.model_copy(update={"constant": self.constant_in(self.dimension(setting.n)) * df / (df + 2)})
        return bound

    def capped(self, n: int) -> Capped:
        return Capped(self.constant_in(n))

    def pole_in(self, n: int) -> tuple[Centre, float] | None:
        if type(self) is JamesStein and self.constant_in(self.dimension(n)):
            return self.centre, 1.0
        return super().pole_in(n)


class JamesSteinPlus(JamesStein):
    """The positive part of James-Stein: g = min(constant / S, 1), so that x is never pushed past the centre."""

    key = "james_stein_plus"
    words = "James\N{EN DASH}Stein, positive part"

    def capped(self, n: int) -> Capped:
        return Capped(self.constant_in(n), cap=1.0)


class Strawderman(Spherical):
    """Strawderman's (1971) Bayes rule, which is admissible. With a = 1/2 it dominates the MLE from n = 5."""

    key = "strawderman"
    words = "Strawderman"
    a: Annotated[float, Field(ge=0, lt=1), BeforeValidator(as_number)] = 0.5

    def shrinkage(self, s: Array, n: int) -> Array:
        return kernels.strawderman.shrinkage(np.ascontiguousarray(s), n / 2 - self.a + 1)

    def decay(self, s: Array, n: int, g: Array) -> Array:
        return g - (n / 2 - self.a + 1 - g * s / 2) * (1 - g)

    def cost(self, n: int) -> float:
        return 50.0 + 10 * math.sqrt(n)


class Shrink(Spherical):
    """centre + factor (x - centre), where the factor is a formula in S = |x - centre|^2, n and sigma, the sd of x.

    Any other parameters are numbers that the formula names, and may be swept.
    """

    model_config = ConfigDict(extra="allow")
    key = "shrink"
    words = "Shrinkage"
    needs_sigma = False  # unless its formula does
    binds_sigma = True
    factor: Annotated[str, BeforeValidator(show)]
    toward: Toward = "zero"
    _values: Mapping[str, float] = {}

    @cached_property
    def _formula(self) -> Formula:
        return Formula(self.factor)

    @property
    def bound_values(self) -> Mapping[str, float]:
        """Those of the names in a bound rule's formula."""
        return self._values

    @property
    def names_used(self) -> set[str]:
        return super().names_used | (self._formula.names - (self.model_extra or {}).keys())

    def model_post_init(self, context: Any, /) -> None:
        own = self.model_extra or {}
        for name, value in own.items():
            with at(name):
                own[name] = self._checked_parameter(name, value)
        super().model_post_init(context)

    def _checked_parameter(self, name: str, value: Any) -> float | Formula:
        if name in ("S", "n", "d", "sigma"):
            raise InputError("has a meaning of its own in the formula, so it cannot be a parameter")
        if name not in self._formula.names:
            raise InputError(
                f"the formula does not use it, so it is an {unknown('parameter', name, Shrink.model_fields)}"
            )
        try:
            return (isinstance(value, str | Formula) and read_as_number(str(value))) or as_number(value)
        except ValueError as error:
            raise InputError(str(error)) from None

    def check(self) -> None:
        _ = self._formula.tree

    def bind(self, setting: Setting) -> Estimator:
        if setting.variance_df or ("sigma" in self._formula.names and not setting.has_sigma):
            raise InputError("it needs a known sigma")
        values = {**setting.values, "n": setting.n, "d": setting.n, "sigma": setting.sds[0]}
        bound = self.with_private(_values=values | (self.model_extra or {}))
        return Spherical.bind(bound, setting)  # which evaluates the formula, so an unknown name is an error now

    def shrinkage(self, s: Array, n: int) -> Array:
        return 1 - self._formula.of("S", self._values)(s * self._values["sigma"] ** 2)

    @property
    def depends_on_s(self) -> bool:
        return "S" in self._formula.names

    def _hints(self, n: int) -> Array:
        factor = self._formula.of("S", self._values)
        return landmarks.zeros(lambda s: factor.parts(s * self._values["sigma"] ** 2), n)

    @property
    def is_erratic(self) -> bool:
        return True
