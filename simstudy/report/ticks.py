"""Ticks whose labels are plain numbers, and as many as there is room for."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axis import Axis, XAxis
from matplotlib.ticker import FixedLocator, Formatter, Locator, LogLocator, MaxNLocator, NullFormatter

from simstudy.report.text import SMALL, width_of

_MINUS = "\N{MINUS SIGN}"
_MOST_OWN = 7  # values of a sweep, each of which may have a tick


class PlainLabels(Formatter):
    """Writes ticks in full, with no offset. On a linear axis they all have the same decimals."""

    def __init__(self, is_log: bool) -> None:
        self.is_log = is_log

    def __call__(self, value: float, position: Any = None) -> str:
        return self.format_ticks([value])[0]

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        largest = max(map(abs, values), default=0.0)
        exact = [float(f"{value:.12g}") if self.is_log or abs(value) > 1e-12 * largest else 0.0 for value in values]
        if self.is_log or not 1e-2 <= largest < 1e6:
            return [_alone(value).replace("-", _MINUS) for value in exact]
        decimals = max(len(np.format_float_positional(value).partition(".")[2]) for value in exact)
        return [f"{value:.{decimals}f}".replace("-", _MINUS) for value in exact]


def _alone(value: float) -> str:
    if not value or 1e-3 <= abs(value) < 1e6:
        return f"{value:.12g}"
    digits, power = f"{value:.9e}".split("e")
    return f"{float(digits):.10g}e{int(power)}"


def set_ticks(axis: Axis, inches: float, swept: Sequence[float] = ()) -> None:
    """Choose the ticks of an axis of this length, whose limits are set. `swept` are the values that it shows."""
    low, high = sorted(axis.get_view_interval())
    is_log = axis.get_scale() == "log"
    locators = list(_locators(is_log, high / low if low > 0 else np.inf, swept))
    axis.set_major_formatter(PlainLabels(is_log))
    axis.set_minor_formatter(NullFormatter())
    axis.set_major_locator(next((each for each in locators if _fits(axis, each, inches)), locators[-1]))


def _locators(is_log: bool, ratio: float, swept: Sequence[float]) -> Iterator[Locator]:
    """List the choices, with the most ticks first."""
    if 1 < len(swept) <= _MOST_OWN and all(float(f"{value:.4g}") == value for value in swept):
        yield FixedLocator(list(swept))
    if is_log and ratio > 5:
        yield from (LogLocator(subs=steps, numticks=30) for steps in ((1, 2, 5), (1, 3)) if ratio < 3000)
        yield from (LogLocator(numticks=count) for count in (12, 7, 5, 4, 3))
    is_whole = len(swept) > 1 and all(float(value).is_integer() for value in swept)
    for bins in (6, 5, 4, 3, 2, 1):
        yield MaxNLocator(bins, steps=[1, 2, 5, 10], integer=is_whole, min_n_ticks=min(bins, 2))


def _fits(axis: Axis, locator: Locator, inches: float) -> bool:
    low, high = sorted(axis.get_view_interval())
    ticks = np.array([tick for tick in locator.tick_values(low, high) if low <= tick <= high])
    if ticks.size < 2:
        return False
    scale = np.log if axis.get_scale() == "log" else np.asarray
    gaps = np.diff(scale(ticks)) / (scale(high) - scale(low)) * inches
    if not isinstance(axis, XAxis):
        return bool(gaps.min() > 0.2)
    widths = np.array([width_of(text, SMALL) for text in axis.get_major_formatter().format_ticks(ticks.tolist())])
    return bool(np.all(gaps > (widths[:-1] + widths[1:]) / 2 + 0.09))
