"""Whether a function that takes a block treats each row apart from the others."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from simstudy.arrays import Array

Apply = Callable[[Array, Array, int], Array | None]  # from x, sigma and a seed to the estimates; None if it failed
MIXED = (
    "its rows are not independent: one data set's estimate depends on the others in the block. "
    "Give each sum, mean or sort its axis, as in x.mean(axis=1, keepdims=True)"
)
_TOLERANCE = 1e-3  # in sigmas. An iterative fit may stop when the whole block has converged
_SEEDS = 28  # by chance, a random function's estimates move the same way in all of them once in 1e8 times


class _Block(NamedTuple):
    """Rows of data, and where the rows that are compared stand among them."""

    x: Array
    sigma: Array
    compared: list[int]


def mixes_rows(apply: Apply, x: Array, sigma: Array) -> bool:
    """Say whether a row's estimate changes with its company, or with its place. The function must work on this x.

    `sigma` has one row, or one for each row of x.
    """

    def block(rows: list[int], compared: list[int]) -> _Block:
        chosen = np.array(rows) % len(x)
        return _Block(x[chosen], sigma[chosen] if len(sigma) > 1 else sigma, compared)

    def in_company(factor: float, shift: float) -> _Block:
        """Give a row as drawn and a loud one, which a threshold does not flatten, among rows changed by so much."""
        found = block([2, 1, 3, 0, 4], [3, 1])
        found.x[1] = 3 * found.x[1] + sigma.mean()
        found.x[::2] = factor * found.x[::2] + shift * sigma.mean()
        if len(found.sigma) > 1:
            found.sigma[::2] *= math.sqrt(factor)
        return found

    # It has worked on these rows all together, so failing on fewer of them is a dependence too.
    if _differ(apply, block([1, 0], [1, 0]), block([0, 2, 3, 1], [0, 3]), if_it_fails=True):
        return True
    return _differ(apply, in_company(0.1, 0.0), in_company(4.0, 5.0), if_it_fails=False)


def _differ(apply: Apply, first: _Block, second: _Block, if_it_fails: bool) -> bool:
    """Say whether the compared rows' estimates move between two blocks, and move the same way under every seed.

    A random function's draws may fall on other rows in the second block, but that moves the estimates either way.
    """
    tolerance = _TOLERANCE * first.sigma.mean() + 1e-5 * np.abs(first.x).max()
    blocks = first, second
    moves: list[Array] = []
    for seed in range(_SEEDS):
        estimates = {}
        for side in (seed % 2, 1 - seed % 2):  # in turn, so that a function that keeps state drifts both ways
            found = apply(blocks[side].x.copy(), blocks[side].sigma, seed)
            if found is None:
                return if_it_fails
            estimates[side] = found[blocks[side].compared]
        moves.append(estimates[1] - estimates[0])
        if np.abs(moves[-1]).max() <= tolerance or np.sum(moves[-1] * moves[0]) <= 0:
            return False
    return True
