"""The plug-in is K x at zero with n = 10, so its risk is 10 K^2. No way of changing K may leave the old risk."""

import importlib
import itertools
import os
import random
import sys

import numpy as np
import pytest

import simstudy
from simstudy.engine.spots import Spot
from tests.support import block, claim, python, row, run, same, verdicts

pytestmark = pytest.mark.usefixtures("no_figures", "in_folder")
STUDY = {
    "means": ["zero"],
    "estimators": [python("rules.py:rule"), "mle"],
    "repetitions": 1000,
    "variance_reduction": False,
}
HEAD = "import importlib, os, subprocess, sys, time\nfrom concurrent.futures import ThreadPoolExecutor\n"
SEEN = {  # the files are watched, so even an edit that touches one repetition is noticed
    "on import": "K = float(open('k').read())",
    "in a thread": "K = float(ThreadPoolExecutor().submit(lambda: open('k').read()).result())",
    "opened a+": "file = open('k', 'a+'); file.seek(0); K = float(file.read())",
    "listdir": "K = float(os.listdir('named')[0])",
    "my-packages": "K = float(open('my-packages/k').read())",
    "import_module": "K = importlib.import_module('settings').K",
    "a path of its own": "sys.path.append('my-packages'); from far import K; sys.path.pop()",
}
UNSEEN = {
    "a subprocess": "K = float(subprocess.check_output([sys.executable, '-S', '-c', 'print(open(\"k\").read())']))",
    "the environment": "K = float(os.environ['FACTOR'])",
}


@pytest.fixture
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def set_factor(write, monkeypatch, tmp_path):
    def set_factor(factor):
        for old in tmp_path.glob("named/*"):
            old.unlink()
        for name in ("k", "my-packages/k", f"named/{factor}"):
            write(name, str(factor))
        for name in ("settings.py", "my-packages/far.py"):
            write(name, f"K = {factor}")
        monkeypatch.setenv("FACTOR", str(factor))

    return set_factor


@pytest.fixture
def on_processes(monkeypatch, caplog):
    """Send all but the first batches to workers, and fail if the run falls back on this process."""
    monkeypatch.setattr("simstudy.engine.dispatch.WORTH_PROCESSES", 0)
    yield
    assert not [record for record in caplog.get_records("call") if "one process" in record.message]


def factor_of(result):
    return np.sqrt(row(result, "mine").risk / row(result, "mle").risk)


@pytest.mark.parametrize("way", SEEN | UNSEEN)
def test_a_new_factor_gives_the_new_risk(write, set_factor, computed, way):
    write("rules.py", f"{HEAD}{(SEEN | UNSEEN)[way]}\ndef rule(x):\n    return K * x\n")
    for factor, expected in ((0.5, 1000), (0.5, 0), (0.9, 1000), (0.9, 0)):
        set_factor(factor)
        assert factor_of(run(out="out", **STUDY)) == pytest.approx(factor)
        assert computed() == expected


@pytest.mark.parametrize("way", SEEN)
def test_an_edit_that_no_spot_shows(write, set_factor, computed, way):
    write("rules.py", f"{HEAD}{SEEN[way]}\ndef rule(x):\n    return K * x if x[0] > 99 else x\n")
    for factor in (0.5, 0.9):
        set_factor(factor)
        run(out="out", **STUDY)
        assert computed() == 1000


def test_a_replay_says_when_the_code_gives_other_numbers(write, set_factor, caplog):
    write("rules.py", f"{HEAD}{UNSEEN['the environment']}\ndef rule(x):\n    return K * x\n")
    set_factor(0.5)
    run(out="out", **STUDY)
    for factor in (0.5, 0.9):
        set_factor(factor)
        simstudy.replay("out", "0", 7)
        assert ("has changed" in caplog.text) == (factor == 0.9)


def test_a_change_in_the_last_bits_is_a_change(write, set_factor, computed):
    write("rules.py", f"{HEAD}{UNSEEN['the environment']}\ndef rule(x):\n    return K * x\n")
    for factor in (0.5, 0.5 + 2e-15):
        set_factor(factor)
        run(out="out", **STUDY)
        assert computed() == 1000


@pytest.mark.parametrize("where", [2, 999])
def test_a_change_seen_in_one_unit_drops_the_work_of_every_scenario(write, set_factor, where):
    write("rules.py", "def rule(x):\n    return x\n")
    run(out="probe", **STUDY)
    marks = [float(simstudy.replay("probe", "0", where).table.x[0])]
    run(out="probe", **STUDY | {"n": 11})
    marks.append(float(simstudy.replay("probe", "0", 500).table.x[0]))
    write("rules.py", f"{HEAD}{UNSEEN['the environment']}\ndef rule(x):\n    return K * x if x[0] in {marks} else x\n")
    set_factor(0.5)
    run(out="out", **STUDY | {"n": [10, 11]})
    set_factor(0.9)
    for n in (10, [10, 11]):
        same(run(out="out", **STUDY | {"n": n}), run(**STUDY | {"n": n}))


