"""What an analysis found, in plain words and in the data's own units."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from simstudy.analysis.dependence import Dependence
from simstudy.analysis.findings import Summarised
from simstudy.analysis.origin import shortened
from simstudy.analysis.reference import PooledMean
from simstudy.numerics.rounding import written

_LEFT_OUT = {"james_stein": "James-Stein", "tweedie": "Tweedie's formula", "empirical_null": "The empirical null"}
_NAMED = 4  # discoveries
_SIDES = {"both": "two-sided", "left": "left-sided", "right": "right-sided"}


class Words(NamedTuple):
    opening: list[str]  # what was found, and which column to use
    more: list[str]
    method: list[str]


def in_words(analysis: Summarised) -> Words:
    opening = list(_of_estimates(analysis) if analysis.is_about_estimates else _of_discoveries(analysis))
    opening += [*_of_extremes(analysis), _advice(analysis), *_of_mean(analysis)]
    return Words(opening, list(_of_dependence(analysis)), list(_of_method(analysis)))


def decimals_for_width(width: float) -> int:
    """Give the decimals that show about two digits of an interval's half width."""
    return 1 - math.floor(math.log10(width / 2)) if 0 < width < math.inf else 3


def rounded(value: float, decimals: int) -> str:
    return written(value, decimals, thousands=",")


def _centre(analysis: Summarised) -> str:
    centre = analysis.summary["centre"]
    return rounded(centre, _usual_decimals(analysis)) if analysis.reference.mean else f"{centre:.15g}"


def _of_discoveries(analysis: Summarised) -> Iterator[str]:
    summary = analysis.summary
    count = summary["discoveries"]
    is_signed = summary["kind"] != "p"
    against = f"their mean of {_centre(analysis)}" if analysis.reference.mean else _centre(analysis)
    start = f"Discoveries: {count:,} of {summary['fitted']:,} values"
    if not count:
        verb = {"both": "differs from", "left": "lies below", "right": "lies above"}[summary["side"]]
        finding = f"None {verb} {against} by more" if is_signed else "No p-value is smaller"
        yield f"{start}. {finding} than chance could explain."
        return
    finding = "stands out" if count == 1 else "stand out"
    if is_signed:
        finding += f" from {against} ({summary['discoveries_left']:,} below, {summary['discoveries_right']:,} above)"
    yield f"{start} {finding}. On average, at most {100 * summary['q']:g}% of such a list is false."
    yield _strongest(analysis, count)


def _strongest(analysis: Summarised, count: int) -> str:
    rows = np.flatnonzero(analysis.rows.is_usable)[analysis.is_discovery]
    strongest = rows[np.argsort(-np.abs(analysis.rows.z[rows]), kind="stable")[:_NAMED]]
    names = "; ".join(shortened(name, 50) for name in analysis.observations.origin.names(strongest.tolist()))
    return f"{'That is' if count == 1 else 'They are' if count <= _NAMED else 'The clearest are'} {names}."


def _of_estimates(analysis: Summarised) -> Iterator[str]:
    """Say how far the values differ once their noise is allowed for."""
    data = analysis.observations
    count = analysis.summary["fitted"]
    if not analysis.ranking.size:
        yield f"There are {count:,} values."
        return
    decimals = _usual_decimals(analysis)
    shrunk = analysis.own_columns.posterior_mean.to_numpy()[analysis.ranking]
    raw = data.as_given(analysis.used.x + analysis.reference.centre)
    ends = (0.05, 0.95) if count > 40 else (0.0, 1.0)
    low, high, raw_low, raw_high = (rounded(end, decimals) for each in (shrunk, raw) for end in np.quantile(each, ends))
    share = "Nine in ten" if count > 40 else "All"
    yield (
        f"{share} of the {count:,} best estimates lie between {low} and {high}, around "
        f"{rounded(float(np.median(shrunk)), decimals)}. "
        f"For the raw values, with their noise, that range is {raw_low} to {raw_high}."
    )


def _usual_decimals(analysis: Summarised) -> int:
    own = analysis.own_columns
    return decimals_for_width(float((own.upper - own.lower)[analysis.rows.is_usable].median()))


def _of_extremes(analysis: Summarised) -> Iterator[str]:
    count = analysis.ranking.size
    if not count:
        return
    ends: Any = analysis.ranked(np.array([0, count - 1]))
    highest, lowest = ends.itertuples()
    level = f"{100 * analysis.choices.level:g}%"
    decimals = decimals_for_width(min(highest.upper - highest.lower, lowest.upper - lowest.lower))
    yield (
        f"The highest estimate of all is {_one_row(highest, level, decimals)}. "
        f"The lowest is {_one_row(lowest, level, decimals)}."
    )
    if highest.lower <= lowest.upper:
        yield "Their intervals overlap, so the order of the rows is not certain."


def _one_row(row: Any, level: str, decimals: int) -> str:
    mean, lower, upper, raw = (
        rounded(value, decimals) for value in (row.posterior_mean, row.lower, row.upper, row.raw)
    )
    return f"{shortened(row.name, 50)}, at {mean} ({level} interval {lower} to {upper}; raw value {raw})"


