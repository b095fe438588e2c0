"""The four figures of Efron's article."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from simstudy.analysis.findings import Summarised
from simstudy.arrays import Array
from simstudy.bayes.fdr import Side
from simstudy.report.style import COLOURS, DASHES, GREY, Chart, grid, label
from simstudy.theory.coordinatewise import normal_density

_FINEST = 0.35  # in standard errors
_SIDES: tuple[Side, ...] = ("left", "right")


def z_figures(analysis: Summarised) -> Iterator[Chart]:
    is_unsigned = analysis.observations.kind == "p"
    if analysis.z.size:
        caption = "The z-values (each value over its standard error), and how they would lie if no effect were real."
        if is_unsigned:
            caption = "The p-values as z-values of alternate signs, and how they would lie if no effect were real."
        yield Chart("histogram", caption, partial(_histogram, analysis))
    if analysis.james_stein_factor is not None and not is_unsigned:
        caption = (
            "The estimate for each z-value, in standard errors. The posterior mean is for the median standard error."
        )
        yield Chart("shrinkage", caption, partial(_shrinkage, analysis))
    if analysis.fit and not is_unsigned:
        which = "" if analysis.is_about_estimates else " that are not null"
        caption = f"The fitted prior: how the true values{which} are spread, with the noise taken out."
        yield Chart("prior", caption, partial(_prior, analysis))
    if analysis.z.size:
        caption = "The share of nulls expected among the z-values beyond each point, to its left and to its right."
        caption += " It steps at each z-value."
        yield Chart("fdr", caption, partial(_fdr, analysis))


def _span(values: Array, margin: float = 0.0) -> tuple[float, float]:
    """The values' range, less any so far out that they would squeeze the rest into a line."""
    low, high = np.quantile(values, [0.02, 0.98])
    near = values[np.abs(values - (low + high) / 2) <= 3 * (high - low) + 5 * margin]
    return near.min() - margin, near.max() + margin


def _normal(x: Array, mean: Array | float, sd: Array | float) -> Array:
    return normal_density(np.asarray((x - mean) / sd)) / sd


def _histogram(analysis: Summarised) -> Figure:
    z = analysis.z
    null = analysis.empirical_null
    low, high = _span(z, 0.5)
    counts, edges = np.histogram(z, int(np.clip(2 * math.sqrt(z.size), 5, 97)), (min(low, -3), max(high, 3)))
    points = np.union1d(np.linspace(edges[0], edges[-1], 400), np.linspace(-3, 3, 61))
    area = z.size * (edges[1] - edges[0])
    with grid(6.0, [3.0]) as (figure, (axis,)):
        axis.stairs(counts, edges, fill=True, color="#c8c8c8")
        label(axis, "N(0, 1)", axis.plot(points, area * _normal(points, 0, 1), color=COLOURS[0])[0])
        if null:
            (line,) = axis.plot(
                points,
                area * null.null_share * _normal(points, null.mean, null.sd),
                color=COLOURS[1],
                linestyle=DASHES[1],
            )
            label(axis, f"empirical null N({null.mean:.2f}, {null.sd:.2f}\N{SUPERSCRIPT TWO})", line)
        beyond = z.size - counts.sum()
        axis.set(xlabel=f"z ({beyond:,} more beyond this range)" if beyond else "z", ylabel="Count")
    return figure


def _shrinkage(analysis: Summarised) -> Figure:
    assert analysis.james_stein_factor is not None
    se = float(np.median(analysis.fit.se)) if analysis.fit else 1.0
    low, high = _span(analysis.z, 0.01)
    seen = analysis.used.x / se  # beyond them, a value with this se would be an outlier
    z = np.linspace(max(low, min(seen.min(), high - 1)), min(high, max(seen.max(), low + 1)), 300)
    curves = analysis.at_scores(z, se)
    names = {
        "tweedie": "Tweedie's formula",
        "james_stein": "James-Stein",
        "posterior_mean": f"posterior mean ({analysis.choices.prior})",
    }
    with grid(6.0, [3.0]) as (figure, (axis,)):
        label(axis, "no shrinkage", axis.plot(z, z, color=GREY, linestyle=":")[0])
        for index, (column, words) in enumerate(names.items()):
            if column in curves:
                label(axis, words, axis.plot(z, curves[column] / se, color=COLOURS[index], linestyle=DASHES[index])[0])
        axis.axhline(0, color="#dddddd", zorder=0)
        axis.set(xlabel="z", ylabel="Estimate / standard error")
    return figure


def _prior(analysis: Summarised) -> Figure:
    assert analysis.fit is not None
    prior = analysis.prior
    centre = analysis.reference.centre
    null = (prior["mean"] == centre) & (prior.sd == 0)
    rest = prior[~null]
    share = rest.weight.sum()
    is_plain = analysis.is_about_estimates
    with grid(6.0, [3.0]) as (figure, (axis,)):
        if (rest.sd > 0).any():
            points = centre + np.linspace(*_span(analysis.fit.x, float(np.median(analysis.fit.se))), 600)
            sds = rest.sd.to_numpy()
            if analysis.choices.prior == "averaged":  # a narrow normal among its draws is only their noise
                sds = np.maximum(sds, _FINEST * min(np.median(analysis.fit.se), analysis.summary["non_null_sd"]))
            shapes = _normal(points[:, None], rest["mean"].to_numpy(), sds) / share
            axis.plot(points, shapes @ rest.weight.to_numpy(), color=COLOURS[0])
            axis.set(ylabel="Density" if is_plain else "Density, if not null")
        else:
            axis.vlines(rest["mean"], 0, rest.weight, color=COLOURS[0], linewidth=2)
            axis.set(ylabel="Probability")
        title = f"Pr(null) = {prior.weight[null].sum():.3f}" if analysis.choices.prior != "npmle" else "NPMLE"
        xlabel = "True log ratio" if analysis.observations.kind == "ratio" else r"True value, $\mu$"
        axis.set(title="" if is_plain else title, xlabel=xlabel, ylim=(0, None))
    return figure


def _fdr(analysis: Summarised) -> Figure:
    low, high = _span(analysis.z)
    z = np.linspace(low, high, 800)
    found = analysis.z[analysis.is_discovery]
    with grid(6.0, [3.0]) as (figure, (axis,)):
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
        axis.set(xlabel="z", ylabel="False discovery rate (Fdr)", ylim=(-0.08, 1.04))
    return figure
