"""Drawing one series. A solid line is always exact, and a point is always simulated."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from simstudy.arrays import Array
from simstudy.report.layout import Layout, spread
from simstudy.report.source import EXACT, REACH, SE, VALUE
from simstudy.report.style import COLOURS, DASHES, GREY, MARKERS, label
from simstudy.study.views import QUANTITY

JOINED = (0, (2.5, 1.5))
_MOST_VERTICES = 2000  # which is more than a panel has pixels across
_MOST_VECTOR_DOTS = 1500
_EXACT_KEY, _HOLLOW_KEY, _FILLED_KEY = 101, 102, 103  # their places in a legend, after the series


class Pen(NamedTuple):
    """One series's look. `turn` is its place among the series of the figure."""

    name: str
    look: int
    turn: int
    turns: int
    markers: int = 1  # the most on a line. More would bury it

    @property
    def colour(self) -> str:
        return COLOURS[self.look % len(COLOURS)]

    def marker(self, is_filled: bool, size: float = 3.8) -> dict[str, Any]:
        shape = MARKERS[self.look % len(MARKERS)]
        return {
            "marker": shape,
            "color": self.colour,
            "markersize": size * (1.3 if shape in "*PX" else 1.0) * (0.82 if is_filled else 1.0),
            "markerfacecolor": self.colour if is_filled else "none",
            "markeredgewidth": 0.7,
        }


def draw_series(axis: Axes, layout: Layout, rows: pd.DataFrame, pen: Pen) -> None:
    if layout.is_categorical:
        _dots(axis, layout, rows, pen)
    elif layout.is_scatter:
        _scatter(axis, layout, rows, pen)
    elif layout.quantities == ["theory"]:
        _curve(axis, layout, rows, pen)
    else:
        _sweep(axis, layout, rows, pen)


def _oriented(layout: Layout, along: Any, values: Any) -> tuple[Any, Any]:
    return (values, along) if layout.is_flipped else (along, values)


def _points(axis: Axes, layout: Layout, along: Array, rows: pd.DataFrame, style: dict[str, Any]) -> None:
    values = rows[VALUE].to_numpy()
    reach = REACH * rows[SE].to_numpy()
    if np.any(reach > 0):
        bars = axis.hlines if layout.is_flipped else axis.vlines
        bars(along, values - reach, values + reach, color=style["color"], linewidth=0.7)
    axis.plot(*_oriented(layout, along, values), linestyle="none", gid="simulated", **style)


def _curve(axis: Axes, layout: Layout, rows: pd.DataFrame, pen: Pen) -> None:
    """Draw exact values in a figure that has no others, where dashes are free to tell the series apart."""
    dashes = DASHES[pen.turn % len(DASHES)]
    (line,) = axis.plot(*_oriented(layout, *layout.curve_of(rows)), color=pen.colour, linestyle=dashes, gid="exact")
    if pen.name:
        label(axis, pen.name, line, pen.turn)


def _sweep(axis: Axes, layout: Layout, rows: pd.DataFrame, pen: Pen) -> None:
    """Draw hollow points on an exact curve, or else filled ones joined by dashes."""
    rows = rows.iloc[spread(range(len(rows)), _MOST_VERTICES)]
    along = rows[layout.along].to_numpy()
    is_exact = bool(rows[EXACT].notna().all())
    if rows[EXACT].notna().any():
        (line,) = axis.plot(*_oriented(layout, *layout.curve_of(rows)), color=pen.colour, gid="exact")
        label(axis, "exact", Line2D([], [], color=GREY), _EXACT_KEY)
    if not is_exact:
        (line,) = axis.plot(*_oriented(layout, along, rows[VALUE]), color=pen.colour, linestyle=JOINED, linewidth=0.9)
    style = pen.marker(is_filled=not is_exact)
    if rows[QUANTITY].iloc[0] != "theory":
        step = math.ceil(len(rows) / pen.markers)
        shown = slice(pen.turn % step, None, step)  # so that the series take turns
        _points(axis, layout, along[shown], rows.iloc[shown], style)
        _explain_points(axis, is_exact)
    if pen.name:
        label(axis, pen.name, Line2D([], [], linestyle=line.get_linestyle() if is_exact else JOINED, **style), pen.turn)


def _explain_points(axis: Axes, is_exact: bool) -> None:
    """Say in the legend what hollow points are, or else filled ones."""
    key: dict[str, Any] = {"marker": "o", "color": GREY, "markeredgewidth": 0.7, "linewidth": 0.9}
    if is_exact:
        label(axis, "simulated", Line2D([], [], linestyle="none", markersize=3.8, mfc="none", **key), _HOLLOW_KEY)
    else:
        label(axis, "simulated, joined", Line2D([], [], linestyle=JOINED, markersize=3.1, **key), _FILLED_KEY)


def _dots(axis: Axes, layout: Layout, rows: pd.DataFrame, pen: Pen) -> None:
    """Draw a point at each category, with a stroke at its exact value."""
    places = rows[layout.along].map(layout.categories.index).to_numpy(float)
    places = places + (pen.turn - (pen.turns - 1) / 2) * 0.7 / pen.turns
    style = pen.marker(is_filled=False, size=4.2)
    _points(axis, layout, places, rows, style)
    is_theory = layout.quantities == ["theory"]
    if rows[EXACT].notna().any() and not is_theory:
        stroke: dict[str, Any] = {"marker": "|" if layout.is_flipped else "_", "linestyle": "none", "markersize": 9}
        (handle,) = axis.plot(*_oriented(layout, places, rows[EXACT]), color="black", mew=0.8, gid="exact", **stroke)
        label(axis, "exact", handle, _EXACT_KEY)
    if pen.name or not is_theory:
        label(axis, pen.name or "simulated", Line2D([], [], linestyle="none", **style), pen.turn)


def _scatter(axis: Axes, layout: Layout, rows: pd.DataFrame, pen: Pen) -> None:
    along = rows[layout.along].to_numpy()
    is_crowded = len(layout.rows) > _MOST_VECTOR_DOTS
    style = pen.marker(is_filled=False, size=1.2 if is_crowded else 3.4)
    _points(axis, layout, along, rows, style | {"rasterized": is_crowded})
    if (se := rows.get(f"{layout.along}_se")) is not None:
        axis.hlines(rows[VALUE], along - REACH * se, along + REACH * se, color=pen.colour, linewidth=0.7)
    if pen.name:
        label(axis, pen.name, Line2D([], [], linestyle="none", **pen.marker(is_filled=False)), pen.turn)
