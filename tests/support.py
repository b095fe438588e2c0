import os
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import simstudy

ROOT = Path(__file__).parents[1]
DATA = ROOT / "tests" / "data"
COMMAND = [sys.executable, "-m", "simstudy"]
GRID = [{"constant": {"norm": {"from": 0, "to": 10, "steps": 41}}}]


def config(**changes):
    """A small valid study. None removes a key."""
    base = {"n": 10, "repetitions": 4000, "estimators": ["mle", "james_stein"]}
    base |= {} if changes.keys() & {"priors", "models"} else {"means": [{"constant": {"norm": 2}}]}
    return {key: value for key, value in (base | changes).items() if value is not None}


def run(jobs=1, out=None, **changes):
    return simstudy.run(config(**changes), jobs, out)


def run_plain(jobs=1, out=None, **changes):
    """For a test that needs each risk to be the mean of its losses."""
    return run(jobs, out, variance_reduction=False, **changes)


def python(function, label="mine", **more):
    return {"python": {"function": function, "label": label, **more}}


def block(function, label="mine", **more):
    return python(function, label, vectorized=True, **more)


def measure(name, estimator, **claimed):
    return {"measure": {"name": name, "estimator": estimator, **claimed}}


def within(result, column, expected, errors=4.5):
    """Whether each row's figure is that close to what is expected."""
    summary = result.summary
    return bool(((summary[column] - expected).abs() <= errors * summary[f"{column}_se"]).all())


def squares(x):
    return np.sum(x * x, axis=-1, keepdims=True)


def stein(constant):
    """James-Stein as a function, for one vector or a block."""
    return lambda x: x * (1 - constant / squares(x))


def hard(threshold):
    return lambda x: x * (np.abs(x) > threshold)


def claim(estimator, equals, **more):
    return [{"risk": {"estimator": estimator, "equals": equals, **more}}]


def dominates(estimator, over="mle", within="scenarios", **more):
    return [{"dominates": {"estimator": estimator, "over": over, "within": within, **more}}]


def reasons(result, figure="risk"):
    """Why this figure has no standard error, in each row where it has none."""
    return [] if result.withheld is None else result.withheld.reason[result.withheld.figure == figure].tolist()


def row(result, estimator):
    (found,) = result.summary[result.summary.estimator == estimator].itertuples()
    return found


def verdicts(result, check):
    return result.checks.verdict[result.checks.check == check].tolist()


def cli(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)


def reference(name):
    folder = os.environ.get("SIMSTUDY_REFERENCE_DATA")
    if not folder:
        pytest.skip(f"{name} cannot be redistributed: set SIMSTUDY_REFERENCE_DATA to the folder that holds it")
    return Path(folder, name)


def same(first, second):
    pd.testing.assert_frame_equal(first.summary, second.summary, check_exact=True)
    pd.testing.assert_frame_equal(first.checks, second.checks, check_exact=True)


@contextmanager
def process(*arguments, **options):
    with subprocess.Popen(list(map(str, arguments)), text=True, **options) as running:
        try:
            yield running
        finally:
            running.kill()


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def collisions(figure):
    """List the text that is cut off, or that overlaps other text or another panel."""
    figure.draw_without_rendering()
    boxes = []
    for axis in figure.axes:
        texts = [axis.title, axis.xaxis.label, axis.yaxis.label, *axis.texts]
        for ruler in (axis.xaxis, axis.yaxis):
            low, high = sorted(ruler.get_view_interval())
            ticks = [*ruler.get_major_ticks(len(ruler.get_majorticklocs())), *ruler.get_minor_ticks()]
            texts += [tick.label1 for tick in ticks if low <= tick.get_loc() <= high]
        boxes += [
            (text.get_text(), text.get_window_extent()) for text in texts if text.get_visible() and text.get_text()
        ]
        boxes.append(("a panel", axis.get_window_extent()))
    boxes += [(text.get_text(), text.get_window_extent()) for legend in figure.legends for text in legend.get_texts()]
    page = figure.bbox.padded(0.5)
    found = [(text, "the edge") for text, box in boxes if not (page.contains(*box.min) and page.contains(*box.max))]
    found += [
        ("a panel", "its least size") for text, box in boxes if text == "a panel" and min(box.size) < 0.2 * figure.dpi
    ]
    return found + [(a, b) for (a, one), (b, other) in combinations(boxes, 2) if one.padded(-0.5).overlaps(other)]
