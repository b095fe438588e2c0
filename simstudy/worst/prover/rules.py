"""A spherical rule's g, as an exact piecewise rational function of S = |x - centre|^2 / sigma^2."""

import ast
import math
from collections.abc import Callable, Mapping
from functools import reduce
from itertools import pairwise

import numpy as np

from simstudy.estimators.normal_prior import EqualNormalPrior
from simstudy.estimators.regression import TunedLinear
from simstudy.estimators.spherical import MLE, JamesStein, JamesSteinPlus, Linear, Shrink, Spherical
from simstudy.numerics.formula import Formula
from simstudy.worst.prover.piecewise import Piecewise
from simstudy.worst.prover.rational import (
    MOST_DEGREE,
    Rational,
    UnprovedError,
    as_written,
    order_at_zero,
    positive_roots,
)

S = Piecewise.whole(Rational.polynomial(0, 1))
_MOST_BITS = 4096  # of a coefficient. Powers of powers could otherwise fill the memory
_VARIANCE = "sigma^2"  # which no formula can have as a name
_OPERATORS: dict[type, Callable[[Piecewise, Piecewise], Piecewise]] = {
    ast.Add: Piecewise.__add__,
    ast.Sub: Piecewise.__sub__,
    ast.Mult: Piecewise.__mul__,
    ast.Div: Piecewise.__truediv__,
}
_SIGNS: dict[type, tuple[int, ...]] = {  # of left - right, for which each comparison holds
    ast.Lt: (-1,),
    ast.LtE: (-1, 0),
    ast.Gt: (1,),
    ast.GtE: (0, 1),
    ast.Eq: (0,),
    ast.NotEq: (-1, 1),
}


def constant(number: float) -> Piecewise:
    if not math.isfinite(number):
        raise UnprovedError
    return Piecewise.whole(Rational.polynomial(as_written(number)))


def shrinkage_of(rule: Spherical, dimension: int) -> Piecewise:
    """Give the g of a bound rule with a finite risk, which shrinks in so many directions."""
    g = _read(rule, dimension)
    for piece in g:
        if any(piece.holds(pole) for pole in positive_roots(piece.function.denominator)):
            raise UnprovedError
    if dimension <= 4 * order_at_zero(g.functions[0].denominator) - 2:
        raise UnprovedError
    _hold_to_code(g, rule, dimension)
    return g


def _read(rule: Spherical, dimension: int) -> Piecewise:
    """Work out g from the rule's parameters. A subclass is another rule, so only an exact type counts."""
    if type(rule) is MLE:
        return constant(0)
    if type(rule) is Linear:
        return constant(1) - constant(rule.factor)
    if type(rule) is JamesStein:
        return constant(rule.constant_in(dimension)) / S
    if isinstance(rule, JamesStein) and type(rule) in (JamesSteinPlus, TunedLinear, EqualNormalPrior):
        return (constant(rule.constant_in(dimension)) / S).least(constant(1))
    if type(rule) is Shrink:
        return constant(1) - _value(Formula(rule.factor).tree, _names(rule))
    raise UnprovedError


def _names(rule: Shrink) -> dict[str, Piecewise]:
    """Give the values of a formula's names. Its sigma is the config's over the root of the observations.

    That is exact only as a square. If the config's own is a rounded number, a claim on the edge would turn on that.
    """
    values = {name: constant(value) for name, value in rule.bound_values.items()}
    observations = rule.bound_values.get("observations", 1)
    sigma = rule.bound_values["sigma"] * math.sqrt(observations)
    typed = float(f"{sigma:.10g}")
    if not math.isclose(sigma, typed, rel_tol=1e-15):
        raise UnprovedError
    values[_VARIANCE] = constant(typed) * constant(typed) / constant(observations)
    values["S"] = S * values[_VARIANCE]
    values["sigma"] = constant(typed) / constant(round(math.sqrt(observations)))
    if values["sigma"] * values["sigma"] != values[_VARIANCE]:
        del values["sigma"]
    return values


def _hold_to_code(g: Piecewise, rule: Spherical, dimension: int) -> None:
    """Raise unless the rule's own code gives these values. In floats, 0.1 + 0.2 > 0.3 holds."""
    points = np.array([float(piece.inside) for piece in g])
    exact = [float(piece.function.at(piece.inside)) for piece in g]
    with np.errstate(all="ignore"):
        if not np.allclose(rule.shrinkage(points, dimension), exact, rtol=1e-9, atol=1e-12):
            raise UnprovedError


def _value(node: ast.expr, values: Mapping[str, Piecewise]) -> Piecewise:
    match node:
        case ast.Constant(value=int() | float() as number) if abs(number) < 1e300:
            return constant(number)
        case ast.Name(id=name) if name in values:
            return values[name]
        case ast.UnaryOp(op=sign, operand=operand):
            return constant(-1 if isinstance(sign, ast.USub) else 1) * _value(operand, values)
        case ast.BinOp(left=ast.Name(id="sigma"), op=ast.Pow(), right=ast.Constant(value=2)):
            return values[_VARIANCE]
        case ast.BinOp(op=ast.Pow()):
            return _power(_value(node.left, values), _value(node.right, values))
        case ast.BinOp():
            return _OPERATORS[type(node.op)](_value(node.left, values), _value(node.right, values))
        case ast.Compare():
            return _comparison(node, values)
        case ast.Call(func=ast.Name(id="min" | "max" as name)):
            choose = Piecewise.least if name == "min" else Piecewise.greatest
            return reduce(choose, [_value(argument, values) for argument in node.args])
        case ast.Call(func=ast.Name(id="abs")):
            inside = _value(node.args[0], values)
            return inside.greatest(constant(-1) * inside)
    raise UnprovedError


def _comparison(node: ast.Compare, values: Mapping[str, Piecewise]) -> Piecewise:
    sides = [_value(side, values) for side in (node.left, *node.comparators)]
    holds = constant(1)
    for operator, (left, right) in zip(node.ops, pairwise(sides), strict=True):
        holds *= (left - right).indicator(*_SIGNS[type(operator)])
    return holds


def _power(base: Piecewise, exponent: Piecewise) -> Piecewise:
    """Raise to a power, which must be a small whole number."""
    whole = next((k for k in range(-MOST_DEGREE, MOST_DEGREE + 1) if exponent == constant(k)), None)
    if whole is None or abs(whole) * _bits(base) > _MOST_BITS:
        raise UnprovedError
    product = reduce(Piecewise.__mul__, [base] * abs(whole), constant(1))
    return product if whole >= 0 else constant(1) / product


def _bits(function: Piecewise) -> int:
    polynomials = [part for each in function.functions for part in (each.numerator, each.denominator)]
    return max(coefficient.height_bits() for polynomial in polynomials for coefficient in polynomial.coeffs())
