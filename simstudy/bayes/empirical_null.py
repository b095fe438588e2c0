"""Efron's empirical null: a normal fitted by maximum likelihood to the centre of the z-values, where nearly all are
null."""

import math
from dataclasses import dataclass

import numpy as np

from simstudy.arrays import Array
from simstudy.bayes.fit import FitError
from simstudy.numerics.quadrature import gauss_legendre

FEWEST = 200
_NO_PEAK = "no null peak was found at the centre of the values"


@dataclass(frozen=True)
class EmpiricalNull:
    """`p_value` is that of the likelihood-ratio test of N(0, 1) against this null, on the central values."""

    mean: float
    sd: float
    null_share: float
    p_value: float

    @property
    def contradicts_theory(self) -> bool:
        """The difference from N(0, 1) is beyond chance, and large enough to change a list of discoveries."""
        return self.p_value < 0.001 and max(abs(self.mean), abs(self.sd - 1)) > 0.03


def empirical_null(z: Array) -> EmpiricalNull:
    """The window is 4.3 n^(-0.26 / log 10) sds each way: first about the median, then about that first fit."""
    if z.size < FEWEST:
        raise FitError(f"it needs at least {FEWEST} values")
    reach = max(4.3 * math.exp(-0.26 * math.log10(z.size)), 1.0)
    lower, mean, upper = np.quantile(z, [0.25, 0.5, 0.75])
    sd = (upper - lower) / 1.349
    for _ in range(2):
        centre = mean
        half = reach * sd
        u = (z[np.abs(z - centre) < half] - centre) / half
        if u.size < FEWEST / 4 or u.var() < 1e-3:
            raise FitError(_NO_PEAK)
        moments = np.array([u.mean(), np.mean(u * u)])
        natural = np.array([0.0, -0.5 * reach**2])  # of the density exp(a u + b u^2) on [-1, 1]
        for _ in range(50):
            log_mass, expected, covariance = _truncated(natural)
            step = np.linalg.solve(covariance, moments - expected)
            natural += step
            if not natural[1] < 50 or np.abs(step).max() < 1e-9:
                break
        if not (np.abs(step).max() < 1e-9 and abs(natural[0]) < -2 * natural[1] and natural[1] < -0.1):
            raise FitError(_NO_PEAK)  # the density is flat or hollow, or peaks outside the window
        mean = centre - half * natural[0] / (2 * natural[1])
        sd = half / math.sqrt(-2 * natural[1])

    def mass(width: float) -> float:
        return sum(math.erf((width + sign * (mean - centre)) / (sd * math.sqrt(2))) for sign in (-1, 1)) / 2

    share = u.size / z.size / mass(half)
    middle = u.size * mass(half / 4) / mass(half)
    is_hollow = np.count_nonzero(np.abs(u) < 0.25) < min(0.85 * middle, middle - 4 * math.sqrt(middle))
    if is_hollow or share > 1.25:  # two humps, or so wide a normal that it would need more values than there are
        raise FitError(_NO_PEAK)
    theory = np.array([-centre * half, -0.5 * half**2])
    gain = u.size * ((natural - theory) @ moments - log_mass + _truncated(theory)[0])
    return EmpiricalNull(float(mean), float(sd), min(float(share), 1.0), math.exp(-max(gain, 0.0)))


def _truncated(natural: Array) -> tuple[float, Array, Array]:
    """The log normaliser of exp(a u + b u^2) on [-1, 1], and the mean and covariance of (u, u^2)."""
    nodes, weights = gauss_legendre(48)
    terms = np.array([nodes, nodes**2])
    logs = natural @ terms
    density = weights * np.exp(logs - logs.max())
    mass = density.sum()
    expected = terms @ density / mass
    centred = terms - expected[:, None]
    return math.log(mass) + logs.max(), expected, (centred * density) @ centred.T / mass + 1e-14 * np.eye(2)
