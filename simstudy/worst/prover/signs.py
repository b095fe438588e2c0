"""Deciding the sign of the difference of two risks, for every mean at once.

With t = |mu|^2 / 2, the difference is the sum of c_k exp(-t) t^k / k!, where c_k is the mean of psi under a central
chi-square on n + 2k degrees of freedom.
"""

from enum import Enum, auto
from typing import NamedTuple

from flint import arb, arb_poly

from simstudy.worst.prover.rational import UnprovedError
from simstudy.worst.prover.stein import Difference, has_closed_form, upper_mean

_MOST_INTEGRALS = 600  # by quadrature, in one proof
_MOST_TERMS = 2000  # of the series
_MOST_INTERVALS = 20_000


class Ground(Enum):
    """Why the sign is what it is."""

    ZERO = auto()  # psi is 0: the risks are equal
    ENDS_POSITIVE = auto()  # the first rule is worse at every large mean
    NEVER_POSITIVE = auto()  # this and the rest: it is better at every mean
    COEFFICIENTS = auto()  # every c_k is negative
    SERIES = auto()  # some are not, but their series is


class Decision(NamedTuple):
    ground: Ground
    first_negative: int = 0  # the lemma's K: from it on, every c_k is negative
    uppers: tuple[arb, ...] = ()  # bounds on c_0, c_1, ...


def decide(difference: Difference) -> Decision:
    signs = [term.sign for term in difference.terms]
    if not signs:
        return Decision(Ground.ZERO)
    if signs[-1] > 0:
        return Decision(Ground.ENDS_POSITIVE)
    if max(signs) < 0:
        return Decision(Ground.NEVER_POSITIVE)
    if not _uppers(difference, range(1))[0] < 0:
        raise UnprovedError
    first_negative = _first_negative(difference)
    uppers = _uppers(difference, range(max(first_negative, 1)))
    if all(upper < 0 for upper in uppers):
        return Decision(Ground.COEFFICIENTS, first_negative, uppers)
    further = _uppers(difference, range(first_negative, 2 * first_negative + 41))
    uppers += tuple(upper if upper < 0 else arb(0) for upper in further)
    _show_negative(uppers)
    return Decision(Ground.SERIES, first_negative, uppers)


def _uppers(difference: Difference, ks: range) -> tuple[arb, ...]:
    if ks.stop * sum(not has_closed_form(term) for term in difference.terms) > _MOST_INTEGRALS:
        raise UnprovedError
    return tuple(upper_mean(difference.terms, difference.dimension + 2 * k) for k in ks)


def _first_negative(difference: Difference) -> int:
    """Find a K from which every c_k is negative.

    Without its negative terms before the last positive one, psi changes sign once, from + to -. The chi-squares have a
    rising likelihood ratio, so once that function has a negative mean, it has one for every larger k.
    """
    last = max(place for place, term in enumerate(difference.terms) if term.sign > 0)
    majorant = [term for place, term in enumerate(difference.terms) if term.sign > 0 or place > last]
    k = 0
    while not upper_mean(majorant, difference.dimension + 2 * k) < 0:
        k += 1 + k // 8
        if 2 * k > _MOST_TERMS:
            raise UnprovedError
    return k


def _show_negative(uppers: tuple[arb, ...]) -> None:
    """Raise unless the sum of upper_k t^k / k! is negative for every t >= 0.

    Its positive and its negative part both rise with t. So it is negative on [a, b] if the first at b is below the
    second at a.
    """
    terms = [upper / arb.fac_ui(k) for k, upper in enumerate(uppers)]
    last = max((k for k, upper in enumerate(uppers) if upper > 0), default=0)
    positive = arb_poly([term if upper > 0 else 0 for term, upper in zip(terms, uppers, strict=True)])
    negative = arb_poly([-term if upper < 0 else 0 for term, upper in zip(terms, uppers, strict=True)])
    leading = arb_poly([-term if k > last else 0 for k, term in enumerate(terms)])  # which outgrows the positive part
    start = 0.0
    width = 1.0
    for _ in range(_MOST_INTERVALS):
        if leading(arb(start)) > positive(arb(start)):
            return
        stop = start + width
        if positive(arb(stop)) < negative(arb(start)):
            start = stop
            width *= 1.25
        else:
            width /= 2
        if width < 1e-6:
            break
    raise UnprovedError
