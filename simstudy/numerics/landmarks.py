"""Finding where a function of S is irregular: its jumps, its poles and its steep steps.

Quadrature must put an edge at each, or it may pass over a narrow window. A simulation may never meet them at all.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from simstudy.arrays import Array

Function = Callable[[Array], Array]
WIDTHS = np.geomspace(1e-10, 0.1, 19)  # relative distances from a landmark, two to a decade
_NEAR, _WIDE = 4, 6  # the positions of 1e-8 and 1e-7 among them
_MOST = 32  # places are followed up from one scan
_STEEP = 5.0  # the least |S g'(S)| of a steep step. James-Stein's positive part has at most 1
_PARTS = np.linspace(0, 1, 17)
_ROUNDS = 11  # of zooming, each by a factor of 8 or 16


@dataclass(frozen=True, eq=False)
class Landmark:
    """A place where the function jumps, is unbounded, or changes far faster than S does."""

    at: float
    changes: Array  # the size of the function's change across it, from each of the WIDTHS on either side
    is_jump: bool
    power: float  # near it the function grows as the distance to minus this power; 0 if it is bounded

    @property
    def steepness(self) -> float:
        """The greatest change for each unit of log S."""
        return float(np.max(self.changes / (2 * WIDTHS)))


def find(function: Function, n: int, hints: Array | None) -> tuple[Landmark, ...]:
    """Find the landmarks of a function of S in n dimensions, by scanning it and by trying each of the hints.

    With no hints it is a black box, and the scan is longer.
    """
    with np.errstate(all="ignore"):
        brackets = np.concatenate([_roughest(function, grid) for grid in _grids(n, hints is None)])
        places = np.sort(np.concatenate([_zoom(function, brackets), [] if hints is None else hints]))
        is_new = np.diff(places, prepend=0.0) > 1e-9 * places
        return tuple(_describe(function, places[is_new]))


def zeros(parts: Function, n: int) -> Array:
    """Find the values of S at which any of several functions changes sign. `parts` gives a row for each."""
    grid = np.concatenate([np.geomspace(1e-6, 1e6 * n, 400), np.geomspace(2e6 * n, 1e24, 40)])
    with np.errstate(all="ignore"):
        grid = np.union1d(grid, _turns(parts, grid))
        is_positive = parts(grid) > 0
        rows, cells = (found[: 2 * _MOST] for found in np.nonzero(np.diff(is_positive, axis=1)))
        each = np.arange(rows.size)
        brackets = np.column_stack([grid[cells], grid[cells + 1]])
        for _ in range(_ROUNDS if rows.size else 0):
            points = _subdivide(brackets)
            is_positive = parts(points.ravel()).reshape(-1, *points.shape)[rows, each] > 0
            cells = np.diff(is_positive, axis=1).argmax(axis=1)
            brackets = np.column_stack([points[each, cells], points[each, cells + 1]])
    return np.asarray(brackets.mean(axis=1))


def _turns(parts: Function, grid: Array) -> Array:
    """Find where any of the functions comes nearest to 0 and turns back. It may cross twice between two points."""
    sizes = np.abs(parts(grid))
    is_dip = (sizes[:, 1:-1] <= sizes[:, :-2]) & (sizes[:, 1:-1] <= sizes[:, 2:])
    is_dip &= sizes[:, 1:-1] < 0.999 * np.maximum(sizes[:, :-2], sizes[:, 2:])
    rows, cells = (found[: 2 * _MOST] for found in np.nonzero(is_dip & (sizes[:, 1:-1] > 0)))
    each = np.arange(rows.size)
    signs = np.sign(parts(grid[cells + 1])[rows, each])[:, None]
    brackets = np.column_stack([grid[cells], grid[cells + 2]])
    for _ in range(_ROUNDS if rows.size else 0):
        points = _subdivide(brackets)
        values = signs * parts(points.ravel()).reshape(-1, *points.shape)[rows, each]
        lowest = values[:, 1:-1].argmin(axis=1)
        brackets = np.column_stack([points[each, lowest], points[each, lowest + 2]])
    return np.asarray(brackets.mean(axis=1))


def _grids(n: int, is_black_box: bool) -> list[Array]:
    """Give a grid over all scales, and a finer one over the lengths that x usually has."""
    reach, count = (400, 2**17) if is_black_box else (40, 2**13)
    lengths = np.linspace(max(math.sqrt(n) - 6, 0.05), math.sqrt(n) + reach, count)
    return [np.exp(np.linspace(math.log(1e-6), math.log(1e6 * n), 4096)), lengths * lengths]


def _subdivide(brackets: Array) -> Array:
    return np.asarray(brackets[:, :1] + np.diff(brackets, axis=1) * _PARTS)


def _roughest(function: Function, grid: Array) -> Array:
    """Give the intervals around the highest peaks of the second difference, one in each row."""
    values = function(grid)
    bend = np.abs(np.diff(values, 2)) / (np.abs(values[1:-1]) + 1e-3)
    is_peak = (bend[1:-1] > bend[:-2]) & (bend[1:-1] >= bend[2:])
    stands_out = bend[1:-1] > 1e-9 + 1.01 * np.minimum(bend[:-2], bend[2:])
    peaks = 1 + np.flatnonzero(is_peak & stands_out)
    highest = peaks[np.argsort(-bend[peaks])[:_MOST]]
    return np.column_stack([grid[highest - 1], grid[highest + 3]])


def _zoom(function: Function, brackets: Array) -> Array:
    """Narrow each interval to the point at which the function bends most."""
    each = np.arange(len(brackets))
    for _ in range(_ROUNDS if len(brackets) else 0):
        points = _subdivide(brackets)
        values = function(points.ravel()).reshape(points.shape)
        bend = np.abs(np.diff(values, 2, axis=1))
        sharpest = bend.argmax(axis=1)  # NaN counts as the greatest, and is next to the point that is undefined
        brackets = np.column_stack([points[each, sharpest], points[each, sharpest + 2]])
    return np.asarray(brackets.mean(axis=1))


def _describe(function: Function, places: Array) -> list[Landmark]:
    """Keep the places that are landmarks, judged by the function's values on both sides of each."""
    if not places.size:
        return []
    points = places[:, None, None] * (1 + np.array([-WIDTHS, WIDTHS]))
    found = []
    for at, (below, above) in zip(places, function(points.ravel()).reshape(points.shape), strict=True):
        sizes = np.maximum(np.abs(below), np.abs(above))
        if not np.isfinite(sizes[_NEAR]):  # the edge of a region in which it overflows or is undefined
            continue
        changes = np.nan_to_num(np.abs(above - below), posinf=0.0)
        is_pole = sizes[0] > 2 * np.fmax.reduce(sizes[_WIDE:-4]) and sizes[0] > sizes[_NEAR] > 0
        power = round(math.log10(sizes[0] / sizes[_NEAR]) / 2, 2) if is_pole else 0.0
        is_jump = not power and changes[0] > 1e-5 * (sizes[0] + 1e-3) and changes[0] > 0.9 * changes[1]
        is_steep = np.any(changes / (2 * WIDTHS) > _STEEP * np.maximum(sizes, 1.0))
        if power or is_jump or is_steep:
            found.append(Landmark(float(at), changes, bool(is_jump), power))
    return found
