"""The two fits whose weights are free: the NPMLE of Kiefer and Wolfowitz, and the scale mixture of normals."""

import math
from itertools import pairwise

import numpy as np

from simstudy import kernels
from simstudy.arrays import Array
from simstudy.bayes.fit import FitError, PriorFit
from simstudy.bayes.priors import NormalMixture
from simstudy.bayes.sample import condense

TOLERANCE = 2e-7  # on the condensed data, which leaves room for a gap of 1e-6 on the data themselves
MOST_ATOMS = 2000


def npmle(x: Array, se: Array) -> PriorFit:
    """The prior of greatest likelihood among all priors. It is discrete, and its atoms are not held to a grid."""
    rows, unit = _sorted_rows(x, se)
    # Data that no atom could explain together are fitted apart.
    breaks = np.flatnonzero(np.diff(rows[0]) > 2 * kernels.mixing.REACH * rows[1].max()) + 1
    parts, gap = [], 0.0
    for start, stop in pairwise([0, *breaks, rows.shape[1]]):
        piece = rows[:, start:stop]
        atoms, piece_gap = _maximise(piece, *_atoms(piece), movable=True)
        atoms[2] *= piece[2].sum() / x.size
        parts.append(atoms)
        gap = max(gap, piece_gap)
    return _result(np.concatenate(parts, axis=1), unit, x, se, gap)


def scale_mixture(x: Array, se: Array) -> PriorFit:
    """An atom at zero and normals centred there, with sds a factor 2^(1/4) apart from se / 10 to twice the largest
    |x|."""
    rows, unit = _sorted_rows(x, se)
    widest = 2 * math.sqrt(max(np.max(rows[0] ** 2 - rows[1] ** 2), 0.16))
    steps = math.ceil(4 * math.log2(10 * widest))
    variances = np.append(0.0, widest**2 * 2 ** (np.arange(-steps, 1) / 2))
    grid = np.array([np.zeros(variances.size), variances])
    first = grid[:, np.unique(np.r_[0, variances.size - 1 : 0 : -4])]
    components, gap = _maximise(
        rows, np.vstack([first, np.full(first.shape[1], 1 / first.shape[1])]), grid, movable=False
    )
    return _result(components, unit, x, se, gap)


def _sorted_rows(x: Array, se: Array) -> tuple[Array, float]:
    """The rows x, se and count, in units of the smallest se."""
    sample, unit = condense(x, se, exact=True), float(se.min())
    return np.array([sample.x / unit, sample.se / unit, sample.counts])[:, np.argsort(sample.x)], unit


def _atoms(rows: Array) -> tuple[Array, Array]:
    """Atoms to start from, and the grid on which to look for better ones.

    Every useful atom is within one se of an observation, so the grid covers only that, in steps of at most se / 5.
    """
    x, se, counts = rows
    spacing = 2 ** np.floor(np.log2(se))
    places, slots = np.unique(np.round(x / (2 * spacing)) * 2 * spacing, return_inverse=True)
    if places.size > MOST_ATOMS:
        raise FitError(
            f"the values spread over so many standard errors that the NPMLE needs more than {MOST_ATOMS} atoms"
        )
    near = [
        step * (np.unique(np.round(x[spacing == step] / step))[:, None] * 5 + np.arange(-reach, reach + 1)).ravel()
        for step in np.unique(spacing)
        for reach in [math.ceil(5 * (se[spacing == step].max() / step + 0.5))]
    ]
    grid = np.unique(np.concatenate(near)) / 5
    weights = np.bincount(slots, counts) / counts.sum()
    return np.array([places, np.zeros(places.size), weights]), np.array([grid, np.zeros(grid.size)])


def _maximise(rows: Array, start: Array, grid: Array, movable: bool) -> tuple[Array, float]:
    size, tile = rows.shape[1], kernels.mixing.TILE
    data = np.empty((3, size + -size % tile))
    data[:, :size] = rows[0], 1 / rows[1], rows[2] / rows[2].sum()
    data[:2, size:], data[2, size:] = data[:2, size - 1 : size], 0.0
    return kernels.mixing.maximise(data, np.ascontiguousarray(start), grid, movable, TOLERANCE)


def _result(components: Array, unit: float, x: Array, se: Array, gap: float) -> PriorFit:
    if not gap <= 1e-6:
        raise FitError(f"the fit did not converge: its optimality gap is {gap:.2g}")
    means, variances, weights = components
    return PriorFit(NormalMixture.of(weights, means * unit, variances * unit**2), x, se, gap)
