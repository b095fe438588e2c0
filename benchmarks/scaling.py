"""Losses, noises, measures and rules that have no plain program: their cost as n grows, and that of setting them up."""

import json
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.tables import print_header, print_row
from benchmarks.timing import best, command, duration, study

SIZES = (37, 1500, 60_000)
SOFT = {"estimators": ["soft_threshold"]}
UNEQUAL = {"noise": {"unequal": {"low": 0.5, "high": 2}}}
COUNTS = {"noise": "poisson", "means": [{"constant": {"value": 3}}]}
PRIOR = {"priors": [{"spike_slab": {"null_share": 0.8, "variance": 9}}]}


def cases(n: int, folder: Path) -> dict[str, dict[str, Any] | None]:
    """Give each study at this size. None if that is beyond a limit."""
    values = np.linspace(1, 2, n).tolist()
    correlated = None
    if n <= 2000:
        file = folder / f"covariance{n}.csv"
        pd.DataFrame(0.5 * np.eye(n) + 0.5).to_csv(file, header=False, index=False)
        correlated = {"noise": {"covariance": {"file": str(file)}}}
    return {
        "a soft threshold, for scale": SOFT,
        "loss absolute": SOFT | {"loss": "absolute"},
        "loss weighted": SOFT | {"loss": {"weighted": {"weights": values}}},
        "counts, clevenson_zidek, loss normalised": COUNTS | {"estimators": ["clevenson_zidek"], "loss": "normalised"},
        "counts, robbins": COUNTS | {"estimators": ["robbins"]},
        "normal_prior, unequal variances": UNEQUAL | {"estimators": ["normal_prior"]},
        "berger, unequal variances": UNEQUAL | {"estimators": ["berger"]},
        "bock, unequal variances": UNEQUAL | {"estimators": ["bock"]},
        "berger, noise covariance": correlated and correlated | {"estimators": ["berger"]},
        "james_stein toward a vector": {"estimators": [{"james_stein": {"toward": {"values": values}}}]},
        "measure rmse": SOFT | {"measures": ["rmse"]},
        "measure selected_bias": SOFT | PRIOR | {"measures": ["selected_bias"]},
        "measure interval_width": PRIOR | {"estimators": ["oracle"], "measures": ["interval_width"]},
    }


def cell_of(n: int, config: dict[str, Any]) -> str:
    """Give the time for each coordinate of a repetition, and that of a study of one repetition."""
    work = study(n=n, **config)
    fixed = best(partial(work, 1), 2)
    count = 10**5 // n + 1
    while (spent := best(partial(work, count), 1) - fixed) < max(0.2, fixed):
        count *= 4
    return f"{duration(spent / count / n)}, {duration(fixed)}"


def command_cell(config: dict[str, Any], folder: Path) -> str:
    """Give the wall time of a command that runs the study at the middle size, in a new folder."""
    truth = {} if "priors" in config else {"means": [{"constant": {"norm": 2}}]}
    file = folder / "study.yaml"
    file.write_text(json.dumps(truth | config | {"n": SIZES[1], "repetitions": 2000}))
    seconds = command("run", file, "--out", tempfile.mkdtemp(dir=folder)).wall
    return duration(seconds)


if __name__ == "__main__":
    print_header(["For each coordinate, and to set up", *(f"n = {n:,}" for n in SIZES), "Command"])
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        by_size = {n: cases(n, Path(scratch)) for n in SIZES}
        for name in by_size[SIZES[0]]:
            cells = []
            for n, configs in by_size.items():
                config = configs[name]
                cells.append(cell_of(n, config) if config else "")
            print_row([name, *cells, command_cell(by_size[SIZES[1]][name] or {}, Path(scratch))])
