"""Searching a black-box rule for the places where its estimate jumps."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from simstudy.arrays import Array

LEAST = 0.01  # in sigmas: a smaller jump may be a solver's tolerance
_POINTS = 160  # along each path
_HALVINGS = 40


class Jump(NamedTuple):
    at: Array
    size: float


def find_jumps(estimate: Callable[[Array], Array], n: int, sigma: float) -> list[Jump]:
    """Find the largest jump along each of several paths, with the largest first."""
    cells = [_roughest_cell(estimate, path) for path in _paths(n, sigma)]
    low, high = np.transpose(cells, (1, 0, 2))
    below = estimate(low)
    above = estimate(high)
    for _ in range(_HALVINGS):  # keep the half in which the estimate changes more; only a jump survives
        middle = (low + high) / 2
        between = estimate(middle)
        is_first = (np.linalg.norm(between - below, axis=1) > np.linalg.norm(above - between, axis=1))[:, None]
        low = np.where(is_first, low, middle)
        below = np.where(is_first, below, between)
        high = np.where(is_first, middle, high)
        above = np.where(is_first, between, above)
    sizes = np.linalg.norm(above - below, axis=1)
    jumps = [Jump(at, float(size)) for at, size in zip(low, sizes, strict=True) if size > LEAST * sigma]
    return sorted(jumps, key=lambda jump: -jump.size)


def means_near(jump: Jump, sigma: float) -> list[Array]:
    """Give means from which the data often cross the jump: its own place, and that whose data have its length."""
    square = float(jump.at @ jump.at)
    return [jump.at, jump.at * math.sqrt(max(1 - jump.at.size * sigma**2 / square, 0.0))]


def _paths(n: int, sigma: float) -> list[Array]:
    """Give rays from the origin, a spike that grows out of noise, and a common shift of noise."""
    rng = np.random.default_rng(1)
    sizes = np.geomspace(0.01, 100, _POINTS)[:, None]
    noise = rng.standard_normal((5, n))
    spike = np.eye(1, n, n // 2) * math.sqrt(n)
    paths = [sizes * noise[0], sizes * noise[1], noise[2] + sizes * spike, noise[3] - sizes * spike, noise[4] + sizes]
    return [sigma * path for path in paths]


def _roughest_cell(estimate: Callable[[Array], Array], path: Array) -> Array:
    """Give the two neighbouring points between which the estimate departs most from its course on either side."""
    values = estimate(path)
    slopes = np.diff(values, axis=0) / np.linalg.norm(np.diff(path, axis=0), axis=1)[:, None]
    before = np.linalg.norm(slopes[1:-1] - slopes[:-2], axis=1)
    after = np.linalg.norm(slopes[1:-1] - slopes[2:], axis=1)
    outward = np.linalg.norm(slopes[2:] - slopes[:-2], axis=1)
    widths = np.linalg.norm(path[2:-1] - path[1:-2], axis=1)
    cell = 1 + int(np.nan_to_num((before + after - outward) * widths).argmax())
    return path[cell : cell + 2]
