"""What a config is made of. An item is a frozen object whose fields are its parameters.

The fields are the schema: validation, sweeps, `simstudy list`, the JSON Schema and the catalogue all derive from them.
"""

import hashlib
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self, TypeVar, get_args, get_origin

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    PlainValidator,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from simstudy.errors import InputError, at, unknown
from simstudy.numerics.formula import Formula, read_as_number

LARGEST = 1e100
ConfigItem = str | Mapping[str, Any]  # a name, or a name with its parameters


@dataclass(frozen=True)
class Mark:
    """Tells the config's grammar how to read a parameter."""

    name: str


VECTOR = Mark("vector")  # a list is one value, and a list of lists sweeps
PATH = Mark("path")  # text is a file, relative to the config
NESTED = Mark("nested")  # a mapping that is not a range is one value, and may name files
SINGLE = Mark("single")  # never sweeps


def as_number(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float | np.integer | np.floating):
        shown = str(value).lower() if isinstance(value, bool) else "nothing" if value is None else f"{value!r:.60}"
        raise ValueError(f"must be a number, not {shown}")
    if not -LARGEST <= (value if isinstance(value, int) else float(value)) <= LARGEST:
        raise ValueError(f"must be a finite number, of size at most {LARGEST:g}, not {value!s:.30}")
    return float(value) + 0.0


def as_integer(value: Any) -> int:
    if not as_number(value).is_integer():
        raise ValueError(f"must be a whole number, not {value}")
    return int(value)


def _as_tuple(value: Any) -> Any:
    return tuple(np.asarray(value, object).tolist()) if np.ndim(np.asarray(value, object)) else (value,)


def is_table(value: Any) -> bool:
    """Say whether it is a DataFrame, or its columns by name, which is how a manifest holds one."""
    if isinstance(value, Mapping):
        return bool(value) and all(isinstance(column, list) for column in value.values())
    return hasattr(value, "columns") and hasattr(value, "items")


def as_columns(value: Any) -> Any:
    """Give a table as its columns by name, and anything else as it is."""
    if not is_table(value):
        return value
    columns = {str(name): list(column) for name, column in value.items()}
    if len(columns) < len(value.keys()):
        raise InputError("the DataFrame has two columns of one name")
    return columns


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def number_or(*words: str, least: float = -LARGEST) -> Any:
    """The annotations of a parameter that is a number or one of some words."""

    def validate(value: Any) -> float | str:
        if isinstance(value, str):
            if value.lower() not in words:
                raise ValueError(f"{unknown('value', value, words)}, or give a number")
            return value.lower()
        if as_number(value) < least:
            raise ValueError(f"must be at least {least:g}, not {value}")
        return as_number(value)

    return PlainValidator(validate, json_schema_input_type=float | Literal[words])


AnyCase = BeforeValidator(_lower)
Number = Annotated[float, BeforeValidator(as_number)]
Positive = Annotated[float, Field(gt=0), BeforeValidator(as_number)]
NonNegative = Annotated[float, Field(ge=0), BeforeValidator(as_number)]
Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(as_number)]
Rate = Annotated[float, Field(gt=0, lt=1), BeforeValidator(as_number)]
Correlation = Annotated[float, Field(gt=-1, lt=1), BeforeValidator(as_number)]
Whole = Annotated[int, Field(ge=0), BeforeValidator(as_integer)]
Count = Annotated[int, Field(ge=1), BeforeValidator(as_integer)]
Flag = Annotated[bool, Field(strict=True)]
if TYPE_CHECKING:
    Numbers = Sequence[float]  # as a caller may give them
else:
    Numbers = Annotated[tuple[Number, ...], Field(min_length=1), BeforeValidator(_as_tuple), VECTOR]
# Each field gets a schema of its own, because pydantic 2.10 writes the default into it.
SHOWN_AS_TEXT = GetPydanticSchema(get_pydantic_json_schema=lambda _schema, _handler: {"type": "string"})
File = Annotated[str | dict[str, list[Any]], BeforeValidator(as_columns), SHOWN_AS_TEXT, PATH]
Sheet = Annotated[str, BeforeValidator(str, json_schema_input_type=str | int)]
Matrix = Annotated[Any, SHOWN_AS_TEXT, PATH, SINGLE]


