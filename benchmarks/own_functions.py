"""A model, a rule and a loss of a user's own, and the plain loop that the user could write around them."""

from collections.abc import Callable
from typing import Any

import numpy as np

Draw = Callable[..., dict[str, np.ndarray]]


def means_and_sds(rng: np.random.Generator, n: int, rows: int) -> dict[str, np.ndarray]:
    return {"mu": rng.normal(size=(rows, n)), "sigma": np.sqrt(rng.uniform(0.1, 1, (rows, n)))}


def data_too(rng: np.random.Generator, n: int, rows: int) -> dict[str, np.ndarray]:
    drawn = means_and_sds(rng, n, rows)
    return drawn | {"x": drawn["mu"] + drawn["sigma"] * rng.standard_normal((rows, n))}


def rule(x: np.ndarray, sigma: np.ndarray) -> np.ndarray:
    variances = sigma**2
    prior_variance = np.maximum(np.mean(x**2 - variances, axis=1, keepdims=True), 0)
    return x * prior_variance / (prior_variance + variances)


def loss(estimate: np.ndarray, mu: np.ndarray) -> np.ndarray:
    return np.abs(estimate - mu).sum(axis=1)


MODELS = {"the model draws the means and sds": means_and_sds, "it draws x too": data_too}


def config(draw: Draw, n: int) -> dict[str, Any]:
    model, estimator, own_loss = ({"python": {"function": each, "vectorized": True}} for each in (draw, rule, loss))
    return {"n": n, "models": [model], "estimators": [estimator], "loss": own_loss}


def loop(draw: Draw, n: int, rows: int, repetitions: int) -> tuple[float, float]:
    """Give the risk and its standard error."""
    rng = np.random.default_rng(0)
    losses = []
    for start in range(0, repetitions, rows):
        drawn = draw(rng, n, min(rows, repetitions - start))
        mu = drawn["mu"]
        x = drawn["x"] if "x" in drawn else mu + drawn["sigma"] * rng.standard_normal(mu.shape)
        losses.append(loss(rule(x, drawn["sigma"]), mu))
    everything = np.concatenate(losses)
    return everything.mean(), everything.std() / np.sqrt(repetitions)
