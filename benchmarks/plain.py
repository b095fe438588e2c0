"""What a user would write for each feature with NumPy, SciPy and scikit-learn: in blocks where that is easy, else a
loop.

They find only the mean loss, while a study also finds SURE, degrees of freedom, gains, standard errors and verdicts.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from scipy import interpolate, optimize, signal, special
from sklearn import linear_model

Rule = Callable[[np.ndarray], np.ndarray]
rng = np.random.default_rng(0)


def normal(shape: tuple[int, int]) -> np.ndarray:
    return rng.standard_normal(shape)


def risk(rule: Rule, n: int, mean: Any = None, noise: Any = normal, measure: Any = None) -> Callable[[int], float]:
    """`mean` is a vector, or a function of the shape that draws one."""
    fixed = np.full(n, 2 / np.sqrt(n)) if mean is None else mean

    def simulate(repetitions: int) -> float:
        total, rows = 0.0, max(2**15 // n, 1)
        for start in range(0, repetitions, rows):
            shape = min(rows, repetitions - start), n
            mu = fixed(shape) if callable(fixed) else fixed
            estimate = rule(x := mu + noise(shape))
            total += np.sum((estimate - mu) ** 2) + (np.sum(measure(estimate, mu, x)) if measure else 0)
        return total / repetitions

    return simulate


def rowwise(rule: Rule) -> Rule:
    return lambda x: np.array([rule(row) for row in x])


def _squares(x: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", x, x)[:, None]


def soft(x: np.ndarray, t: Any = 1.5) -> np.ndarray:
    return x - np.clip(x, -t, t)


def sure_soft(x: np.ndarray, hybrid: bool = False) -> np.ndarray:
    n, ordered = x.shape[1], np.sort(x * x, axis=1)
    k, limit = np.arange(1, n + 1), 2 * np.log(n)
    sure = np.where(ordered <= limit, np.cumsum(ordered, axis=1) + (n - k) * ordered - 2 * k, np.inf)
    squares = np.take_along_axis(ordered, sure.argmin(axis=1)[:, None], 1) * (sure.min(axis=1, keepdims=True) < 0)
    if hybrid:
        squares = np.where(_squares(x) / n - 1 <= np.log2(n) ** 1.5 / np.sqrt(n), limit, squares)
    return soft(x, np.sqrt(squares))


def step_up(x: np.ndarray) -> np.ndarray:
    n, ordered = x.shape[1], -np.sort(-np.abs(x), axis=1)
    passing = 2 * special.ndtr(-ordered) <= 0.1 * np.arange(1, n + 1) / n
    return x * (np.abs(x) >= np.where(passing, ordered, np.inf).min(axis=1, keepdims=True))


def strawderman(x: np.ndarray) -> np.ndarray:
    p, y = x.shape[1] / 2 + 0.5, _squares(x) / 2
    return x * (1 - p / y * special.gammainc(p + 1, y) / special.gammainc(p, y))


def xie_kou_brown(x: np.ndarray) -> np.ndarray:
    a = np.linspace(0.5, 2, x.size) ** 2
    found = optimize.minimize_scalar(lambda v: np.sum((a * x / (a + v)) ** 2 + 2 * a * v / (a + v)), bounds=(0, 100))
    return x * found.x / (a + found.x)


def singular_values(rows: int, shrink: Callable[[np.ndarray], np.ndarray]) -> Rule:
    def rule(x: np.ndarray) -> np.ndarray:
        left, values, right = np.linalg.svd(x.reshape(len(x), rows, -1), full_matrices=False)
        return ((left * shrink(values)[:, None]) @ right).reshape(x.shape)

    return rule


def ridge(design: np.ndarray, tuned: bool) -> Rule:
    basis, values, _ = np.linalg.svd(design, full_matrices=False)
    kept = values**2 / (values**2 + (np.geomspace(0.01, 1e5, 100) if tuned else np.full(1, 5.0))[:, None])

    def rule(x: np.ndarray) -> np.ndarray:
        c = x @ basis
        return (c * kept[np.argmin(c**2 @ (1 - kept.T) ** 2 + 2 * kept.sum(axis=1), axis=1) if tuned else 0]) @ basis.T

    return rule


def lasso(design: np.ndarray, tuned: bool) -> Rule:
    def path(y: np.ndarray) -> np.ndarray:
        coefficients = linear_model.lars_path(design, y, Gram=gram, method="lasso")[2]
        fits = design @ coefficients
        return fits[:, np.argmin(np.sum((y[:, None] - fits) ** 2, axis=0) + 2 * np.count_nonzero(coefficients, axis=0))]

    gram = design.T @ design
    model = linear_model.Lasso(5 / len(design), fit_intercept=False, precompute=gram, tol=1e-11, max_iter=20_000)
    return rowwise(path if tuned else lambda y: design @ model.fit(design, y).coef_)


def spline(x: np.ndarray, penalty: float | None = 10.0) -> np.ndarray:
    return interpolate.make_smoothing_spline(t := np.arange(x.size), x, lam=penalty)(t)


def two_point_oracle(x: np.ndarray) -> np.ndarray:
    weights = special.softmax(-0.5 * (x[..., None] - np.array([0.0, 3.0])) ** 2 + np.log([0.9, 0.1]), axis=-1)
    return 3 * weights[..., 1]


def point_slab(x: np.ndarray, laplace: bool) -> np.ndarray:
    def parts(theta: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        w, s = special.expit(theta[0]), np.exp(theta[1])
        if laplace:
            up, down = (
                np.exp(0.5 / s**2 - sign * x / s) * special.ndtr(sign * x - 1 / s) / (2 * s) for sign in (1, -1)
            )
            slab, mean = up + down, x - (up - down) / (up + down) / s
        else:
            slab, mean = np.exp(-0.5 * x * x / (1 + s * s)) / np.sqrt(2 * np.pi * (1 + s * s)), x * s * s / (1 + s * s)
        return w * slab, w * slab + (1 - w) * np.exp(-0.5 * x * x) / np.sqrt(2 * np.pi), mean

    found = optimize.minimize(
        lambda theta: -np.log(parts(theta)[1]).sum(), [0.0, 0.5], method="L-BFGS-B", bounds=[(-9, 9), (-2, 3)]
    )
    slab, total, mean = parts(found.x)
    return slab / total * mean


def by_em(x: np.ndarray, scales: bool) -> np.ndarray:
    """A hundred EM steps on a grid, which stop far short of the optimum."""
    means, variances = (
        (np.zeros(20), np.geomspace(0.01, 100, 20)) if scales else (np.linspace(x.min(), x.max(), 50), np.zeros(50))
    )
    likelihood = np.exp(-0.5 * (x[:, None] - means) ** 2 / (1 + variances)) / np.sqrt(1 + variances)
    weights = np.full(means.size, 1 / means.size)
    for _ in range(100):
        weights *= (1 / (likelihood @ weights)) @ likelihood / x.size
    return (likelihood @ (weights * means) + x * (likelihood @ (weights * variances / (1 + variances)))) / (
        likelihood @ weights
    )


def deconvolution(x: np.ndarray) -> np.ndarray:
    counts, edges = np.histogram(x, 60)
    grid, basis = np.append(0, np.linspace(x.min() - 3, x.max() + 3, 64)), _cubics()
    likelihood = np.exp(-0.5 * (((edges[1:] + edges[:-1]) / 2)[:, None] - grid) ** 2)
    found = optimize.minimize(
        lambda a: 0.1 * np.linalg.norm(a) - counts @ np.log(likelihood @ special.softmax(basis @ a)), np.ones(5)
    )
    weights = np.exp(-0.5 * (x[:, None] - grid) ** 2) * special.softmax(basis @ found.x)
    return weights @ grid / weights.sum(axis=1)


@cache
def _cubics() -> np.ndarray:
    return np.column_stack(
        [np.eye(65)[0], np.vstack([np.zeros(4), np.polynomial.legendre.legvander(np.linspace(-1, 1, 64), 4)[:, 1:]])]
    )


def james_stein(x: np.ndarray) -> np.ndarray:
    return x * (1 - (x.shape[1] - 2) / _squares(x))


RULES: dict[str, tuple[Any, Rule]] = {
    "mle": ("mle", lambda x: x),
    "james_stein": ("james_stein", james_stein),
    "james_stein_plus": ("james_stein_plus", lambda x: x * np.maximum(1 - (x.shape[1] - 2) / _squares(x), 0)),
    "linear": ({"linear": {"factor": 0.5}}, lambda x: x / 2),
    "strawderman": ("strawderman", strawderman),
    "sure_linear": ("sure_linear", lambda x: x * np.maximum(1 - x.shape[1] / _squares(x), 0)),
    "shrink": ({"shrink": {"factor": "1 - (n-2)/(S+1)"}}, lambda x: x * (1 - (x.shape[1] - 2) / (_squares(x) + 1))),
    "soft_threshold": ({"soft_threshold": {"threshold": 1.5}}, soft),
    "hard_threshold": ({"hard_threshold": {"threshold": 1.5}}, lambda x: x * (np.abs(x) > 1.5)),
    "limited_translation": ("limited_translation", lambda x: x - np.clip(x / 2, -1, 1)),
    "sure_soft": ("sure_soft", sure_soft),
    "sure_hybrid": ("sure_hybrid", lambda x: sure_soft(x, hybrid=True)),
    "fdr_threshold": ("fdr_threshold", step_up),
    "isotonic": ("isotonic", rowwise(lambda x: optimize.isotonic_regression(x).x)),
}
FITS: dict[str, Rule] = {
    "oracle": two_point_oracle,
    "point_normal": rowwise(lambda x: point_slab(x, laplace=False)),
    "point_laplace": rowwise(lambda x: point_slab(x, laplace=True)),
    "npmle": rowwise(lambda x: by_em(x, scales=False)),
    "scale_mixture": rowwise(lambda x: by_em(x, scales=True)),
    "deconvolution": rowwise(deconvolution),
}
PRIORS: dict[str, tuple[Any, Any]] = {
    "normal": ({}, normal),
    "spike_slab": ({"null_share": 0.9, "variance": 9}, lambda shape: 3 * normal(shape) * (rng.random(shape) > 0.9)),
    "discrete": ({"points": [0, 3], "weights": [0.9, 0.1]}, lambda shape: 3.0 * (rng.random(shape) > 0.9)),
    "normal_mixture": (
        {"weights": [1, 1], "means": [0, 3], "variances": [1, 1]},
        lambda shape: normal(shape) + 3 * (rng.random(shape) > 0.5),
    ),
    "laplace": ({}, lambda shape: rng.laplace(size=shape)),
    "student_t": ({"df": 5}, lambda shape: rng.standard_t(5, shape)),
    "uniform": ({"low": 0, "high": 1}, rng.random),
}
NOISES: dict[str, tuple[Any, Any]] = {
    "unequal": ({"low": 0.5, "high": 2}, lambda shape: normal(shape) * np.linspace(0.5, 2, shape[1])),
    "estimated": ({"df": 10}, lambda shape: normal(shape) / np.sqrt(rng.chisquare(10, (shape[0], 1)) / 10)),
    "equicorrelated": ({"rho": 0.5}, lambda shape: np.sqrt(0.5) * (normal(shape) + normal((shape[0], 1)))),
    "ar1": ({"rho": 0.6}, lambda shape: signal.lfilter([0.8], [1, -0.6], normal(shape))),
    "student_t": ({"df": 6}, lambda shape: rng.standard_t(6, shape) * np.sqrt(2 / 3)),
}
MEASURES: dict[str, Any] = {
    "coordinate_risk": lambda estimate, mu, x: [np.sum((estimate - mu) ** power, axis=0) for power in (2, 4)],
    "squared_bias": lambda estimate, mu, x: np.sum(estimate - mu, axis=0),
    "fdr": lambda estimate, mu, x: (
        np.sum((estimate != 0) & (mu == 0), axis=1) / np.maximum(np.sum(estimate != 0, axis=1), 1)
    ),
    "power": lambda estimate, mu, x: np.sum((estimate != 0) & (mu != 0), axis=1),
    "optimism": lambda estimate, mu, x: np.sum((estimate - x) ** 2 + 2 * (estimate != 0), axis=1),
    "coverage": lambda estimate, mu, x: np.mean(
        np.abs(special.ndtr((mu - estimate) * np.sqrt(2)) - 0.5) < 0.475, axis=1
    ),
}
