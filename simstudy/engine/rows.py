"""Whether a function that takes a block treats each row apart from the others."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from simstudy.arrays import Array
from simstudy.estimators.given import NOTHING_MORE, Given
from simstudy.numerics.ranks import share_between

Apply = Callable[[Array, Array, int, Given], Array | None]  # x, sigma, a seed and covariates -> estimates, or None
MIXED = (
    "its rows are not independent: one data set's estimate depends on the others in the block. Give each sum or mean "
    "its axis, as in x.mean(axis=1, keepdims=True); take n from x.shape[1]; and make each row's random draws apart"
)
_TOLERANCE = 0.05  # in sigmas. An iterative fit may run on until the whole block has converged
_SEEDS = 28  # by chance, a random function's estimates move the same way in all of them once in 1e8 times
_COPIES = 16  # of one row, under as many seeds
_SHARED = 0.35  # of the variance of their ranks lies between seeds. By chance that happens under once in 1e6 times


class _Block(NamedTuple):
    """Rows of data, and where the rows that are compared stand among them."""

    x: Array
    sigma: Array
    compared: list[int]
    covariates: Given = NOTHING_MORE

    def pick(self, rows: list[int], compared: list[int]) -> "_Block":
        """Give a copy of some rows, going round again where there are too few."""
        chosen = np.array(rows) % len(self.x)
        sigma = self.sigma[chosen] if len(self.sigma) > 1 else self.sigma
        return _Block(self.x[chosen], sigma, compared, self.covariates.pick(chosen))

    def estimates(self, apply: Apply, seed: int) -> Array | None:
        return apply(self.x.copy(), self.sigma, seed, self.covariates)


def depends_on_place(apply: Apply, x: Array, sigma: Array, covariates: Given = NOTHING_MORE) -> bool:
    """Say whether some rows on which the function has worked get other estimates when the block is rearranged.

    `sigma` has one row, or one for each row of x.
    """
    given = _Block(x, sigma, [], covariates)
    # It has worked on these rows all together, so failing on fewer of them is a dependence too.
    if _differ(apply, given.pick([1, 0], [1, 0]), given.pick([0, 2, 3, 1], [0, 3]), if_it_fails=True):
        return True
    beside_larger = given.pick([0, 1], [0])
    beside_larger.x[1] += np.copysign(3 * sigma.mean(), beside_larger.x[1])
    return _differ(apply, given.pick([0, 1], [0]), beside_larger, if_it_fails=False)


def depends_on_company(apply: Apply, n: int, sigma: Array, is_random: bool) -> bool:
    """Say whether a row's estimate depends on the other rows, or on their number, or shares a random draw with them."""
    x = sigma.mean() * (1 + np.random.default_rng(0).standard_normal((5, n)))
    given = _Block(x, sigma, [])
    if _differ(apply, _in_company(given, 0.1, 0.0), _in_company(given, 4.0, 5.0), if_it_fails=False):
        return True
    graded = _graded(given)
    if _differ(apply, graded, graded.pick(3 * graded.compared, graded.compared), if_it_fails=False):
        return True
    return is_random and n <= 2**15 and _shares_draws(apply, given.pick([0] * _COPIES, []))


def _in_company(given: _Block, factor: float, shift: float) -> _Block:
    """Give a row as drawn and a loud one, which a threshold does not flatten, among rows changed by so much."""
    block = given.pick([2, 1, 3, 0, 4], [3, 1])
    sd = given.sigma.mean()
    block.x[1] = 3 * block.x[1] + sd
    block.x[::2] = factor * block.x[::2] + shift * sd
    if len(block.sigma) > 1:
        block.sigma[::2] *= math.sqrt(factor)
    return block


def _graded(given: _Block) -> _Block:
    """Give rows of noise at several scales, with enough values that some lie near any usual threshold."""
    n = given.x.shape[1]
    rows = list(range(min(max(160 // n, 2), 16)))
    block = given.pick(rows, rows)
    noise = np.random.default_rng(0).standard_normal(block.x.shape)
    block.x[:] = given.sigma.mean() * np.geomspace(1.5, 4, len(rows))[:, None] * noise
    return block


def _shares_draws(apply: Apply, copies: _Block) -> bool:
    """Say whether copies of one row get estimates that are more alike under one seed than under several."""
    direction = np.random.default_rng(0).standard_normal(copies.x.shape[1])
    estimates = []
    for seed in range(_COPIES):
        found = copies.estimates(apply, seed)
        if found is None:
            return False
        estimates.append(np.sum(found * direction, axis=1))
    return share_between(np.array(estimates)) > _SHARED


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
            found = blocks[side].estimates(apply, seed)
            if found is None:
                return if_it_fails
            estimates[side] = found[blocks[side].compared]
        moves.append(estimates[1] - estimates[0])
        if np.abs(moves[-1]).max() <= tolerance or np.sum(moves[-1] * moves[0]) <= 0:
            return False
    return True
