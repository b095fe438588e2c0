"""What an analysis found: as numbers, and in plain words."""

import math
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from simstudy.analysis.workflow import Analysis

_NAMES = {
    "james_stein": "James-Stein",
    "tweedie": "Tweedie's formula",
    "prior": "The fitted prior",
    "empirical_null": "The empirical null",
}
_LOOKS_LIKE_SE = re.compile(r"(.*[._ ])?(se|sebetahat|lfcse|std?\.?[._ ]?err(or)?|standard[._ ]error)([._ ].*)?", re.I)


class Findings(Analysis):
    """An analysis with a `summary` of what was found."""

    @cached_property
    def summary(self) -> dict[str, Any]:
        return _summarise(self)


def _summarise(analysis: Analysis) -> dict[str, Any]:
    data, choices, z = analysis.observations, analysis.choices, analysis.z
    found = analysis.own_columns.q_value.to_numpy() <= choices.q
    missing = int(np.count_nonzero(np.isnan(data.x) | np.isnan(data.sds)))
    summary: dict[str, Any] = {
        "n": data.x.size - missing,
        "missing": missing,
        "input": data.description,
        "fitted": z.size,
        "mean": float(z.mean()) if z.size else None,
        "variance": float(z.var(ddof=1)) if z.size > 1 else None,
        "james_stein_factor": analysis.james_stein_factor,
        **{key: getattr(choices, key) for key in ("prior", "null", "q", "side", "level", "t_df")},
        **dict.fromkeys(("log_likelihood", "null_share", "null_share_se", "non_null_mean", "non_null_sd")),
        "discoveries": int(found.sum()),
        "discoveries_left": int((found & (data.x < 0)).sum()),
        "discoveries_right": int((found & (data.x >= 0)).sum()),
        "theoretical_discoveries": int(found.sum())
        if choices.null == "theoretical"
        else analysis.discoveries_under(None),
        "empirical_null": None,
    }
    if null := analysis.empirical_null:
        more = {"contradicts_theory": null.contradicts_theory, "discoveries": analysis.discoveries_under(null)}
        summary["empirical_null"] = vars(null) | more
    if analysis.fit and (smooth := analysis.smooth_fit):
        weights, means, variances = smooth.prior.components()
        summary |= {"log_likelihood": analysis.fit.log_likelihood, "null_share": smooth.prior.null_probability()}
        summary["null_share_se"] = None if smooth.weight_se is None else float(smooth.weight_se[0])
        if (rest := (means != 0) | (variances > 0)).any():
            mean = float(np.average(means[rest], weights=weights[rest]))
            spread = np.average(variances[rest] + (means[rest] - mean) ** 2, weights=weights[rest])
            summary |= {"non_null_mean": mean, "non_null_sd": math.sqrt(spread)}
    return summary | {
        "left_out": analysis.left_out,
        "notes": list(_notes(analysis, summary)),
        "credit": analysis.credit,
    }


def _notes(analysis: Analysis, summary: dict[str, Any]) -> Iterator[str]:
    """What a reader must know before trusting the numbers."""
    data, z, null = analysis.observations, analysis.z, summary["empirical_null"]
    if null and null["contradicts_theory"]:
        other = "empirical" if summary["null"] == "theoretical" else "theoretical"
        yield (
            f"The centre of the z-values is N({null['mean']:.3f}, {null['sd']:.3f}\N{SUPERSCRIPT TWO}), "
            f"which contradicts N(0, 1). Discoveries: {summary['theoretical_discoveries']:,} under the theoretical "
            f"null, and {null['discoveries']:,} under the empirical null. Many small effects would look like this, "
            "and so would dependence or wrong standard errors; the data cannot say which. "
            f"To use the other null, pass --null {other}."
        )
    if (
        data.table
        and data.se is None
        and (unused := [name for name in data.table.names if _LOOKS_LIKE_SE.fullmatch(name)])
    ):
        yield f"If the column {unused[0]!r} holds the standard errors, pass --se-column."
    if summary["missing"]:
        yield f"Rows with a missing value: {summary['missing']:,}. They stay in the output, with empty estimates."
    if extreme := summary["n"] - z.size:
        yield (
            f"Rows that took no part in the fits: {extreme:,}. With a standard error of 0 a value is kept; "
            "with an infinite one it gets the prior."
        )
    for name, reason in analysis.left_out.items():
        yield f"{_NAMES[name]} was left out: {reason}."
    if z.size > 3 and (distinct := np.unique(z).size) <= z.size / 4 and np.ptp(z) >= 0.2 * (distinct - 1):
        yield (
            f"The values are heavily tied: {distinct:,} distinct among {z.size:,}. The fits assume unrounded values, "
            "so treat them with care."
        )
    if analysis.tweedie_fit and analysis.tweedie_fit.fallbacks.any():
        yield (
            "Tweedie's formula was replaced by James-Stein toward their own mean for values that lie "
            "apart from the rest."
        )
    if fit := analysis.fit:
        if z.size < 100:
            yield (
                f"The prior was fitted to only {z.size} values. "
                "The intervals and probabilities leave out its own uncertainty, which is large."
            )
        all_null = np.sum(-0.5 * (fit.x / fit.se) ** 2 - np.log(fit.se) - 0.5 * math.log(2 * math.pi))
        if fit.log_likelihood - all_null < 3:
            yield (
                "The data could well be all null. They cannot tell zero from tiny effects, "
                "so do not rely on the null share or local_fdr."
            )
        elif summary["prior"] == "scale_mixture":
            yield (
                "A scale mixture cannot tell zero from tiny effects, so rely on false_sign_rate, "
                "not on the null share or local_fdr."
            )
        if summary["prior"] == "npmle":
            yield (
                "The NPMLE gives the posterior means and sds. Its own intervals are too short, "
                "so they and the probabilities are the deconvolution's."
            )


def in_words(summary: dict[str, Any]) -> list[str]:
    null = summary["empirical_null"]
    used = "the theoretical null N(0, 1)"
    if summary["null"] == "empirical":
        used = (
            f"the empirical null N({null['mean']:.3f}, {null['sd']:.3f}\N{SUPERSCRIPT TWO}), "
            "from which every effect is measured"
        )
    sides = {"both": "two-sided", "left": "left-sided", "right": "right-sided"}[summary["side"]]
    lines = [
        f"Discoveries: {summary['discoveries']:,} of {summary['n']:,} values "
        f"({summary['discoveries_left']:,} negative, "
        f"{summary['discoveries_right']:,} positive), "
        f"at a false discovery rate of {summary['q']:g} by Benjamini and Hochberg's "
        f"{sides} rule, under {used}."
    ]
    if summary["null_share"] is not None:
        error = f" (standard error {summary['null_share_se']:.2g})" if summary["null_share_se"] else ""
        rest = (
            f"; the rest have mean {summary['non_null_mean']:.3g} and sd {summary['non_null_sd']:.3g}"
            if summary["non_null_sd"]
            else ""
        )
        error = " (which these data hardly determine)" if (summary["null_share_se"] or 0) > 0.3 else error
        family = "deconvolution" if summary["prior"] == "npmle" else summary["prior"]
        lines.append(
            f"The fitted prior ({family}) puts a share of {summary['null_share']:.3f}{error} of the effects at "
            f"exactly 0{rest}."
        )
    if summary["james_stein_factor"] is not None:
        lines.append(f"James-Stein multiplies every value by {summary['james_stein_factor']:.3f}.")
    return [*lines, summary["input"]]
