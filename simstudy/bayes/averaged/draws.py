"""PriorDraws of the prior, given the data."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy

from simstudy import kernels
from simstudy.arrays import Array
from simstudy.bayes.averaged.features import Features, Traits
from simstudy.bayes.averaged.noise import NORMAL_DF, Outliers, as_normals
from simstudy.bayes.averaged.points import Points, Standardisation, snapped
from simstudy.streams import Stream, key_of

KEPT = 1200  # states of a chain
FEWEST_STEPS = 4000
MOST_STEPS = 200_000
_LEAST_REACH = 6.0  # of a normal's mean and sd, in spreads of the data


class Belief(NamedTuple):
    """A prior over priors."""

    alphas: tuple[float, ...]  # of the Dirichlet law of the weights: the atom's, and then the normals'
    outliers: float  # the rows that are expected from a flat density, in a range of one spread of the data
    slope_chance: float  # that any one slope is not 0


SPARSE = Belief((1.0, 0.25, 0.25, 0.25, 0.25), outliers=1e-6, slope_chance=0.12)
SMOOTH = Belief((0.0, 1.0, 1.0, 1.0, 1.0), outliers=0.1, slope_chance=0.5)


class PriorDraws(NamedTuple):
    """Priors in the data's own units. Each is a table with the rows weight, mean and sd, and has a row of slopes."""

    tables: Array
    slopes: Array
    features: Features
    outliers: Outliers

    def tilts(self, traits: Traits) -> tuple[Array, Array]:
        """Give what each prior adds to the means of its normals for these rows, and the factor on their sds."""
        values = self.features(traits)
        first = self.features.shifters
        shifts = np.einsum("df,fi->di", self.slopes[:, :first], values[:first])
        return shifts, np.exp(np.einsum("df,fi->di", self.slopes[:, first:], values[first:]))

    def some(self, count: int) -> "PriorDraws":
        """Give so many, spread evenly over the weight of the first component, which is what varies most."""
        order = np.argsort(self.tables[:, 0, 0], kind="stable")
        chosen = order[(2 * np.arange(count) + 1) * order.size // (2 * count)]
        return self._replace(tables=self.tables[chosen], slopes=self.slopes[chosen])


def draw_priors(points: Points, units: Standardisation, features: Features, belief: Belief, steps: int) -> PriorDraws:
    """Run a chain, which always has the same random numbers."""
    target = target_of(points, features, belief)
    tables, slopes = run_chain(target, *first_state(target, points.null, features.centres.size), steps)
    tables[:, 1] = units.centre + units.spread * tables[:, 1]
    tables[:, 1, 0] = 0.0
    tables[:, 2] *= units.spread
    slopes[:, : features.shifters] *= units.spread
    used = tables if belief.alphas[0] else np.ascontiguousarray(tables[:, :, 1:])
    return PriorDraws(used, slopes, features, Outliers(belief.outliers, int(target.rows), *units))


def target_of(points: Points, features: Features, belief: Belief) -> "kernels.chain.Target":
    """Lay out the points, with others of no count that fill them up to whole vectors."""
    rows = round(points.counts.sum())
    sds, chances = as_normals(points.se, snapped(np.minimum(points.traits.df, NORMAL_DF), 1.0))

    def padded(values: Array) -> Array:
        return np.pad(values, ((0, 0), (0, -points.x.size % 8)), mode="wrap")

    flat = Outliers(belief.outliers, rows).density(points.x, points.se)
    table = padded(np.array([points.x, points.se**2, points.counts, flat]))
    table[2, points.x.size :] = 0.0
    return kernels.chain.Target(
        points=table,
        noises=padded(sds**2),
        chances=padded(chances),
        features=padded(snapped(features(points.traits), 1.0)),
        shifters=features.shifters,
        rows=float(rows),
        alphas=np.array(belief.alphas),
        reach=max(_LEAST_REACH, 2 * float(np.max(np.abs(points.x) - 2 * points.se))),
        dead_zone=float(-scipy.special.ndtri(belief.slope_chance / 2)),
        finest=rows / float(np.sum(points.counts / points.se**2)),
    )


def first_state(target: "kernels.chain.Target", null: float, covariates: int) -> tuple[Array, Array]:
    """Give a table and raw slopes to start from.

    The covariates' slopes are those of least squares. Three normals lie at quantiles of what that leaves, and the
    fourth is wide enough for every value.
    """
    x, variances, counts, _ = target.points
    slopes = np.zeros(len(target.features))
    sd = 0.4
    if covariates:
        slopes[:covariates], x = _least_squares(x, counts / (1 + variances), target.features[:covariates])
        sd *= min(max(float(np.median(np.abs(x - np.median(x)))), 1e-6), 1.0)
    order = np.argsort(x, kind="stable")
    places = np.searchsorted(np.cumsum(counts[order]), target.rows * np.array([1, 3, 5]) / 6)
    quantiles = np.clip(x[order][places], -target.reach / 2, target.reach / 2)
    weights = np.array([1.0 if target.alphas[0] else 0.0, 1.0, 1.0, 1.0, 0.2])
    table = np.array([weights / weights.sum(), [null, *quantiles, 0.0], [0.0, sd, sd, sd, target.reach / 3]])
    return table, slopes + np.sign(slopes) * target.dead_zone


def _least_squares(x: Array, weights: Array, features: Array) -> tuple[Array, Array]:
    """Give the slopes, and x less what they explain. Outliers are clipped for the fit."""
    design = np.vstack([features, np.ones(x.size)])
    weighted = design * weights
    found = np.linalg.solve(weighted @ design.T + 1e-3 * np.eye(len(design)), weighted @ np.clip(x, -10, 10))
    slopes = snapped(found[:-1], 1.0)
    return slopes, x - np.einsum("f,fi->i", slopes, features)


def run_chain(target: "kernels.chain.Target", table: Array, raw_slopes: Array, steps: int) -> tuple[Array, Array]:
    """Give the tables and the slopes of the states that were kept, from this start."""
    width = target.points.shape[1]

    def state() -> "kernels.chain.State":
        return kernels.chain.State(table.copy(), raw_slopes.copy(), np.empty((2, width)), np.empty((5, width)))

    tables = np.empty((KEPT, *table.shape))
    slopes = np.empty((KEPT, raw_slopes.size))
    kernels.chain.run(target, state(), state(), _noise()[:steps], np.empty((1, width)), tables, slopes)
    return tables, slopes


@lru_cache(maxsize=1)
def _noise() -> Array:
    stream = Stream(key_of("averaged"), 0)
    return np.hstack([stream.uniform(np.empty((MOST_STEPS, 6))), stream.normal(np.empty((MOST_STEPS, 2)))])
