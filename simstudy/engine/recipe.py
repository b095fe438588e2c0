"""What a fused pass scores. Scenarios with equal recipes differ only in their means, and are scored together."""

from collections.abc import Hashable
from typing import NamedTuple

from simstudy.engine.quantities import Rows
from simstudy.estimators.forms import Form


class Reduction(NamedTuple):
    """The rows of one reduced loss. Any of the last four that is missing is the loss's again."""

    target: int
    loss: int
    sure: int
    noise: int
    along: int
    weight: int


class Recipe(NamedTuple):
    draws: Hashable  # all that the noise depends on
    n: int
    width: int  # the coordinates that are drawn
    variance: float
    height: int  # of the scores
    along_row: int
    forms: tuple[tuple[int, Form | None], ...]  # each estimator's first row and form. x itself needs none
    reductions: tuple[Reduction, ...]
    quantities: tuple[Rows, ...]
    joint: tuple[Rows, ...]  # those of them whose covariances are kept
