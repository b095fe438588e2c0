import json
import logging
import os
import shutil
import sqlite3
from contextlib import closing

import pytest

import simstudy
from simstudy.engine.store import Store
from simstudy.storage import folders
from tests.support import DATA, claim, config, dominates, python, run, same, verdicts

pytestmark = pytest.mark.usefixtures("no_figures")
BLOCK = 2**15
UNIT = 2**18  # the first ones of the fused study that these tests run


def test_only_what_is_new_is_computed(tmp_path, computed):
    steps = [
        ({"repetitions": 3 * UNIT + 5}, 3 * UNIT + 5),
        ({"repetitions": 3 * UNIT + 5}, 0),
        ({"repetitions": 3 * UNIT + 9}, 9),
        ({"repetitions": 5 * UNIT}, 2 * UNIT),
        ({"repetitions": 4 * UNIT + 1}, UNIT + 1),
        ({"repetitions": 1000}, 1000),
        ({"repetitions": 1000, "n": [10, 11]}, 1000),
        ({"repetitions": 1000, "seed": 1}, 1000),
        ({"repetitions": 1000, "estimators": ["mle"]}, 1000),
        ({"repetitions": 1000, "alpha": 0.05, "title": "again"}, 0),
    ]
    for changes, expected in steps:
        stored = run(out=tmp_path, **changes)
        assert computed() == expected, changes
        same(stored, run(**changes))
        computed()
    assert (tmp_path / "store.sqlite").stat().st_size < 50_000


@pytest.mark.parametrize(
    "changes",
    [
        {"measures": ["variance"]},
        {"variance_reduction": False},
        {"checks": dominates("james_stein_plus", "james_stein")},
        {"estimators": ["james_stein", {"james_stein_plus": {"constant": 7}}]},
        {"sigma": 2},
        {"observations": 2},
    ],
)
def test_whatever_changes_the_numbers_changes_the_key(tmp_path, computed, changes):
    study = {"estimators": ["james_stein", "james_stein_plus"], "noise": {"ar1": {"rho": 0.1}}}
    run(out=tmp_path, **study)
    computed()
    changed = run(out=tmp_path, **study | changes)
    assert computed() == 4000
    same(changed, run(**study | changes))


def test_probes_and_controls_are_stored_so_that_a_new_check_computes_nothing(write, monkeypatch, computed):
    monkeypatch.chdir(write("rules.py", "def pole(x):\n    return x - x / (x @ x)\n").parent)
    rules = [python("rules.py:pole"), "isotonic"]
    study = {"n": [2, 10], "priors": [{"student_t": {"df": 9}}], "estimators": rules, "repetitions": 512}
    run(out="out", **study)
    computed()
    again = run(out="out", **study, checks=claim("mine", 9))
    assert computed() == 0
    same(again, run(**study, checks=claim("mine", 9)))
    assert again.summary.risk[0] == float("inf")
    same(run(out="out", **study | {"repetitions": 1024}), run(**study | {"repetitions": 1024}))
    assert computed() == 2 * 512 + 2 * 1024 + 2 * 512


def test_a_run_to_a_precision_resumes(tmp_path, computed):
    study = {"repetitions": None, "precision": {"relative_se": 0.001}}
    run(out=tmp_path, repetitions=2 * BLOCK)
    first = run(out=tmp_path, **study)
    same(first, run(**study))
    computed()
    same(first, run(out=tmp_path, **study))
    assert computed() == 0


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("mu.csv", "1\n2\n4\n"),
        ("rules.py", "import helper\ndef rule(x):\n    return x * helper.factor() / 3\n"),
        ("helper.py", "def factor():\n    return float(open('factor.txt').read()) / 3\n"),
        ("factor.txt", "0.7"),
    ],
)
def test_an_edited_file_is_never_mixed_with_old_work(write, monkeypatch, computed, name, text):
    write("mu.csv", "1\n2\n3\n")
    write("factor.txt", "0.5")
    write("helper.py", "def factor():\n    return float(open('factor.txt').read()) / 1\n")
    monkeypatch.chdir(write("rules.py", "import helper\ndef rule(x):\n    return x * helper.factor() / 1\n").parent)
    study = {
        "means": [{"vector": {"file": "mu.csv"}}],
        "estimators": [{"python": {"function": "rules.py:rule"}}],
        "repetitions": 200,
    }
    before = run(out="out", **study)
    run(out="out", **study)
    assert computed() == 200
    stamp = os.stat(name)
    os.utime(write(name, text), ns=(stamp.st_atime_ns, stamp.st_mtime_ns))  # the same size and time
    after = run(out="out", **study)
    assert computed() == 200
    assert after.summary.risk[0] != before.summary.risk[0]
    same(after, run(**study))


