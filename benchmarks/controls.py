"""What the default control variates cost and gain: beside plain means, and beside the first release."""

import shutil
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import simstudy
from benchmarks import released
from benchmarks.tables import print_header, print_row
from benchmarks.timing import FOUR, SPHERICAL, duration, times

FUNCTIONS = """
import numpy as np
def stein(x):
    return x * (1 - (x.shape[-1] - 2) / np.sum(x * x, axis=-1, keepdims=True))
def bump(x):
    return x * (1 - np.exp(-x * x / 6))
"""
FIXED = {"means": [{"constant": {"norm": 2}}]}
SPARSE = {"priors": [{"spike_slab": {"null_share": 0.8, "variance": 9}}]}


def studies(file: Path) -> dict[str, dict[str, Any]]:
    def own(name: str, vectorized: bool = True) -> list[object]:
        return [{"python": {"function": f"{file}:{name}", "vectorized": vectorized}}]

    return {
        "spherical rules near their pole, n = 3": FIXED | {"n": 3, "estimators": SPHERICAL},
        "spherical rules, n = 100": FIXED | {"n": 100, "estimators": SPHERICAL},
        "four rules, n = 10": FIXED | {"n": 10, "estimators": FOUR},
        "four rules, n = 6033": FIXED | {"n": 6033, "estimators": FOUR},
        "four rules, a prior, n = 17": SPARSE | {"n": 17, "estimators": FOUR},
        "four rules, t noise, n = 17": FIXED | {"n": 17, "estimators": FOUR, "noise": {"student_t": {"df": 9}}},
        "oracle, a prior, n = 300": SPARSE | {"n": 300, "estimators": ["oracle"]},
        "sure_soft, n = 50": FIXED | {"n": 50, "estimators": ["sure_soft"]},
        "sure_soft, a prior, n = 3000": SPARSE | {"n": 3000, "estimators": ["sure_soft"]},
        "fdr_threshold, a prior, n = 300": SPARSE | {"n": 300, "estimators": ["fdr_threshold"]},
        "tweedie, a prior, n = 300": SPARSE | {"n": 300, "estimators": ["tweedie"]},
        "vectorised James-Stein, n = 50": FIXED | {"n": 50, "estimators": own("stein")},
        "a vectorised function of each value, n = 50": FIXED | {"n": 50, "estimators": own("bump")},
        "the same, not vectorised": FIXED | {"n": 50, "estimators": own("bump", vectorized=False)},
    }


def _run(config: dict[str, Any], repetitions: int, is_reduced: bool) -> tuple[float, float]:
    """Give the CPU seconds, and the greatest variance of any rule but the MLE."""
    began = time.process_time()
    summary = simstudy.run(config | {"repetitions": repetitions, "variance_reduction": is_reduced}, jobs=1).summary
    return time.process_time() - began, summary.risk_se[summary.estimator != "mle"].max() ** 2


def row_of(config: dict[str, Any], scratch: Path) -> list[str]:
    """The runs with and without controls take turns, so that a slow spell of the machine falls on both."""
    before, now = (timing.seconds for timing in released.side_by_side(config, scratch, seconds=0.3, rounds=7))
    repetitions = int(0.25 / now)
    rounds = np.array([[_run(config, repetitions, is_reduced) for is_reduced in (False, True)] for _ in range(9)])
    added = np.median(rounds[:, 1, 0] / rounds[:, 0, 0]) - 1
    gain = rounds[0, 0, 1] / rounds[0, 1, 1]
    return [duration(now), f"{added:+.0%}", times(gain), f"{now / before - 1:+.0%}"]


if __name__ == "__main__":
    folder = Path(tempfile.mkdtemp())
    (folder / "mine.py").write_text(FUNCTIONS)
    print_header(["Study", "Time", "Over plain means", "Variance saved", "Over 0.1.0"])
    try:
        with threadpool_limits(1):
            for name, study in studies(folder / "mine.py").items():
                print_row([name, *row_of(study, folder)])
    finally:
        shutil.rmtree(folder)
