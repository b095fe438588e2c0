"""The look of every figure. Series differ in marker or dash as well as in colour, so that none needs colour vision."""

import io
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from simstudy.errors import InputError, unknown
from simstudy.report.text import SIZE, SMALL, lines_in, width_of, wrapped

# Mostly Okabe and Ito's
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#7F3C8D", "#8C6D31", "#777777")
MARKERS = "os^DvPX<>*"
DASHES = ("-", (0, (5, 1.5)), (0, (4, 1.2, 1, 1.2)), (0, (2.5, 1)))
GREY = "#555555"
LINE = 0.15  # inches, of a line of text
_KEY = 0.62  # inches that a legend's entry takes beside its text
_STYLE: Any = {
    "font.size": SIZE,
    "axes.titlesize": SIZE,
    "xtick.labelsize": SMALL,
    "ytick.labelsize": SMALL,
    "legend.fontsize": SMALL,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.linewidth": 1.1,
    "text.usetex": False,
}


class PaperFigure(Figure):
    """A figure that embeds its fonts as journals want them, and shows itself in a notebook without pyplot."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with matplotlib.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):  # they refuse Type 3
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        return render(self, "png", 110)


def render(figure: Figure, kind: str, dpi: int = 180) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, dpi=dpi, metadata={"CreationDate" if kind == "pdf" else "Software": None})
    return buffer.getvalue()


@dataclass(frozen=True)
class Chart:
    """A figure that is drawn only when it is wanted. `item` is the YAML that asks for it, if a config can."""

    name: str
    caption: str
    make: Callable[[], Figure]
    item: str = ""

    def draw(self) -> Figure:
        with matplotlib.rc_context(_STYLE):
            return self.make()


def draw_named(charts: Iterable[Chart], name: str | None) -> Figure:
    """Draw the chart of this name, or else the first."""
    found = {chart.name: chart for chart in charts}
    if not found:
        raise InputError("there is nothing to draw")
    name = next(iter(found)) if name is None else name
    if name not in found:
        raise InputError(unknown("figure", name, found))
    return found[name].draw()


@contextmanager
def grid(width: float, heights: Sequence[float], columns: int = 1) -> Iterator[tuple[Figure, list[Axes]]]:
    """Give axes in rows of these heights in inches, with one legend below for whatever they `label`.

    The figure grows to make room for titles and the legend. Axes that are left empty should be removed.
    """
    figure = PaperFigure(figsize=(width, sum(heights)), layout="constrained")
    FigureCanvasAgg(figure)
    axes = figure.subplots(len(heights), columns, height_ratios=heights, squeeze=False)
    yield figure, list(axes.ravel())
    lines = sum(max(lines_in(axis.get_title()) + lines_in(axis.get_xlabel()) for axis in row) for row in axes)
    figure.set_figheight(sum(heights) + LINE * lines + _add_legend(figure, axes.ravel()))


def _add_legend(figure: Figure, axes: Iterable[Axes]) -> float:
    """Add it, in as many columns as fit. Gives its height."""
    entries = {key: entry for axis in axes for key, entry in getattr(axis, "entries", {}).items()}
    if not entries:
        return 0.0
    room = figure.get_figwidth() - 0.15
    ordered = sorted(entries.items(), key=lambda pair: pair[0][0])
    texts = [wrapped(text, room - _KEY, SMALL) for (_, text), _ in ordered]
    columns = next(split for split in _splits(texts) if len(split) == 1 or sum(map(_width, split)) <= room)
    handles = [handle for _, handle in ordered]
    legend = figure.legend(
        handles, ["x"] * len(texts), loc="outside lower center", ncols=len(columns), handlelength=2.6, columnspacing=1.4
    )
    for shown, text in zip(legend.get_texts(), texts, strict=True):  # matplotlib would drop one that starts with _
        shown.set_text(text)
    return 0.12 + 0.18 * max(sum(map(lines_in, column)) for column in columns)


def _splits(texts: list[str]) -> Iterator[list[list[str]]]:
    """List the ways in which a legend would fill its columns, with the most of those first."""
    for count in range(min(len(texts), 5), 0, -1):
        size, longer = divmod(len(texts), count)
        edges = [column * size + min(column, longer) for column in range(count + 1)]
        yield [texts[start:stop] for start, stop in pairwise(edges)]


def _width(texts: list[str]) -> float:
    return _KEY + max(width_of(text, SMALL) for text in texts)


def label(axis: Axes, text: str, handle: Any, place: float = math.inf) -> None:
    """Put this in the figure's legend, which is in the order of `place`."""
    vars(axis).setdefault("entries", {})[place, text] = handle


def is_logarithmic(values: Sequence[float]) -> bool:
    """Say whether the values are more evenly spaced on a log scale."""
    ordered = sorted(set(values))
    if len(ordered) < 3 or ordered[0] <= 0:
        return False
    return ordered[-1] >= 20 * ordered[0] and ordered[len(ordered) // 2] < 0.35 * ordered[-1]
