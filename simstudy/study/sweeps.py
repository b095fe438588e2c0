"""The one grammar: an item is `name` or `name: {parameters}`, and a list or a range in place of a value sweeps it."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Generic, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from simstudy import tables
from simstudy.errors import InputError, Place, at, unknown
from simstudy.estimators.user_code import UserCode
from simstudy.items import (
    NESTED,
    PATH,
    SINGLE,
    VECTOR,
    AnyCase,
    Item,
    Kind,
    Number,
    annotations,
    as_columns,
    as_integer,
    is_table,
    look_up,
    show,
)

MAX_SWEEP = 100_000


class Range(Item):
    start: Number
    to: Number
    steps: Annotated[int, Field(ge=1, le=MAX_SWEEP), BeforeValidator(as_integer)]
    scale: Annotated[Literal["linear", "log"], AnyCase] = "linear"

    def values(self, whole: bool) -> list[Any]:
        if self.scale == "log" and min(self.start, self.to) <= 0:
            raise InputError("a log range needs both ends above 0")
        if self.steps == 1 and self.start != self.to:
            raise InputError("counts the values, both ends included, so it must be at least 2", ("steps",))
        values = (np.geomspace if self.scale == "log" else np.linspace)(self.start, self.to, self.steps).tolist()
        if whole:
            return list(dict.fromkeys(math.floor(value + 0.5) for value in values))
        # 0.30000000000000004 becomes the 0.3 that a user would type, so that the scenario has the same name and draws.
        step = abs(self.to - self.start) / self.steps
        digits = [12 - math.floor(math.log10(value if self.scale == "log" else step or 1)) for value in values]
        return list(dict.fromkeys(round(value, places) + 0.0 for value, places in zip(values, digits, strict=True)))


def fold_keys(mapping: Any, valid: Collection[str], what: str = "key", others: bool = False) -> dict[str, Any]:
    """A mapping with its keys spelled as in `valid`, whatever their letter case."""
    if not isinstance(mapping, Mapping):
        example = next((key for key in valid if key != "label"), "label")
        raise InputError(f"must be a mapping such as {{{example}: ...}}, not {show(mapping):.60}")
    folded: dict[str, Any] = {}
    for key, value in mapping.items():
        name = str(key).lower() if str(key).lower() in valid else str(key)
        if name not in valid and not others:
            spaced = " Put a space after the colon." if ":" in name else ""
            raise InputError(unknown(what, key, valid) + spaced, (name,))
        if name in folded:
            raise InputError("is given twice", (name,))
        folded[name] = value
    return folded


def is_list(value: Any) -> bool:
    return (
        isinstance(value, list | tuple | range)
        or np.ndim(getattr(value, "values", value) if hasattr(value, "shape") else 0) > 0
    )


def _expand(value: Any, whole: bool) -> list[Any]:
    keys = fold_keys(value, ("from", "to", "steps", "scale"))
    if missing := [key for key in ("from", "to", "steps") if key not in keys]:
        raise InputError(f"a range needs {missing[0]!r}, as in {{from: 0, to: 10, steps: 41}}")
    try:
        return Range(start=keys.pop("from"), **keys).values(whole)
    except InputError as error:
        raise InputError(error.cause, ("from",) if error.place == ("start",) else error.place) from None


def _is_range(value: Any, marks: tuple[Any, ...]) -> bool:
    if not isinstance(value, Mapping):
        return False
    if NESTED in marks:
        return any(str(key).lower() in ("from", "to", "steps") for key in value)
    return bool(marks) or "from" in value


def sweep(value: Any, marks: tuple[Any, ...]) -> list[Any]:
    """List the values that one parameter takes. With no `marks` it is a plug-in's own, and may be anything."""
    if whole := _as_one_value(value, marks):
        return whole
    parts = [part.item() if isinstance(part, np.generic) else part for part in (value if is_list(value) else [value])]
    if not parts:
        raise InputError("the list is empty")
    if VECTOR not in marks:
        return _scalar_values(parts, marks)
    if not any(is_list(part) or isinstance(part, Mapping) for part in parts):
        return [parts if is_list(value) else value]
    return [_expand(part, False) if isinstance(part, Mapping) else part for part in parts]


def _as_one_value(value: Any, marks: tuple[Any, ...]) -> list[Any]:
    """Give a list of one, if this is a table or anything else that is never swept. Otherwise the list is empty."""
    if hasattr(value, "to_frame") and PATH in marks and VECTOR not in marks:  # a Series stands for a file
        value = value.to_frame()
    if is_table(value) and not marks:
        return [value]
    if is_table(value) and VECTOR in marks and NESTED not in marks:
        return [tables.read_vector(value).tolist()]
    if NESTED in marks and isinstance(value, np.ndarray):
        return [value]
    if SINGLE in marks or (is_table(value) and PATH in marks):
        return [as_columns(value) if PATH in marks else value]
    return []


