"""Drawing a figure from its layout: the grid of panels, their scales, their lines of reference and their words."""

import math
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simstudy.report.layout import Layout, Panel
from simstudy.report.marks import Pen, draw_series
from simstudy.report.source import EXACT, MLE_RISK, REACH, SE, VALUE
from simstudy.report.style import COLOURS, GREY, grid, is_logarithmic, label
from simstudy.report.text import SMALL, lines_in, width_of, wrapped
from simstudy.report.ticks import set_ticks
from simstudy.study.views import AGREEMENT, ESTIMATOR, LOSSES, QUANTITY

PAGE = 6.5  # inches, of a journal's text
_ALONE = 4.8  # of a figure of one panel
_LEAST_PANEL = 1.55
_MARGIN = 0.55  # beside a panel, for its tick labels
_MARKER_ROOM = 0.15
_WIDE_RANGE = 30  # the ratio of values beyond which a log scale shows them better
_RISKS = set(LOSSES) - {"gain"}  # which may share an axis of that name
_FORMULAS = {"mle": "n", "james_stein": r"n-(n-2)^2\,\mathrm{E}[1/S]"}


def _extent(rows: pd.DataFrame, is_log: bool) -> tuple[float, float]:
    """Give the least and the greatest of the values, the ends of their intervals, and their exact values."""
    reach = REACH * rows[SE]
    drawn = pd.concat([rows[VALUE], rows[VALUE] - reach, rows[VALUE] + reach, rows[EXACT]])
    drawn = drawn[drawn > 0] if is_log else drawn
    return drawn.min(), drawn.max()


