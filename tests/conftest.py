import numpy as np
import pytest
from hypothesis import settings

from simstudy.cli.commands import execute
from simstudy.engine import batch

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(1961)


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


@pytest.fixture
def no_figures(monkeypatch):
    """For tests of what is stored, which would spend their time drawing."""
    monkeypatch.setattr("simstudy.report.pages._study_charts", lambda record: [])


@pytest.fixture
def short_chains(monkeypatch):
    """For tests that make many analyses, or need no precise one."""
    monkeypatch.setattr("simstudy.bayes.averaged.fit.usual_steps", lambda rows, points: 8000)
    monkeypatch.setattr("simstudy.bayes.averaged.fit.ROW_WORK", 4000)


@pytest.fixture
def computed(monkeypatch):
    """How many repetitions have been simulated since it was last called."""
    counts, simulate = [], batch.simulate
    monkeypatch.setattr(
        batch,
        "simulate",
        lambda jobs, units: counts.extend(len(jobs) * (b - a) for a, b in units) or simulate(jobs, units),
    )
    return lambda: (sum(counts), counts.clear())[0]


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        return execute(list(map(str, arguments))), *capsys.readouterr()

    return command
