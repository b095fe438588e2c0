"""What a rule shrinks toward: a point on the diagonal, the data's own mean, a given vector, or a regression."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import PlainValidator

from simstudy.arrays import Array
from simstudy.errors import InputError, at
from simstudy.estimators.setting import Design, read_or_take, vector_from
from simstudy.items import NESTED, File, Item, Matrix, Numbers, Sheet, number_or, show


@dataclass(frozen=True)
class Flat:
    """The points offset + (any sum of the rows of `basis`). Those rows have unit length, and are at right angles."""

    digest: str
    offset: Array = field(compare=False, repr=False)
    basis: Array = field(compare=False, repr=False)

    @classmethod
    def of(cls, offset: Array, basis: Array) -> "Flat":
        return cls(hashlib.sha256(offset.tobytes() + basis.tobytes()).hexdigest(), offset, basis)


Centre = float | Literal["mean"] | Flat


class Target(Item):
    """A vector, as `values` or in a `file`; or the least-squares fit on the columns of a `design`."""

    key = ""  # it stands inside another item, under no name of its own
    values: Numbers | None = None
    file: File | None = None
    design: Matrix = None
    sheet: Sheet | None = None

    def check(self) -> None:
        self.needs_one_of("values", "file", "design")
        if self.design is not None and not self.content.any():
            raise InputError("must be a matrix that is not all zero", ("design",))
        _ = self.content

    @cached_property
    def content(self) -> Array:
        if self.design is None:
            return vector_from(self.values, self.file, self.sheet)
        with at("design"):
            return read_or_take(self.design, self.sheet)

    @cached_property
    def flat(self) -> Flat:
        n = len(self.content)
        if self.design is None:
            return Flat.of(self.content, np.empty((0, n)))
        basis, _ = Design(self.content).in_its_span
        return Flat.of(np.zeros(n), np.ascontiguousarray(basis.T))

    def __str__(self) -> str:
        source = self.file if self.design is None else self.design
        if isinstance(source, str | Path):
            shown = " ".join(filter(None, [Path(source).name, self.sheet]))
        else:
            shown = show(self.content)
        return shown if self.design is None else f"design {shown}"


_WORD_OR_NUMBER = number_or("zero", "mean")


def _as_toward(value: Any) -> Any:
    if isinstance(value, Mapping):
        return Target(**{str(key).lower(): part for key, part in value.items()})
    if isinstance(value, Target):
        return value
    if np.ndim(value) == 1:
        return Target(values=value)
    try:
        return _WORD_OR_NUMBER.func(value)
    except ValueError as error:
        raise ValueError(f"{error}; or {{values: [...]}}, {{file: ...}} or {{design: ...}}") from None


Point = Annotated[float | str, _WORD_OR_NUMBER]
Toward = Annotated[
    float | str | Target,
    PlainValidator(_as_toward, json_schema_input_type=float | Literal["zero", "mean"] | dict[str, Any]),
    NESTED,
]


def as_centre(toward: float | str | Target) -> Centre:
    if isinstance(toward, str):
        return "mean" if toward == "mean" else 0.0
    return toward.flat if isinstance(toward, Target) else float(toward)


def as_flat(centre: Centre, n: int) -> Flat:
    if isinstance(centre, Flat):
        return centre
    if centre == "mean":
        return Flat("mean", np.zeros(n), np.full((1, n), n**-0.5))
    return Flat(str(centre), np.full(n, centre), np.empty((0, n)))


def rank_of(centre: Centre) -> int:
    """Count the directions in which the centre follows the data."""
    return len(centre.basis) if isinstance(centre, Flat) else int(centre == "mean")


def nearest(centre: Centre, x: Array) -> Array | float:
    """Give the point of the centre that is nearest to each row of x, shaped to broadcast against x."""
    if not isinstance(centre, Flat):
        return x.mean(axis=-1, keepdims=True) if centre == "mean" else centre
    if not len(centre.basis):
        return centre.offset
    return centre.offset + (x - centre.offset) @ centre.basis.T @ centre.basis


def leverages(centre: Centre, n: int) -> Array | float:
    """Give how far each coordinate of the nearest point moves with that coordinate of x."""
    return np.einsum("ki,ki->i", centre.basis, centre.basis) if isinstance(centre, Flat) else rank_of(centre) / n


def check_fits(centre: Centre, n: int) -> None:
    """Raise an InputError unless a centre that was given has this length, and leaves something to shrink."""
    if not isinstance(centre, Flat):
        return
    if centre.offset.size != n:
        what = "rows" if len(centre.basis) else "values"
        raise InputError(f"it has {centre.offset.size} {what}, but n is {n}", ("toward",))
    if len(centre.basis) == n:
        raise InputError(f"the design has rank n = {n}, so it leaves nothing to shrink", ("toward",))
