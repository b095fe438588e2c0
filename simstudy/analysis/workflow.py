"""The fits of an analysis, and the estimates that follow from them."""

import math
import warnings
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import BeforeValidator, Field

from simstudy.analysis.observations import Observations
from simstudy.analysis.output import beside
from simstudy.arrays import Array, Mask
from simstudy.bayes import fdr
from simstudy.bayes.empirical_null import EmpiricalNull, empirical_null
from simstudy.bayes.fit import FitError, PriorFit
from simstudy.bayes.posterior import Posterior
from simstudy.errors import InputError, at
from simstudy.estimators.bayes import FITS, fit_prior
from simstudy.estimators.spherical import JamesSteinPlus
from simstudy.estimators.tweedie import Tweedie
from simstudy.items import AnyCase, Item, Number, Numbers, Rate, as_number, look_up

COLUMNS = (
    "james_stein",
    "tweedie",
    "posterior_mean",
    "posterior_sd",
    "lower",
    "upper",
    "local_fdr",
    "false_sign_rate",
    "q_value",
)


class Choices(Item):
    prior: Annotated[str, AnyCase] = "deconvolution"
    q: Rate = 0.1
    side: Annotated[fdr.Side, AnyCase] = "both"
    null: Annotated[Literal["theoretical", "empirical"], AnyCase] = "theoretical"
    level: Rate = 0.95
    t_df: Annotated[float, Field(ge=1, le=1e9), BeforeValidator(as_number)] | None = None
    degree: int = 5
    centres: Numbers | None = None

    def check(self) -> None:
        with at("prior"):
            look_up("prior", self.prior, FITS)


class _Bounds(Item):
    above: Number | None = None
    below: Number | None = None


