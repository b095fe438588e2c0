"""Trying a rule at points that a run may never draw: beside a possible pole, and far out in a prior's tail.

Probes are made once for each scenario, with its first unit of work, and are stored with it.
"""

import math
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from simstudy.arrays import Array
from simstudy.engine import rows
from simstudy.engine.poles import Pole, find_poles
from simstudy.engine.trials import each, estimates_of
from simstudy.estimators.base import Estimator
from simstudy.estimators.drawn_sds import takes_them_at_once
from simstudy.estimators.draws import Draws
from simstudy.estimators.given import Given
from simstudy.estimators.spherical import Spherical, is_spherical
from simstudy.theory.model import Model

_RARE = 6.0  # sigmas of noise, which a run of any usual length never draws
_RATIO = 8.0  # between the sizes of the signals that are tried
_FAR = 4000  # in lengths of the noise, or of the prior's scale: where a heavy tail's growth is measured


@dataclass(frozen=True)
class Probe:
    """What was found out about one rule in one scenario."""

    mixes_rows: bool = False
    is_trivial: bool = False  # it gives x itself, or one fixed vector, at every scale
    has_fixed_widths: bool = False  # of its intervals, at every scale
    poles: list[Pole] = field(default_factory=list)
    jump: float = 0.0  # in sigmas, if rare noise sets off a large one
    squares: list[float] = field(default_factory=list)  # of the sizes of some signals, in rising order
    excesses: list[float] = field(default_factory=list)  # the most that one signal up to each size added to the loss
    growth: float = 0.0  # the p for which one large signal adds (its square)^p to the loss


NOTHING = Probe()


class Habits(NamedTuple):
    """What a user's rule does whatever the means are."""

    mixes_rows: bool
    poles: list[Pole]


def habits_of(rule: Estimator, model: Model) -> Habits:
    """Try a user's rule on data of our own. Scenarios that differ only in their means can share the answer."""
    if is_spherical(rule):  # its landmarks say more of its poles than a probe could
        return Habits(rows.depends_on_company(partial(_moves, rule, model.n), 1, np.ones((1, 1)), False), [])
    sigma_varies = model.variance_df or (model.sds_are_drawn and takes_them_at_once(rule))
    sigma = model.sds[None] * (np.linspace(0.6, 1.4, 5)[:, None] if sigma_varies else 1.0)
    apply = partial(estimates_of, rule)
    mixes_rows = rule.takes_blocks and rows.depends_on_company(apply, model.n, sigma, rule.is_random)
    return Habits(mixes_rows, [] if model.facts.is_poisson else find_poles(rule, model))


def probe(rule: Estimator, model: Model, draws: Draws, squared_errors: Array, habits: Habits | None) -> Probe:
    """Try a rule that has worked on these draws, with these errors. A built-in rule has no `habits`."""
    found = _signals(rule, model, draws) if model.has_rare_part else NOTHING
    if habits is None:
        return found
    mixes_rows = habits.mixes_rows or (rule.takes_blocks and _depends_on_place(rule, model, draws))
    found = replace(found, mixes_rows=mixes_rows, poles=habits.poles)
    if is_spherical(rule):
        return found
    is_trivial = _looks_trivial(draws, squared_errors) and _is_trivial(rule, model)
    return replace(found, is_trivial=is_trivial, jump=_jump(rule, model, draws) if model.is_fixed else 0.0)


def has_fixed_widths(rule: Estimator, model: Model) -> bool:
    """Say whether a rule returns intervals, whose widths are the same for small and for large x of either sign."""
    noise = model.sds * np.random.default_rng(0).standard_normal(model.n)
    fit = rule.attempt(np.array([0.01, 1, -1, 10, -10, 1e3, -1e3])[:, None] * noise, model.sds[None], 0)
    if fit.lower is None or fit.upper is None or fit.failures:
        return False
    widths = fit.upper - fit.lower
    return bool(np.allclose(widths, widths[0], rtol=1e-9, atol=0))


def _looks_trivial(draws: Draws, squared_errors: Array) -> bool:
    unweighted = squared_errors if draws.weights is None else squared_errors / draws.weights
    return any(np.abs(unweighted - same).max() <= 1e-6 * unweighted[0] for same in (unweighted[0], draws.noise_squares))


def _is_trivial(rule: Estimator, model: Model) -> bool:
    """Say whether the rule is the identity or a constant, as baselines are, and not a threshold that was never met.

    It works outward from the usual scale, so that no other rule is given extreme values.
    """
    rng = np.random.default_rng(0)
    first = None
    is_identity = is_constant = True
    for power in sorted(range(-6, 13), key=abs):
        ((x, estimate),) = each(rule, [10.0**power * model.sds * rng.standard_normal(model.n)], model)
        first = estimate if first is None else first
        is_identity = is_identity and np.array_equal(estimate, x)
        is_constant = is_constant and np.array_equal(estimate, first)
        if not (is_identity or is_constant):
            return False
    return True