def test_a_new_title_or_check_calls_the_function_only_for_two_units(write):
    write("rules.py", "def rule(x):\n    open('calls', 'a').write('.')\n    return x / 2\n")
    study = STUDY | {"repetitions": 10_000}
    run(out="out", **study)
    os.remove("calls")
    assert run(out="out", **study, title="Again", checks=claim("mine", 2.5)).passed
    assert os.path.getsize("calls") == 4 + 10_000 % 512


def test_a_failure_is_tried_again_and_costs_no_stored_work(write, computed):
    write(
        "rules.py",
        "import os\ndef rule(x):\n    if os.path.exists('full'):\n        raise MemoryError\n    return x / 2\n",
    )
    for is_full, status, expected in ((True, 1, 1000), (False, 0, 1000), (True, 1, 1000), (False, 0, 0)):
        write("full", "") if is_full else os.remove("full")
        assert (run(out="out", **STUDY).status, computed()) == (status, expected)


def test_a_failure_between_the_spots_is_tried_again(write):
    write(
        "rules.py", "import os\ncalls = iter(range(10**9))\nrule = lambda x: x if next(calls) != 500 else checked(x)\n"
    )
    with open("rules.py", "a") as file:
        file.write("checked = lambda x: None if os.path.exists('full') else x\n")
    write("full", "")
    assert run(out="out", **STUDY).status == 1
    os.remove("full")
    same(run(out="out", **STUDY), run(**STUDY))


def counting(after):
    calls = itertools.count()
    return lambda x: x * (0.5 if next(calls) < after else 0.9)


class Jittery(simstudy.Spherical):
    def shrinkage(self, s, n):
        return np.random.rand(*s.shape)


@pytest.mark.parametrize(
    "make",
    [
        lambda: python(lambda x: x * np.random.rand()),
        lambda: python(lambda x: x * random.random()),
        lambda: block(lambda x: x * np.random.default_rng().random((len(x), 1))),
        lambda: python(lambda x: x * (np.random.rand() if x[0] > 1.7 else 1)),
        lambda: python(lambda x: x / 2, divergence_function=lambda x: np.random.normal(5)),
        lambda: python(lambda x: x * (np.random.rand() if x.size == 10 and x @ x > 24 else 1)),
        lambda: python(counting(500)),
        lambda: Jittery(label="mine"),
    ],
)
def test_hidden_randomness_or_state_fails_with_advice(make):
    result = run(n=[10, 11], means=["zero"], estimators=[make(), "james_stein"], repetitions=1000)
    assert (verdicts(result, "repeatable"), result.status) == (["fail"], 1)
    assert "`rng`" in repr(result)
    assert result.summary.risk.isna().tolist() == [True, False] * 2


@pytest.mark.parametrize(("kept", "verdict"), [("1 / (1 + abs(x).mean())", ["fail"]), ("0.5", [])])
@pytest.mark.parametrize("state", ["global K\n    K = K or {}", "K = CACHE.setdefault(x.size, {})"])
def test_state_that_is_set_once_fails_if_it_came_from_the_data(write, state, kept, verdict):
    write("rules.py", f"K, CACHE = None, {{}}\ndef rule(x):\n    {state.format(kept)}\n    return K * x\n")
    assert verdicts(run(**STUDY), "repeatable") == verdict


@pytest.mark.parametrize("way", ["K = float(open('k').read())", "from settings import K", UNSEEN["the environment"]])
def test_numbas_cache_does_not_keep_an_old_factor(write, set_factor, way):
    write(
        "rules.py",
        f"{HEAD}import numba\n{way}\n@numba.njit('f8[:](f8[:])', cache=True)\ndef rule(x):\n    return K * x\n",
    )
    for factor in (0.5, 0.9):
        set_factor(factor)
        assert factor_of(run(**STUDY)) == pytest.approx(factor)


@pytest.mark.parametrize(
    "part",
    ["lambda x: {} * x", "lambda x: T[1][1000] * x\nT = (1, np.load('w.npy'))"],
    ids=["a helper on a path of its own", "an array in a tuple"],
)
def test_numbas_cache_sees_into_helpers(write, part):
    source = "sys.path.append('lib'); import inner; sys.path.pop()\ng = numba.njit(inner.g)\n"
    write("rules.py", f"{HEAD}import numba\n{source}@numba.njit(cache=True)\ndef rule(x):\n    return g(x)\n")
    for factor in (0.5, 0.9):
        np.save("w.npy", factor * (np.arange(2000) == 1000))
        write("lib/inner.py", f"import numpy as np\ng = {part.format(factor)}")
        assert factor_of(run(**STUDY)) == pytest.approx(factor)


@pytest.mark.parametrize(
    "deed",
    [
        "if calls == 200: open(__file__, 'a').write('K = 0.9')",
        "if calls == 200: open('k', 'w').write('0.9')",
        "os.environ['ONCE'] = 'no more'",
    ],
)
def test_a_run_ends_with_the_code_that_it_began_with(write, monkeypatch, deed):
    monkeypatch.setenv("ONCE", "0")
    write("k", "0.5")
    top = "K, calls = float(open('k').read()), int(os.environ['ONCE'])"
    write("rules.py", f"{HEAD}{top}\ndef rule(x):\n    global calls\n    calls += 1\n    {deed}\n    return K * x\n")
    result = run(**STUDY)
    assert (result.passed, factor_of(result)) == (True, pytest.approx(0.5))


