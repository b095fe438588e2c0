"""log, exp, sine, cosine and the normal's tail as branch-free polynomials, which LLVM can vectorise and libm's cannot
be.

The coefficients are Chebyshev fits (mpmath's `chebyfit`), highest power first. Errors are within a few units in the
last place.
"""

import numpy as np

from simstudy.kernels.jit import inline
from simstudy.kernels.simd import fma, from_bits, to_bits

U = np.uint64
LOG_2, LOG_2_REST = 0.6931471805599453, 2.3190468138462996e-17
_ROOT_HALF, _ONE = U(0x3FE6A09E667F3BCD), U(0x3FF0000000000000)
_MANTISSA, _TWO_TO_52 = U(2**52 - 1), U(0x4330000000000000)
_PEAK = 0.3989422804014327  # phi(0)
_MILLS = (10395.0, -945.0, 105.0, -15.0, 3.0, -1.0, 1.0)
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits

# fmt: off
_ATANH = (0.14616449685043406, 0.15331721600556042, 0.18182889125261723, 0.2222221113479508, 0.28571428625975487,
          0.39999999999899505, 0.666666666666667, 2.0)
_SINE = (1.5918129294866608e-10, -2.5051131845003624e-08, 2.755731610255244e-06, -0.00019841269836758574,
         0.008333333333330948, -0.16666666666666666, 1.0)
_COSINE = (-1.1367998654022494e-11, 2.0875886738047052e-09, -2.7557315566341895e-07, 2.480158729369346e-05,
           -0.0013888888888880775, 0.04166666666666664, -0.5, 1.0)
_EXP = (2.510520637395701e-08, 2.7626357241447223e-07, 2.7557255425746435e-06, 2.4801504346997686e-05,
        0.00019841269874800493, 0.0013888888932488599, 0.008333333333326141, 0.04166666666657314, 0.1666666666666667,
        0.5000000000000006, 1.0, 1.0)
_TAIL = (-1.921562506757419e-10, -1.562557423350559e-08, -5.483451079453859e-08, 5.9453036032887624e-08,
         4.293968850397616e-07, -3.5254958613372167e-07, -2.7715070343190777e-06, 3.988616985188902e-06,
         1.6683539893184815e-05, -4.976499276565246e-05, -5.9376577095573886e-05, 0.0005448994340666215,
         -0.00079786923781832, -0.002993376807470363, 0.02079506678364174, -0.06911863870426005, 0.16502036617118732,
         -0.31353315667135884, 0.49530561596996137, -0.6653825028900563, 0.769193049750063)
# fmt: on
_TAIL_HIGH, _TAIL_MIDDLE, _TAIL_LOW = _TAIL[:7], _TAIL[7:14], _TAIL[14:]  # LLVM will not unroll one loop so long


@inline
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    value = coefficients[0]
    for k in range(1, len(coefficients)):
        value = fma(value, x, coefficients[k])
    return value


@inline
def log(x: float) -> float:
    """For positive x that is not subnormal."""
    bits = to_bits(x) + (_ONE - _ROOT_HALF)
    exponent = from_bits((bits >> U(52)) | _TWO_TO_52) - (2.0**52 + 1023)
    mantissa = from_bits((bits & _MANTISSA) + _ROOT_HALF)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    return fma(exponent, LOG_2, s * _polynomial(_ATANH, s * s))


@inline
def exp(x: float) -> float:
    """Exactly 0 below -300, so that no product of two results is subnormal, which is slow. For x below 709."""
    shifted = fma(x, 1 / LOG_2, _ROUNDER)
    exponent = shifted - _ROUNDER
    rest = fma(exponent, -LOG_2_REST, fma(exponent, -LOG_2, x))
    scale = from_bits((to_bits(shifted) << U(52)) + _ONE) if x > -300.0 else 0.0
    return _polynomial(_EXP, rest if x > -300.0 else 0.0) * scale


@inline
def sine_cosine(angle: float) -> tuple[float, float]:
    """For angles within pi/4 of zero."""
    square = angle * angle
    return angle * _polynomial(_SINE, square), _polynomial(_COSINE, square)


@inline
def normal_tail(z: float) -> tuple[float, float]:
    """1 - Phi(z) and phi(z), for z >= 0. Both are 0 beyond 24.5, and the rounding of z^2 costs up to z^2 units."""
    z = min(z, 25.0)
    bell = exp(-0.5 * z * z)
    return bell * _scaled_tail(z), bell * _PEAK


@inline
def _scaled_tail(z: float) -> float:
    """Give (1 - Phi(z)) exp(z^2 / 2), for z from 0 to 25."""
    inverse = 1 / (z + 5.0)
    t = (z - 5.0) * inverse
    seventh = (t * t * t) ** 2 * t
    ratio = fma(
        fma(_polynomial(_TAIL_HIGH, t), seventh, _polynomial(_TAIL_MIDDLE, t)), seventh, _polynomial(_TAIL_LOW, t)
    )
    return inverse * ratio


@inline
def log_mills(a: float) -> float:
    """Give log(Phi(-a) / phi(a)), for any a. Beyond 25 the ratio is its asymptotic series."""
    size = abs(a)
    near = _scaled_tail(min(size, 25.0))
    far = _PEAK * _polynomial(_MILLS, 1 / (size * size)) / size
    scaled = near if size < 25.0 else far
    value = scaled if a >= 0 else 1 - scaled * exp(-0.5 * a * a)
    return log(value / _PEAK) + (0.0 if a >= 0 else 0.5 * a * a)