def test_live_functions_and_other_versions_are_never_reused(tmp_path, computed, monkeypatch):
    for factor in (0, 1):
        run(out=tmp_path, estimators=[lambda x, factor=factor: factor * x], repetitions=64)
    assert computed() == 128

    class Mine(simstudy.Linear):
        pass

    for _ in range(2):
        run(out=tmp_path, estimators=[Mine(factor=1)], repetitions=64)
    assert computed() == 128
    run(out=tmp_path)
    monkeypatch.setattr("simstudy.engine.store.code_digest", lambda: "another")
    run(out=tmp_path)
    assert computed() == 8000


def test_a_second_run_on_a_folder_is_refused(tmp_path):
    with Store(tmp_path / "store.sqlite"), pytest.raises(simstudy.InputError, match="another run"):
        run(out=tmp_path)


def test_work_is_committed_as_the_run_goes_on(tmp_path, monkeypatch):
    commits = []
    monkeypatch.setattr("simstudy.engine.store.INTERVAL", 0)
    monkeypatch.setattr("simstudy.engine.dispatch.MOST_UNITS", 1)
    monkeypatch.setattr(Store, "commit", lambda self: commits.append(len(self._pending)))
    run(out=tmp_path, repetitions=5 * UNIT)
    assert commits == [1] * 6  # each tally replaces the one before it


def test_a_run_stopped_before_its_last_scenario(tmp_path):
    def stop(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        simstudy.run(config(n=[10, 11], repetitions=10**9, checks=dominates("james_stein")), 1, tmp_path, progress=stop)
    partial = simstudy.load(tmp_path)
    assert [about["repetitions"] > 0 for about in partial.manifest["scenarios"].values()] == [True, False]
    assert verdicts(partial, "dominates") == ["pass"]


def test_progress_ends_at_the_work_that_was_left(tmp_path):
    seen = []
    run(out=tmp_path, repetitions=BLOCK)
    for repetitions in (2 * BLOCK, 4 * BLOCK):
        simstudy.run(config(repetitions=repetitions), 1, tmp_path, progress=lambda *pair: seen.append(pair))
        assert seen[-1][0] == pytest.approx(seen[-1][1])
    assert seen[-1][1] == pytest.approx(2 * seen[0][1])


def execute(path, statement):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement).fetchall()


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda path: path.write_bytes(b"junk" * 999), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "damaged"),
        (lambda path: execute(path, "UPDATE tallies SET numbers = zeroblob(length(numbers))"), "damaged"),
        (lambda path: execute(path, "PRAGMA user_version = 2"), "format 2"),
        (lambda path: execute(path, "PRAGMA application_id = 7"), "not a simstudy store"),
        (lambda path: execute(path, "UPDATE tallies SET numbers = 'text'"), "damaged"),
    ],
)
def test_a_bad_store_is_an_error_and_earlier_results_stay(tmp_path, harm, message):
    first = run(out=tmp_path)
    harm(tmp_path / "store.sqlite")
    with pytest.raises(simstudy.InputError, match=message):
        run(out=tmp_path)
    same(first, simstudy.load(tmp_path))


def test_a_full_disk_leaves_earlier_results_whole(tmp_path, monkeypatch):
    first, opened = run(out=tmp_path), Store._open

    def no_space(*arguments, **options):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("simstudy.report.pages.render_page", no_space)
        with pytest.raises(simstudy.InputError, match="No space left"):
            run(out=tmp_path, seed=1)
    monkeypatch.setattr(
        Store, "_open", lambda self: (opened(self), self._database.execute("PRAGMA max_page_count = 1"))
    )
    with pytest.raises(simstudy.InputError, match="disk full"):
        run(out=tmp_path, n=list(range(10, 60)))
    same(first, simstudy.load(tmp_path))
    assert not list(tmp_path.glob(".simstudy*"))


