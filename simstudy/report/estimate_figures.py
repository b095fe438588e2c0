"""An analysis's figures in the data's own units: the rows in order, and effect against standard error."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import scipy
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from simstudy.analysis.findings import Summarised
from simstudy.analysis.origin import Role, shortened
from simstudy.arrays import Array, Indices
from simstudy.report.names import literal
from simstudy.report.style import COLOURS, GREY, Chart, grid, label
from simstudy.report.text import is_drawable, wrapped
from simstudy.report.ticks import set_ticks

MOST_NAMED = 30  # rows. Of more, only those at each end are
AT_EACH_END = 12
_MOST_BARS = 400
_MOST_DOTS = 3000
_RAW = "#8a8a8a"


def estimate_figures(analysis: Summarised) -> Iterator[Chart]:
    count = analysis.ranking.size
    if not count:
        return
    caption = "The rows in order of their best estimates, with intervals. Grey is what each row says on its own."
    if analysis.summary["discoveries"] and not analysis.is_about_estimates:
        caption += " A star marks a discovery."
    if count > MOST_NAMED:
        shown = f"{_MOST_BARS} evenly spaced ranks" if count > _MOST_BARS else "every row"
        caption += f" Above are the {AT_EACH_END} highest and lowest, and below is {shown}."
    yield Chart("ranked", caption, partial(_ranked, analysis))
    if analysis.observations.se is not None:
        caption = "Each value against its standard error. The noisier a row is, the farther it is pulled."
        if count > _MOST_DOTS:
            caption += f" These are {_MOST_DOTS:,} evenly spaced ranks of {count:,}."
        yield Chart("funnel", caption, partial(_funnel, analysis))


def places_to_name(count: int) -> Indices:
    if count <= MOST_NAMED:
        return np.arange(count)
    return np.concatenate([np.arange(AT_EACH_END), np.arange(count - AT_EACH_END, count)])


def _evenly(count: int, most: int) -> Indices:
    return np.unique(np.linspace(0, count - 1, min(count, most)).round().astype(np.int64))


def _raw_interval(analysis: Summarised, rows: Indices) -> tuple[Array, Array, Array]:
    """Give the raw values as the fits saw them, with the ends of their own intervals."""
    x = analysis.rows.x[rows] + analysis.reference.centre
    reach = scipy.special.ndtri((1 + analysis.choices.level) / 2) * analysis.rows.se[rows]
    as_given = analysis.observations.as_given
    return as_given(x), as_given(x - reach), as_given(x + reach)


def _ranked(analysis: Summarised) -> Figure:
    count = analysis.ranking.size
    named = analysis.ranked(places_to_name(count))
    heights = [0.45 + 0.23 * len(named)] + ([2.1] if count > MOST_NAMED else [])
    with grid(6.0, heights) as (figure, axes):
        _named_rows(axes[0], analysis, named)
        if count > MOST_NAMED:
            _all_rows(axes[1], analysis)
    return figure


def _named_rows(axis: Axes, analysis: Summarised, named: pd.DataFrame) -> None:
    is_cut = len(named) < analysis.ranking.size
    heights = np.arange(len(named)) + is_cut * (np.arange(len(named)) >= AT_EACH_END)
    raw, raw_lower, raw_upper = _raw_interval(analysis, named.row.to_numpy())
    needed = np.concatenate([named.lower, named.upper, raw])
    _set_scale(axis, "x", analysis, needed, np.append(raw_lower, raw_upper), slack=0.3)
    axis.hlines(heights + 0.2, raw_lower, raw_upper, color=_RAW, linewidth=0.7)
    (hollow,) = axis.plot(raw, heights + 0.2, "o", color=_RAW, markerfacecolor="white", markersize=3.5)
    axis.hlines(heights - 0.12, named.lower, named.upper, color=COLOURS[0], linewidth=1.6)
    (filled,) = axis.plot(named.posterior_mean, heights - 0.12, "o", color=COLOURS[0], markersize=4.5)
    label(axis, f"best estimate, with {100 * analysis.choices.level:g}% interval", filled)
    label(axis, "raw value", hollow)
    ticks = dict(zip(heights.tolist(), _names(analysis, named), strict=True))
    if is_cut:
        ticks[AT_EACH_END] = f"({analysis.ranking.size - len(named):,} more)"
    axis.set_yticks(list(ticks), list(ticks.values()))
    axis.tick_params(axis="y", length=0)
    axis.set_ylim(heights[-1] + 0.7, -0.7)


def _names(analysis: Summarised, named: pd.DataFrame) -> list[str]:
    """Give the names to draw: with a star for a discovery, and a row's number where no font has its letters."""
    names = []
    for name, row, is_found in zip(named["name"], named.row, named.discovery, strict=True):
        star = " *" if is_found and not analysis.is_about_estimates else ""
        names.append(literal(shortened(name, 28) if is_drawable(name) else f"row {row + 1}") + star)
    return names


