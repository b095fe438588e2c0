"""Tuning by SURE, on a user's own data."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from simstudy.arrays import Array, as_floats
from simstudy.errors import InputError, unknown
from simstudy.estimators import ESTIMATORS, estimator
from simstudy.estimators.base import Problem, bind
from simstudy.estimators.regression import Penalised

if TYPE_CHECKING:
    import pandas as pd

TUNED = {"soft_threshold": "sure_soft", "sure_soft": "sure_soft", "linear": "sure_linear", "sure_linear": "sure_linear"}
TUNED |= {name: name for name, kind in ESTIMATORS.items() if issubclass(kind, Penalised)}


@dataclass(frozen=True)
class Tuning:
    """What `tune` chose.

    `penalty` is the chosen value, be it a penalty, a threshold or a factor. `curve` has that value, `sure` and `df`.

    `minimised_sure` is the lowest point of the curve. It is an optimistic estimate of the tuned rule's risk.
    """

    penalty: float
    estimate: Array
    minimised_sure: float
    curve: "pd.DataFrame"


def tune(name: str, x: ArrayLike, sigma: ArrayLike = 1.0, design: ArrayLike | None = None, **parameters: Any) -> Tuning:
    """Choose a rule's parameter by minimising SURE. For `singular_value_threshold`, x may be the matrix itself.

    >>> tune("linear", [3.0, 1.0, -1.0, 3.0]).penalty
    0.8
    """
    import pandas as pd

    if name not in TUNED:
        raise InputError(unknown("rule to tune", name, TUNED))
    values = as_floats(x, "x")
    if values.ndim != 1 and "rows" not in ESTIMATORS[name].model_fields:
        raise InputError(f"x must be one vector, but has shape {values.shape}")
    problem = Problem.of(values.ravel(), sigma, design=design, rows=len(values) if values.ndim == 2 else None)
    rule = bind(estimator(TUNED[name], **parameters), problem.setting)
    fit = problem.solve(rule)
    path = rule.path(problem.setting)
    if path is None or fit.parameter is None or fit.fixed_divergence is None:
        raise InputError("tune chooses the penalty: do not give one")
    chosen = float(fit.parameter[0])
    least = float(problem.sure(fit.estimate, fit.fixed_divergence)[0])
    points = [(chosen, least, fit.fixed_divergence[0])]
    for value in path.grid[path.grid != chosen]:
        fixed = problem.solve(path.rule(value))
        assert fixed.divergence is not None
        points.append((value, problem.sure(fixed.estimate, fixed.divergence)[0], fixed.divergence[0]))
    curve = pd.DataFrame(np.array(sorted(points)), columns=[path.parameter, "sure", "df"])
    return Tuning(chosen, fit.estimate.reshape(values.shape), least, curve)