def _scalar_values(parts: list[Any], marks: tuple[Any, ...]) -> list[Any]:
    """List the parts, with each range written out."""
    values: list[Any] = []
    for part in parts:
        if _is_range(part, marks):
            found = _expand(part, int in marks)
            integers = not marks and isinstance(part["from"], int) and all(number.is_integer() for number in found)
            values += list(map(int, found)) if integers else found
        else:
            values.append(part)
        if len(values) > MAX_SWEEP:
            raise InputError(f"a sweep is limited to {MAX_SWEEP:,} values")
    return values


@dataclass(frozen=True)
class Entry(Generic[Kind]):
    """One item of a sweep, with its parameters as the config gave them."""

    item: Kind
    given: dict[str, Any]
    swept: tuple[str, ...] = ()
    place: Place = ()
    derived: tuple[str, ...] = ()  # the parameters that were formulas

    def worked_out(self, values: Mapping[str, float]) -> "Entry[Kind]":
        """Give the entry with numbers for its item's formulas."""
        if not self.item.formulas:
            return self
        try:
            return replace(self, item=self.item.worked_out(values), derived=tuple(self.item.formulas))
        except InputError as error:
            raise InputError(f"{error.cause} (at n = {values['n']})", (*self.place, *error.place)) from None

    @property
    def shown(self) -> dict[str, Any]:
        """Its parameters, with files named as they were typed."""
        kind = type(self.item)
        typed = {
            name: value
            for name, value in self.given.items()
            if PATH in annotations(kind, name) and isinstance(value, str)
        }
        return {name: typed.get(name, value) for name, value in self.item.design_parameters.items()}


@dataclass(frozen=True)
class Sweep(Generic[Kind]):
    """An item of the config, which can be counted before it is built."""

    kind: type[Kind]
    values: dict[str, list[Any]]
    swept: tuple[str, ...]
    place: Place

    @classmethod
    def read(cls, raw: Any, what: str, kinds: Mapping[str, type[Kind]], place: Place) -> "Sweep[Kind]":
        if isinstance(raw, Mapping) and len(raw) != 1:
            raise InputError(
                "an item is one name with its parameters indented below it, "
                f"but this has the keys {', '.join(map(str, raw))}",
                place,
            )
        name, parameters = next(iter(raw.items())) if isinstance(raw, Mapping) else (raw, None)
        inner = (*place, str(name).lower())
        with at(*inner):
            if "python" in kinds and ":" in str(name) and parameters is None and " " not in str(name):
                raise InputError(f"name a function in this way: {{python: {{function: {name}}}}}")
            kind = look_up(what, name, kinds)
            given = fold_keys(
                {} if parameters is None else parameters,
                kind.model_fields,
                "parameter",
                kind.model_config["extra"] == "allow",
            )
            values = {}
            for key, value in given.items():
                with at(key):
                    values[key] = sweep(value, annotations(kind, key))
        swept = tuple(key for key, value in given.items() if len(values[key]) > 1 or _is_sweep(value, values[key][0]))
        return cls(kind, values, swept, inner)

    def __len__(self) -> int:
        return min(math.prod(map(len, self.values.values())), 10**15)

    def entries(self, folder: Path) -> Iterator[Entry[Kind]]:
        resolved: dict[tuple[str, str], Any] = {}
        for combination in product(*self.values.values()):
            given = dict(zip(self.values, combination, strict=True))
            with at(*self.place):
                item = self.kind(**{key: self._found(key, value, folder, resolved) for key, value in given.items()})
            yield Entry(item, given, self.swept, self.place)

    def _found(self, key: str, value: Any, folder: Path, resolved: dict[tuple[str, str], Any]) -> Any:
        """Give a parameter with any file or function that it names looked up, once for the whole sweep."""
        marks = annotations(self.kind, key)
        if isinstance(value, str | Path):
            if (key, str(value)) not in resolved:
                with at(key):
                    resolved[key, str(value)] = _resolve(str(value), marks, folder)
            return resolved[key, str(value)]
        if NESTED in marks and isinstance(value, Mapping):
            with at(key):
                return {name: _resolve_nested(name, part, folder) for name, part in value.items()}
        return value


def _is_sweep(raw: Any, only: Any) -> bool:
    """Whether a single value was written as a sweep, so that its name stays the same as the sweep grows."""
    return is_list(raw) and not is_list(only) and not is_table(raw)


def _resolve_nested(name: Any, value: Any, folder: Path) -> Any:
    is_path = str(name).lower() in ("file", "design") and isinstance(value, str | Path)
    return _resolve(str(value), (PATH,), folder) if is_path else value


def _resolve(text: str, marks: tuple[Any, ...], folder: Path) -> Any:
    if UserCode in marks:
        return UserCode.find(text, folder)
    return str(folder / Path(text).expanduser()) if PATH in marks and text.lower() not in ("gaussian", "-") else text
