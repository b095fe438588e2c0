"""Which quantities keep their covariances, so that two estimators can be compared on the same draws afterwards."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from simstudy.engine.quantities import Column, Quantity, Rows, Score

_MOST_FUSED = 16  # estimators, since a fused pass takes a further quantity for each pair of them
_ALWAYS = 40  # rows. More are kept only where their products cost little beside a repetition
_MOST = 160


class Joint(NamedTuple):
    """The variables of a tally's `joint`: some quantities, the rules' own controls, and then the shared controls."""

    rows: tuple[Rows, ...] = ()
    places: Mapping[Quantity, int] = {}
    own: Mapping[str, range] = {}  # by estimator: the places of its own controls
    shared: int = 0

    @classmethod
    def of(
        cls, quantities: Mapping[Quantity, Rows], own: Mapping[str, tuple[Rows, ...]], shared: int, cost: float
    ) -> "Joint":
        """Keep the risks and the measures; or if those are too many, the risks; or else nothing."""
        risks: list[Quantity] = [(name, what) for name, what in quantities if what in (Score.RISK, Score.REDUCED)]
        measures: list[Quantity] = [(name, what) for name, what in quantities if isinstance(what, Column)]
        controls = sum(map(len, own.values())) + shared
        most = min(max(_ALWAYS, cost**0.5), _MOST)
        kept = next((some for some in (risks + measures, risks) if len(some) + controls <= most), [])
        if len({name for name, _ in kept}) < 2:
            return cls()
        rows = [quantities[quantity] for quantity in kept]
        own_places = {}
        for name, controls_of_rule in own.items():
            own_places[name] = range(len(rows), len(rows) + len(controls_of_rule))
            rows += controls_of_rule
        return cls(tuple(rows), _numbered(kept), own_places, shared)

    @classmethod
    def of_fused(cls, quantities: Mapping[Quantity, Rows]) -> "Joint":
        """Keep only the losses that are printed: the reduced ones, if there are any."""
        wanted = Score.REDUCED if any(what is Score.REDUCED for _, what in quantities) else Score.RISK
        kept = [(name, what) for name, what in quantities if what is wanted]
        if not 2 <= len(kept) <= _MOST_FUSED:
            return cls()
        return cls(tuple(quantities[quantity] for quantity in kept), _numbered(kept))


def _numbered(quantities: Sequence[Quantity]) -> dict[Quantity, int]:
    return {quantity: place for place, quantity in enumerate(quantities)}


def differences_of(rows: tuple[Rows, ...]) -> list[Rows]:
    """List each of some single rows less each later one."""
    return [Rows(first.first, second.first) for first, second in combinations(rows, 2)]
