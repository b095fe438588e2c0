"""Functions of S > 0 that are rational between exact breaks. Their values at the breaks never matter."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from flint import fmpq

from simstudy.worst.prover.rational import Rational, Root, UnprovedError, middle_of

MOST_BREAKS = 100


class Piece(NamedTuple):
    start: Root | None  # None is 0
    stop: Root | None  # None is infinity
    function: Rational

    @property
    def inside(self) -> fmpq:
        """A point strictly between its ends."""
        low = middle_of(self.start.ball.upper()) if self.start else fmpq(0)
        high = middle_of(self.stop.ball.lower()) if self.stop else 2 * low + 2
        return (low + high) / 2

    @property
    def sign(self) -> int:
        """That of its function, if the piece has been cut wherever that can change."""
        return self.function.sign_at(self.inside)

    def holds(self, root: Root) -> bool:
        """Say whether the root may lie within it, or at one of its ends."""
        is_below = self.start is not None and root.ball < self.start.ball
        is_above = self.stop is not None and root.ball > self.stop.ball
        return not (is_below or is_above)


@dataclass(frozen=True)
class Piecewise:
    breaks: list[Root]  # in rising order
    functions: list[Rational]  # one more than there are breaks

    @classmethod
    def whole(cls, function: Rational) -> "Piecewise":
        return cls([], [function])

    def __iter__(self) -> Iterator[Piece]:
        for (start, stop), function in zip(pairwise([None, *self.breaks, None]), self.functions, strict=True):
            yield Piece(start, stop, function)

    def cut_at(self, places: Iterable[Root]) -> "Piecewise":
        """Give the same function with further breaks."""
        breaks = _in_order([*self.breaks, *places])
        functions = [self.functions[0]]
        passed = 0
        for place in breaks:
            if passed < len(self.breaks) and place.is_same(self.breaks[passed]):
                passed += 1
            functions.append(self.functions[passed])
        return Piecewise(breaks, functions)

    def cut_at_turns(self) -> "Piecewise":
        """Give the same function, in pieces that each have one sign."""
        return self.cut_at([root for piece in self for root in piece.function.turns() if piece.holds(root)])

    def joined(self) -> "Piecewise":
        """Give the same function, without the breaks at which nothing changes."""
        breaks = []
        functions = [self.functions[0]]
        for place, function in zip(self.breaks, self.functions[1:], strict=True):
            if function != functions[-1]:
                breaks.append(place)
                functions.append(function)
        return Piecewise(breaks, functions)

    def map(self, operation: Callable[[Rational], Rational]) -> "Piecewise":
        return Piecewise(self.breaks, [operation(function) for function in self.functions])

    def combine(self, other: "Piecewise", operation: Callable[[Rational, Rational], Rational]) -> "Piecewise":
        own = self.cut_at(other.breaks)
        others = other.cut_at(self.breaks)
        functions = [operation(first, second) for first, second in zip(own.functions, others.functions, strict=True)]
        return Piecewise(own.breaks, functions).joined()

    def __add__(self, other: "Piecewise") -> "Piecewise":
        return self.combine(other, Rational.__add__)

    def __sub__(self, other: "Piecewise") -> "Piecewise":
        return self.combine(other, Rational.__sub__)

    def __mul__(self, other: "Piecewise") -> "Piecewise":
        return self.combine(other, Rational.__mul__)

    def __truediv__(self, other: "Piecewise") -> "Piecewise":
        return self.combine(other, Rational.__truediv__)

    def indicator(self, *signs: int) -> "Piecewise":
        """Give the function that is 1 where this one has any of the signs, and 0 elsewhere."""
        cut = self.cut_at_turns()
        return Piecewise(cut.breaks, [Rational.polynomial(int(piece.sign in signs)) for piece in cut]).joined()

    def least(self, other: "Piecewise") -> "Piecewise":
        difference = self - other
        return other + difference * difference.indicator(-1)

    def greatest(self, other: "Piecewise") -> "Piecewise":
        return self + other - self.least(other)


def _in_order(places: list[Root]) -> list[Root]:
    """Sort the places, with each one once. Two that differ must have enclosures that do not meet."""
    ordered: list[Root] = []
    for place in sorted(places, key=lambda root: middle_of(root.ball)):
        if ordered and place.is_same(ordered[-1]):
            continue
        if len(ordered) == MOST_BREAKS or (ordered and not ordered[-1].ball.upper() < place.ball.lower()):
            raise UnprovedError
        ordered.append(place)
    return ordered
