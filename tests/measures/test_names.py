"""A measure's name must not change how it is printed or compared."""

import simstudy
from tests.support import python, run


def first_error(estimate, mu):
    return (estimate[0] - mu[0]) ** 2


def test_a_name_that_ends_like_a_standard_error_keeps_its_digits():
    result = run(estimators=["james_stein"], measures=["rmse"])
    assert f"{result.summary.rmse[0]:.5g}" in repr(result)


def test_a_name_that_ends_like_an_exact_risk_is_compared_as_simulated():
    study = {"estimators": ["james_stein"], "measures": [python(first_error, "my_theory")]}
    assert simstudy.compare(run(seed=1, **study), run(seed=2, **study)).passed


def test_a_weight_of_zero_is_taken_from_python_as_from_a_config():
    assert simstudy.exact_risk(simstudy.MLE(), [1, 2, 3], weights=[2, 0, 1]) == 3
