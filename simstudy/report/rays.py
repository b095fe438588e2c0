"""The figure of a counterexample: the risks along the ray through it."""

from collections.abc import Iterator
from functools import partial

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simstudy.report.counterexamples import Counterexample, counterexamples_of
from simstudy.report.drawing import PAGE
from simstudy.report.marks import JOINED
from simstudy.report.names import Names
from simstudy.report.source import REACH, Source
from simstudy.report.style import COLOURS, GREY, Chart, grid, label
from simstudy.report.text import wrapped
from simstudy.report.ticks import set_ticks

_HEIGHT = 2.3  # inches
_WIDTHS = (1.8, 0.8, 1.2)  # of the lines, which tell them apart in grey
_LEAST_WIDTH = 2.4  # of a panel that stands beside another


def ray_charts(source: Source, width: float | None = None) -> Iterator[Chart]:
    record = source.record
    rays = {} if record.rays is None else dict(list(record.rays.groupby("counterexample")))
    for each in counterexamples_of(record):
        if (ray := rays.get(each.number)) is not None:
            how = "simulated, with 95% bands" if ray.risk_se.any() else "exact"
            along = "the ray through it" if each.mean.norm else "the diagonal"
            caption = f"{each.heading}. The risks along {along} are {how}."
            yield Chart(
                f"counterexample_{each.number}", caption, partial(_draw, each, ray, source.names, width or PAGE)
            )


def _draw(each: Counterexample, ray: pd.DataFrame, names: Names, width: float) -> Figure:
    """Draw the risks and, for two rules, their difference, which may be too small to see otherwise."""
    about = each.about
    panels = 2 if about["over"] else 1
    columns = panels if width >= panels * _LEAST_WIDTH else 1
    height = min(_HEIGHT, 0.55 * width)
    with grid(width, [height] * (panels // columns), columns) as (figure, axes):
        _curve(axes[0], ray, "risk", 0, names.estimator(about["estimator"]))
        axes[0].set_ylabel(wrapped(names.column("risk"), height - 0.3))
        if about["over"]:
            _curve(axes[0], ray, "other", 1, names.estimator(about["over"]))
            _curve(axes[1], ray, "excess", 2, "the first less the second")
            axes[1].axhline(0, color=GREY, linewidth=0.6)
            axes[1].set_ylabel("Excess risk")
            _show_positive_part(axes[1], ray)
        else:
            label(axes[0], "the claimed bound", axes[0].axhline(about["bound"], color=GREY, linestyle="-."))
        for axis in axes:
            label(axis, "the counterexample", axis.axvline(each.mean.norm, color=GREY, linestyle=":"))
            axis.set_xlabel(names.column("norm"))
            set_ticks(axis.xaxis, width / columns - 1)
            set_ticks(axis.yaxis, height - 0.4)
    return figure


def _curve(axis: Axes, ray: pd.DataFrame, column: str, index: int, name: str) -> None:
    margin = REACH * ray[f"{column}_se"]
    values = ray[column].where(ray[column].abs() < float("inf"))
    axis.fill_between(ray.norm, values - margin, values + margin, color=COLOURS[index], alpha=0.2, linewidth=0)
    is_simulated = bool(margin.any())
    style = JOINED if is_simulated else "-"
    (line,) = axis.plot(ray.norm, values, color=COLOURS[index], linestyle=style, linewidth=_WIDTHS[index])
    label(axis, f"{name}, {'simulated' if is_simulated else 'exact'}", line, index)


def _show_positive_part(axis: Axes, ray: pd.DataFrame) -> None:
    """Cut off a large gain, which would flatten a small excess."""
    top = (ray.excess + REACH * ray.excess_se).max()
    if 0 < 3 * top < -ray.excess.min():
        axis.set_ylim(-3 * top, 1.3 * top)
