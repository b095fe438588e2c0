"""A proof in words, which a reader can check."""

from flint import arb, fmpq, fmpq_poly

from simstudy.worst.prover.piecewise import Piece, Piecewise
from simstudy.worst.prover.rational import Rational, Root, as_written
from simstudy.worst.prover.signs import Decision, Ground
from simstudy.worst.prover.stein import Atom, Difference

PSI = "\N{GREEK SMALL LETTER PSI}"
SIGMA = "\N{GREEK SMALL LETTER SIGMA}"
MU = "\N{GREEK SMALL LETTER MU}"


def argument(rules: dict[str, Piecewise], difference: Difference, decision: Decision) -> list[str]:
    """Give the steps. `rules` has the g of each of the two by name, with the one that is said to dominate first."""
    first, second = rules
    each = "; ".join(f"{name} has g = {_piecewise(g)}" for name, g in rules.items())
    atoms = [term for term in difference.terms if isinstance(term, Atom)]
    masses = "".join(f", with an atom of {float(atom.mass):.6g} at S = {_place(atom.at)}" for atom in atoms)
    of_jumps = " A jump J of g at s adds an atom of -4sJ." if atoms else ""
    return [
        f"Each rule is x - g(S)(x - a), where a is their centre and S = |x - a|²/{SIGMA}², "
        f"in d = {difference.dimension} directions. {each}.",
        f"By Stein's identity, such a rule's risk is the MLE's plus {SIGMA}² E[g²S - 2dg - 4Sg'].{of_jumps}",
        f"So the risk of {first} less that of {second} is {SIGMA}² E[{PSI}(S)], "
        f"where {PSI} = {_piecewise(difference.psi)}{masses}.",
        *_conclusion(first, decision),
    ]


def _conclusion(first: str, decision: Decision) -> list[str]:
    if decision.ground is Ground.ZERO:
        return [f"{PSI} is 0, so the two risks are equal at every mean."]
    if decision.ground is Ground.ENDS_POSITIVE:
        return [f"The last sign of {PSI} is +, and it decides far out. So {first} is worse at every large mean."]
    better = f"So {first} is better at every mean."
    if decision.ground is Ground.NEVER_POSITIVE:
        return [f"{PSI} is nowhere positive, and somewhere negative. {better}"]
    mixture = (
        f"With t = |{MU} - a|²/(2{SIGMA}²), E[{PSI}] is the sum of c(k) exp(-t) t^k/k!, "
        f"where c(k) is the mean of {PSI} under a central chi-square on d + 2k degrees of freedom."
    )
    lemma = (
        f"Set {PSI} to 0 wherever it is negative before its last positive part. It then changes sign once, from + to "
        f"-, and its mean at k = {decision.first_negative} is negative. The chi-squares have a monotone likelihood "
        f"ratio, so c(k) < 0 for every k >= {decision.first_negative}."
    )
    return [mixture, lemma, f"{_bounds(decision)} {better}"]


def _bounds(decision: Decision) -> str:
    start = f"Ball arithmetic gives c(0) <= {_rounded_up(decision.uppers[0])}"
    last = len(decision.uppers) - 1
    if decision.ground is Ground.COEFFICIENTS:
        return f"{start}, and c(k) < 0 up to k = {last}." if last else f"{start}."
    return (
        f"{start}, and upper bounds up to c({last}), of which some are positive. Their series is negative on each of "
        f"the intervals that cover t >= 0."
    )


def _rounded_up(bound: arb) -> str:
    """Give a negative bound to four digits, so that it is still a bound."""
    unit = arb(10) ** ((-bound).log() / arb(10).log() - 3).mid().floor()
    return f"{float((bound / unit).upper().ceil() * unit):.4g}"


def _piecewise(function: Piecewise) -> str:
    return ", ".join(f"{_rational(piece.function)}{_span(piece)}" for piece in function)


def _span(piece: Piece) -> str:
    if piece.start and piece.stop:
        return f" for {_place(piece.start)} < S < {_place(piece.stop)}"
    if piece.start:
        return f" for S > {_place(piece.start)}"
    return f" for S < {_place(piece.stop)}" if piece.stop else ""


def _place(root: Root) -> str:
    return _number(-root.polynomial[0]) if root.polynomial.degree() == 1 else f"{float(root.ball):.6g}..."


def _number(value: fmpq) -> str:
    """Give a decimal if a short one is exact, and else a fraction."""
    is_decimal = abs(value) < 10**15 and as_written(float(f"{float(value):.15g}")) == value
    return f"{float(value):.15g}" if is_decimal else f"({value})"


def _rational(function: Rational) -> str:
    if function.denominator.is_one():
        return _polynomial(function.numerator)
    above, below = (_polynomial(part) for part in (function.numerator, function.denominator))
    return "/".join(f"({text})" if " " in text else text for text in (above, below))


def _polynomial(polynomial: fmpq_poly) -> str:
    terms = [_term(coefficient, power) for power, coefficient in enumerate(polynomial.coeffs()) if coefficient != 0]
    return " + ".join(reversed(terms)).replace("+ -", "- ") or "0"


def _term(coefficient: fmpq, power: int) -> str:
    sign = "-" if coefficient < 0 else ""
    size = "" if abs(coefficient) == 1 and power else _number(abs(coefficient))
    return sign + size + {0: "", 1: "S"}.get(power, f"S^{power}")
