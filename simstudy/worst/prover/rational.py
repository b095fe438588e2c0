"""Exact numbers and rational functions of S."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from flint import arb, arb_poly, fmpq, fmpq_poly

MOST_DEGREE = 48


class UnprovedError(Exception):
    """The prover has a doubt, or has reached a limit. It then says nothing."""


def as_written(number: float) -> fmpq:
    """Give the fraction that a float's shortest decimal stands for: 41/20 for 2.05."""
    fraction = Fraction(repr(float(number)))
    return fmpq(fraction.numerator, fraction.denominator)


def middle_of(ball: arb) -> fmpq:
    mantissa, exponent = ball.mid().man_exp()
    return fmpq(mantissa) * fmpq(2) ** int(exponent)


def order_at_zero(polynomial: fmpq_poly) -> int:
    """Count the factors of S in a polynomial that is not 0."""
    return next(power for power, coefficient in enumerate(polynomial.coeffs()) if coefficient != 0)


def as_balls(polynomial: fmpq_poly) -> arb_poly:
    return arb_poly([arb(coefficient) for coefficient in polynomial.coeffs()])


@dataclass(frozen=True)
class Root:
    """A positive algebraic number. It is equal to another only if they are the same root of the same polynomial."""

    polynomial: fmpq_poly  # irreducible, and with a leading 1
    rank: int  # among that polynomial's positive roots
    ball: arb  # which holds it

    def is_same(self, other: "Root") -> bool:
        return self.rank == other.rank and self.polynomial == other.polynomial

    def is_root_of(self, polynomial: fmpq_poly) -> bool:
        return (polynomial % self.polynomial).is_zero()


def positive_roots(polynomial: fmpq_poly) -> list[Root]:
    """Isolate the roots above 0, in no order. FLINT gives a real root an imaginary part of exactly 0."""
    found = []
    for factor, _ in polynomial.factor()[1]:
        roots: Any = factor.complex_roots()  # each with its multiplicity, which the type stubs leave out
        real = [root.real for root, _ in roots if root.imag.is_zero()]
        if not all(ball > 0 or ball <= 0 for ball in real):
            raise UnprovedError
        monic = factor / factor.leading_coefficient()
        positive = sorted((ball for ball in real if ball > 0), key=middle_of)
        found += [Root(monic, rank, ball) for rank, ball in enumerate(positive)]
    return found


@dataclass(frozen=True)
class Rational:
    """A ratio of polynomials in lowest terms, whose denominator has a leading 1."""

    numerator: fmpq_poly
    denominator: fmpq_poly

    @classmethod
    def of(cls, numerator: fmpq_poly, denominator: fmpq_poly) -> "Rational":
        if denominator.is_zero():
            raise UnprovedError
        common = numerator.gcd(denominator) * denominator.leading_coefficient()
        reduced = cls(numerator // common, denominator // common)
        if max(reduced.numerator.degree(), reduced.denominator.degree()) > MOST_DEGREE:
            raise UnprovedError
        return reduced

    @classmethod
    def polynomial(cls, *coefficients: int | fmpq) -> "Rational":
        """Make one from its coefficients, with the constant first."""
        return cls(fmpq_poly(list(coefficients)), fmpq_poly([1]))

    def __add__(self, other: "Rational") -> "Rational":
        numerator = self.numerator * other.denominator + other.numerator * self.denominator
        return Rational.of(numerator, self.denominator * other.denominator)

    def __neg__(self) -> "Rational":
        return Rational(-self.numerator, self.denominator)

    def __sub__(self, other: "Rational") -> "Rational":
        return self + -other

    def __mul__(self, other: "Rational") -> "Rational":
        return Rational.of(self.numerator * other.numerator, self.denominator * other.denominator)

    def __truediv__(self, other: "Rational") -> "Rational":
        return Rational.of(self.numerator * other.denominator, self.denominator * other.numerator)

    def derivative(self) -> "Rational":
        numerator = self.numerator.derivative() * self.denominator - self.numerator * self.denominator.derivative()
        return Rational.of(numerator, self.denominator**2)

    def at(self, s: fmpq) -> fmpq:
        return self.numerator(s) / self.denominator(s)

    def enclosed_at(self, s: arb) -> arb:
        return arb(as_balls(self.numerator)(s) / as_balls(self.denominator)(s))

    def sign_at(self, s: fmpq) -> int:
        value = self.at(s)
        return int(value > 0) - int(value < 0)

    def turns(self) -> list[Root]:
        """List the places at which its sign can change."""
        return positive_roots(self.numerator) + positive_roots(self.denominator)
