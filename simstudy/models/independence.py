"""Whether what a model draws for one repetition is new, and apart from what it draws for the others."""

from collections.abc import Callable

import numpy as np

from simstudy.arrays import Array
from simstudy.models.lots import Lot
from simstudy.numerics.ranks import rank_sum_score, share_between

Draw = Callable[[np.random.Generator, int], Lot]
_BLOCKS = 12  # that are drawn to see whether the rows of each are alike
_ALIKE = 62.0  # a chi-square on 11 degrees of freedom is beyond this four times in 1e9
_SINGLES = 20  # blocks of one row, that are drawn to see whether a row depends on how many others there are
_APART = 5.9  # a normal variable is as far out four times in 1e9
SHARED_DRAW = (
    "the rows of a block share a random draw, so they are not independent repetitions. Draw every random number "
    "with `rows` as its first axis"
)
MIXED = (
    "a row depends on the others in its block. Give each sum, mean or norm its axis, as in "
    "mu.mean(axis=1, keepdims=True)"
)
OWN_SEED = "it draws the same values every time. Draw from the parameter `rng`, and do not seed a generator of your own"


def fault_of_repetitions(lot: Lot) -> str:
    """Say what is wrong with a model that drew these one at a time, if anything is. Counts may agree by chance."""
    if lot.x is None or lot.failures or not np.any(lot.x % 1):
        return ""
    return OWN_SEED if (lot.x == lot.x[0]).all() else ""


def fault_of_blocks(draw: Draw, width: int) -> str:
    """Say what is wrong with a model that draws blocks, whose rows have this many numbers, if anything is."""
    rows = min(max(2**15 // width, 8), 64)
    blocks = _summaries_of(draw, _BLOCKS, rows)
    if blocks is None:
        return ""
    if (blocks == blocks[:, :1]).all() and (blocks != blocks[:, :, :1]).any():
        return OWN_SEED
    if any((groups.size - 1) * share_between(groups) > _ALIKE for groups in blocks):
        return SHARED_DRAW
    singles = _summaries_of(draw, _SINGLES, 1)
    if singles is None or len(singles) != len(blocks):
        return ""
    scores = [rank_sum_score(alone.ravel(), together.ravel()) for alone, together in zip(singles, blocks, strict=True)]
    return MIXED if np.abs(scores).max() > _APART else ""


def _summaries_of(draw: Draw, blocks: int, rows: int) -> Array | None:
    """Give an array by summary, block and row. None if the model fails, which the run will then report."""
    found = []
    for block in range(blocks):
        lot = draw(np.random.default_rng([block, rows]), rows)
        if lot.failures:
            return None
        found.append(_summaries(lot))
    if len({len(summaries) for summaries in found}) > 1:
        return None
    return np.swapaxes(found, 0, 1).astype(np.float32).astype(np.float64)  # rounding must not rank what is constant


def _summaries(lot: Lot) -> list[Array]:
    """Give for each row the first value, the mean, its size and the root mean square, of each thing that was drawn."""
    noise = None if lot.x is None else lot.x - lot.mu
    found: list[Array] = []
    for drawn in (lot.mu, lot.sigma, noise, *lot.covariates.each.values()):
        if drawn is not None and drawn.dtype.kind in "fiub" and drawn.size:
            values = drawn.reshape(len(drawn), -1).astype(np.float64, copy=False)
            sizes = np.sqrt(np.mean(values * values, axis=1))
            means = values.mean(axis=1)
            means[np.abs(means) < 1e-9 * sizes] = 0.0
            found += [values[:, 0].copy(), means, np.abs(means), sizes]
    return found