class Analysis:
    """`estimates` has a row for each value, and `fit` is the fitted prior.

    Rows take part in the fits if they have a value, and a standard error that is above 0 and finite.
    """

    def __init__(self, observations: Observations, choices: Choices, credit: str | None = None) -> None:
        self.observations, self.choices, self.credit = observations, choices, credit
        self.left_out: dict[str, str] = {}
        x, se = self._as_normal(observations.x, observations.sds, observations.se is not None)
        self._used = np.isfinite(x) & (se > 0) & (se < np.inf)
        self.z = x[self._used] / se[self._used]  # against N(0, 1), whichever null is chosen
        self.empirical_null = self._try("empirical_null", 0, lambda: empirical_null(self.z))
        if choices.null == "empirical" and self.empirical_null is None:
            raise InputError(f"the empirical null cannot be used: {self.left_out['empirical_null']}")
        self._x, self._se = self._against_null(x, se)
        x, se = self._x[self._used], self._se[self._used]
        self._scores = np.sort(x / se)
        self.james_stein_factor = self._try("james_stein", 3, lambda: 1 - _shrinkage(self._scores))
        rule = Tweedie(degree=choices.degree, centres=choices.centres)
        self.tweedie_fit = self._try("tweedie", 100, lambda: rule.fit(self._scores[None].copy(), np.ones((1, 1))))
        self.fit: PriorFit | None = self._try("prior", 3, lambda: fit_prior(choices.prior, x, se))
        # The NPMLE is a few atoms, none of them at exactly 0: its means are good, but its probabilities are not.
        smooth = self.fit and choices.prior == "npmle"
        self.smooth_fit: PriorFit | None = (
            self._try("prior", 3, lambda: fit_prior("deconvolution", x, se)) if smooth else self.fit
        )

    def _try(self, name: str, fewest: int, fit: Any) -> Any:
        try:
            if self.z.size < fewest:
                raise FitError(f"it needs at least {fewest} values")
            return fit()
        except FitError as error:
            self.left_out[name] = str(error)
            return None

    def _as_normal(self, x: Array, se: Array, has_se: bool) -> tuple[Array, Array]:
        """A t statistic becomes its z. An estimate keeps its value, and its se grows until it gives that z."""
        if self.choices.t_df is None:
            return x, se
        if not has_se:
            return fdr.t_to_z(x, self.choices.t_df), se
        with np.errstate(all="ignore"):
            t = np.maximum(np.abs(x / se), 1e-6)
            return x, np.where(np.isfinite(t), se * t / fdr.t_to_z(t, self.choices.t_df), se)

    def _against_null(self, x: Array, se: Array) -> tuple[Array, Array]:
        null: EmpiricalNull | None = self.empirical_null if self.choices.null == "empirical" else None
        return (x - null.mean * np.where(np.isinf(se), 0.0, se), se * null.sd) if null else (x, se)

    def _prepare(self, x: ArrayLike, se: ArrayLike | None) -> tuple[Observations, Array, Array]:
        if se is None and self.observations.se is not None:
            known = np.unique(self.observations.se[self._used])
            if known.size != 1:
                raise InputError("the standard errors differ, so say which se these values have")
            se = known
        points = Observations.of(x, se)
        values, sds = self._against_null(*self._as_normal(points.x, points.sds, self.observations.se is not None))
        if self.fit and ((values - 3 * sds > self.fit.x.max()) | (values + 3 * sds < self.fit.x.min())).any():
            warnings.warn(
                "a value lies far beyond the data, where the fitted prior says nothing reliable", stacklevel=3
            )
        return points, values, sds

    def _columns(self, observations: Observations, x: Array, se: Array) -> pd.DataFrame:
        present = ~np.isnan(x) & ~np.isnan(se)
        table = {name: np.full(x.size, np.nan) for name in COLUMNS}
        for start in range(0, x.size, 2**16):  # the posteriors' working arrays stay small
            rows = start + np.flatnonzero(present[start : start + 2**16])
            for name, values in self._posterior_columns(x[rows], se[rows]).items() if rows.size else ():
                table[name][rows] = values
        exact, usable = present & (se == 0), present & (se > 0) & (se < np.inf)
        z = x[usable] / se[usable]
        if self.james_stein_factor is not None:
            table["james_stein"][usable] = self.james_stein_factor * x[usable]
        if self.tweedie_fit is not None:  # beyond the data, the correction stays as it is at their end
            table["tweedie"][usable] = se[usable] * (
                z + np.interp(z, self._scores, self.tweedie_fit.estimate[0] - self._scores)
            )
        table["q_value"][present] = 1.0
        table["q_value"][usable] = fdr.q_values(z, self._scores, self.choices.side)
        table["q_value"][exact] = fdr.statistics(x[exact], self.choices.side) <= 0
        for name in COLUMNS[:-1]:
            table[name][exact] = 0.0 if name == "posterior_sd" else x[exact] == 0 if name in COLUMNS[6:] else x[exact]
        found = table["q_value"] <= self.choices.q
        frame = pd.DataFrame(
            table | {"discovery": found if present.all() else pd.arrays.BooleanArray(found, ~present)}, copy=False
        )
        if self.choices.t_df is not None:
            with np.errstate(all="ignore"):
                frame.insert(0, "z", fdr.t_to_z(observations.x / observations.sds, self.choices.t_df))
        return frame

    def _posterior_columns(self, x: Array, se: Array) -> dict[str, Array]:
        if self.fit is None or self.smooth_fit is None:
            return {}
        posterior = self.fit.posterior(x, se)
        smooth = posterior if self.smooth_fit is self.fit else self.smooth_fit.posterior(x, se)
        values = (
            posterior.mean,
            posterior.sd,
            *smooth.interval(self.choices.level),
            smooth.local_fdr,
            smooth.false_sign_rate,
        )
        return dict(zip(COLUMNS[2:-1], values, strict=True))

    @cached_property
    def own_columns(self) -> pd.DataFrame:
        """`estimates`, without the input's columns."""
        return self._columns(self.observations, self._x, self._se)

    @cached_property
    def estimates(self) -> pd.DataFrame:
        return beside(self.observations, self.own_columns)

    def at(self, x: ArrayLike, se: ArrayLike | None = None) -> pd.DataFrame:
        """The estimates for other values, from the same fits."""
        points, values, sds = self._prepare(x, se)
        return beside(points, self._columns(points, values, sds))

    def at_scores(self, z: Array, se: float) -> pd.DataFrame:
        """The estimates for values that are z standard errors from the null's centre."""
        return self._columns(Observations(z, None), z * se, np.full(z.size, se))

    @property
    def is_discovery(self) -> Mask:
        """For each of `z`."""
        return np.asarray(self.own_columns.q_value.to_numpy()[self._used] <= self.choices.q)

    def probability(
        self, above: float | None = None, below: float | None = None, *, x: Any = None, se: Any = None
    ) -> Any:
        """Pr(above < mu < below | x), for one x or several; by default, for each of the data."""
        bounds = _Bounds(above=above, below=below)
        if self.smooth_fit is None:
            raise InputError(f"no prior was fitted: {self.left_out['prior']}")
        if not bounds.parameters:
            raise InputError("give `above`, `below` or both")
        values, sds = (self._x, self._se) if x is None else self._prepare(x, se)[1:]
        present, result = ~np.isnan(values) & ~np.isnan(sds), np.full(values.size, np.nan)
        posterior: Posterior = self.smooth_fit.posterior(values[present], sds[present])
        if bounds.above is None:
            result[present] = posterior.sides(bounds.below or 0.0)[0]
        else:
            beyond = 0.0 if bounds.below is None else posterior.sides(bounds.below)[1:].sum(axis=0)
            result[present] = np.maximum(posterior.sides(bounds.above)[2] - beyond, 0.0)
        return float(result[0]) if x is not None and np.ndim(x) == 0 else result

    def tail_fdr(self, z: ArrayLike, side: fdr.Side = "right") -> Array:
        """Efron's Fdr(z) with a null share of 1: the share of nulls expected among the z-values beyond z."""
        values = self._against_null(points := Observations.of(z, None).x, np.ones_like(points))
        return fdr.tail_fdr(values[0] / values[1], self._scores, Choices(side=side).side)

    def discoveries_under(self, null: EmpiricalNull | None) -> int:
        """How many there would be under this null, or under N(0, 1)."""
        z = (self.z - null.mean) / null.sd if null else self.z
        exact = np.count_nonzero(self.own_columns.q_value.to_numpy()[~self._used] == 0)
        return int(np.count_nonzero(fdr.q_values(z, z, self.choices.side) <= self.choices.q) + exact)

    @cached_property
    def prior(self) -> pd.DataFrame:
        """The fitted prior as a mixture of normals, in which sd 0 is an atom: the table of prior.csv."""
        if self.fit is None:
            raise InputError(f"no prior was fitted: {self.left_out['prior']}")
        weights, means, variances = self.fit.prior.components()
        errors = math.nan if self.fit.weight_se is None else self.fit.weight_se
        return pd.DataFrame({"weight": weights, "mean": means, "sd": np.sqrt(variances), "weight_se": errors})


def _shrinkage(z: Array) -> float:
    with np.errstate(divide="ignore"):
        return float(JamesSteinPlus().shrinkage(np.array([np.sum(z * z)]), z.size)[0])
