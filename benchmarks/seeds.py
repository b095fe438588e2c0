"""Repeating a measurement over seeds, on every core."""

from collections.abc import Callable
from typing import Any

from joblib import Parallel, delayed


def over_seeds(measure: Callable[[int], Any], seeds: int) -> list[Any]:
    batch = max(seeds // 40, 1)
    return list(Parallel(n_jobs=-1, batch_size=batch)(delayed(measure)(seed) for seed in range(seeds)))
