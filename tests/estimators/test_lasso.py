import numpy as np
import pytest
from sklearn import linear_model

import simstudy
from simstudy import estimator, kernels

SAME_FIT = {
    "the mean of two columns": lambda design: np.column_stack([design, design[:, :2].mean(axis=1)]),
    "a copy": lambda design: np.column_stack([design, design[:, 0]]),
    "copies with other signs": lambda design: np.column_stack([-design[:, ::-1], design]),
    "a shorter copy and zeros": lambda design: np.column_stack([design[:, 1] / 3, 0 * design[:, 0], design]),
    "small units": lambda design: design * 1e-8,
    "large units": lambda design: design * 1e12,
}


@pytest.mark.parametrize("change", SAME_FIT)
@pytest.mark.parametrize("shape", [(60, 5), (12, 30)])
def test_the_tuned_fit_is_the_same(rng, change, shape):
    design = rng.standard_normal(shape)
    x = design[:, :3] @ [1, 0.7, -0.3] + rng.standard_normal((500, len(design)))
    rule = estimator("lasso")
    np.testing.assert_allclose(rule(x, design=SAME_FIT[change](design)), rule(x, design=design), atol=1e-8)


@pytest.mark.parametrize("change", SAME_FIT)
def test_a_fixed_penalty_gives_the_same_fit_and_divergence(rng, change):
    design = rng.standard_normal((60, 5))
    changed = SAME_FIT[change](design)
    unit = np.abs(changed).max() / np.abs(design).max()
    x = design[:, :3] @ [1, 0.7, -0.3] + rng.standard_normal((500, 60))
    rule, scaled = estimator("lasso", penalty=4), estimator("lasso", penalty=4 * unit)
    np.testing.assert_allclose(scaled(x, design=changed), rule(x, design=design), atol=1e-8)
    np.testing.assert_array_equal(scaled.divergence(x, design=changed), rule.divergence(x, design=design))


@pytest.mark.parametrize("seed", range(30))
def test_hard_designs_against_coordinate_descent(seed):
    """Correlated or binary columns, in several units, with ties in the data."""
    rng = np.random.default_rng(seed)
    rows, columns = rng.integers(3, 30, 2)
    design = rng.integers(0, 2, (rows, columns)) if seed % 2 else rng.standard_normal((rows, columns)) + 2
    design = design * 10.0 ** rng.integers(-1, 2, columns) if seed % 3 == 0 else design * 1.0
    x = np.round(3 * rng.standard_normal(rows), 0 if seed % 4 == 1 else 9)
    oracle = linear_model.Lasso(1.3 / rows, fit_intercept=False, tol=1e-13, max_iter=10**6).fit(design, x)
    np.testing.assert_allclose(estimator("lasso", penalty=1.3)(x, design=design), oracle.predict(design), atol=1e-5)


def test_a_column_in_tiny_units_still_counts_at_penalty_zero(rng):
    design, x = rng.standard_normal((20, 4)), rng.standard_normal(20)
    fit = design @ np.linalg.lstsq(design, x)[0]
    np.testing.assert_allclose(estimator("lasso", penalty=0)(x, design=design * [1, 1e-20, 1e9, 1]), fit, atol=1e-9)


def test_a_solution_that_is_not_optimal_is_a_failure(rng, monkeypatch):
    monkeypatch.setattr(kernels.lasso, "solve", kernels.lasso.solve.py_func)
    monkeypatch.setattr(kernels.lasso, "dot", lambda a, i, b, j: a[i] @ b[j])
    monkeypatch.setattr(kernels.lasso, "_next_to_join", lambda *arguments: (0.0, -1, 0.0))
    for name in ("_solve_segment", "_next_to_leave", "_keep", "_violation"):
        monkeypatch.setattr(kernels.lasso, name, getattr(kernels.lasso, name).py_func)
    monkeypatch.setattr(kernels.lasso, "_add", kernels.lasso._add.py_func)
    with pytest.raises(simstudy.InputError, match="conditions of optimality"):
        estimator("lasso", penalty=0.1)(rng.standard_normal(20), design=rng.standard_normal((20, 4)))


def test_a_redundant_column_that_was_rounded_makes_no_false_knot(rng):
    """It is a sixth direction, which SURE takes only where the noise along it is large."""
    design = rng.standard_normal((60, 5))
    mu = design[:, :3] @ [1, 0.7, 0.5]
    x = mu + rng.standard_normal((2000, 60))
    wider = np.column_stack([design, design[:, :2].mean(axis=1).round(8)])
    changed = np.abs(estimator("lasso")(x, design=wider) - estimator("lasso")(x, design=design)).max(axis=1) > 1e-4
    assert changed.mean() < 0.12