@pytest.mark.parametrize("moved", [0, 1, 3])
def test_a_writer_that_dies_between_two_files_leaves_one_whole_result(tmp_path, monkeypatch, moved):
    run(out=tmp_path)
    second, moves, replace = run(seed=1), [None] * moved, os.replace
    with monkeypatch.context() as patch, pytest.raises(IndexError):
        patch.setattr(folders.os, "replace", lambda old, new: (old == new or moves.pop(), replace(old, new)))
        second.save(tmp_path)
    same(second, simstudy.load(tmp_path))


def test_other_peoples_files_are_safe(tmp_path, write):
    write("theirs/summary.csv", "precious")
    with pytest.raises(simstudy.InputError, match="holds other files"):
        run(out=tmp_path / "theirs")
    assert os.listdir(tmp_path / "theirs") == ["summary.csv"]
    run(out=tmp_path / "ours", measures=["coordinate_risk"])
    notes = write("ours/notes.txt", "mine")
    run(out=tmp_path / "ours")
    assert notes.read_text() == "mine"
    assert not (tmp_path / "ours" / "coordinates.csv").exists()


def test_a_stopped_run_is_marked_partial_and_keeps_the_finished_result(tmp_path, caplog):
    def stop(done, total):
        raise KeyboardInterrupt

    study = {"n": 10, "means": ["zero"], "estimators": ["mle"], "repetitions": 10**8}
    with pytest.raises(KeyboardInterrupt):
        simstudy.run(study, 1, tmp_path, progress=stop)
    partial = simstudy.load(tmp_path)
    assert 0 < partial.summary.repetitions[0] < 10**8
    assert partial.summary.partial.all()
    assert partial.checks.partial.all()
    assert not partial.passed
    assert "PARTIAL" in (tmp_path / "report.html").read_text()
    finished = run(out=tmp_path)
    with pytest.raises(KeyboardInterrupt), caplog.at_level(logging.WARNING):
        simstudy.run(study, 1, tmp_path, progress=stop)
    same(finished, simstudy.load(tmp_path))
    assert simstudy.load(tmp_path / "partial").summary.repetitions[0] > partial.summary.repetitions[0]
    run(out=tmp_path)
    assert not (tmp_path / "partial").exists()


def test_format_1_still_opens(tmp_path):
    folder = shutil.copytree(DATA / "format_1", tmp_path / "old")
    result = simstudy.load(folder)
    assert result.summary.theory.tolist() == pytest.approx([10, 2, 10, 5.9856535836967718])
    assert (result.passed, len(result.checks), len(result.coordinates)) == (True, 13, 40)
    with Store(folder / "store.sqlite") as store:
        store.forget("mine")
        assert store._database.execute("SELECT count(*) FROM tallies").fetchone() == (2,)
    result.save(folder)
    same(result, simstudy.load(folder))
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"format": 2}))
    for attempt in (simstudy.load, lambda folder: run(out=folder)):
        with pytest.raises(simstudy.InputError, match="format 2"):
            attempt(folder)


def test_a_copied_project_does_not_reuse_work_that_read_the_originals_files(write, tmp_path, caplog):
    write("a/k.txt", "1")
    write(
        "a/r.py",
        (
            "from pathlib import Path\ndef rule(x):\n    return x * "
            "float(Path(__file__).with_name('k.txt').read_text())\n"
        ),
    )
    write("a/c.yaml", "n: 5\nrepetitions: 20\nmeans: [zero]\nestimators: [{python: {function: 'r.py:rule'}}]")
    simstudy.run(tmp_path / "a" / "c.yaml", out=tmp_path / "a" / "out")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    write("b/k.txt", "0")
    simstudy.replay(tmp_path / "b" / "out", "0", 0)
    assert "has changed" in caplog.text
    assert simstudy.run(tmp_path / "b" / "c.yaml", out=tmp_path / "b" / "out").summary.risk[0] == 0
