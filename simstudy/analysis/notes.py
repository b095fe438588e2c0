"""What a reader must know before trusting an analysis's numbers."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from simstudy.analysis import kinds, shapes
from simstudy.analysis.estimates import Analysis
from simstudy.analysis.origin import Role, shortened
from simstudy.arrays import Mask
from simstudy.bayes.averaged.points import MOST_POINTS

_NAMED = 5  # rows in a note
_WIDEST_NULL = 2.0  # an sd of z. Dependence or wrong standard errors seldom give more
_FARTHEST_NULL = 1.0


def notes_on(analysis: Analysis, summary: dict[str, Any]) -> Iterator[str]:
    doubts = list(_of_columns(analysis))
    yield from doubts
    if not doubts or summary["null"] == "empirical":  # a wrong column would explain a wrong null
        yield from _of_null(analysis, summary)
    yield from _of_rows(analysis)
    yield from _of_model(analysis)
    if analysis.fit:
        yield from _of_prior(analysis, summary)
    else:
        yield f"No prior was fitted, so there are no posterior estimates: {analysis.left_out['prior']}."


def _of_columns(analysis: Analysis) -> Iterator[str]:
    data = analysis.observations
    if data.se is None and analysis.is_away:
        yield "No standard errors were given, so each was taken to be 1. If that is not so, the estimates are wrong."
    if data.kind != "p" and shapes.varies_too_little(analysis.used.x, analysis.used.se):
        yield (
            "The values vary far less than their standard errors allow, so those are probably too large, and the "
            "estimates pulled too far. Check that they are not standard deviations, or in other units."
        )
    if Role.LOWER in data.given and analysis.z.size:
        rows = analysis.rows.is_usable
        ends = [data.given[role][rows] for role in (Role.X, Role.LOWER, Role.UPPER)]
        with np.errstate(all="ignore"):
            leans = kinds.lopsidedness(*(np.log(ends) if data.kind == "ratio" else ends))
        if count := np.count_nonzero(np.abs(leans) > 0.25):
            yield (
                f"Rows whose limits are lopsided about their value: {count:,}. Only the width was used, "
                "as if the errors were normal, so check them for slips."
            )


def _of_null(analysis: Analysis, summary: dict[str, Any]) -> Iterator[str]:
    """Offer the other null only where the centre of the values could be one."""
    null = analysis.empirical_null
    if null is None or not null.contradicts_theory:
        return
    is_plausible = abs(null.mean) < _FARTHEST_NULL and null.sd < _WIDEST_NULL and not analysis.is_away
    if summary["null"] == "theoretical" and not (is_plausible and analysis.choices.centre != "mean"):
        return
    if null.sd < 1 and summary["kind"] == "p" and summary["null"] == "theoretical":  # they are only cautious tests
        return
    causes = "Many small effects would look like this, and so would dependence or wrong standard errors"
    if null.sd < 1:
        causes = "Dependence would look like this, and so would wrong standard errors"
    other = "empirical" if summary["null"] == "theoretical" else "theoretical"
    yield (
        f"The centre of the z-values is N({null.mean:.3f}, {null.sd:.3f}\N{SUPERSCRIPT TWO}), "
        f"which contradicts N(0, 1). Discoveries: {summary['theoretical_discoveries']:,} under the theoretical "
        f"null, and {summary['empirical_null']['discoveries']:,} under the empirical null. {causes}; "
        f"the data cannot say which. To use the other null, pass --null {other}."
    )


def _of_rows(analysis: Analysis) -> Iterator[str]:
    se = analysis.rows.se

    def listed(is_meant: Mask) -> str:
        rows = np.flatnonzero(is_meant)
        names = [shortened(name, 40) for name in analysis.observations.origin.names(rows[:_NAMED].tolist())]
        return f"{rows.size:,} ({', '.join(names)}{', ...' if rows.size > _NAMED else ''})"

    if np.isnan(se).any():
        yield f"Rows with a missing value: {listed(np.isnan(se))}. They stay in the output, with empty estimates."
    if (se == 0).any():
        yield (
            f"Rows with a standard error of 0: {listed(se == 0)}. That mostly comes from a rate of 0 or 1, or from a "
            "missing value, and is not certainty. They keep their value, get no interval, probability or discovery, "
            "and took no part in the fits."
        )
    if np.isinf(se).any():
        yield (
            f"Rows with no information: {listed(np.isinf(se))}. Their standard errors are infinite, or so huge that "
            "they seem to stand for missing values. They took no part in the fits or the tests, and get the estimate "
            "for a row of which nothing is known."
        )


def _of_model(analysis: Analysis) -> Iterator[str]:
    if analysis.rare_events is not None:
        yield (
            f"These look like rates of rare events: the middle row has about {analysis.rare_events:.0f}. Their errors "
            "are far from normal, and a row with few events has too small a standard error, so the intervals miss "
            "far more often than they should. Use a Poisson or binomial model, or analyse 2 sqrt(count + 3/8) with "
            "a standard error of 1."
        )
    z = analysis.z
    distinct = np.unique(z).size
    if z.size > 3 and distinct <= z.size / 4 and np.ptp(z) >= 0.2 * (distinct - 1):
        yield (
            f"The values are heavily tied: {distinct:,} distinct among {z.size:,}. The fits assume unrounded values, "
            "so treat them with care."
        )


def _of_prior(analysis: Analysis, summary: dict[str, Any]) -> Iterator[str]:
    prior = summary["prior"]
    if summary["covariates"] and analysis.averaged and not analysis.averaged.averaging.uses_covariates:
        yield (
            f"The covariates were not used. With them the prior is learned from {MOST_POINTS:,} rows, and so few "
            "would hold too few of these data's rare signals."
        )
    if prior != "averaged" and summary["dependence"]:
        yield f"The prior {prior} assumes that the effects do not depend on their standard errors. Leave out --prior."
    if prior not in ("averaged", "npmle") and analysis.z.size < 1000:
        yield (
            f"The prior {prior} was fitted to only {analysis.z.size} values. Its local_fdr and false_sign_rate leave "
            "out its own uncertainty, and are too sure. Those of the default prior are not."
        )
    if analysis.is_about_estimates:
        return
    used = analysis.used
    all_null = np.sum(-0.5 * (used.x / used.se) ** 2 - np.log(used.se) - 0.5 * math.log(2 * math.pi))
    if summary["log_likelihood"] - all_null < 3:
        yield (
            "The data could well be all null: they vary little more than noise alone would make them. Small real "
            "effects are not ruled out, since these data cannot tell them from none."
        )
    elif prior == "scale_mixture":
        yield (
            "A scale mixture cannot tell zero from tiny effects, so rely on false_sign_rate, "
            "not on the null share or local_fdr."
        )