def _depends_on_place(rule: Estimator, model: Model, draws: Draws) -> bool:
    if model.sds_are_drawn and not takes_them_at_once(rule):  # it is given one row at a time
        return False
    if isinstance(rule, Spherical) and rule.has_plane:
        lengths = np.sqrt(rule.squared_distances(draws)[:4, None])
        return rows.depends_on_place(partial(_moves, rule, model.n), lengths, np.ones((1, 1)))
    first = draws.part(0, min(draws.rows, 4))
    return rows.depends_on_place(partial(estimates_of, rule), first.data, first.sigma, first.given)


def _moves(rule: Estimator, n: int, lengths: Array, sigma: Array, seed: int, given: Given) -> Array | None:
    """Give how far a spherical rule moves x, from a column of its distances from the centre. None if it fails."""
    assert isinstance(rule, Spherical)
    moves = lengths * rule.tried_at(lengths[:, 0] ** 2, n)[:, None]
    return moves if np.isfinite(moves).all() else None


def _jump(rule: Estimator, model: Model, draws: Draws) -> float:
    """Find how far the estimate leaps under noise too rare to be drawn: longer, along mu, or in one coordinate."""
    mu = draws.mu[0]
    outward = np.random.default_rng(0).standard_normal(model.n)
    outward /= math.sqrt(np.sum(outward * outward))
    start = mu + model.sds * math.sqrt(model.n) * outward
    extremes = sorted({int(np.abs(mu).argmin()), int(np.abs(mu).argmax())})
    axes = [1.0 * (np.arange(model.n) == coordinate) for coordinate in extremes]
    if length := math.sqrt(np.sum(mu * mu)):
        axes.append(mu / length)
    steps = (_RARE * model.sds * direction for direction in (outward, *axes, *(-axis for axis in axes)))
    first, *others = (estimate for _, estimate in each(rule, chain([start], (start + step for step in steps)), model))
    leaps = [math.sqrt(np.sum((estimate - first) ** 2)) / model.sds.max() for estimate in others]
    return max((float(leap - _RARE) for leap in leaps if 2 * _RARE < leap < math.inf), default=0.0)


def _signals(rule: Estimator, model: Model, draws: Draws) -> Probe:
    """Measure what one mean from the rare part of the prior does, all else being the same."""
    sizes = _sizes(model)
    noise = model.sds * np.random.default_rng(0).standard_normal(model.n)

    def data(signal: float) -> Array:
        mu: Array = draws.mu[0].copy()
        mu[model.n // 2] = model.spread_of_prior.centre + signal
        return mu + noise

    pulls = (estimate - x for x, estimate in each(rule, map(data, [0.0, *sizes, *-sizes]), model))
    usual = next(pulls)
    loss = np.sum((usual + noise) ** 2)
    changes = [(abs(np.sum((pull + noise) ** 2) - loss), np.sum((pull - usual) ** 2)) for pull in pulls]
    excesses, biases = np.reshape(changes, (2, -1, 2)).max(axis=0).T  # the greater, of the signal's two signs
    # Where the rule failed, it is taken to add as much as at the size below; or, at the first size, the square.
    excesses[0] = sizes[0] ** 2 if np.isnan(excesses[0]) else excesses[0]
    squares = (sizes**2).tolist()
    return Probe(squares=squares, excesses=np.fmax.accumulate(excesses).tolist(), growth=_growth(biases, squares[-1]))


def _sizes(model: Model) -> Array:
    """Give the sizes of signal to try: over the prior's range or, if its tail is heavy, far beyond the noise."""
    sd = float(model.sds.max())
    reach = 4 * math.sqrt(model.spread_of_prior.squares[0])
    if model.tail_index_of_means <= 12:
        reach = _FAR * math.sqrt(model.n) * max(sd, model.spread_of_prior.scale)
    count = max(math.ceil(math.log(reach / sd, _RATIO)), 1)
    return sd * _RATIO ** np.arange(1.0, count + 1)


def _growth(biases: Array, square: float) -> float:
    """Give the power of the signal's square by which the squared bias grows; 0 if it levels off, or is rounding."""
    if len(biases) < 3 or not (biases[-2:] > 0).all() or not 1e-13 * square < biases[-1] < math.inf:
        return 0.0
    earlier, last = np.diff(np.log(biases[-3:])) / math.log(_RATIO**2)
    is_steady = abs(last - earlier) < 0.2 or biases[-1] > 1e-4 * square
    return max(round(float(last), 1), 0.0) if is_steady else 0.0
