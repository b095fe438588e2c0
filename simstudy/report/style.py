"""The look of every figure. Series differ in marker and dash as well as in colour, so that none needs colour vision."""

import io
import math
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font

from simstudy.errors import InputError, unknown

COLOURS = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#000000",
    "#7F3C8D",
    "#8C6D31",
    "#777777",
)  # mostly Okabe and Ito's
MARKERS = "os^DvPX<>*"
DASHES = ("-", (0, (5, 1.5)), (0, (4, 1.2, 1, 1.2)), (0, (2.5, 1)))
GREY = "#555555"
MOST_PANELS = 12
_STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.linewidth": 1.1,
    "text.usetex": False,
}


class NotebookFigure(Figure):
    """Shows itself in a notebook without pyplot."""

    def _repr_png_(self) -> bytes:
        return render(self, "png", 110)


def render(figure: Figure, kind: str, dpi: int = 180) -> bytes:
    buffer = io.BytesIO()
    with matplotlib.rc_context({"pdf.fonttype": 42}):  # journals refuse Type 3 fonts
        figure.savefig(
            buffer, format=kind, dpi=dpi, metadata={"CreationDate": None} if kind == "pdf" else {"Software": None}
        )
    return buffer.getvalue()


@dataclass(frozen=True)
class Chart:
    """A figure that is drawn only when it is wanted."""

    name: str
    caption: str
    make: Callable[[], Figure]

    def draw(self) -> Figure:
        with matplotlib.rc_context(_STYLE):
            return self.make()


def draw_named(charts: Iterable[Chart], name: str | None) -> Figure:
    """The chart of this name, or else the first."""
    found = {chart.name: chart for chart in charts}
    if not found:
        raise InputError("there is nothing to draw")
    name = next(iter(found)) if name is None else name
    if name not in found:
        raise InputError(unknown("figure", name, found))
    return found[name].draw()


def literal(text: object, width: int = 35) -> str:
    """A user's text, wrapped, and never read as mathematics."""
    return "\n".join(textwrap.wrap(str(text), width, max_lines=3, placeholder="...")).replace("$", r"\$")


def is_drawable(text: str) -> bool:
    """Say whether the font has all its letters."""
    font = get_font(findfont(FontProperties()))
    return all(font.get_char_index(ord(letter)) for letter in text if not letter.isspace())


def series(index: int, **changes: Any) -> dict[str, Any]:
    return {
        "color": COLOURS[index % len(COLOURS)],
        "marker": MARKERS[index % len(MARKERS)],
        "linestyle": DASHES[index % len(DASHES)],
        **changes,
    }


@contextmanager
def panels(count: int, height: float = 2.7) -> Iterator[tuple[Figure, list[Axes]]]:
    """A grid of axes, with one legend below for whatever they label."""
    columns = 2 if count == 4 else min(count, 3)
    rows = math.ceil(count / columns)
    figure = _blank({1: 6.0, 2: 7.5, 3: 9.0}[columns], rows * height + (1.1 if count == 1 else 0.6))
    axes = [figure.add_subplot(rows, columns, k + 1) for k in range(count)]
    yield figure, axes
    _add_legend(figure, axes)


@contextmanager
def stacked(heights: Sequence[float]) -> Iterator[tuple[Figure, list[Axes]]]:
    """A column of axes of these heights in inches, with one legend below."""
    figure = _blank(6.0, sum(heights) + 0.5)
    axes = list(figure.subplots(len(heights), height_ratios=heights, squeeze=False)[:, 0])
    yield figure, axes
    _add_legend(figure, axes)


def _blank(width: float, height: float) -> Figure:
    figure = NotebookFigure(figsize=(width, height), layout="constrained")
    FigureCanvasAgg(figure)
    return figure


def _add_legend(figure: Figure, axes: list[Axes]) -> None:
    entries = {label: handle for axis in axes for label, handle in getattr(axis, "entries", {}).items()}
    if entries:
        widest = max(len(line) for label in entries for line in label.splitlines() or [""])
        across = max(1, min(len(entries), int(figure.get_figwidth() / (0.65 + 0.055 * widest))))
        figure.set_figheight(figure.get_figheight() + 0.2 * (math.ceil(len(entries) / across) - 1))
        legend = figure.legend(
            list(entries.values()), ["x"] * len(entries), loc="outside lower center", ncols=across, handlelength=3
        )
        for text, label in zip(
            legend.get_texts(), entries, strict=True
        ):  # matplotlib would drop a label that starts with _
            text.set_text(label)


def label(axis: Axes, text: str, handle: Any) -> None:
    """Put this in the figure's legend."""
    vars(axis).setdefault("entries", {})[text] = handle


def spread(items: Sequence[Any], most: int = MOST_PANELS) -> list[Any]:
    """At most so many, evenly spaced."""
    return list(items) if len(items) <= most else [items[round(k * (len(items) - 1) / (most - 1))] for k in range(most)]


def is_logarithmic(values: Sequence[float]) -> bool:
    """Whether the values are more evenly spaced on a log scale."""
    ordered = sorted(set(values))
    return (
        len(ordered) > 2
        and ordered[0] > 0
        and ordered[-1] > 20 * ordered[0]
        and ordered[len(ordered) // 2] < 0.35 * ordered[-1]
    )
