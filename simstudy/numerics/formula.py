"""The formula language: arithmetic, comparisons, some functions, sum(...) over mu and E(...) over S.

A formula is parsed by Python's parser but never run by it. It has no loops and no big integers, so it always ends.
"""

import ast
import math
import re
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any

import numpy as np
import scipy

from simstudy.arrays import Array
from simstudy.errors import InputError, unknown

MAX_LENGTH, MAX_DEPTH, MAX_EXPECTATIONS = 2000, 100, 20
CONSTANTS = {"pi": math.pi, "e": math.e}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide, ast.Pow: np.power,
    ast.USub: np.negative, ast.UAdd: np.positive,
}  # fmt: skip
_COMPARISONS: dict[type, Callable[..., Any]] = {
    ast.Lt: np.less, ast.LtE: np.less_equal, ast.Gt: np.greater, ast.GtE: np.greater_equal,
    ast.Eq: np.equal, ast.NotEq: np.not_equal,
}  # fmt: skip
_OF_NUMPY = "sqrt exp expm1 log log2 log10 log1p abs sin cos tan sinh cosh tanh"
_ROUNDING = 1e-13  # relatively: 0.07 * 100 is 7, to a function that steps at whole numbers
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in _OF_NUMPY.split()},
    "atan": np.arctan,
    "floor": lambda x: np.floor(x + _ROUNDING * np.abs(x)),
    "ceil": lambda x: np.ceil(x - _ROUNDING * np.abs(x)),
    "round": lambda x: np.floor(x + 0.5 + _ROUNDING * np.abs(x)),
    "erf": lambda x: scipy.special.erf(x),
    "erfc": lambda x: scipy.special.erfc(x),
    "gamma": lambda x: scipy.special.gamma(x),
    "lgamma": lambda x: scipy.special.gammaln(x),
    "gammainc": lambda a, x: scipy.special.gammainc(a, x),
    "gammaincc": lambda a, x: scipy.special.gammaincc(a, x),
    "Phi": lambda x: scipy.special.ndtr(x),
    "phi": lambda x: np.exp(-x * x / 2) / math.sqrt(2 * math.pi),
    "min": lambda *values: reduce(np.minimum, values),
    "max": lambda *values: reduce(np.maximum, values),
}
REDUCTIONS = {"E": "S", "sum": "mu"}  # and the variable that each runs over
Reduction = Callable[["Curve"], float]


