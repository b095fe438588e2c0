"""What every estimator is: parameters, and one method that takes a block of data to its estimates."""

import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from simstudy import kernels
from simstudy.arrays import Array, as_floats, as_sds, as_vector
from simstudy.bayes.averaged.fit import Averaging
from simstudy.bayes.priors import Prior
from simstudy.errors import InputError, at
from simstudy.estimators.centres import Centre
from simstudy.estimators.draws import Draws
from simstudy.estimators.file_watch import is_users_file
from simstudy.estimators.forms import Form
from simstudy.estimators.given import NOTHING_MORE, Given
from simstudy.estimators.setting import Design, Setting
from simstudy.items import SINGLE, Item
from simstudy.numerics.covariance import Factored
from simstudy.numerics.landmarks import Landmark

LOSS, COVARIANCE, RESIDUAL, DIVERGENCE = range(4)  # the rows of a block's scores


@dataclass
class Fit:
    """The estimates of a block, one row for each data set.

    `divergence` is the sum of d estimate_i / d x_i for each row, or None where Stein's lemma fails. Under unequal
    variances, each term is weighted by its variance over the mean variance.
    """

    estimate: Array
    divergence: Array | None = None
    fallbacks: Array | None = None  # 1 in the rows where a safeguard replaced the fit
    parameter: Array | None = None  # what a tuned rule chose
    fixed_divergence: Array | None = None  # its divergence with that choice held fixed, which gives the minimised SURE
    priors: Sequence[Prior | Averaging] | None = None  # behind the posterior intervals: one, or one for each row
    known_sigma: Array | None = None  # behind them too, for a rule that knows better than the sigma that it is told
    kept_variance: Array | None = None  # of a normal posterior, as a share of sigma^2, shaped to broadcast against x
    lower: Array | None = None  # the ends of intervals that the rule gives as they are
    upper: Array | None = None
    failures: dict[int, str] = field(default_factory=dict)  # row -> what went wrong

    def put_divergence(self, scores: Array) -> None:
        """Write the divergence in its row of the scores, as NaN if there is none."""
        scores[DIVERGENCE] = np.nan if self.divergence is None else self.divergence

    def fail(self, causes: dict[int, str]) -> None:
        """Leave these rows with no estimate. A row that has already failed keeps its cause."""
        if causes:
            self.estimate[list(causes)] = np.nan
            self.failures = causes | self.failures


class TuningPath(NamedTuple):
    """The rules among which a tuned rule chooses."""

    parameter: str
    rule: Callable[[float], "Estimator"]
    grid: Array