class Drawing:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.names = layout.source.names
        self.panels = layout.panels
        has_names = layout.is_categorical and layout.is_flipped
        self.width = layout.view.width or (_ALONE if len(self.panels) == 1 and not has_names else PAGE)
        self._categories = self._category_labels()
        self._beside = 0.35 + (max((width_of(text, SMALL) for text in self._categories), default=0) if has_names else 0)
        self.columns = self._count_columns()
        self.panel_width = (self.width - self._beside) / self.columns - (0.2 if has_names else _MARGIN)
        self.most_markers = max(round(self.panel_width / _MARKER_ROOM), 9)

    def _category_labels(self) -> list[str]:
        layout = self.layout
        room = min(2.1, 0.4 * self.width) if layout.is_flipped else 1.6
        return [wrapped(layout.category_name(value), room, SMALL, 2) for value in layout.categories]

    def _count_columns(self) -> int:
        """Take as many as fit, or fewer if they then make an even grid."""
        count = len(self.panels)
        least = _LEAST_PANEL if not self.layout.is_flipped else 1.3
        if self.layout.is_categorical and not self.layout.is_flipped:
            least = max(least, self._room_for_categories + _MARGIN)
        most = min(max(int((self.width - self._beside) / least), 1), 3, count)
        return most if count % most == 0 or most == 1 or count % (most - 1) or most == 2 else most - 1

    @property
    def _room_for_categories(self) -> float:
        lines = max(map(lines_in, self._categories), default=1)
        return len(self._categories) * max(0.06 + 0.135 * lines, 0.07 * len(self.layout.series)) + 0.1

    def _height_of(self, strip: list[str]) -> float:
        layout = self.layout
        if layout.is_categorical and layout.is_flipped:
            return self._room_for_categories + 0.3
        height = min(max(0.72 * self.panel_width, 1.45), 2.5 if len(layout.strips) == 1 else 1.9) + 0.25
        height += 0.12 * max(len(layout.series) - 4, 0) if len(self.panels) <= self.columns else 0.0
        return 0.8 * height if strip == ["gain"] and len(layout.strips) > 1 else height

    def figure(self) -> Figure:
        strips = self.layout.strips
        blocks = math.ceil(len(self.panels) / self.columns)
        heights = [self._height_of(strip) for strip in strips] * blocks
        with grid(self.width, heights, self.columns) as (figure, axes):
            for place, axis in enumerate(axes):
                row, column = divmod(place, self.columns)
                block, strip = divmod(row, len(strips))
                number = block * self.columns + column
                if number >= len(self.panels):
                    axis.remove()
                    continue
                self._draw_panel(axis, self.panels[number], strips[strip], heights[row] - 0.35)
                is_lowest = strip == len(strips) - 1 and number + self.columns >= len(self.panels)
                self._name_axes(axis, strips[strip], heights[row], is_first=column == 0, is_lowest=is_lowest)
                if not strip:
                    axis.set_title(wrapped(self.panels[number].title, self.panel_width + 0.15, most_lines=4))
        if self._is_turned:
            figure.set_figheight(
                figure.get_figheight() + len(heights) * max(width_of(each, SMALL) for each in self._categories)
            )
        return figure

    @cached_property
    def _is_turned(self) -> bool:
        """Whether the names along the horizontal axis stand on end, since they would not fit side by side."""
        if self.layout.is_flipped or not self._categories:
            return False
        return max(width_of(text, SMALL) + 0.08 for text in self._categories) * len(self._categories) > self.panel_width

    def _draw_panel(self, axis: Axes, panel: Panel, strip: list[str], height: float) -> None:
        layout = self.layout
        rows = panel.rows[panel.rows[QUANTITY].isin(strip)]
        along, across = (axis.yaxis, axis.xaxis) if layout.is_flipped else (axis.xaxis, axis.yaxis)
        lengths = {axis.xaxis: self.panel_width, axis.yaxis: height}
        if self.is_log(strip[0]):
            axis.set(**{f"{across.axis_name}scale": "log"})
        if self.is_log(layout.along):
            axis.set(**{f"{along.axis_name}scale": "log"})
        for turn, series in enumerate(layout.series):
            own = self._on_scale(layout.rows_of(rows, series), strip[0])
            if len(own):
                draw_series(axis, layout, own, self._pen(series, turn, len(layout.series)))
        self._draw_references(axis, rows, strip[0])
        self._share_range(axis, strip)
        axis.autoscale_view()
        set_ticks(across, lengths[across])
        if layout.is_categorical:
            along.set_ticks(range(len(self._categories)), self._categories, rotation=90 * self._is_turned)
            limits = (-0.6, len(self._categories) - 0.4)
            axis.set(**{f"{along.axis_name}lim": limits[::-1] if layout.is_flipped else limits})
            along.grid(color="#eeeeee")
        else:
            is_sweep = layout.along not in layout.source.vocabulary.values
            set_ticks(along, lengths[along], np.unique(rows[layout.along]).tolist() if is_sweep else ())

    def _share_range(self, axis: Axes, strip: list[str]) -> None:
        """Give every panel one range of values, unless that would squeeze some panel's into under half of it."""
        layout = self.layout
        rows = [self._on_scale(panel.rows[panel.rows[QUANTITY].isin(strip)], strip[0]) for panel in self.panels]
        ends = np.array([_extent(each, self.is_log(strip[0])) for each in rows if len(each)])
        if len(ends) < 2:
            return
        scaled = np.log(ends) if self.is_log(strip[0]) else ends
        if np.ptp(scaled, axis=1).min() >= np.ptp(scaled) / 2:
            corners = [(end, end) for end in (ends.min(), ends.max())]
            axis.update_datalim(corners, updatex=layout.is_flipped, updatey=not layout.is_flipped)

    def _on_scale(self, rows: pd.DataFrame, quantity: str) -> pd.DataFrame:
        """Leave out what a log scale has no place for."""
        rows = rows[rows[VALUE] > 0] if self.is_log(quantity) else rows
        return rows[rows[self.layout.along] > 0] if self.is_log(self.layout.along) else rows

    def is_log(self, column: str) -> bool:
        return column in self._logs

    @cached_property
    def _logs(self) -> set[str]:
        """The columns that have a log scale: as asked, or else where their values call for one."""
        layout = self.layout
        along = [] if layout.is_categorical else [layout.along]
        if layout.view.log is None:
            wide = [name for strip in layout.strips if self._is_wide(strip) for name in strip]
            return {*wide, *(name for name in along if is_logarithmic(layout.rows[name].tolist()))}
        x, y = (layout.quantities, along) if layout.is_flipped else (along, layout.quantities)
        meant = {"x": x, "y": y, "both": x + y}
        asked = {name for word in layout.view.log for name in meant.get(word, [word]) if name in x + y}
        return asked | {name for strip in layout.strips if asked & set(strip) for name in strip}

    def _is_wide(self, strip: list[str]) -> bool:
        """Say whether a log scale is needed to tell small values apart: of several series, or of a gain."""
        values = [panel.rows[VALUE][panel.rows[QUANTITY].isin(strip)] for panel in self.panels]
        if not all(each.min() > 0 for each in values):
            return False
        ratio = max(each.max() / each.min() for each in values)
        count = max(len(self.layout.series), len(self.layout.categories))
        return bool((ratio > _WIDE_RANGE and (count > 3 or strip == ["gain"])) or (ratio > 8 and count > 6))

    def _pen(self, series: Any, turn: int, count: int) -> Pen:
        """An estimator keeps its look from one figure to the next, while there are colours enough."""
        layout = self.layout
        if layout.by is None:
            return Pen("", turn, turn, count, self.most_markers)
        everyone = list(layout.source.record.manifest["estimators"])
        index = everyone.index(series) if layout.by == ESTIMATOR and len(everyone) <= len(COLOURS) else turn
        name = self.names.setting(layout.by, series) or f"no {self.names.column(layout.by)}"
        formula = self.formula_of(series) if layout.by == ESTIMATOR and series not in self.names.labels else ""
        return Pen(f"{name}: {formula}" if formula else name, index, turn, count, self.most_markers)

    def formula_of(self, name: str) -> str:
        """Give the formula of the MLE's or James-Stein's exact risk, where the figure draws that."""
        layout = self.layout
        rows = layout.rows
        record = layout.source.record
        about = record.manifest["estimators"].get(name, {"kind": name, "parameters": {}})
        is_plain = name in _FORMULAS and about["kind"] == name and "label" not in about["parameters"]
        is_plain &= not {"n", "sigma"} & self.names.labels.keys()  # the formula would use other symbols
        is_risk = "risk" in layout.quantities and not layout.view.relative_to and record.loss is None
        is_whole = rows[MLE_RISK].notna().all() and (rows["noise"] == "normal").all() and "observations" not in rows
        is_drawn = rows["theory"][rows[ESTIMATOR] == name].notna().all()
        if not (is_plain and is_risk and is_whole and is_drawn) or layout.is_categorical or layout.is_scatter:
            return ""
        if (rows["sigma"] == 1).all():
            return f"${_FORMULAS[name]}$"
        return r"$n\sigma^2$" if name == "mle" else rf"$\sigma^2({_FORMULAS[name]})$"

    def _draw_references(self, axis: Axes, rows: pd.DataFrame, quantity: str) -> None:
        layout = self.layout
        level: Any = axis.axvline if layout.is_flipped else axis.axhline
        style = {"color": GREY, "linestyle": ":", "linewidth": 0.9, "zorder": 1, "gid": "reference"}
        if quantity == AGREEMENT and not layout.view.relative_to:
            band = axis.axvspan if layout.is_flipped else axis.axhspan
            label(axis, "95% of points, if all is well", band(-REACH, REACH, color="#eeeeee", zorder=0), place=100)
        elif rows.empty:
            return
        elif layout.view.relative_to and self._is_near(rows, 1.0, quantity) and quantity != "gain":
            label(axis, self.names.estimator(layout.view.relative_to), level(1, **style), place=100)
        elif quantity == "gain" and not self.is_log(quantity):
            level(0, **style)
        elif quantity == "risk" and not layout.view.relative_to and not (rows[ESTIMATOR] == "mle").any():
            self._draw_mle(axis, rows, level, style)

    def _draw_mle(self, axis: Axes, rows: pd.DataFrame, level: Any, style: dict[str, Any]) -> None:
        """Draw the MLE's exact risk, if it is the same throughout the panel."""
        risk = float(rows[MLE_RISK].max())
        if rows[MLE_RISK].notna().all() and rows[MLE_RISK].nunique() == 1 and self._is_near(rows, risk, "risk"):
            name = self.names.estimator("mle")
            formula = self.formula_of("mle")
            label(axis, f"{name}: {formula}" if formula else f"{name}, exact", level(risk, **style), place=100)

    def _is_near(self, rows: pd.DataFrame, level: float, quantity: str) -> bool:
        """Say whether a line at this level would leave the values room to be told apart."""
        low = rows[VALUE].min()
        high = rows[VALUE].max()
        if self.is_log(quantity):
            return bool(low / 5 < level < 5 * high)
        is_of_dominance = self.layout.along in ("norm", "value") and (rows["family"] != "sparse").all()
        reach = max((5 if is_of_dominance else 0.5) * (high - low), 0.1 * abs(level))
        return bool(low - reach <= level <= high + reach)

    def _name_axes(self, axis: Axes, strip: list[str], height: float, is_first: bool, is_lowest: bool) -> None:
        layout = self.layout
        along = "" if layout.is_categorical else self.names.axis(layout.along, layout.rows)
        x, y = (self._words_for(strip), along) if layout.is_flipped else (along, self._words_for(strip))
        if is_lowest:
            axis.set_xlabel(wrapped(x, self.panel_width + 0.15))
        if is_first:
            axis.set_ylabel(wrapped(y, height - 0.2))
        elif layout.is_flipped and layout.is_categorical:
            axis.tick_params(labelleft=False)

    def _words_for(self, strip: list[str]) -> str:
        words = self.names.axis(strip[0], self.layout.rows)
        if len(strip) > 1 and not (strip[0] == "risk" and set(strip) <= _RISKS):
            words = "Value"
        reference = self.layout.view.relative_to
        return f"{words}, relative to {self.names.estimator(reference)}" if reference else words