@dataclass(frozen=True)
class Formula:
    text: str

    @cached_property
    def tree(self) -> ast.expr:
        """The parsed formula. Raises InputError for anything outside the language."""
        if len(self.text) > MAX_LENGTH:
            raise InputError(f"a formula may have at most {MAX_LENGTH} characters")
        try:
            with warnings.catch_warnings(action="ignore"):
                source = " ".join(self.text.replace("^", "**").replace("\N{MINUS SIGN}", "-").split())
                tree = ast.parse(source, mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise InputError(
                f"cannot read the formula {self.text!r:.80}: {getattr(error, 'msg', 'too deeply nested')}"
            ) from None
        if _validate(tree, 0) > MAX_EXPECTATIONS:
            raise InputError(f"a formula may have at most {MAX_EXPECTATIONS} uses of E and sum")
        return tree

    def __call__(self, values: Mapping[str, Any], reductions: Mapping[str, Reduction] | None = None) -> Any:
        """Give the formula's value, from the names' values and the meaning of E and sum."""
        with np.errstate(all="ignore"):
            return _Evaluation(values, reductions or {}).value(self.tree, {}, [])

    def __str__(self) -> str:
        return self.text

    @cached_property
    def names(self) -> set[str]:
        """Those that it uses, of values and of functions."""
        return {node.id for node in ast.walk(self.tree) if isinstance(node, ast.Name)}

    def of(self, variable: str, values: Mapping[str, Any]) -> "Curve":
        """Give the formula as a function of one of its names."""
        return Curve(_Evaluation(values, {}), self.tree, variable)


@dataclass(frozen=True)
class Curve:
    """A formula, or the inside of E or sum, as a function of one variable."""

    evaluation: "_Evaluation"
    node: ast.expr
    variable: str

    def __call__(self, points: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(self.evaluation.value(self.node, {self.variable: points}, []) + np.zeros_like(points))

    def parts(self, points: Array) -> Array:
        """Give a row for each step of the working. The curve can break only where one of them changes sign."""
        steps: list[Any] = []
        self.evaluation.value(self.node, {self.variable: points}, steps)
        return np.array([points, *(step for step in steps if np.ndim(step))])


class _Evaluation:
    def __init__(self, values: Mapping[str, Any], reductions: Mapping[str, Reduction]) -> None:
        self.values = {**CONSTANTS, **values}
        self.reductions = reductions
        self.reduced: dict[ast.expr, float] = {}

    def value(self, node: Any, inner: Mapping[str, Any], steps: list[Any]) -> Any:
        """Work out a node, with `inner` as the variable that is run over. Each step is added to `steps`."""
        match node:
            case ast.Constant(value=int() | float() as number):
                return np.float64(min(number, 10**308))
            case ast.Name(id=name):
                return _look_up(name, {**self.values, **inner})
            case ast.UnaryOp():
                return _OPERATORS[type(node.op)](self.value(node.operand, inner, steps))
            case ast.BinOp():
                left = self.value(node.left, inner, steps)
                right = self.value(node.right, inner, steps)
                steps.append(_OPERATORS[type(node.op)](left, right))
                return steps[-1]
            case ast.Compare():
                return self._compare(node, inner, steps)
        if node.func.id not in FUNCTIONS:
            return self._reduce(node)
        arguments = [self.value(argument, inner, steps) for argument in node.args]
        steps += [first - second for first, second in pairwise(arguments)]
        steps.append(FUNCTIONS[node.func.id](*arguments))
        return steps[-1]

    def _compare(self, node: ast.Compare, inner: Mapping[str, Any], steps: list[Any]) -> Any:
        """Give 1 where a chain of comparisons holds, 0 where it does not, and NaN where a side has no value."""
        sides = [self.value(side, inner, steps) for side in (node.left, *node.comparators)]
        holds: Any = np.float64(1.0)
        for operator, (left, right) in zip(node.ops, pairwise(sides), strict=True):
            steps.append(left - right)
            holds = holds * np.where(
                np.isnan(left) | np.isnan(right), np.nan, _COMPARISONS[type(operator)](left, right)
            )
        return holds

    def _reduce(self, node: Any) -> float:
        """Work out E or sum. It sees only its own variable, so once is enough however it is nested."""
        name = node.func.id
        if not self.reductions:
            raise InputError(f"{name}(...) can be used only in a check: an estimator does not know mu")
        if node not in self.reduced:
            self.reduced[node] = self.reductions[name](Curve(self, node.args[0], REDUCTIONS[name]))
        return self.reduced[node]


def _look_up(name: str, values: Mapping[str, Any]) -> Any:
    if name in values:
        return np.asarray(values[name], np.float64)
    for reduction, variable in REDUCTIONS.items():
        if name == variable:
            raise InputError(f"{name} has a meaning only directly inside {reduction}(...)")
    raise InputError(unknown("name", name, values))


def _validate(node: ast.expr, depth: int) -> int:
    """Refuse what is outside the language, and count the reductions."""
    if depth > MAX_DEPTH:
        raise InputError(f"a formula may nest at most {MAX_DEPTH} operations")
    match node:
        case ast.Name():
            return 0
        case ast.Constant(value=number) if type(number) in (int, float):
            return 0
        case ast.UnaryOp(op=operator, operand=operand) if type(operator) in _OPERATORS:
            return _validate(operand, depth + 1)
        case ast.BinOp(left=left, op=operator, right=right) if type(operator) in _OPERATORS:
            return _validate(left, depth + 1) + _validate(right, depth + 1)
        case ast.Compare(left=left, ops=operators, comparators=others) if set(map(type, operators)) <= set(
            _COMPARISONS
        ):
            return sum(_validate(side, depth + 1) for side in (left, *others))
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
            if name not in FUNCTIONS and name not in REDUCTIONS:
                raise InputError(unknown("function", name, [*REDUCTIONS, *FUNCTIONS]))
            _check_count(name, len(arguments))
            return (name in REDUCTIONS) + sum(_validate(argument, depth + 1) for argument in arguments)
    raise InputError(
        f"a formula cannot hold {ast.unparse(node)!r:.60}: it has only numbers, names, + - * / ^ < > and functions"
    )


def _check_count(function: str, count: int) -> None:
    if function in ("min", "max"):
        if count < 2:
            raise InputError(f"{function} takes two or more arguments")
    elif function in ("gammainc", "gammaincc"):
        if count != 2:
            raise InputError(f"{function} takes two arguments: the shape, and then the limit")
    elif count != 1:
        raise InputError(f"{function} takes one argument")


def read_as_number(text: str) -> Formula | None:
    """Give the formula that is meant where this text stands for a number. None if it looks like a slip instead."""
    text = text.strip()
    is_span = re.fullmatch(r"[\d.]+ *- *[\d.]+", text)  # 1-5 is more likely a range than -4
    has_operator = re.search(r"[*/^(<>]|[\w)] *[-+] *[\w(]", re.sub(r"\de[-+]\d", "", text, flags=re.I))
    if is_span or not (has_operator or text.removeprefix("-") in ("n", "d", "sigma")):
        return None
    formula = Formula(text)
    _ = formula.tree
    return formula
