"""The covariance of two estimators' printed figures in one scenario, which comes of their sharing the draws."""

import math
from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np

from simstudy.arrays import Array
from simstudy.engine.joint import Joint
from simstudy.engine.moments import RESOLUTION, Estimate
from simstudy.engine.outcome import Outcome
from simstudy.engine.quantities import Column, Score


class Pair(NamedTuple):
    scenario: str
    figure: str
    estimator: str
    other: str
    covariance: float


def pairs_of(outcome: Outcome, column: str, samples: Mapping[str, Estimate]) -> Iterator[Pair]:
    """List the pairs of estimators whose covariance was kept. `samples` are what is printed in this column."""
    products = outcome.tally.joint[1:]
    terms = {name: _terms(outcome.joint, products, name, column, sample) for name, sample in samples.items()}
    table = products.tolist()

    def product(first: str, second: str) -> float:
        return float(sum(a * b * table[i][j] for i, a in terms[first].items() for j, b in terms[second].items()))

    squares = {name: product(name, name) for name in terms if terms[name]}
    for first, second in combinations([name for name, square in squares.items() if 0 < square < math.inf], 2):
        correlation = product(first, second) / math.sqrt(squares[first]) / math.sqrt(squares[second])
        covariance = min(max(correlation, -1.0), 1.0) * samples[first].se * samples[second].se
        yield Pair(outcome.scenario.name, column, first, second, covariance)


def _terms(joint: Joint, products: Array, name: str, column: str, sample: Estimate) -> dict[int, float]:
    """Give the weights of the variables whose sum is behind a printed figure. They are empty if those were not kept."""
    loss = Score.REDUCED if sample.is_reduced else Score.RISK
    what = loss if column == "risk" else Column(column)
    place = joint.places.get((name, what))
    if place is None or (sample.controls and not joint.shared):
        return {}
    if not sample.controls:
        return {place: 1.0}
    controls = list(range(len(joint.rows), len(products)))  # the shared ones
    if sample.controls > joint.shared:
        controls += joint.own[name]
    controls = [control for control in controls if 0 < products[control, control] < math.inf]
    sds = np.sqrt(np.diagonal(products)[controls])
    among = products[np.ix_(controls, controls)] / np.outer(sds, sds) + RESOLUTION * np.eye(sds.size)
    slopes = np.linalg.solve(among, products[controls, place] / sds) / sds
    return {place: 1.0} | dict(zip(controls, (-slopes).tolist(), strict=True))
