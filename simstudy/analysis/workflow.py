"""The fits of an analysis."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

import numpy as np
import pandas as pd

from simstudy.analysis import shapes
from simstudy.analysis.choices import Choices
from simstudy.analysis.covariates import check_apart_from_noise
from simstudy.analysis.observations import Observations
from simstudy.analysis.reference import Centred, PooledMean, Reference, normal_values, with_alternate_signs
from simstudy.arrays import Array, Mask
from simstudy.bayes.averaged.fit import AveragedFit
from simstudy.bayes.empirical_null import empirical_null
from simstudy.bayes.fit import FitError, PriorFit
from simstudy.bayes.variances import VariancePrior
from simstudy.errors import InputError
from simstudy.estimators.bayes import fit_prior
from simstudy.estimators.spherical import JamesSteinPlus
from simstudy.estimators.tweedie import Tweedie

Found = TypeVar("Found")


class FittedAnalysis:
    """`fit` is the fitted prior, and `averaged` the fit that gives the intervals, whatever that is.

    Rows take part if they have all their numbers, and a standard error that is above 0 and finite.
    """

    def __init__(self, observations: Observations, choices: Choices) -> None:
        self.observations = observations
        self.choices = choices
        self.left_out: dict[str, str] = {}
        theoretical = self._measured_rows()
        self.z = self._signed(theoretical.pick(theoretical.is_usable)).z  # against N(0, 1), whichever null is chosen
        self._check_values(theoretical.is_usable)
        self.empirical_null = self._try("empirical_null", 0, lambda: empirical_null(self.z))
        self._check_null()
        self.rows = self.against_null(theoretical)
        self.used = self._signed(self.rows.pick(self.rows.is_usable))
        self.tests = np.sort(self.used.z)
        self.scores = np.sort(self.used.x / self.used.se)
        self.james_stein_factor = self._try("james_stein", 3 + (choices.centre == "mean"), self._james_stein_factor)
        rule = Tweedie(degree=choices.degree, centres=choices.centres)
        self.tweedie_fit = self._try("tweedie", 100, lambda: rule.fit(self.scores[None].copy(), np.ones((1, 1))))
        self.averaged = self._try("prior", 3, lambda: AveragedFit.of(self.used.x, self.used.se, self.used.traits))
        self.fit: PriorFit | None = self.averaged
        if choices.prior != "averaged":
            self.fit = self._try("prior", 3, lambda: fit_prior(choices.prior, self.used.x, self.used.se))

    def _measured_rows(self) -> Centred:
        """Settle what effects are measured from, and give the rows in those terms."""
        data = self.observations
        is_usable = data.is_present & (data.sds > 0) & (data.sds < np.inf)
        values = normal_values(data)
        is_unknown = np.zeros(values.size, bool)
        is_unknown[is_usable] = shapes.stands_for_unknown(values[is_usable], data.sds[is_usable])
        x = values[is_usable & ~is_unknown]
        se = data.sds[is_usable & ~is_unknown]
        self.is_away = data.kind != "p" and shapes.lies_away_from_zero(x / se)
        self.reference = self._reference(x, se)
        if data.df is not None and data.se is not None:
            self.reference = replace(self.reference, variances=VariancePrior.of(se, data.df[is_usable & ~is_unknown]))
        return self.reference.rows_of(data, is_unknown)

    def _reference(self, x: Array, se: Array) -> Reference:
        centre = self.choices.centre
        if centre == "mean":
            if x.size < 2:
                raise InputError("a mean to test against needs at least 2 values with a standard error above 0")
            mean = PooledMean.of(x, se)
            return Reference(mean.value, mean)
        value = 0.0 if centre is None else math.log(centre) if self.observations.kind == "ratio" else float(centre)
        is_far = shapes.lies_away_from_zero((x - value) / se)
        return Reference(value, typical=float(np.median(x)) if is_far else None)

    def _signed(self, rows: Centred) -> Centred:
        return with_alternate_signs(rows) if self.observations.kind == "p" else rows

    def _check_values(self, rows: Mask) -> None:
        data = self.observations
        if data.covariates.terms and (self.choices.prior != "averaged" or data.kind == "p"):
            raise InputError("covariates need the prior `averaged`, and values that have signs")
        x = normal_values(data)[rows]
        se = data.sds[rows]
        check_apart_from_noise(data.covariates._replace(values=data.covariates.values[:, rows]), x, se)
        if self.choices.kind == "effect":
            return
        if data.se is not None:
            shapes.check_errors(x, se, data.origin)
        elif data.kind != "p":
            shapes.check_unit_errors(x, data.origin)
        if self.rare_events is None:
            for centre in {0.0, 0.0 if self.reference.mean else self.reference.centre}:
                shapes.check_whole((x - centre) / se, data.se is not None, data.kind, data.origin)

    def _check_null(self) -> None:
        if self.choices.null != "empirical":
            return
        if self.is_about_estimates:
            cause = "the values lie far from 0, and it would take what they have in common for no effect"
            raise InputError(
                f"the empirical null cannot be used: {cause}. To test against their mean, pass --centre mean"
            )
        if self.empirical_null is None:
            raise InputError(f"the empirical null cannot be used: {self.left_out['empirical_null']}")

    def _try(self, name: str, fewest: int, fit: Callable[[], Found]) -> Found | None:
        try:
            if self.z.size < fewest:
                raise FitError(f"it needs at least {fewest} values")
            return fit()
        except FitError as error:
            self.left_out[name] = str(error)
            return None

    def _james_stein_factor(self) -> float:
        dimension = self.scores.size - (self.choices.centre == "mean")
        with np.errstate(divide="ignore"):
            return 1 - float(JamesSteinPlus().shrinkage(np.array([np.sum(self.scores**2)]), dimension)[0])

    def against_null(self, rows: Centred) -> Centred:
        """Take rows from the theoretical null to the one that was chosen."""
        null = self.empirical_null
        return rows.against(null) if null and self.choices.null == "empirical" else rows

    @property
    def is_about_estimates(self) -> bool:
        """Whether a test would say nothing: the values are plainly not 0, and no other centre was named."""
        return self.is_away and self.choices.centre is None

    @property
    def has_z_values(self) -> bool:
        return self.observations.se is None and not self.is_away

    @cached_property
    def rare_events(self) -> float | None:
        """The median number of events, if these are rates of rare ones."""
        data = self.observations
        if data.se is None or data.kind != "effect":
            return None
        rows = data.is_present & (data.se < np.inf)
        return shapes.events_in_rare_rates(data.x[rows], data.se[rows]) if rows.any() else None

    @property
    def probability_fit(self) -> PriorFit:
        """The fit behind the probabilities. The NPMLE is a few atoms, none of them at 0, and is no use for those."""
        fit = self.fit and (self.averaged if self.choices.prior == "npmle" else self.fit)
        if fit is None:
            raise InputError(f"no prior was fitted: {self.left_out['prior']}")
        return fit

    @cached_property
    def prior(self) -> pd.DataFrame:
        """The fitted prior as a mixture of normals, in which sd 0 is an atom: the table of prior.csv."""
        if self.fit is None:
            raise InputError(f"no prior was fitted: {self.left_out['prior']}")
        weights, means, variances = self.fit.prior.components()
        errors = math.nan if self.fit.weight_se is None else self.fit.weight_se
        columns = {"weight": weights, "mean": means + self.reference.centre, "sd": np.sqrt(variances)}
        return pd.DataFrame(columns | {"weight_se": errors})
