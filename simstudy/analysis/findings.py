"""What an analysis found, as numbers."""

import math
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy

from simstudy.analysis.dependence import Dependence, dependences
from simstudy.analysis.estimates import Analysis
from simstudy.analysis.notes import notes_on
from simstudy.analysis.origin import Role
from simstudy.arrays import Array, Indices


class Summarised(Analysis):
    """An analysis with a `summary` of what was found."""

    credit: str | None = None  # of bundled data

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What was found about the whole table: the contents of summary.json."""
        found = self._counts() | self._settings() | self._discoveries() | self._of_prior()
        found["dependence"] = [each._asdict() for each in self.dependences]
        found["left_out"] = self.left_out
        return found | {"notes": list(notes_on(self, found)), "credit": self.credit}

    @cached_property
    def dependences(self) -> list[Dependence]:
        if self.averaged is None:
            return []
        return list(dependences(self.averaged.averaging, self.observations.covariates.terms))

    @cached_property
    def ranking(self) -> Indices:
        """The rows that were fitted, from the greatest estimate to the least."""
        means = self.own_columns.posterior_mean.to_numpy()
        rows = np.flatnonzero(self.rows.is_usable & ~np.isnan(means))
        return rows[np.argsort(-means[rows], kind="stable")]

    def ranked(self, places: Indices) -> pd.DataFrame:
        """Describe the rows at these places in the ranking, from 0."""
        rows = self.ranking[places]
        names = self.observations.origin.names(rows.tolist())
        chosen = self.own_columns.iloc[rows].reset_index(drop=True)
        return chosen.assign(row=rows, name=names, raw=self.observations.given[Role.X][rows], rank=places + 1)

    def plausible_ranks(self, place: int) -> tuple[int, int]:
        """Give the best and the worst rank that the row at this place may truly have.

        They count the other true values that may lie above each end of its interval, taking their posteriors as normal.
        """
        means, sds, lowers, uppers = self._on_scale
        counts = []
        for end, direction in ((uppers[place], -1), (lowers[place], 1)):
            chances = scipy.special.ndtr((means - end) / sds)
            chances[place] = 0.0
            counts.append(round(chances.sum() + direction * 1.5 * math.sqrt(np.sum(chances * (1 - chances)))))
        return 1 + min(max(counts[0], 0), place), 1 + max(min(counts[1], means.size - 1), place)

    @cached_property
    def _on_scale(self) -> Array:
        """The rows posterior_mean, posterior_sd, lower and upper, in the order of the ranking. Ratios are logs."""
        table = self.own_columns[["posterior_mean", "posterior_sd", "lower", "upper"]].to_numpy()[self.ranking].T.copy()
        if self.observations.kind == "ratio":
            table[[0, 2, 3]] = np.log(table[[0, 2, 3]])
        table[1] = np.maximum(table[1], 1e-300)
        return table

    def _counts(self) -> dict[str, Any]:
        se = self.rows.se
        z = self.z
        return {
            "n": int(np.count_nonzero(~np.isnan(se))),
            "missing": int(np.count_nonzero(np.isnan(se))),
            "exact": int(np.count_nonzero(se == 0)),
            "no_information": int(np.count_nonzero(np.isinf(se))),
            "input": self.observations.description,
            "fitted": z.size,
            "mean": float(z.mean()) if z.size else None,
            "variance": float(z.var(ddof=1)) if z.size > 1 else None,
            "james_stein_factor": self.james_stein_factor,
        }

    def _settings(self) -> dict[str, Any]:
        data = self.observations
        df = None if data.df is None else np.unique(data.df[~np.isnan(data.df)])
        return {
            **{key: getattr(self.choices, key) for key in ("prior", "null", "q", "side", "level")},
            "t_df": None if df is None else float(df[0]) if df.size == 1 else "by row",
            "kind": data.kind,
            "centre": float(data.as_given(np.array(self.reference.centre))),
            "covariates": data.covariates.names,
            "about": "estimates" if self.is_about_estimates else "discoveries",
        }

    def _discoveries(self) -> dict[str, Any]:
        found = self.is_discovery
        is_left = self.used.z < 0
        is_signed = self.observations.kind != "p"
        null = self.empirical_null
        is_theoretical = self.choices.null == "theoretical"
        more = null and {"contradicts_theory": null.contradicts_theory, "discoveries": self.discoveries_under(null)}
        return {
            "discoveries": int(found.sum()),
            "discoveries_left": int((found & is_left).sum()) if is_signed else None,
            "discoveries_right": int((found & ~is_left).sum()) if is_signed else None,
            "theoretical_discoveries": int(found.sum()) if is_theoretical else self.discoveries_under(None),
            "empirical_null": vars(null) | more if null and more else None,
        }

    def _of_prior(self) -> dict[str, Any]:
        found = dict.fromkeys(("log_likelihood", "null_share", "null_share_se", "non_null_mean", "non_null_sd"))
        if self.fit is None:
            return found
        fit = self.probability_fit
        found["log_likelihood"] = self.fit.log_likelihood
        found["null_share"] = fit.prior.null_probability()
        found["null_share_se"] = None if fit.weight_se is None else float(fit.weight_se[0])
        weights, means, variances = fit.prior.components()
        if (rest := (means != 0) | (variances > 0)).any():
            mean = float(np.average(means[rest], weights=weights[rest]))
            found["non_null_mean"] = mean + self.reference.centre
            found["non_null_sd"] = math.sqrt(
                np.average(variances[rest] + (means[rest] - mean) ** 2, weights=weights[rest])
            )
        return found
