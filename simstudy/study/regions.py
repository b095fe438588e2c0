"""The sets of means of which a check can speak."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import PlainValidator

from simstudy.arrays import Array
from simstudy.errors import InputError
from simstudy.items import NESTED, Count, Item, Positive
from simstudy.study.sweeps import is_list
from simstudy.theory.model import Levels

_FORMS = "all, scenarios, {ball: 8}, {box: 3} or {sparse: 5}"


class Region(Item):
    """The means with a norm up to `ball`; with each size up to `box`; with up to `sparse` that are not 0; or all."""

    key = ""  # it stands inside a check, under no name of its own
    role = "region"
    takes_formulas = True
    ball: Positive | None = None
    box: Positive | None = None
    sparse: Count | None = None

    def check(self) -> None:
        if len(self.parameters) > 1:
            raise InputError("takes one of 'ball', 'box' and 'sparse'")

    @property
    def is_all(self) -> bool:
        return not self.parameters

    @property
    def in_words(self) -> str:
        """Its means, in words."""
        if self.ball:
            return f"means of norm up to {self.ball:.6g}"
        if self.box:
            return f"means within \N{PLUS-MINUS SIGN}{self.box:.6g} in each coordinate"
        return f"means with at most {self.sparse} non-zero" if self.sparse else "all means"

    def reach(self, direction: Levels) -> float:
        """Give the greatest multiple of this direction that it holds."""
        if self.sparse:
            return math.inf if direction.counts[direction.values != 0].sum() <= self.sparse else 0.0
        if self.is_all or not direction.values.any():
            return math.inf
        if self.box:
            return self.box / float(np.abs(direction.values).max())
        assert self.ball is not None
        return self.ball / direction.norm

    def holds(self, mean: Levels) -> bool:
        return self.reach(mean) >= 1 - 1e-12

    def nearest(self, mu: Array) -> Array:
        """Give the nearest mean that it holds."""
        if self.box:
            return np.clip(mu, -self.box, self.box)
        if self.sparse and self.sparse < mu.size:
            kept = mu.copy()
            kept[np.argsort(-np.abs(mu), kind="stable")[self.sparse :]] = 0.0
            return kept
        return mu * (self.ball / max(float(np.linalg.norm(mu)), self.ball)) if self.ball else mu

    def __str__(self) -> str:
        return "".join(f"{name}={size:.8g}" for name, size in self.parameters.items()) or "all"


def _as_within(value: Any) -> Region | Literal["scenarios"]:
    if isinstance(value, Region):
        return value
    if isinstance(value, Mapping) and value and None not in value.values():
        if any(is_list(size) for size in value.values()):
            raise ValueError("to sweep, list the sets, as in [{ball: 1}, {ball: 2}]")
        return Region(**{str(key).lower(): size for key, size in value.items()})
    if isinstance(value, str) and value.lower() in ("all", "scenarios"):
        return Region() if value.lower() == "all" else "scenarios"
    raise ValueError(f"must be {_FORMS}, not {value!r:.60}")


Within = Annotated[
    Region | str,
    PlainValidator(_as_within, json_schema_input_type=Literal["all", "scenarios"] | dict[str, float | str]),
    NESTED,
]
