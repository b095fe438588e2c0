"""What the shape of the values says of them: that they were selected or folded, are counts, or lie far from 0."""

import numpy as np
import scipy

from simstudy.analysis.kinds import INSIST
from simstudy.analysis.origin import Origin, Role
from simstudy.arrays import Array, Mask

_FEWEST = 15  # values, for an edge to be told from chance
_EDGE_CHANCE = 1e-4
_CUTS = (1.2, 8.0)  # the |z| at which a table may have been cut: from p < 0.2 to beyond a genome-wide threshold
_GAP = 20.0  # between a standard error that only stands for "unknown", and the real ones
_FEW_EVENTS = 10


def check_whole(z: Array, has_se: bool, is_signed: bool, origin: Origin) -> None:
    """Raise an InputError if the z-values end at an edge, which noise would have blurred."""
    sizes = np.sort(np.abs(z))
    if sizes.size < _FEWEST or not _has_low_edge(sizes):
        return
    if _CUTS[0] < sizes[0] < _CUTS[1]:
        cause = f"no value is within {sizes[0]:.3g} standard errors of no effect, and many lie just beyond"
        advice = (
            "It seems that only the significant rows were kept, and then noise looks like signal. Give all the rows"
        )
        raise origin.refusal(Role.X, f"{cause}. {advice}" + (f". {INSIST}" if is_signed else ""))
    is_one_sided = z.min() >= 0 or z.max() <= 0
    if is_signed and is_one_sided and sizes[0] < _CUTS[0] and (np.median(sizes) < 2 or not has_se):
        cause = "the values all have one sign, though many lie near 0, where noise would give both"
        advice = "They seem to be folded (absolute values), or selected by sign. Give all the rows, with their signs"
        raise origin.refusal(Role.X, f"{cause}. {advice}, or their p-values with --kind p. {INSIST}")


def _has_low_edge(ordered: Array) -> bool:
    """Say whether the least values crowd together, and the greatest do not.

    Values with noise of sd 1 thin out at least as slowly as one normal does. Given the value with a share q below it,
    each of those lies within d of it with a chance of at most 1 - Phi(z_q - d) / q.
    """
    middle = np.median(ordered)
    if not ordered[-1] - middle > 1.5 * (middle - ordered[0]):
        return False
    below = np.unique((ordered.size * np.array([0.02, 0.1, 0.3, 0.5, 0.7])).astype(np.int64).clip(10))
    shares = (below + 1) / (ordered.size + 1)
    distances = ordered[below] - ordered[0] + _rounding(ordered)
    chances = 1 - scipy.special.ndtr(scipy.special.ndtri(shares) - distances) / shares
    return bool(np.min(np.maximum(chances, 0.0) ** below) < _EDGE_CHANCE)


def _rounding(ordered: Array) -> float:
    """Give the step to which tied values seem to be rounded, since that alone makes them crowd."""
    steps = np.diff(ordered)
    return float(steps[steps > 0].min()) if (steps == 0).any() else 0.0


def stands_for_unknown(x: Array, se: Array) -> Mask:
    """Find the rows whose huge standard error only says that nothing is known, as 0 +- 1000 does.

    They lie beyond a wide gap in the standard errors, and their values lack the noise that those would give.
    """
    ordered = np.sort(se)
    for last in np.flatnonzero(ordered[3:] >= _GAP * ordered[2:-1]) + 2:
        is_beyond = se > ordered[last]
        rest = x[~is_beyond]
        is_vague = ordered[last + 1] >= _GAP * rest.std()
        if is_vague and np.max(np.abs(x[is_beyond] - np.median(rest)) / se[is_beyond]) < 0.2:
            return np.asarray(is_beyond)
    return np.zeros(x.size, bool)


def lies_away_from_zero(z: Array) -> bool:
    """Say whether nearly all the values are on one side of 0, and most of them clearly."""
    if z.size < 3:
        return False
    turned = z * np.sign(np.median(z))
    return bool(np.mean(turned < 0) <= 0.02 and np.median(turned) > 2)


def events_in_rare_rates(x: Array, se: Array) -> float | None:
    """Give the median number of events, if these are counts or rates of which many rest on few.

    For a Poisson count, (x / se)^2 is the number of events. For a share, it is that over 1 - x.
    """
    if x.min() < 0:
        return None
    usable = (se > 0) & (x > 0)
    squares = (x[usable] / se[usable]) ** 2
    for whole in (np.inf, 1.0, 100.0):
        events = squares * (1 - x[usable] / whole)
        few = events[(events > 0.5) & (events < _FEW_EVENTS - 0.5)]
        is_whole = np.abs(few - np.round(few)) < 0.03 + 0.015 * few
        if few.size >= max(0.2 * events.size, 6) and is_whole.mean() >= 0.9:
            return float(np.median(np.append(np.round(events), np.zeros(np.count_nonzero(x == 0)))))
    return None