class Estimator(Item):
    """A rule that takes x to an estimate of its mean. A subclass declares parameters as fields, and defines `fit`."""

    label: Annotated[str | None, SINGLE] = None

    role = "estimator"
    takes_formulas = True
    unequal_variances: ClassVar[bool] = False  # whether `fit` takes a sigma for each coordinate
    needs_sigma: ClassVar[bool] = True  # so that it is refused where the data are counts
    takes_any_sigma: ClassVar[bool] = False  # whether `fit` also takes a sigma of shape (rows, n)
    binds_sigma: ClassVar[bool] = False  # whether it takes sigma from `bind`, and not from `fit`
    knows_covariance: ClassVar[bool] = False  # whether its divergence allows for correlated noise
    knows_truth: ClassVar[bool] = False  # whether `bind` reads the true prior
    compiled: ClassVar[bool] = False  # whether it runs in kernels, which need neither processes nor BLAS
    is_slow_to_compile: ClassVar[bool] = False  # so that it is worth doing on another core. It must need no `bind`

    def fit(self, x: Array, sigma: Array) -> Fit:
        """Estimate the mean of each row of x, which may be overwritten.

        `sigma` has shape (1, 1), (rows, 1) or (1, n).
        """
        raise NotImplementedError

    def bind(self, setting: Setting) -> "Estimator":
        """The rule to use in this setting. Raises InputError if there is none."""
        return self

    def with_private(self, **values: Any) -> Self:
        """A copy with these private attributes, which is how `bind` keeps what it has prepared."""
        copy = self.model_copy()
        for name, value in values.items():
            setattr(copy, name, value)
        return copy

    def score(self, draws: Draws, out: Array) -> Fit | None:
        """Fill the four rows of scores, by the rule's shortcut if it has one of its own."""
        return self.shortcut(draws, out) if self.has_shortcut else self.score_estimates(draws, out)

    @property
    def has_shortcut(self) -> bool:
        return type(self).shortcut is not Estimator.shortcut and self.vouches_for("shortcut")

    def shortcut(self, draws: Draws, out: Array) -> Fit | None:
        """Fill the scores without writing out the estimates. Families that can do so override this."""
        raise NotImplementedError

    def score_estimates(self, draws: Draws, out: Array) -> Fit:
        """Fill the scores from the estimates that `fit` gives."""
        fit = self.attempt(draws.observe(), draws.sigma, draws.seed, draws.given)
        score_fit(fit, draws, out)
        return fit

    def attempt(self, x: Array, sigma: Array, seed: int, given: Given = NOTHING_MORE) -> Fit:
        """Call `fit`, with its exceptions and wrong shapes recorded against the rows that cause them."""
        original = x.copy() if self.is_users else x
        try:
            return self._checked(x, sigma)
        except Exception as error:
            if not self.is_users:
                raise
            return blame(
                lambda row: self._checked(original[row : row + 1], sigma[row % len(sigma)][None]), x.shape, error
            )

    def _checked(self, x: Array, sigma: Array) -> Fit:
        fit = self.fit(x, sigma.copy())
        fit.estimate = as_numbers(fit.estimate, x.shape)
        if fit.lower is not None or fit.upper is not None:
            fit.lower = as_numbers(fit.lower, x.shape, "lower")
            fit.upper = as_numbers(fit.upper, x.shape, "upper")
            check_intervals(fit)
        if fit.divergence is not None:
            fit.divergence = np.zeros(len(x)) + fit.divergence
        return fit

    def form(self, n: int, sigma: float) -> Form | None:
        """Give a bound rule's form under equal variances, if it has one that a sweep can fuse."""
        return None

    def pole_in(self, n: int) -> tuple[Centre, float] | None:
        """Where the estimate is unbounded, and the p for which it is x - (x - centre) / S^p near there."""
        return None

    def jump(self, n: int) -> float:
        """Give the most that the estimate is known to jump, in sigmas. Rare events then cost more."""
        return 0.0

    def switch(self, n: int) -> float | None:
        """Give the |x| in sigmas at which it turns into another rule, if it has one."""
        return None

    @property
    def may_fall_back(self) -> bool:
        """Whether it may turn into another rule, for all coordinates at once, at some x that is not known."""
        return self.is_users

    @property
    def landmarks(self) -> tuple[Landmark, ...]:
        """For a bound spherical rule: where g jumps, is steep, or has a pole away from the centre."""
        return ()

    def path(self, setting: Setting) -> TuningPath | None:
        """For a bound rule that is tuned by SURE."""
        return None

    def cost(self, n: int) -> float:
        """Roughly the nanoseconds that one repetition takes. It sets the size of a unit of work."""
        return 20.0 * n

    @property
    def is_identity(self) -> bool:
        """Whether it is known to give x itself."""
        return False

    @property
    def reads_layout(self) -> bool:
        """Whether `bind` may read the design of a regression, or the rows of a matrix."""
        return not type(self).bind.__module__.startswith("simstudy.")

    @property
    def is_selective(self) -> bool:
        """Whether a non-zero estimate is a discovery."""
        return False

    @property
    def may_give_intervals(self) -> bool:
        """Whether its fit has intervals. Of a user's rule, only a run can tell."""
        return self.is_users

    @property
    def takes_blocks(self) -> bool:
        """Whether its code is given many data sets at once, and so could mix them up."""
        return True

    @property
    def is_random(self) -> bool:
        """Whether it is given a seeded generator."""
        return False

    @property
    def is_compiled(self) -> bool:
        """Whether it can run on threads."""
        return self.compiled and self.vouches_for("compiled")

    @property
    def is_erratic(self) -> bool:
        """Whether its loss may have a heavy tail that nothing here predicts, so that the tail must be watched."""
        return self.is_users

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        super().__pydantic_init_subclass__(**options)
        if "__call__" in vars(cls):
            raise TypeError(f"{cls.__name__} must define fit(x, sigma), not __call__: studies use fit")

    def __call__(
        self,
        x: ArrayLike,
        sigma: ArrayLike = 1.0,
        *,
        design: ArrayLike | None = None,
        rows: int | None = None,
        prior: Prior | None = None,
        covariance: ArrayLike | None = None,
        weights: ArrayLike | None = None,
    ) -> Array:
        """Give the estimate for one vector x, or for each row. `sigma` is one sd, or one for each coordinate.

        Some rules need more: a regression its `design`, a matrix rule the `rows` of the matrix that x holds, and the
        oracle the true `prior`. `covariance` is the noise's in units of sigma^2, and `weights` are those of the loss.
        """
        problem = Problem.of(x, sigma, design, rows, prior, covariance, weights)
        return problem.solve(self).estimate.reshape(problem.shape)

    def divergence(
        self,
        x: ArrayLike,
        sigma: ArrayLike = 1.0,
        *,
        design: ArrayLike | None = None,
        rows: int | None = None,
        prior: Prior | None = None,
        covariance: ArrayLike | None = None,
        weights: ArrayLike | None = None,
    ) -> Array | float:
        """Give the sum over the coordinates of the slope of each estimate in its own x."""
        problem = Problem.of(x, sigma, design, rows, prior, covariance, weights)
        return problem.each(self._divergence_of(problem.solve(self), problem))

    def sure(
        self,
        x: ArrayLike,
        sigma: ArrayLike = 1.0,
        *,
        design: ArrayLike | None = None,
        rows: int | None = None,
        prior: Prior | None = None,
        covariance: ArrayLike | None = None,
        weights: ArrayLike | None = None,
    ) -> Array | float:
        """Give Stein's unbiased risk estimate (SURE) of the total squared error."""
        problem = Problem.of(x, sigma, design, rows, prior, covariance, weights)
        fit = problem.solve(self)
        return problem.each(problem.sure(fit.estimate, self._divergence_of(fit, problem)))

    def _divergence_of(self, fit: Fit, problem: "Problem") -> Array:
        if problem.setting.correlation and not self.knows_covariance:
            raise InputError(f"{self.key} has no divergence and no SURE under a covariance that is not diagonal")
        if fit.divergence is None:
            raise InputError(f"{self.key} has no divergence and no SURE: it jumps, or its slope is not known")
        return fit.divergence