class Item(BaseModel):
    """The base of estimators, means, priors, noises and checks."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, use_attribute_docstrings=False)
    key: ClassVar[str] = ""  # its name in a config; by default the class's own name
    words: ClassVar[str] = ""  # its name in figures and tables, if its key will not do
    role: ClassVar[str] = "item"  # what it is to a study
    takes_formulas: ClassVar[bool] = False  # in place of numbers. It is of no use until they are `worked_out`

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        if "key" not in vars(cls):  # under its parent's key, it would be taken for its parent
            cls.key = cls.__name__

    def __init__(self, /, **parameters: Any) -> None:
        try:
            super().__init__(**parameters)
        except ValidationError as error:
            raise _explain(error, type(self)) from None

    def model_post_init(self, context: Any, /) -> None:
        if not self.formulas:
            self.check()

    @field_validator("*", mode="wrap")
    @classmethod
    def _or_formula(cls, value: Any, validate: Callable[[Any], Any], field: ValidationInfo) -> Any:
        try:
            return validate(value)
        except ValidationError:
            is_open = isinstance(value, str | Formula) and takes_formula(cls, field.field_name or "")
            formula = read_as_number(str(value)) if is_open else None
            if formula is None:
                raise
            return formula

    @property
    def formulas(self) -> dict[str, Formula]:
        """The parameters that are still formulas."""
        values = vars(self) | (self.model_extra or {})
        return {name: value for name, value in values.items() if type(value) is Formula and name[0] != "_"}

    @property
    def files(self) -> list[str]:
        """The files that it, or an item inside it, names."""
        own = [value for name, value in self.parameters.items() if PATH in annotations(type(self), name)]
        inner = [file for value in self.parameters.values() if isinstance(value, Item) for file in value.files]
        return [file for file in own if isinstance(file, str)] + inner

    @property
    def names_used(self) -> set[str]:
        """The names in its formulas, which may be those of a scenario's values."""
        return {name for formula in self.formulas.values() for name in formula.names}

    def worked_out(self, values: Mapping[str, float]) -> Self:
        """Give the item with numbers for its formulas. They may use these values, and its other parameters."""
        waiting = self.formulas
        if not waiting:
            return self
        own = {name: value for name, value in self.parameters.items() if type(value) in (int, float)}
        found: dict[str, float] = {}
        while waiting:
            name = next((name for name in waiting if not waiting[name].names & (waiting.keys() - {name})), None)
            if name is None:
                raise InputError(f"the formulas for {' and '.join(waiting)} need each other")
            with at(name):
                found[name] = self._value_of(name, waiting.pop(name), {**values, **own, **found})
        return type(self)(**self.given_parameters | found)

    def _value_of(self, name: str, formula: Formula, values: Mapping[str, float]) -> float:
        value = float(f"{float(formula(values)):.15g}")  # 0.07 * 100 is the 7 that a user would type
        if not math.isfinite(value):
            raise InputError(f"{formula} gives {value}")
        if int in annotations(type(self), name) and not value.is_integer():
            raise InputError(f"{formula} gives {value:g}, which is not a whole number. Use round, floor or ceil")
        return int(value) if value.is_integer() and abs(value) < 2**53 else value

    def check(self) -> None:
        """Raise an InputError if the parameters do not fit together."""

    def needs_one_of(self, *names: str) -> None:
        """Raise an InputError unless just one of these parameters is given."""
        if sum(getattr(self, name) is not None for name in names) == 1:
            return
        *others, last = map(repr, names)
        if len(others) == 1:
            raise InputError(f"needs either {others[0]} or {last}, and not both")
        raise InputError(f"needs one of {', '.join(others)} and {last}")

    def vouches_for(self, name: str) -> bool:
        """Say whether the attribute of this name was written for this very class.

        What a user's subclass inherits was written for another item, so no fast path or theory may rest on it.
        """
        return type(self).__module__.startswith("simstudy.") or name in vars(type(self))

    @property
    def is_users(self) -> bool:
        """Whether it runs a user's code."""
        return not type(self).__module__.startswith("simstudy.")

    @property
    def mention(self) -> str:
        """How a message names it."""
        return f"the {self.role} {self.key!r}"

    @property
    def code(self) -> list[Any]:
        """The functions that the user gave it."""
        return []

    @property
    def parameters(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in type(self).model_fields} | (self.model_extra or {})
        return {name: value for name, value in values.items() if value is not None}

    @property
    def family(self) -> str:
        """Its name in the name of a scenario."""
        return self.key

    @property
    def design_parameters(self) -> dict[str, Any]:
        """The parameters that the name and the columns of a scenario show."""
        return self.parameters

    @property
    def given_parameters(self) -> dict[str, Any]:
        """Without those that were left to their defaults."""
        return {name: value for name, value in self.parameters.items() if name in self.model_fields_set}


