"""On first use, having the assistant compile the fitted rules, which take longest, while the rest are compiled here."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial

import numpy as np

from simstudy import assistant, kernels
from simstudy.estimators.base import Estimator


@contextmanager
def compiling_on_two_cores(rules: Iterable[Estimator]) -> Iterator[None]:
    """Hand the slow rules to the assistant if anything is compiled meanwhile. It starts with those needed last."""
    slow = [rule for rule in rules if rule.is_slow_to_compile and not rule.is_users]

    def hand_over() -> None:
        while slow:
            assistant.prepare(partial(_compile, slow.pop()))

    listening = kernels.jit.on_compiling(hand_over) if slow else nullcontext()  # listening imports numba
    with listening:
        yield


def _compile(rule: Estimator) -> None:
    """Use a rule once, which leaves its kernels in the cache."""
    rule.fit(np.linspace(-3, 3, 16).reshape(2, 8), np.ones((1, 1)))
