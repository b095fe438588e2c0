"""The report of an analysis, with the four figures of Efron's article."""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from simstudy.analysis.findings import Findings, in_words
from simstudy.analysis.output import input_rows
from simstudy.arrays import Array
from simstudy.bayes.fdr import Side
from simstudy.report.pages import draw_figures, render_page, table_of
from simstudy.report.style import COLOURS, DASHES, GREY, Chart, label, panels

TOP = 25
_SIDES: tuple[Side, ...] = ("left", "right")


def analysis_figures(analysis: Findings) -> Iterator[Chart]:
    if analysis.z.size:
        yield Chart(
            "histogram", "The z-values, and the null density scaled to their number.", partial(_histogram, analysis)
        )
    if analysis.james_stein_factor is not None:
        caption = (
            "The estimate for each z-value, in standard errors. The posterior mean is for the median standard error."
        )
        yield Chart("shrinkage", caption, partial(_shrinkage, analysis))
    if analysis.fit:
        yield Chart("prior", "The fitted prior of the effects that are not zero.", partial(_prior, analysis))
    if analysis.z.size:
        caption = "The share of nulls expected among the z-values beyond each point, to its left and to its right."
        yield Chart("fdr", caption, partial(_fdr, analysis))


def _span(values: Array, margin: float = 0.0) -> tuple[float, float]:
    """The values' range, less any so far out that they would squeeze the rest into a line."""
    low, high = np.quantile(values, [0.02, 0.98])
    near = values[np.abs(values - (low + high) / 2) <= 3 * (high - low) + 5 * margin]
    return near.min() - margin, near.max() + margin


def _normal(x: Array, mean: Array | float, sd: Array | float) -> Array:
    return np.asarray(np.exp(-0.5 * ((x - mean) / sd) ** 2) / (sd * math.sqrt(2 * math.pi)))


def _histogram(analysis: Findings) -> Figure:
    z, null = analysis.z, analysis.empirical_null
    low, high = _span(z, 0.5)
    counts, edges = np.histogram(z, int(np.clip(2 * math.sqrt(z.size), 5, 97)), (min(low, -3), max(high, 3)))
    grid, area = (
        np.union1d(np.linspace(edges[0], edges[-1], 400), np.linspace(-3, 3, 61)),
        z.size * (edges[1] - edges[0]),
    )
    with panels(1) as (figure, (axis,)):
        axis.stairs(counts, edges, fill=True, color="#c8c8c8")
        label(axis, "N(0, 1)", axis.plot(grid, area * _normal(grid, 0, 1), color=COLOURS[0])[0])
        if null:
            (line,) = axis.plot(
                grid, area * null.null_share * _normal(grid, null.mean, null.sd), color=COLOURS[1], linestyle=DASHES[1]
            )
            label(axis, f"empirical null N({null.mean:.2f}, {null.sd:.2f}\N{SUPERSCRIPT TWO})", line)
        beyond = z.size - counts.sum()
        axis.set(xlabel="z" + f" ({beyond:,} more beyond this range)" * bool(beyond), ylabel="Count")
    return figure


def _shrinkage(analysis: Findings) -> Figure:
    assert analysis.james_stein_factor is not None
    z = np.linspace(*_span(analysis.z, 0.01), 300)
    se = float(np.median(analysis.fit.se)) if analysis.fit else 1.0
    curves = analysis.at_scores(z, se)
    names = {
        "tweedie": "Tweedie's formula",
        "james_stein": "James-Stein",
        "posterior_mean": f"posterior mean ({analysis.choices.prior})",
    }
    with panels(1) as (figure, (axis,)):
        label(axis, "no shrinkage", axis.plot(z, z, color=GREY, linestyle=":")[0])
        for index, (column, words) in enumerate(names.items()):
            if curves[column].notna().any():
                label(axis, words, axis.plot(z, curves[column] / se, color=COLOURS[index], linestyle=DASHES[index])[0])
        axis.axhline(0, color="#dddddd", zorder=0)
        axis.set(xlabel="z", ylabel="Estimate / standard error")
    return figure


def _prior(analysis: Findings) -> Figure:
    assert analysis.fit is not None
    prior = analysis.prior
    null = (prior["mean"] == 0) & (prior.sd == 0)
    rest, share = prior[~null], prior.weight[~null].sum()
    with panels(1) as (figure, (axis,)):
        if (rest.sd > 0).any():
            grid = np.linspace(*_span(analysis.fit.x, float(np.median(analysis.fit.se))), 600)
            shapes = _normal(grid[:, None], rest["mean"].to_numpy(), rest.sd.to_numpy()) / share
            axis.plot(grid, shapes @ rest.weight.to_numpy(), color=COLOURS[0])
            axis.set(ylabel=r"Density, given $\mu \neq 0$")
        else:
            axis.vlines(rest["mean"], 0, rest.weight, color=COLOURS[0], linewidth=2)
            axis.set(ylabel="Probability")
        title = rf"Pr($\mu$ = 0) = {prior.weight[null].sum():.3f}" if analysis.choices.prior != "npmle" else "NPMLE"
        axis.set(title=title, xlabel=r"$\mu$", ylim=(0, None))
    return figure


def _fdr(analysis: Findings) -> Figure:
    low, high = _span(analysis.z)
    z, found = np.linspace(low, high, 800), analysis.z[analysis.is_discovery]
    with panels(1) as (figure, (axis,)):
        for index, side in enumerate(_SIDES):
            label(
                axis,
                f"{side} Fdr",
                axis.plot(z, analysis.tail_fdr(z, side), color=COLOURS[index], linestyle=DASHES[index])[0],
            )
        label(axis, f"q = {analysis.choices.q:g}", axis.axhline(analysis.choices.q, color=GREY, linestyle=":"))
        shown = np.unique(found[(low <= found) & (found <= high)].round(3))
        label(
            axis,
            f"discoveries ({found.size:,})",
            axis.plot(shown, np.full(shown.size, -0.04), "|", color="black", mew=0.6)[0],
        )
        axis.set(xlabel="z", ylabel="Fdr", ylim=(-0.08, 1.04))
    return figure


def _strongest(analysis: Findings) -> pd.DataFrame:
    own = analysis.own_columns
    with np.errstate(all="ignore"):
        size = np.abs(analysis.observations.x / analysis.observations.sds)
    chosen = np.lexsort((-size, own.q_value.to_numpy()))[: min(TOP, own.q_value.count())].tolist()
    given, ours = (
        input_rows(analysis.observations, chosen),
        own.iloc[chosen].dropna(axis=1, how="all").reset_index(drop=True),
    )
    return pd.concat(
        [given.iloc[:, :6].rename(columns=lambda name: f"input_{name}" if name in ours else name), ours], axis=1
    )


def write_analysis_report(analysis: Findings, folder: Path) -> None:
    name = analysis.observations.title
    page = render_page(
        "analysis.html",
        title=f"Empirical Bayes analysis of {name}" if name else "Empirical Bayes analysis",
        summary=analysis.summary,
        words=in_words(analysis.summary),
        figures=draw_figures(analysis_figures(analysis), folder),
        strongest=table_of(_strongest(analysis)),
    )
    (folder / "report.html").write_text(page, encoding="utf-8")


def analysis_fragment(analysis: Findings) -> str:
    """For a notebook."""
    lines, figures = (
        in_words(analysis.summary) + analysis.summary["notes"],
        draw_figures(list(analysis_figures(analysis))[:2], None),
    )
    return render_page(
        "fragment.html",
        title="Empirical Bayes analysis",
        lines=lines,
        rows=table_of(_strongest(analysis), 10),
        figures=figures,
    )