def _explain(error: ValidationError, kind: type[Item]) -> InputError:
    problem = min(error.errors(), key=lambda entry: entry["type"] != "extra_forbidden")
    place = problem["loc"][:2]
    cause = problem.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        return InputError(cause.cause, place + cause.place)
    if problem["type"] == "extra_forbidden":
        return InputError(unknown("parameter", place[0], kind.model_fields), place)
    if problem["type"] == "missing":
        return InputError(f"needs the parameter {place[0]!r}")
    if problem["type"] == "literal_error":
        words = [
            word for part in annotations(kind, str(place[0])) if get_origin(part) is Literal for word in get_args(part)
        ]
        return InputError(unknown("value", problem["input"], words), place)
    wording = problem["msg"].replace("Input should", "must").replace("a valid boolean", "true or false")
    return InputError(str(cause) if cause else f"{wording}, not {problem['input']!r:.60}", place)


@cache
def annotations(kind: type[Item], name: str) -> tuple[Any, ...]:
    """Every type and mark in a parameter's annotation."""
    if name not in kind.model_fields:
        return ()
    parts = [kind.model_fields[name].annotation, *kind.model_fields[name].metadata]
    for part in parts:
        parts.extend(get_args(part))
    return tuple(parts)


def takes_formula(kind: type[Item], name: str) -> bool:
    """Say whether this parameter is one number, for which a formula may stand."""
    marks = annotations(kind, name)
    return kind.takes_formulas and (float in marks or int in marks) and VECTOR not in marks


Kind = TypeVar("Kind", bound=Item)


def table(*kinds: type[Kind]) -> dict[str, type[Kind]]:
    return {kind.key: kind for kind in kinds}


def look_up(what: str, name: object, kinds: Mapping[str, type[Kind]]) -> type[Kind]:
    if not isinstance(name, str) or name.lower() not in kinds:
        raise InputError(unknown(what, name, kinds))
    return kinds[name.lower()]


def show(value: Any) -> str:
    """A value as it stands in a name: exactly, and short."""
    if isinstance(value, bool):
        return str(value).lower()
    if is_table(value):
        cells = [list(map(str, column)) for column in as_columns(value).values()]
        return f"[table #{hashlib.sha256(repr(cells).encode()).hexdigest()[:8]}]"
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    if isinstance(value, np.ndarray | tuple | list) and np.asarray(value, getattr(value, "dtype", object)).size > 8:
        array = np.asarray(value, None if isinstance(value, np.ndarray) or type(value[0]) is float else object)
        content = array.astype("<f8").tobytes() if array.dtype.kind in "fiu" else repr(array.tolist()).encode()
        return f"[{len(value)} values #{hashlib.sha256(content).hexdigest()[:8]}]"
    if isinstance(value, np.ndarray | tuple | list):
        return f"[{' '.join(map(show, value))}]"
    return str(getattr(value, "__name__", value))


def named(name: str, parameters: Iterable[tuple[str, Any]]) -> str:
    inside = ", ".join(f"{key}={show(value)}" for key, value in parameters)
    return f"{name}({inside})" if inside else name