def score_fit(fit: Fit, draws: Draws, out: Array) -> None:
    """Fill the four rows of scores from estimates that were written out."""
    kernels.sums.score_estimates(draws.mu, draws.z, fit.estimate, out)
    fit.put_divergence(out)


def as_numbers(result: Any, shape: tuple[int, ...], name: str = "") -> Array:
    """Give what a user's code returned as floats. Raises if it is not real numbers of this shape."""
    numbers = np.asarray(np.ma.filled(result, np.nan) if np.ma.isMaskedArray(result) else result)
    part = f" for {name}" if name else ""
    if numbers.dtype.kind not in "fiub":
        raise TypeError(f"returned {result!r:.40}{part}, not real numbers")
    if numbers.shape != shape:
        raise ValueError(
            f"returned shape {numbers.shape}{part}, where {f'shape {shape}' if shape else 'one number'} was due"
        )
    return np.require(numbers, np.float64, ["C", "A", "W"])


def check_intervals(fit: Fit) -> None:
    """Fail each row with an interval that is missing, is not finite, or has its ends the wrong way round."""
    if fit.lower is None or fit.upper is None:
        return
    widths = fit.upper - fit.lower
    if not (widths.min() >= 0 and widths.max() < np.inf):
        is_wrong = ~np.all((widths >= 0) & (widths < np.inf), axis=1)
        cause = "an interval is missing, is not finite, or has its lower end above its upper"
        fit.fail(dict.fromkeys(np.flatnonzero(is_wrong).tolist(), cause))


def describe_error(error: BaseException) -> str:
    """Give its kind and its message, and the last line of the user's own files that it passed through."""
    frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    places = [
        f" ({Path(file).name}, line {line})" for file, line in frames if file.endswith(".py") and is_users_file(file)
    ]
    return f"{type(error).__name__}: {error}"[:300] + "".join(places[-1:])


def blame(call: Callable[[int], object], shape: tuple[int, ...], error: BaseException) -> Fit:
    """After a block has failed: the rows that fail on their own, or all of them if none does."""
    fit = Fit(np.zeros(shape))
    for row in range(shape[0]):
        try:
            call(row)
        except (Exception, SystemExit) as own:
            fit.failures[row] = describe_error(own)
    fit.failures = fit.failures or dict.fromkeys(range(shape[0]), describe_error(error))
    fit.estimate[list(fit.failures)] = np.nan
    return fit


