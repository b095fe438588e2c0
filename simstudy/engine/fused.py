"""Simulating scenarios that differ only in their means: on one draw of the noise, in one compiled pass."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from simstudy import kernels
from simstudy.arrays import Array
from simstudy.engine import pilot
from simstudy.engine.job import Job, Unit
from simstudy.engine.joint import differences_of
from simstudy.engine.pilot import Reducer
from simstudy.engine.plan import plan_of
from simstudy.engine.quantities import NO_ROW, NOISE_ROW, Rows
from simstudy.engine.recipe import Recipe
from simstudy.engine.tally import Tally
from simstudy.estimators.base import RESIDUAL
from simstudy.estimators.draws import LANES, Draws, padded
from simstudy.estimators.forms import SphericalForm, ThresholdForm

_TILE_NUMBERS = 2**15  # of noise, which every mean then reads from the cache
_LEAST_TILE = 32  # repetitions
_MOST_TILE = 128


class FusedPass:
    """Jobs with one recipe. Only the first needs a plan."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self.plan = plan_of(jobs[0])
        assert self.plan.recipe is not None
        self.recipe = self.plan.recipe
        self.size = len(jobs)
        means = self.plan.sampler.arranged([job.scenario.fixed_means() for job in jobs])
        self.means = means._replace(mu=padded(means.mu), direction=padded(means.direction))
        self.reducer = Reducer.of(self.recipe.reductions, self.recipe.n * self.recipe.variance)
        distinct, common = _distinct_quantities(self.recipe)
        self.places = [distinct.index(rows) for rows in self.recipe.quantities]
        self.joint_places = [distinct.index(rows) for rows in self.recipe.joint]
        self.difference_places = [distinct.index(rows) for rows in differences_of(self.recipe.joint)]
        self.rules = _rules(self.recipe, self.reducer, distinct, common)
        self.tile = _tile_for(means.mu.shape[1])
        self.weights = self._pilot_weights()

    def tallies(self, unit: Unit) -> list[Tally]:
        """Give each job's tally of this unit."""
        start, stop = unit
        rows = self.plan.sampler.rows
        sums = self._empty_sums(self.weights, np.empty((0, 0)))
        for first in range(start, stop, rows):
            self._add(self.plan.key, first, min(rows, stop - first), first == start, sums)
        moments = kernels.sweep.moments(sums, stop - start, self.rules.common).reshape(self.size, -1, 4)
        joint = _joint_of(moments[:, self.joint_places], moments[:, self.difference_places])
        moments = np.ascontiguousarray(moments[:, self.places])
        worst = sums.worst.reshape(self.size, -1, 2)
        fallbacks = np.zeros(len(self.recipe.forms))
        is_whole = self.plan.ends_unit(stop)
        return [Tally(moments[k], fallbacks, worst[k], joint[k], is_whole=is_whole) for k in range(self.size)]

    def _pilot_weights(self) -> Array:
        if not self.recipe.reductions:
            return np.empty((0, 0))
        count = pilot.repetitions(self.recipe.width)
        scores = np.empty((self.size * self.recipe.height, count))
        sums = self._empty_sums(np.empty((0, 0)), scores)
        self._add(pilot.pilot_key(self.plan.key), 0, count, True, sums)
        return self.reducer.weights_from(scores, self.recipe.height)

    def _empty_sums(self, weights: Array, scores: Array) -> "kernels.sweep.Sums":
        quantities = len(self.rules.pairs)
        return kernels.sweep.Sums(
            shifts=np.zeros((self.size, quantities)),
            powers=padded(np.zeros((3 * self.size * quantities, LANES))),
            worst=np.full((self.size * len(self.recipe.forms), 2), -1.0),
            weights=weights,
            pilot=scores,
            scores=padded(np.zeros((self.recipe.height + 1, self.tile))),
            plane=padded(np.zeros((4, self.tile))),
        )

    def _add(self, key: int, first: int, count: int, is_first: bool, sums: "kernels.sweep.Sums") -> None:
        """Draw the first repetitions of one block, and add them."""
        sampler = self.plan.sampler
        draws = sampler.draw(key, first // sampler.rows, count)
        z, layout = _noise_of(draws)
        kernels.sweep.add_block(z, layout, count, first, is_first, self.rules, self.means, sums)


@lru_cache(maxsize=8)
def sweep_of(jobs: tuple[Job, ...]) -> FusedPass:
    return FusedPass(jobs)


def _joint_of(moments: Array, differences: Array) -> Array:
    """Give each scenario's means and sums of products, from the moments of some rows and of their differences."""
    squares = moments[:, :, 2]
    first, second = np.triu_indices(squares.shape[1], 1)
    products = (squares[:, :, None] + squares[:, None, :]) / 2
    products[:, first, second] -= differences[:, :, 2] / 2
    products[:, second, first] = products[:, first, second]
    return np.ascontiguousarray(np.concatenate([moments[:, None, :, 1], products], axis=1))


def _tile_for(width: int) -> int:
    """Give the repetitions in a tile, for means that are laid out in rows of this width."""
    fitting = _TILE_NUMBERS // max(width, 1)
    whole = fitting - fitting % _LEAST_TILE
    return min(max(whole, _LEAST_TILE), _MOST_TILE)


def _noise_of(draws: Draws) -> tuple[Array, int]:
    """Give the noise, and the kernel's name for its layout."""
    if draws.layout is None:
        return draws.plane.noise, kernels.sweep.PLANE
    if draws.layout.interleaved:
        return draws.layout.z, kernels.sweep.INTERLEAVED
    return draws.layout.z, kernels.sweep.ROWS


def _distinct_quantities(recipe: Recipe) -> tuple[list[Rows], int]:
    """List each quantity once. Those that do not depend on the mean come first, and are counted."""
    common_rows = {NO_ROW, NOISE_ROW, *(first + RESIDUAL for first, form in recipe.forms if form is None)}
    distinct = list(dict.fromkeys([*recipe.quantities, *differences_of(recipe.joint)]))
    common = [rows for rows in distinct if common_rows.issuperset(rows)]
    return common + [rows for rows in distinct if rows not in common], len(common)


def _rules(recipe: Recipe, reducer: Reducer, quantities: list[Rows], common: int) -> "kernels.sweep.Rules":
    forms = recipe.forms
    spherical = [
        (first, form.centre, form.shrunk, form.dimension, *form.g)
        for first, form in forms
        if isinstance(form, SphericalForm)
    ]
    thresholds = [(first, *form) for first, form in forms if isinstance(form, ThresholdForm)]
    pairs = np.array(quantities, np.int64)
    pairs[pairs == NO_ROW] = recipe.height  # the row of zeros
    return kernels.sweep.Rules(
        n=recipe.n,
        variance=recipe.variance,
        height=recipe.height,
        along=recipe.along_row,
        identities=np.array([first for first, form in forms if form is None], np.int64),
        spherical=np.array(spherical, np.float64).reshape(-1, 7),
        thresholds=np.array(thresholds, np.float64).reshape(-1, 4),
        terms=reducer.terms,
        reduced=reducer.targets,
        pairs=pairs,
        common=common,
        losses=np.array([NOISE_ROW if form is None else first for first, form in forms], np.int64),
    )
