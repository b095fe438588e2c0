"""Control variates: quantities whose mean is known to be 0, and which move with a rule's loss."""

from enum import Enum, auto

import numpy as np

from simstudy import kernels
from simstudy.arrays import Array
from simstudy.estimators.draws import Draws
from simstudy.theory.model import Model


class Control(Enum):
    """These assume nothing of any rule, so checks may use them."""

    NOISE = auto()  # |z|^2, less its mean
    ALONG = auto()  # mu . z
    ALONG_SQUARED = auto()  # (mu . z)^2, less its mean
    MEANS = auto()  # |mu|^2, less its mean
    WEIGHT = auto()  # the importance weight, less 1


def controls_of(model: Model, is_weighted: bool, is_sharp: bool) -> list[Control]:
    """List the controls of this model whose means are known, and whose variances are finite.

    With `is_sharp` there is one more, which takes most of the noise out of a small difference of two risks.
    """
    if not model.has_known_variance or model.facts.tail_index <= 4:
        return []
    found = [Control.NOISE]
    if model.is_described and model.tail_index_of_means > 4:
        found.append(Control.ALONG)
    if model.has_steady_length:  # a run that missed a rare part would have each controlled mean shifted
        found.append(Control.MEANS)
    if is_sharp and model.is_fixed and model.is_spherical:
        found.append(Control.ALONG_SQUARED)
    if is_weighted:
        found.append(Control.WEIGHT)
    return found


def fill(control: Control, draws: Draws, model: Model, out: Array) -> None:
    """Write a control's value in each repetition."""
    if control is Control.WEIGHT:
        assert draws.weights is not None
        np.subtract(draws.weights, 1.0, out=out)
        return
    if control is Control.NOISE:
        np.subtract(draws.noise_squares, model.n * model.variance, out=out)
    elif control is Control.MEANS:
        along, across = draws.plane.means
        np.add(along * along, across * across, out=out)
        out -= model.squared_length
    else:
        kernels.sums.plane_products(*draws.plane, out)
    if control is Control.ALONG_SQUARED:
        out *= out
        out -= model.squared_length * model.variance
    if draws.weights is not None:
        out *= draws.weights
