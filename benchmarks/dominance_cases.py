"""Rules that nearly dominate the MLE, and rules that only just do. Each function takes a block."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Case(NamedTuple):
    name: str
    n: int
    function: Callable[..., Any]
    item: Any = None  # the same rule as a config would give it, if one can
    excess: float = 0.0  # the greatest, over the other rule
    over: "Case | None" = None  # else the MLE


def squares(x):
    return np.einsum("ij,ij->i", x, x)[:, None]


def plain(multiple):
    return lambda x: x * (1 - multiple * (x.shape[1] - 2) / squares(x))


def positive(x, multiple=1.0):
    return x * np.maximum(1 - multiple * (x.shape[1] - 2) / squares(x), 0)


def hidden_direction(n):
    u = np.random.default_rng(n).standard_normal(n)
    return u / np.linalg.norm(u)


def more_along(u):
    def rule(x):
        usual = positive(x)
        return usual + np.outer((positive(x, 1.5) - usual) @ u, u)

    return rule


def more_in_cone(u):
    return lambda x: positive(x, np.where((x @ u)[:, None] > 0.9 * np.sqrt(squares(x)), 3.0, 1.0))


def zero_near(point):
    return lambda x: positive(x) * (squares(x - point) > 9)


def zero_in_shell(x):
    return positive(x) * (np.abs(squares(x) - 100.25) > 0.25)


def soft(x):
    return x - np.clip(x, -0.5, 0.5)


def toward_mean(x):
    deviations = x - x.mean(axis=1, keepdims=True)
    return x - deviations * (x.shape[1] - 3) / squares(deviations)


def strawderman(x):
    import simstudy

    return simstudy.estimator("strawderman")(x)


def _formula(factor):
    return {"shrink": {"factor": factor}}


def _stein(n, multiple=1.0, excess=0.0):
    item = {"james_stein": {"constant": f"{multiple}*(n-2)"}}
    return Case(f"James-Stein, {multiple:g}(n - 2)", n, plain(multiple), item, excess)


def _positive(n, multiple=1.0, excess=0.0):
    item = {"james_stein_plus": {"constant": f"{multiple}*(n-2)"}}
    return Case(f"Positive part, {multiple:g}(n - 2)", n, lambda x: positive(x, multiple), item, excess)


def _identity(n):
    return Case("MLE", n, lambda x: x, {"mle": {}})


def _against(case, over):
    return case._replace(name=f"{case.name}, over {over.name}", over=over)


VIOLATIONS = [
    Case("0 unless a 5% test rejects", 10, lambda x: x * (squares(x) > 18.307), _formula("S > 18.307"), 1.677),
    Case("0 unless S > 1", 3, lambda x: x * (squares(x) > 1), _formula("S > 1"), 0.0297),
    Case("Soft threshold 0.5", 100, soft, {"soft_threshold": {"threshold": 0.5}}, 25),
    _stein(3, 2.05, 0.1025),
    _stein(10, 2.05, 0.82),
    _positive(100, 2.05, 3.64),
    _positive(10, 2.01, 0.0243),
    Case("Positive part, 1.5(n - 2) in the last coordinate", 10, more_along(np.eye(10)[-1]), excess=0.167),
    Case("Positive part, 1.5(n - 2) in a hidden direction", 100, more_along(hidden_direction(100)), excess=1.29),
    Case(
        "Positive part, but 0 for 100 < S < 100.5",
        10,
        zero_in_shell,
        _formula("max(1 - 8/S, 0) * (1 - (100 < S < 100.5))"),
        0.245,
    ),
    Case("Positive part, 3(n - 2) in a hidden cone", 10, more_in_cone(hidden_direction(10)), excess=2.21),
    Case("Positive part, but 0 in a hidden ball", 3, zero_near(10 * hidden_direction(3)), excess=111),
]
BEYOND_SEARCH = [
    Case("Positive part, 3(n - 2) in a hidden cone", 30, more_in_cone(hidden_direction(30)), excess=9.96),
    Case("Positive part, but 0 in a hidden ball", 10, zero_near(10 * hidden_direction(10)), excess=45.9),
]
NEVER_WORSE = [
    _stein(3),
    _stein(100),
    _positive(10),
    Case("James-Stein toward the mean", 10, toward_mean, {"james_stein": {"toward": "mean"}}),
    _against(_positive(10), _stein(10)),
    Case("1 - 2(n - 2)/(S + 1)", 10, lambda x: x * (1 - 16 / (squares(x) + 1)), _formula("1 - 2*(n-2)/(S+1)")),
    Case("Strawderman", 5, strawderman, {"strawderman": {}}),
    _stein(3, 2),
    _stein(10, 2),
    _against(_identity(3), _stein(3, 2)),
    _against(_identity(10), _stein(10, 2)),
]


def _item(case, label, as_function):
    if as_function:
        return {"python": {"function": case.function, "vectorized": True, "label": label}}
    ((kind, parameters),) = case.item.items()
    return {kind: {**parameters, "label": label}}


def study_of(case, as_function, seed=0, **more):
    """A study whose own scenarios say little, so that its check has to look further."""
    rules = {"rule": case} | ({"other": case.over} if case.over else {})
    return {
        "n": case.n,
        "seed": seed,
        "alpha": 0.05,
        "repetitions": 2000,
        "means": [{"constant": {"norm": 1}}],
        "estimators": [_item(each, label, as_function) for label, each in rules.items()],
        "checks": [{"dominates": {"estimator": "rule", "over": "other" if case.over else "mle", **more}}],
    }
