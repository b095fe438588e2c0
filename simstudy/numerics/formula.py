"""The formula language: arithmetic on floats, some functions, sum(...) over the coordinates and E(...) over S.

A formula is parsed by Python's parser but never run by it. It has no loops and no big integers, so it always ends.
"""

import ast
import math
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
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{
        name: getattr(np, name)
        for name in [
            "sqrt",
            "exp",
            "expm1",
            "log",
            "log2",
            "log10",
            "log1p",
            "abs",
            "sin",
            "cos",
            "tan",
            "sinh",
            "cosh",
            "tanh",
        ]
    },
    "atan": np.arctan,
    "erf": lambda x: scipy.special.erf(x),
    "erfc": lambda x: scipy.special.erfc(x),
    "gamma": lambda x: scipy.special.gamma(x),
    "lgamma": lambda x: scipy.special.gammaln(x),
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

    def uses(self, name: str) -> bool:
        return any(isinstance(node, ast.Name) and node.id == name for node in ast.walk(self.tree))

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
        if node.func.id not in FUNCTIONS:
            return self._reduce(node)
        arguments = [self.value(argument, inner, steps) for argument in node.args]
        steps += [first - second for first, second in pairwise(arguments)]
        steps.append(FUNCTIONS[node.func.id](*arguments))
        return steps[-1]

    def _reduce(self, node: Any) -> float:
        """Work out E or sum. It sees only its own variable, so once is enough however it is nested."""
        name = node.func.id
        if not self.reductions:
            raise InputError(f"{name}(...) cannot be used here: an estimator does not know mu")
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
    """Returns the number of reductions."""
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
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
            if name not in FUNCTIONS and name not in REDUCTIONS:
                raise InputError(unknown("function", name, [*REDUCTIONS, *FUNCTIONS]))
            if len(arguments) < 2 if name in ("min", "max") else len(arguments) != 1:
                raise InputError(
                    f"{name} takes {'two or more arguments' if name in ('min', 'max') else 'one argument'}"
                )
            return (name in REDUCTIONS) + sum(_validate(argument, depth + 1) for argument in arguments)
    raise InputError(
        f"a formula cannot hold {ast.unparse(node)!r:.60}: it has only numbers, names, + - * / ^ and functions"
    )