def test_honest_randomness_and_rounding_pass():
    def seeded(x, rng):
        np.random.seed(rng.integers(2**32))
        return x * np.random.rand()

    assert run(estimators=[seeded, python(lambda x: x * (0.5 + 2e-16 * random.random()))]).passed


def test_a_prior_that_ignores_its_stream_is_named():
    class Loose(simstudy.Normal):
        def sample(self, stream, out):
            out[:] = np.random.standard_normal(out.shape)
            return out

    result = run(priors=[Loose(variance=1), "laplace"])
    assert result.problems.reason.str.startswith("the prior 'Loose' gave other values").tolist() == [True, True]
    assert result.summary.risk.isna().tolist() == [True, True, False, False]


def test_only_another_machine_may_round_differently():
    stored = Spot(0, 4, {"mine": [8.0, 4.0, np.nan]}, 0.0, "here")
    for machine, loss, differs in (
        ("here", 8.0, False),
        ("here", 8 + 1e-9, True),
        ("far", 8 + 1e-9, False),
        ("far", 8.001, True),
    ):
        again = Spot(0, 4, {"mine": [loss, 4.0, np.nan]}, 0.0, machine)
        assert bool(stored.differing(again, to_the_bit=True)) == differs


SLOW = "\ndef rule(x):\n    time.sleep(2e-4)\n    open('pids', 'a').write(f'{os.getpid()} ')\n    return K * x\n"


def pids():
    with open("pids", "r+") as file:
        found = set(file.read().split())
        file.truncate(0)
    return found


@pytest.mark.usefixtures("on_processes")
@pytest.mark.parametrize("way", ["on import", "the environment"])
def test_workers_get_the_new_factor(write, set_factor, monkeypatch, way):
    write("rules.py", HEAD + (SEEN | UNSEEN)[way] + SLOW)
    for factor in (0.5, 0.9):
        set_factor(factor)
        if way == "on import":  # so that the same workers serve both runs
            monkeypatch.delenv("FACTOR")
        assert factor_of(run(jobs=2, **STUDY)) == pytest.approx(factor)
        assert len(pids()) > 1


@pytest.mark.usefixtures("on_processes")
def test_workers_run_an_imported_function_as_this_process_has_it(write, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    write("imported.py", HEAD + "K = 0.5" + SLOW)
    module = importlib.import_module("imported")
    write("imported.py", HEAD + "K = 0.9" + SLOW)
    changes = {0.5: lambda: None, 0.9: lambda: importlib.reload(module), 0.7: lambda: setattr(module, "K", 0.7)}
    for factor, change in changes.items():
        change()
        assert factor_of(run(jobs=2, **STUDY | {"estimators": [python(module.rule), "mle"]})) == pytest.approx(factor)
        assert len(pids()) > 1
    del sys.modules["imported"]


def test_local_workers_that_differ_are_done_without(write, monkeypatch, caplog):
    monkeypatch.setattr("simstudy.engine.dispatch.WORTH_PROCESSES", 0)
    write("rules.py", f"{HEAD}K = 0.9 if os.getpid() == {os.getpid()} else 0.5{SLOW}")
    same(run(jobs=2, **STUDY), run(jobs=1, **STUDY))
    assert "Going on in one process" in caplog.text


def test_workers_that_differ_in_one_scenario_leave_nothing_behind(write, monkeypatch, caplog):
    monkeypatch.setattr("simstudy.engine.dispatch.WORTH_PROCESSES", 0)
    source = f"{HEAD}K = 0.9 if os.getpid() == {os.getpid()} else 0.5{SLOW}"
    write("rules.py", source.replace("K * x", "K * x * (abs(x) > 3.5)"))
    study = STUDY | {"means": [{"constant": {"norm": [0, 0.1, 30, 1]}}], "repetitions": 600}
    expected = run(jobs=1, **study)
    for _ in range(2):
        same(run(jobs=2, out="out", **study), expected)
    assert "Going on in one process" in caplog.text


@pytest.mark.parametrize("deed", ["os._exit(0)", "exec('raise KeyboardInterrupt')"])
def test_a_worker_that_dies_names_its_estimator(write, monkeypatch, deed):
    monkeypatch.setattr("simstudy.engine.dispatch.WORTH_PROCESSES", 0)
    write("rules.py", f"{HEAD}K = 1{SLOW}def fatal(x):\n    return x if os.getpid() == {os.getpid()} else {deed}\n")
    with pytest.raises(simstudy.InputError, match=r"^[^']*the estimator 'bad' \(rules.py:fatal\)[^']*$"):
        run(jobs=2, **STUDY | {"estimators": [python("rules.py:rule"), python("rules.py:fatal", "bad")]})