def _advice(analysis: Summarised) -> str:
    if not analysis.ranking.size:
        return "Use the column discovery, which marks the rows that stand out."
    reason = "Use the column posterior_mean. It is the best estimate of each row's true value"
    target = "the others" if _is_about_others(analysis) else f"{_centre(analysis)} and toward the others,"
    return f"{reason}: the raw value, pulled toward {target} by as much as its noise calls for."


def _is_about_others(analysis: Summarised) -> bool:
    """Say whether the estimates shrink only toward each other, and not also toward a value that stands for null."""
    return analysis.is_about_estimates or analysis.reference.mean is not None


def _of_mean(analysis: Summarised) -> Iterator[str]:
    """Give the mean of effects that have their own units, where they are shrunk toward another value."""
    data = analysis.observations
    if data.se is None or not analysis.ranking.size or _is_about_others(analysis):
        return
    mean = PooledMean.of(analysis.used.x, analysis.used.se).value + analysis.reference.centre
    shown = rounded(float(data.as_given(np.array(mean))), _usual_decimals(analysis))
    yield (
        f"The values' weighted mean is {shown}. If they measure much the same thing, as the studies of a meta-analysis "
        f"do, pass --centre mean to pull them toward that and not toward {_centre(analysis)}."
    )


def _of_dependence(analysis: Summarised) -> Iterator[str]:
    if analysis.averaged is None:
        return
    found = analysis.dependences
    is_used = analysis.fit is analysis.averaged
    use = "The estimates allow for this." if is_used else "Only the intervals allow for this."
    averaging = analysis.averaged.averaging
    traits = [(name, True) for name in analysis.observations.covariates.names if averaging.uses_covariates]
    if averaging.all_sparse.features.uses_se:
        traits.insert(0, ("se", False))
    for trait in traits:
        what = repr(trait[0]) if trait[1] else "their standard errors"
        changes = [_change(each, analysis) for each in found if (each.on, each.is_covariate) == trait]
        if changes:
            yield f"The effects depend on {what}. {' '.join(changes)} {use}"
            if not trait[1] and any(each.aspect == "mean" and not each.is_covariate for each in found):
                yield "Standard errors that were computed from the values, as those of rates are, can also cause this."
        else:
            yield f"There is no clear sign that the effects rise, fall or spread with {what}."


def _change(found: Dependence, analysis: Summarised) -> str:
    low, high = (repr(end) if isinstance(end, str) else f"{end:.3g}" for end in (found.low, found.high))
    subject = "they" if analysis.is_away else "those that are not null"
    if found.aspect == "spread":
        change = f"{found.change:.2g} times as spread out as"
    elif analysis.observations.kind == "ratio":
        change = f"{math.exp(found.change):.3g} times what they are"
    else:
        change = f"{abs(found.change):.2g} {'higher' if found.change > 0 else 'lower'} than"
    trait = "it" if found.is_covariate else "the standard error"
    return f"Where {trait} is {high}, {subject} are about {change} at {low}."


def _of_method(analysis: Summarised) -> Iterator[str]:
    summary = analysis.summary
    yield summary["input"]
    if analysis.is_about_estimates:
        yield (
            f"Nearly all the values lie on one side of {summary['centre']:g}, so a test against that says little. "
            "To find the rows that differ from the rest, pass --centre mean, or a number."
        )
        return
    yield _of_test(summary)
    if summary["null_share"] is not None:
        yield _of_share(summary, _centre(analysis))
    if summary["kind"] == "p":
        return
    if summary["james_stein_factor"] is not None:
        what = "every value" if not analysis.reference.centre else "every distance from the centre"
        what += ", in logs," if summary["kind"] == "ratio" else ""
        yield f"James-Stein multiplies {what} by {summary['james_stein_factor']:.3f}."
    if analysis.tweedie_fit and analysis.tweedie_fit.fallbacks is not None and analysis.tweedie_fit.fallbacks.any():
        yield "For values that lie apart from the rest, James-Stein toward their own mean replaced Tweedie's formula."
    for name, reason in analysis.left_out.items():
        if name in _LEFT_OUT:
            yield f"{_LEFT_OUT[name]} was left out: {reason}."


def _of_test(summary: dict[str, Any]) -> str:
    null = summary["empirical_null"]
    used = "the theoretical null N(0, 1)"
    if summary["null"] == "empirical":
        law = f"N({null['mean']:.3f}, {null['sd']:.3f}\N{SUPERSCRIPT TWO})"
        used = f"the empirical null {law}, from which every effect is measured"
    rule = f"Benjamini and Hochberg's {_SIDES[summary['side']]} rule"
    return f"Discoveries are by {rule} at a false discovery rate of {summary['q']:g}, under {used}."


def _of_share(summary: dict[str, Any], centre: str) -> str:
    error = summary["null_share_se"] or 0.0
    doubt = (
        " (which these data hardly determine)" if error > 0.15 else f" (standard error {error:.2g})" if error else ""
    )
    rest = ""
    if summary["non_null_sd"] and summary["kind"] != "p":
        scale = ", in logs" if summary["kind"] == "ratio" else ""
        rest = f"; the rest have mean {summary['non_null_mean']:.3g} and sd {summary['non_null_sd']:.3g}{scale}"
    family = "averaged" if summary["prior"] == "npmle" else summary["prior"]
    return (
        f"The fitted prior ({family}) puts a share of {summary['null_share']:.3f}{doubt} of the effects at "
        f"exactly {centre}{rest}."
    )