def _all_rows(axis: Axes, analysis: Summarised) -> None:
    places = _evenly(analysis.ranking.size, _MOST_BARS)
    rows = analysis.ranking[places]
    own = analysis.own_columns.iloc[rows]
    raw = _raw_interval(analysis, rows)[0]
    _set_scale(axis, "y", analysis, np.concatenate([own.lower, own.upper]), raw, slack=1.0)
    axis.vlines(places + 1, own.lower, own.upper, color=COLOURS[5], linewidth=min(250 / places.size, 1.6), alpha=0.7)
    axis.plot(places + 1, raw, "o", color=GREY, markerfacecolor="none", markersize=2, markeredgewidth=0.4)
    axis.plot(places + 1, own.posterior_mean, color=COLOURS[0], linewidth=1.6)
    axis.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axis.set(xlabel="Rank", xlim=(1 - 0.02 * places[-1], 1.02 * places[-1] + 1))
    axis.locator_params(axis="x", nbins=5, integer=True)


def _funnel(analysis: Summarised) -> Figure:
    rows = analysis.ranking[_evenly(analysis.ranking.size, _MOST_DOTS)]
    se = analysis.observations.sds[rows]
    raw = _raw_interval(analysis, rows)[0]
    means = analysis.own_columns.posterior_mean.to_numpy()[rows]
    size = 4.5 if rows.size <= 60 else 2.5 if rows.size <= 1000 else 1.6
    with grid(6.0, [3.0]) as (figure, (axis,)):
        _set_scale(axis, "y", analysis, np.append(means, np.quantile(raw, [0.05, 0.95])), raw, slack=5.0)
        if rows.size <= 200:
            axis.vlines(se, raw, means, color="#cccccc", linewidth=0.7, zorder=1)
        (hollow,) = axis.plot(se, raw, "o", color=_RAW, markerfacecolor="none", markersize=size, markeredgewidth=0.6)
        (filled,) = axis.plot(se, means, "o", color=COLOURS[0], markersize=size, markeredgewidth=0)
        label(axis, "best estimate", filled)
        label(axis, "raw value", hollow)
        if se.max() > 8 * se.min():
            axis.set_xscale("log")
        set_ticks(axis.xaxis, 5.0)
        axis.set_xlabel("Standard error" + (" of the log" if analysis.observations.kind == "ratio" else ""))
    return figure


def _set_scale(axis: Axes, along: str, analysis: Summarised, needed: Array, wanted: Array, slack: float) -> None:
    """Set up the axis of the values. It shows what is `needed`, and what is `wanted` within `slack` times that."""
    data = analysis.observations
    is_ratio = data.kind == "ratio"
    needed, wanted = (np.log(np.clip(each, 1e-30, 1e30)) if is_ratio else each for each in (needed, wanted))
    width = float(np.ptp(needed)) or float(np.ptp(wanted)) or 1.0
    low = min(needed.min(), max(wanted.min(), needed.min() - slack * width))
    high = max(needed.max(), min(wanted.max(), needed.max() + slack * width))
    limits = data.as_given(np.array([low, high]) + 0.04 * ((high - low) or width) * np.array([-1, 1]))
    name = data.origin.heading(Role.X) if data.df is None or data.se is not None else "z"
    scale = "log" if is_ratio else "linear"
    axis.set(
        **{
            f"{along}scale": scale,
            f"{along}lim": limits,
            f"{along}label": wrapped(
                literal(name if name and is_drawable(name) else "Value"), 3.5 if along == "x" else 1.7
            ),
        }
    )
    set_ticks(*((axis.xaxis, 3.5) if along == "x" else (axis.yaxis, 1.6)))
    if not analysis.is_about_estimates:
        line = axis.axvline if along == "x" else axis.axhline
        line(float(data.as_given(np.array(analysis.reference.centre))), color=GREY, linestyle=":", linewidth=0.8)
