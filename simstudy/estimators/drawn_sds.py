"""Applying a rule where each repetition has sds of its own."""

from dataclasses import replace

import numpy as np

from simstudy.arrays import Array, one_if_equal
from simstudy.errors import InputError
from simstudy.estimators.base import Estimator, Fit, bind
from simstudy.estimators.draws import Draws
from simstudy.estimators.setting import Setting


def takes_them_at_once(bound: Estimator) -> bool:
    """Say whether the rule takes a block whose rows have different sds."""
    return bound.takes_any_sigma and bound.vouches_for("takes_any_sigma")


def fit_with_drawn_sds(rule: Estimator, bound: Estimator, setting: Setting, draws: Draws) -> Fit:
    """Fit the whole block if the rule can. Else bind it anew to each repetition's sds."""
    x = draws.observe()
    sigma = draws.sigma
    if takes_them_at_once(bound):
        return bound.attempt(x, sigma, draws.seed, draws.given)
    if (sigma == sigma[:, :1]).all():
        sigma = sigma[:, :1]
    if (sigma == sigma[0]).all():
        return _rebound(rule, setting, x, sigma[0])
    if sigma.shape[1] == setting.sds.size == 1 and not bound.binds_sigma:
        return bound.attempt(x, sigma, draws.seed)
    return _stacked([_rebound(rule, setting, x[row : row + 1], sds) for row, sds in enumerate(sigma)])


def _rebound(rule: Estimator, setting: Setting, x: Array, sds: Array) -> Fit:
    sds = one_if_equal(sds)
    try:
        bound = bind(rule, replace(setting, sds=sds))
    except InputError as error:
        fit = Fit(x)
        fit.fail(dict.fromkeys(range(len(x)), str(error)))
        return fit
    return bound.attempt(x, sds[None], 0)


def _stacked(fits: list[Fit]) -> Fit:
    """Join the fits of single rows. A part that any of them lacks is left out."""
    stacked = Fit(np.concatenate([fit.estimate for fit in fits]))
    for name in ("divergence", "fallbacks", "lower", "upper", "kept_variance"):
        parts = [getattr(fit, name) for fit in fits]
        if all(part is not None for part in parts):
            setattr(stacked, name, np.concatenate(np.broadcast_arrays(*parts) if name == "kept_variance" else parts))
    if all(fit.priors for fit in fits):
        stacked.priors = [prior for fit in fits for prior in fit.priors or ()]
    stacked.failures = {row: fit.failures[0] for row, fit in enumerate(fits) if fit.failures}
    return stacked
