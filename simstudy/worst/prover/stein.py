"""The difference of two spherical rules' risks, as the mean of one function psi of S.

For x - g(S) x in n directions, Stein's identity gives the risk n + E[g^2 S - 2 n g - 4 S g']. Where g jumps by J at s,
g' has a point mass, and so psi has an atom of -4 s J.
"""

import math
from typing import NamedTuple

import numpy as np
from flint import acb, acb_poly, arb, ctx, fmpq

from simstudy.arrays import Array
from simstudy.numerics.quadrature import ChiSquare
from simstudy.worst.prover.piecewise import Piece, Piecewise
from simstudy.worst.prover.rational import Rational, Root, UnprovedError, as_balls, order_at_zero
from simstudy.worst.prover.rules import S, constant

_QUADRATURE_BITS = 64
_MOST_EVALUATIONS = 5000  # in one integral. Beyond them its enclosure is merely wide
_REACH = 14  # beyond the bulk of |x|, at which a negative tail is cut off


class Atom(NamedTuple):
    at: Root
    mass: arb
    sign: int


Term = Piece | Atom


class Difference(NamedTuple):
    """The first rule's psi, less the second's."""

    dimension: int
    psi: Piecewise
    terms: list[Term]  # those that are not 0, from left to right. Each has one sign

    @classmethod
    def of(cls, first: Piecewise, second: Piecewise, dimension: int) -> "Difference":
        psi = _psi(first, dimension) - _psi(second, dimension)
        atoms = _atoms(first - second)
        terms: list[Term] = []
        for piece in psi.cut_at(atom.at for atom in atoms).cut_at_turns():
            terms += [piece] if piece.sign else []
            terms += [atom for atom in atoms if piece.stop and atom.at.is_same(piece.stop)]
        return cls(dimension, psi, terms)

    def mean_at(self, noncentrality: float) -> float:
        """Give the difference of the risks in floats, over sigma^2. It keeps its digits when they are nearly equal."""
        law = ChiSquare(self.dimension, noncentrality)
        breaks = [float(place.ball) for place in self.psi.breaks]

        def psi(s: Array) -> Array:
            values = [_in_floats(function, s) for function in self.psi.functions]
            return np.asarray(np.array(values)[np.searchsorted(breaks, s), np.arange(s.size)])

        atoms = [term for term in self.terms if isinstance(term, Atom)]
        of_atoms = sum(float(atom.mass) * law.density(np.array([float(atom.at.ball)]))[0] for atom in atoms)
        return law.expect(psi, breaks) + of_atoms


def _in_floats(function: Rational, s: Array) -> Array:
    above, below = (
        np.polynomial.polynomial.polyval(s, [float(each) for each in part.coeffs()] or [0.0])
        for part in (function.numerator, function.denominator)
    )
    return np.asarray(above / below)


def _psi(g: Piecewise, dimension: int) -> Piecewise:
    return g * g * S - constant(2 * dimension) * g - constant(4) * S * g.map(Rational.derivative)


def _atoms(gap: Piecewise) -> list[Atom]:
    """List the atoms of psi, from the first rule's g less the second's."""
    found = []
    for place, before, after in zip(gap.breaks, gap.functions, gap.functions[1:], strict=False):
        jump = after - before
        if place.is_root_of(jump.numerator):
            continue
        mass = -4 * place.ball * jump.enclosed_at(place.ball)
        if not (mass > 0 or mass < 0):
            raise UnprovedError
        found.append(Atom(place, mass, 1 if mass > 0 else -1))
    return found


def upper_mean(terms: list[Term], df: int) -> arb:
    """Bound from above the mean of these terms, under a central chi-square. Any that reaches infinity is negative."""
    total = arb(0)
    for term in terms:
        if isinstance(term, Atom):
            total += term.mass * _density(term.at.ball, df)
        elif has_closed_form(term):
            total += _by_gamma_functions(term, df)
        else:
            total += _by_quadrature(term, df)
    if not total.is_finite():
        raise UnprovedError
    return total.upper()


def has_closed_form(term: Term) -> bool:
    """Say whether it is an atom, or a sum of powers of S."""
    if isinstance(term, Atom):
        return True
    denominator = term.function.denominator
    return order_at_zero(denominator) == denominator.degree()


def _log_normaliser(df: int) -> arb:
    shape = arb(fmpq(df, 2))
    return shape * arb(2).log() + shape.lgamma()


def _density(s: arb, df: int) -> arb:
    return (arb(fmpq(df - 2, 2)) * s.log() - s / 2 - _log_normaliser(df)).exp()


def _by_gamma_functions(piece: Piece, df: int) -> arb:
    lowest = -piece.function.denominator.degree()
    total = arb(0)
    for power, coefficient in enumerate(piece.function.numerator.coeffs(), lowest):
        if coefficient != 0:
            total += arb(coefficient) * arb(2) ** power * _gamma_between(piece, arb(fmpq(df, 2) + power))
    return total * arb(fmpq(df, 2)).rgamma()


def _gamma_between(piece: Piece, shape: arb) -> arb:
    """Integrate t^(shape - 1) exp(-t) over half the piece. FLINT's lower function loses all digits at large shapes."""
    beyond_start = (piece.start.ball / 2).gamma_upper(shape) if piece.start else shape.gamma()
    beyond_stop = (piece.stop.ball / 2).gamma_upper(shape) if piece.stop else arb(0)
    return beyond_start - beyond_stop


def _by_quadrature(piece: Piece, df: int) -> arb:
    """Integrate over r = sqrt(S), in which the integrand has no branch point. Cutting a negative tail only adds."""
    pole = order_at_zero(piece.function.denominator)
    numerator = acb_poly(as_balls(piece.function.numerator))
    denominator = acb_poly(as_balls(piece.function.denominator.right_shift(pole)))
    power = df - 1 - 2 * pole
    start = piece.start.ball.sqrt() if piece.start else arb(0)
    stop = piece.stop.ball.sqrt() if piece.stop else arb(max(float(start), math.sqrt(df)) + _REACH)
    normaliser = _log_normaliser(df)

    def integrand(r: acb, _: bool) -> acb:  # it is meromorphic, so FLINT needs no test for analyticity
        s = r * r
        return acb(numerator(s) / denominator(s) * r**power * (-s / 2 - normaliser).exp())

    likeliest = arb(min(max(math.sqrt(df), float(start)), float(stop)))
    tolerance = 1e-12 * _density(likeliest**2, df).mid()
    with ctx.workprec(_QUADRATURE_BITS):
        integral = acb.integral(integrand, start, stop, rel_tol=1e-10, abs_tol=tolerance, eval_limit=_MOST_EVALUATIONS)
    return 2 * arb(integral.real)
