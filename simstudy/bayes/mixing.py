"""The two fits whose weights are free: the NPMLE of Kiefer and Wolfowitz, and the scale mixture of normals."""

import numpy as np

from simstudy import kernels
from simstudy.arrays import Array
from simstudy.bayes.fit import Fits, Mixtures
from simstudy.bayes.sample import POOLED_ABOVE, Samples

MOST_GAP = 1e-6
_NO_GUESS = np.empty((3, 0))


def npmle(x: Array, se: Array) -> Fits:
    """Fit each row's prior of greatest likelihood among all. It is discrete, and its atoms are not held to a grid."""
    if len(x) > 1 or x.size <= POOLED_ABOVE or se.min() == se.max():
        return _fit(Samples.of(x, se, exact=True), is_npmle=True)
    pooled = _fit(Samples.of(x, se), is_npmle=True)  # which leaves few steps to take on all the values
    guess = _NO_GUESS if pooled.failures or pooled.mixtures is None else pooled.mixtures.table
    return _fit(Samples.of(x, se, exact=True), is_npmle=True, guess=guess)


def scale_mixture(x: Array, se: Array) -> Fits:
    """Fit an atom at zero and normals centred there, with sds from se / 10 to twice the largest |x|."""
    return _fit(Samples.of(x, se, exact=True), is_npmle=False)


def _fit(samples: Samples, is_npmle: bool, guess: Array = _NO_GUESS) -> Fits:
    table, offsets, gaps = kernels.mixing.fit_rows(*samples.in_order(), is_npmle, guess)
    mixtures = Mixtures(table, offsets)
    failures = {row: _cause(gaps[row]) for row in np.flatnonzero(~(gaps <= MOST_GAP)).tolist()}
    return Fits(len(gaps), mixtures.prior, mixtures, failures, gaps)


def _cause(gap: float) -> str:
    if np.isnan(gap):
        most = kernels.mixing.MOST_ATOMS
        return f"the values spread over so many standard errors that the NPMLE needs more than {most} atoms"
    return f"the fit did not converge: its optimality gap is {gap:.2g}"
