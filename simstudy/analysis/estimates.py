"""The estimates that follow from the fits: for the data, and for other values."""

import warnings
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from simstudy.analysis import reading
from simstudy.analysis.choices import Choices
from simstudy.analysis.covariates import Covariates
from simstudy.analysis.observations import Observations
from simstudy.analysis.origin import Role
from simstudy.analysis.output import beside
from simstudy.analysis.reference import Centred
from simstudy.analysis.workflow import FittedAnalysis
from simstudy.arrays import Array, Mask, as_vector
from simstudy.bayes import fdr
from simstudy.bayes.averaged.features import Traits
from simstudy.bayes.empirical_null import EmpiricalNull
from simstudy.errors import InputError
from simstudy.items import Item, Number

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
_POINT_ESTIMATES = ("james_stein", "tweedie", "posterior_mean")
_BLOCK = 2**16  # rows, so that the posteriors' working arrays stay small


class _Bounds(Item):
    above: Number | None = None
    below: Number | None = None


class Analysis(FittedAnalysis):
    """`estimates` has a row for each value."""

    @cached_property
    def own_columns(self) -> pd.DataFrame:
        """`estimates`, without the input's columns."""
        return self._frame(self.observations, self.rows)

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """A row for each row of the data, with its estimates and probabilities: the table of estimates.csv."""
        return beside(self.observations, self.own_columns)

    def at(
        self,
        x: ArrayLike,
        se: ArrayLike | None = None,
        *,
        t_df: ArrayLike | None = None,
        covariates: ArrayLike | Mapping[str, ArrayLike] | None = None,
    ) -> pd.DataFrame:
        """Give the estimates for other values, from the same fits."""
        points, rows = self._others(x, se, t_df, covariates)
        return beside(points, self._frame(points, rows))

    def at_scores(self, z: Array, se: float) -> dict[str, Array]:
        """Give the point estimates of usual rows that are z standard errors from no effect, as distances from that."""
        sds = np.full(z.size, se)
        usual = self.used.traits.covariates.mean(axis=1, keepdims=True) + np.zeros(z.size)
        rows = Centred(z * se, sds, z, Traits.of(sds, usual))
        found = self._shrunk(rows)
        return found | {"posterior_mean": self.fit.posterior_of(rows.x, sds, rows.traits).mean} if self.fit else found

    def probability(
        self,
        above: float | None = None,
        below: float | None = None,
        *,
        x: ArrayLike | None = None,
        se: ArrayLike | None = None,
        t_df: ArrayLike | None = None,
        covariates: ArrayLike | Mapping[str, ArrayLike] | None = None,
    ) -> Array | float:
        """Give Pr(above < mu < below | x), for one x or several; by default, for each of the data."""
        low, high = self._bounds(above, below)
        rows = self.rows if x is None else self._others(x, se, t_df, covariates)[1]
        found = np.full(rows.x.size, np.nan)
        if rows.has_posterior.any():
            known = rows.pick(rows.has_posterior)
            posterior = self.probability_fit.posterior_of(known.x, known.se, known.traits)
            if low is None:
                under_high, _, _ = posterior.sides(high or 0.0)
                found[rows.has_posterior] = under_high
            else:
                _, _, over_low = posterior.sides(low)
                _, at_high, over_high = (0.0, 0.0, 0.0) if high is None else posterior.sides(high)
                found[rows.has_posterior] = np.maximum(over_low - (at_high + over_high), 0.0)
        return float(found[0]) if x is not None and np.ndim(x) == 0 else found

    def tail_fdr(self, z: ArrayLike, side: fdr.Side = "right") -> Array:
        """Give Efron's Fdr(z) with a null share of 1: the share of nulls expected among the z-values beyond z."""
        values = as_vector(z, "z")
        ones = np.ones_like(values)
        turned = self.against_null(Centred(values, ones, values, Traits.of(ones))).z
        return fdr.tail_fdr(turned, self.tests, Choices(side=side).side)

    @property
    def is_discovery(self) -> Mask:
        """For each of `z`."""
        return np.asarray(self.own_columns.q_value.to_numpy()[self.rows.is_usable] <= self.choices.q)

    def discoveries_under(self, null: EmpiricalNull | None) -> int:
        """Count those that there would be under this null, or under N(0, 1)."""
        z = (self.z - null.mean) / null.sd if null else self.z
        return int(np.count_nonzero(fdr.q_values(z, z, self.choices.side) <= self.choices.q))

    def _bounds(self, above: float | None, below: float | None) -> tuple[float | None, float | None]:
        """Take bounds on an effect from the user's units to distances from the centre."""
        bounds = _Bounds(above=above, below=below).parameters
        kind = self.observations.kind
        if kind == "p":
            raise InputError("p-values say nothing of the size or the sign of an effect")
        if not bounds:
            raise InputError("give `above`, `below` or both")
        if kind == "ratio" and min(bounds.values()) <= 0:
            raise InputError("a bound on a ratio must be above 0")
        scaled = {name: float(np.log(value)) if kind == "ratio" else value for name, value in bounds.items()}
        centre = self.reference.centre
        near = 1e-15 * (kind == "ratio") * (1 + abs(centre))  # the log of its ratio may miss the atom there
        moved = {name: value - centre if abs(value - centre) > near else 0.0 for name, value in scaled.items()}
        return moved.get("above"), moved.get("below")

    def _others(self, x: ArrayLike, se: Any, df: Any, covariates: Any) -> tuple[Observations, Centred]:
        """Read other values as the data were read."""
        data = self.observations
        se = self._only(data.se, "standard errors", "se") if se is None else se
        df = self._only(data.df, "degrees of freedom", "t_df") if df is None else df
        found = reading.in_arrays(x, se, df, covariates)
        terms = Covariates.of(found.covariates, found.given[Role.X].size, data.covariates.terms)
        points = Observations.of(found.given, data.kind, terms, found.origin)
        rows = self.against_null(self.reference.rows_of(points))
        if self.fit and self.fit is not self.averaged:
            is_far = (rows.x - 3 * rows.se > self.fit.x.max()) | (rows.x + 3 * rows.se < self.fit.x.min())
            if is_far.any():
                warnings.warn("a value lies far beyond the data, where the prior says nothing reliable", stacklevel=3)
        return points, rows

    def _only(self, values: Array | None, words: str, keyword: str) -> Array | None:
        """Give the one value that all the data have."""
        known = None if values is None else np.unique(values[self.rows.is_usable])
        if known is not None and known.size != 1:
            raise InputError(f"the {words} differ, so say which {keyword} these values have")
        return known

    def _frame(self, data: Observations, rows: Centred) -> pd.DataFrame:
        table = {name: np.full(rows.x.size, np.nan) for name in COLUMNS}
        self._fill_posteriors(rows, table)
        is_usable = rows.is_usable
        for name, values in self._shrunk(rows.pick(is_usable)).items() if data.kind != "p" else ():
            table[name][is_usable] = values
        for name in (*_POINT_ESTIMATES, "lower", "upper"):
            table[name] = data.as_given(table[name] + self.reference.centre)
        for name in _POINT_ESTIMATES:
            table[name][rows.se == 0] = data.given[Role.X][rows.se == 0]
        table["q_value"][rows.has_posterior] = 1.0
        table["q_value"][is_usable] = fdr.q_values(rows.z[is_usable], self.tests, self.choices.side)
        found = table["q_value"] <= self.choices.q
        discoveries = found if rows.has_posterior.all() else pd.arrays.BooleanArray(found, ~rows.has_posterior)
        frame = pd.DataFrame(table | {"discovery": discoveries}, copy=False)
        if data.df is not None or data.kind == "p":
            frame.insert(0, "z", self.reference.rows_of(data).z)
        return frame

    def _shrunk(self, rows: Centred) -> dict[str, Array]:
        """Give the estimates that shrink x / se and scale back."""
        found = {}
        if self.james_stein_factor is not None:
            found["james_stein"] = self.james_stein_factor * rows.x
        if self.tweedie_fit is not None:  # beyond the data, the correction stays as it is at their end
            corrections = np.interp(rows.x / rows.se, self.scores, self.tweedie_fit.estimate[0] - self.scores)
            found["tweedie"] = rows.x + rows.se * corrections
        return found

    def _fill_posteriors(self, rows: Centred, table: dict[str, Array]) -> None:
        places = np.flatnonzero(rows.has_posterior)
        if self.fit is None or not places.size:
            return

        def fill(block: Any) -> None:
            for name, values in self._posterior_columns(rows.pick(block)).items():
                table[name][block] = values

        first, *others = np.split(places, range(_BLOCK, places.size, _BLOCK))
        fill(first)  # which runs any chains that are still due
        with ThreadPoolExecutor(2) as threads:
            list(threads.map(fill, others))

    def _posterior_columns(self, rows: Centred) -> dict[str, Array]:
        """Give the chosen prior's means, and intervals that are averaged over the prior whichever that is."""
        assert self.fit is not None
        assert self.averaged is not None
        fits = {id(fit): fit for fit in (self.fit, self.probability_fit, self.averaged)}
        posteriors = {key: fit.posterior_of(rows.x, rows.se, rows.traits) for key, fit in fits.items()}
        own = posteriors[id(self.fit)]
        chances = posteriors[id(self.probability_fit)]
        if self.observations.kind == "p":  # either sign is as likely, and the null's density is the same at both
            mirrored = self.probability_fit.posterior_of(-rows.x, rows.se, rows.traits).local_fdr
            return {"local_fdr": 2 * chances.local_fdr * mirrored / np.maximum(chances.local_fdr + mirrored, 1e-300)}
        level = self.choices.level
        lower, upper = chances.stretched(*posteriors[id(self.averaged)].interval(level), level)
        return {
            "posterior_mean": own.mean,
            "posterior_sd": own.sd,
            "lower": np.minimum(lower, own.mean),
            "upper": np.maximum(upper, own.mean),
            "local_fdr": chances.local_fdr,
            "false_sign_rate": chances.false_sign_rate,
        }
