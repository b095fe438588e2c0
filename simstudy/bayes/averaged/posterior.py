"""Each row's posterior, averaged over draws of the prior."""

from collections.abc import Callable, Iterator

import numpy as np

from simstudy import kernels
from simstudy.arrays import Array, Places
from simstudy.bayes.averaged.draws import PriorDraws
from simstudy.bayes.averaged.features import Traits
from simstudy.bayes.averaged.noise import as_normals, normals_in
from simstudy.bayes.posterior import PosteriorInParts, runs_of


class OverDraws(PosteriorInParts):
    """Each draw's posterior is normalised before the average is taken. To average the priors would count x twice."""

    def __init__(self, draws: PriorDraws, x: Array, traits: Traits) -> None:
        super().__init__(x, traits.se, float(np.max(np.abs(draws.tables[:, 1]) + draws.tables[:, 2])))
        self._draws = draws
        self._traits = traits
        self._flat = np.where(np.isinf(traits.se), 0.0, draws.outliers.density(self._x, self._se))

    def _parts(self, rows: slice) -> tuple[Array, Array]:
        """Give the parts of some rows, and their marginal densities."""
        x = self._x[rows]
        marginal = np.zeros(x.size)
        shifts, scales = self._draws.tilts(self._traits.pick(rows))
        data = kernels.posterior.Observed(x, *as_normals(self._se[rows], self._traits.df[rows]), self._flat[rows])
        return kernels.posterior.averaged_parts(self._draws.tables, shifts, scales, data, marginal), marginal

    def _slices(self) -> Iterator[slice]:
        return runs_of(self._x.size, self._draws.tables[:, 0].size * normals_in(self._traits.df))

    def _runs(self) -> Iterator[tuple[Places, Array]]:
        return ((rows, self._parts(rows)[0]) for rows in self._slices())

    def _moments(self) -> Array:
        found = np.empty((3, self._x.size))
        for rows in self._slices():
            parts, marginal = self._parts(rows)
            found[0, rows] = np.log(marginal)
            found[1:, rows] = kernels.parts.moments(parts)
        return found


class AveragedPosterior(OverDraws):
    """All but the interval comes from priors with an atom at 0. The interval comes from smooth ones.

    No one law for the weights gives both: with an atom, the intervals of small effects collapse onto it.
    """

    def __init__(self, sparse: PriorDraws, smooth: Callable[[], list[PriorDraws]], x: Array, traits: Traits) -> None:
        super().__init__(sparse, x, traits)
        self._smooth = smooth  # whose chains are run only if an interval is wanted

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """Give the hull of the smooth priors' equal-tailed intervals, stretched to agree with this posterior."""
        posteriors = [OverDraws(draws, self._given, self._traits) for draws in self._smooth()]
        lowers, uppers = zip(*(posterior.interval(level) for posterior in posteriors), strict=True)
        return self.stretched(np.min(lowers, axis=0), np.max(uppers, axis=0), level)

    def covers(self, mu: Array, level: float) -> Array:
        lower, upper = self.interval(level)
        return np.asarray((lower <= mu) & (mu <= upper))