def bind(rule: Estimator, setting: Setting) -> Estimator:
    """Give the rule to use in this setting, with its formulas worked out. Raises InputError if there is none."""
    rule = rule.worked_out(setting.values)
    if rule.needs_sigma and not setting.has_sigma:
        raise InputError("it needs normal noise with a sigma. For counts there are clevenson_zidek and robbins")
    if rule.needs_sigma and setting.sigma_doubt:
        raise InputError(f"it needs a sigma, but {setting.sigma_doubt}. Have the model return the `sigma` to use")
    if setting.sds.size > 1 and not rule.unequal_variances:
        others = "sure_linear, berger, bock, the thresholds and the fitted priors"
        raise InputError(f"it needs equal variances. For unequal ones there are {others}")
    bound = rule.bind(setting)
    is_replaced = not isinstance(bound, type(rule)) and not type(rule).fit.__module__.startswith("simstudy.")
    return rule if is_replaced else bound  # a parent's `bind` must not swap out the `fit` that a user has written


def setting_of(
    n: int,
    sigma: ArrayLike,
    design: ArrayLike | None = None,
    rows: int | None = None,
    prior: Prior | None = None,
    covariance: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> Setting:
    """Give the setting of a call from Python. A covariance is in units of sigma^2."""
    matrix = None if design is None else as_floats(design, "design")
    if matrix is not None and (matrix.ndim != 2 or len(matrix) != n or not matrix.any()):
        raise InputError(f"design must be a matrix with {n} rows that is not all zero, but has shape {matrix.shape}")
    sds = as_sds(sigma, "sigma", n)
    values = {"n": n, "d": n} | ({"sigma": float(sds[0])} if sds.size == 1 else {})
    correlation = None
    if covariance is not None:
        with at("covariance"):
            factored = Factored.of(as_floats(covariance, "it"))
            sds = as_sds(sds * factored.sds_for(n), "sigma", n)
        correlation = factored.correlation_for if factored.is_correlated else None
    return Setting(
        n=n,
        sds=sds,
        correlation=correlation,
        design=None if matrix is None else Design(matrix),
        rows=rows,
        truth=None if prior is None else lambda: prior,
        values=values,
        weights=None if weights is None else _as_weights(weights, n),
    )


def _as_weights(values: ArrayLike, n: int) -> Array:
    weights = as_vector(values, "weights")
    if weights.size not in (1, n):
        raise InputError(f"weights must be one number, or one for each of the {n} values, but has {weights.size}")
    if weights.min() < 0 or not weights.any():
        raise InputError("weights must be at least 0, and not all 0")
    return weights + np.zeros(n)


class Problem(NamedTuple):
    """A user's own data, as a block."""

    x: Array
    shape: tuple[int, ...]
    setting: Setting

    @classmethod
    def of(
        cls,
        x: ArrayLike,
        sigma: ArrayLike,
        design: ArrayLike | None = None,
        rows: int | None = None,
        prior: Prior | None = None,
        covariance: ArrayLike | None = None,
        weights: ArrayLike | None = None,
    ) -> "Problem":
        values = as_floats(x, "x")
        if values.ndim not in (1, 2) or not values.size:
            raise InputError(f"x must be a vector, or have one row for each data set, but has shape {values.shape}")
        setting = setting_of(values.shape[-1], sigma, design, rows, prior, covariance, weights)
        return cls(np.atleast_2d(values), values.shape, setting)

    def solve(self, rule: Estimator) -> Fit:
        with np.errstate(all="ignore"):
            fit = bind(rule, self.setting).attempt(self.x.copy(), self.setting.sds[None], 0)
        if not np.isfinite(fit.estimate).all():
            raise InputError(f"{rule.key} failed: {next(iter(fit.failures.values()), 'it is not defined at this x')}")
        return fit

    def sure(self, estimate: Array, divergence: Array) -> Array:
        result = np.sum((estimate - self.x) ** 2, axis=1)
        kernels.sums.unbiased_risk(result, divergence.copy(), float(np.mean(self.setting.sds**2)), self.setting.n)
        return np.asarray(result)

    def each(self, values: Array) -> Array | float:
        return float(values[0]) if len(self.shape) == 1 else values
