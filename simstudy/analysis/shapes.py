"""What the shape of the values says of them: that they were selected or folded, are counts, or lie far from 0."""

import numpy as np
import scipy

from simstudy.analysis.choices import Kind
from simstudy.analysis.kinds import INSIST, names_sd, names_size
from simstudy.analysis.origin import Origin, Role
from simstudy.arrays import Array, Mask

_FEWEST = 15  # values, for an edge to be told from chance
_EDGE_CHANCE = 1e-4
_CUTS = (1.2, 8.0)  # the |z| at which a table may have been cut: from p < 0.2 to beyond a genome-wide threshold
_GAP = 20.0  # between a standard error that only stands for "unknown", and the real ones
_FEW_EVENTS = 10


def check_whole(z: Array, has_se: bool, kind: Kind, origin: Origin) -> None:
    """Raise an InputError if the z-values end at an edge, which noise would have blurred."""
    sizes = _without_strays(np.sort(np.abs(z)))
    if sizes.size < _FEWEST or not _has_low_edge(sizes):
        return
    is_one_sided = z.min() >= 0 or z.max() <= 0
    insist = {"effect": f". {INSIST}", "ratio": ". To insist, give their logs, with --kind effect", "p": ""}[kind]
    # Means of positive values have a natural least z, which few of them come near.
    is_natural = has_se and is_one_sided and not _is_densest_at_edge(sizes)
    if _CUTS[0] < sizes[0] < _CUTS[1] and not is_natural:
        cause = f"hardly a value is within {sizes[0]:.3g} standard errors of no effect, and many lie just beyond"
        advice = "It seems that only the significant rows were kept, and then noise looks like signal"
        raise origin.refusal(Role.X, f"{cause}. {advice}. Give all the rows{insist}")
    if kind != "p" and is_one_sided and sizes[0] < _CUTS[0] and (np.median(sizes) < 2 or not has_se):
        cause = "the values all have one sign, though many lie near no effect, where noise would give both"
        advice = "They seem to be folded (absolute values), or selected by sign. Give all the rows, with their signs"
        raise origin.refusal(Role.X, f"{cause}. {advice}, or their p-values with --kind p{insist}")


def _without_strays(ordered: Array) -> Array:
    """Leave out a few least values that a gap parts from the rest, such as a reference row."""
    gaps = np.flatnonzero(np.diff(ordered[: max(4, ordered.size // 30)]) > 0.5)
    return ordered[gaps[-1] + 1 :] if gaps.size and _rounding(ordered) <= 0.5 else ordered


def _is_densest_at_edge(ordered: Array) -> bool:
    counts = np.searchsorted(ordered, ordered + 0.3) - np.arange(ordered.size)
    return bool(counts[0] >= 0.6 * counts.max())


def check_errors(x: Array, se: Array, origin: Origin) -> None:
    """Raise an InputError if the standard errors are plainly the sds or the sizes of the samples behind the values."""
    advice = f"The standard error of a mean is sd / sqrt(n), and that of a share p is sqrt(p (1 - p) / n). {INSIST}"
    headings = origin.table.names if origin.table else []
    is_too_even = varies_too_little(x, se)
    if names_sd(origin.heading(Role.SE)) and (is_too_even or any(map(names_size, headings))):
        raise origin.refusal(Role.SE, f"it seems to hold standard deviations, not standard errors. {advice}")
    if is_too_even and origin.heading(Role.SE) and np.ptp(se) > 0 and (se == np.round(se)).all():
        raise origin.refusal(Role.SE, f"it seems to hold sample sizes, not standard errors. {advice}")


def check_unit_errors(x: Array, origin: Origin) -> None:
    """Raise an InputError if a table's values have no standard errors, and 1 plainly will not do for them."""
    if origin.table and lies_away_from_zero(x) and np.median(np.abs(x)) > 10 and not 0.5 < x.std() < 8:
        cause = "these are no z-values, so they need their standard errors: pass --se-column"
        raise origin.refusal(Role.X, f"{cause}. If each of those is 1, pass --kind effect")


def varies_too_little(x: Array, se: Array) -> bool:
    """Say whether the values vary by far less than their noise alone would make them."""
    if x.size < 3:
        return False
    squares = np.sum(((x - np.average(x, weights=(se.min() / se) ** 2)) / se) ** 2)
    return bool(squares < 0.6 * x.size and scipy.special.chdtr(x.size - 1, squares) < 1e-3)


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
