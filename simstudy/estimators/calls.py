"""Calling a user's function on a block of repetitions. Estimators, models, losses and measures all do it here."""

import copy
import inspect
from collections.abc import Callable, Collection, Mapping
from functools import cached_property, partial
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from pydantic import ConfigDict

from simstudy import guard, kernels
from simstudy.arrays import Array
from simstudy.errors import InputError, unknown
from simstudy.estimators.base import describe_error
from simstudy.estimators.compiling import as_constants, compiled_as_python, is_jitted
from simstudy.estimators.given import Given
from simstudy.estimators.user_code import UserCode, new_edition
from simstudy.items import SHOWN_AS_TEXT, SINGLE, Flag, Item, show
from simstudy.numerics.formula import CONSTANTS, FUNCTIONS, Formula, read_as_number

Function = Annotated[UserCode | Callable[..., Any] | str, SHOWN_AS_TEXT, SINGLE]
Keep = Callable[[int | slice, Any], None]  # takes what was returned for one row or for some, and raises if it is wrong
OPEN = ConfigDict(extra="allow", arbitrary_types_allowed=True)  # the function's own parameters are given beside it


class Signature(NamedTuple):
    names: frozenset[str]  # of the parameters that can be given by name
    required: list[str]  # those of them with no default
    takes_any: bool


class UsersFunction(Item):
    """An item that is a user's function, with that function's own parameters."""

    model_config = OPEN
    function: Function
    vectorized: Flag = False
    jit: Flag = False
    label: Annotated[str | None, SINGLE] = None

    positional: ClassVar[int] = 0  # arguments that it gets by position, whatever it calls them
    supplied: ClassVar[tuple[str, ...]] = ()  # names that a config cannot give, since the study does

    def model_post_init(self, context: Any, /) -> None:
        for name, value in self.options.items():
            if isinstance(value, str):
                self.options[name] = _formula_in_n(value, self.options) or value
        self.check()  # which needs no numbers

    def check(self) -> None:
        if isinstance(self.function, str):
            new_edition()
        for name in type(self).model_fields:
            if name.endswith("function") and isinstance(reference := getattr(self, name), str):
                self.__dict__[name] = UserCode.find(reference)
        loaded = _loaded(self.function) if self.jit else None
        if loaded and not (inspect.isfunction(loaded) or is_jitted(loaded)):
            raise InputError("numba compiles only a plain function, made by def or lambda", ("jit",))
        own = sorted(self.signature.names - set(self.supplied))
        for name in self.options:
            if name in self.supplied:
                raise InputError("the study gives the function this, so a config cannot", (name,))
            if name not in own and not self.signature.takes_any:
                raise InputError(unknown("parameter", name, [*own, *type(self).model_fields]), (name,))

    @property
    def options(self) -> dict[str, Any]:
        """The function's own parameters."""
        return self.model_extra or {}

    @cached_property
    def signature(self) -> Signature:
        return signature_of(self.function, self.positional)

    @cached_property
    def wants(self) -> frozenset[str]:
        """The names that the function has, and that the config does not give."""
        return self.signature.names - self.options.keys()

    def require(self, offered: Collection[str]) -> None:
        """Raise an InputError if the function needs something that is not offered, and that the config lacks too."""
        for name in self.signature.required:
            if name not in offered and name not in self.options:
                choices = ", ".join(sorted(offered))
                raise InputError(f"the function needs the parameter {name!r}. Here the study gives only {choices}")

    @property
    def is_users(self) -> bool:
        return True

    @property
    def code(self) -> list[Any]:
        return [self.function]

    @cached_property
    def mention(self) -> str:
        function = show(self.function)
        has_other_name = self.label and self.label != function
        return f"the {self.role} {self.label!r} ({function})" if has_other_name else f"the {self.role} {function}"

    @property
    def known_as(self) -> str:
        """Its label, or else the function's own name."""
        if isinstance(self.function, UserCode):
            return self.label or self.function.reference.rpartition(":")[2]
        return self.label or name_of(self.function)

    def cost(self, n: int) -> float:
        """Guess the nanoseconds that one repetition takes."""
        if self.vectorized:
            return 3.0 * n
        return 3.0 * n + (100 if self.jit or is_jitted(_loaded(self.function)) else 20_000)

    def call(self, function: Any, rows: int, given: Given, keep: Keep, x: Array | None = None) -> dict[int, str]:
        """Call the function on each row, or on all at once, and give what went wrong in the rows where it failed.

        It gets its own copy of all that is given, and x, if there is one, as its first argument.
        """
        shared = self.options | {name: _copied(value) for name, value in given.shared.items()}
        each = {name: _copied(values) for name, values in given.each.items()}
        loaded = _loaded(function)
        surround = function.imports.active if isinstance(function, UserCode) else guard.running
        with surround(self.mention):
            if self.jit and not is_jitted(loaded):
                first = slice(0, 1) if self.vectorized else 0
                named = {name: values[first] for name, values in each.items()} | shared
                loaded = compiled_as_python(loaded, self.mention, None if x is None else x[first], named, self.options)
                shared |= as_constants(self.options)
            if not self.vectorized and is_jitted(loaded) and _in_one_loop(loaded, rows, x, each, shared, keep):
                return {}
            bound = partial(loaded, **shared) if shared else loaded
            return (_on_block if self.vectorized else _on_rows)(bound, rows, x, each, keep)


