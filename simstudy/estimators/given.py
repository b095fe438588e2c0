"""What a user's function may ask for by name."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.arrays import Indices


class Given(NamedTuple):
    """Values by name, for a block of repetitions."""

    each: Mapping[str, NDArray[Any]] = {}  # whose first axis is the repetitions
    shared: Mapping[str, Any] = {}  # that are the same in all of them

    @property
    def names(self) -> set[str]:
        return {*self.each, *self.shared}

    def pick(self, rows: slice | Indices) -> "Given":
        """Give those of some repetitions."""
        return Given({name: values[rows] for name, values in self.each.items()}, self.shared)

    def only(self, names: Collection[str]) -> "Given":
        each = {name: values for name, values in self.each.items() if name in names}
        return Given(each, {name: value for name, value in self.shared.items() if name in names})

    def joined(self, other: "Given") -> "Given":
        return Given({**self.each, **other.each}, {**self.shared, **other.shared})

    def repeated(self, rows: int) -> "Given":
        """Give the first repetition so many times."""
        return self.pick(np.zeros(rows, np.int64))


NOTHING_MORE = Given()