def _in_one_loop(
    function: Any, rows: int, x: Array | None, each: Mapping[str, Any], shared: Mapping[str, Any], keep: Keep
) -> bool:
    """Call a compiled function on copies of all the rows. False if anything goes wrong."""
    loop = kernels.plugins.loop_over(function, x is not None, tuple(each), tuple(shared))
    values = [*([] if x is None else [x]), *each.values()]
    try:
        results = loop(rows, *map(_copied, values), *shared.values())
        if results is not None:
            keep(slice(0, rows), results)
    except Exception:
        return False
    return results is not None


def name_of(function: Any) -> str:
    return str(getattr(function.func if isinstance(function, partial) else function, "__name__", "function"))


def _formula_in_n(text: str, others: Collection[str]) -> Formula | None:
    """Give the formula, if the text is plainly one: it works on n, and names nothing unknown."""
    try:
        formula = read_as_number(text) if len(text) > 1 else None
    except InputError:
        return None
    known = {"n", "sigma", *CONSTANTS, *FUNCTIONS, *others}
    return formula if formula and "n" in formula.names and formula.names <= known else None


def _loaded(function: Any) -> Callable[..., Any]:
    loaded: Callable[..., Any] = function.load() if isinstance(function, UserCode) else function
    return loaded


def _copied(value: Any) -> Any:
    """Give a value that a function may change without harm. A generator is its own already."""
    if isinstance(value, np.ndarray) and value.dtype != object:
        return value.copy()
    return value if isinstance(value, int | float | np.random.Generator) else copy.deepcopy(value)


def signature_of(function: Any, positional: int) -> Signature:
    loaded = _loaded(function)
    try:
        parameters = [] if isinstance(loaded, np.ufunc) else list(inspect.signature(loaded).parameters.values())
    except (TypeError, ValueError):  # many compiled functions have none
        parameters = []
    named = [each for each in parameters[positional:] if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]
    return Signature(
        names=frozenset(each.name for each in named),
        required=[each.name for each in named if each.default is each.empty],
        takes_any=not parameters or any(each.kind == each.VAR_KEYWORD for each in parameters),
    )


def _on_rows(
    call: Callable[..., Any], rows: int, x: Array | None, each: Mapping[str, Any], keep: Keep
) -> dict[int, str]:
    failures = {}
    for row, values in enumerate(range(rows) if x is None else x):
        try:
            if not each:  # the usual case for a rule, which must cost little beside the call
                keep(row, call() if x is None else call(values))
            else:
                named = {name: column[row] for name, column in each.items()}
                keep(row, call(**named) if x is None else call(values, **named))
        except (Exception, SystemExit) as error:
            failures[row] = describe_error(error)
        if guard.stops:
            guard.raise_if_stopped()
    return failures


def _on_block(
    call: Callable[..., Any], rows: int, x: Array | None, each: Mapping[str, Any], keep: Keep
) -> dict[int, str]:
    """If the block fails, blame the rows that fail on their own, or all of them if none does."""

    def failure_in(some: slice) -> str | None:
        named = {name: values[some] for name, values in each.items()}
        try:
            keep(some, call(**named) if x is None else call(x[some], **named))
        except (Exception, SystemExit) as error:
            guard.raise_if_stopped()
            return describe_error(error)
        return None

    failure = failure_in(slice(0, rows))
    if failure is None:
        return {}
    alone = {}
    has_rows = x is not None or bool(each)
    if has_rows:
        for row in range(rows):
            if own := failure_in(slice(row, row + 1)):
                alone[row] = own
    return alone or dict.fromkeys(range(rows), failure)


def shape_of(where: int | slice, each: tuple[int, ...] = ()) -> tuple[int, ...]:
    """Give the shape that is due for one row, or for some, if that of one row is `each`."""
    return each if isinstance(where, int) else (where.stop - where.start, *each)
