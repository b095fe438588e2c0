"""No result is replaced by another file's, trusted after an edit, or left half old and half new."""

import json
import os
import shutil
from contextlib import suppress

import pandas as pd
import pytest

import simstudy
from tests.support import DATA, config, run, same

pytestmark = pytest.mark.usefixtures("no_figures", "no_analysis_figures")


@pytest.fixture
def no_analysis_figures(monkeypatch):
    monkeypatch.setattr("simstudy.report.analysis.analysis_figures", lambda analysis: [])


def titles(folder):
    return {path.parent.name: json.loads(path.read_text())["title"] for path in folder.glob("results/*/manifest.json")}


def test_two_configs_of_one_name_keep_their_own_folders(command, write, tmp_path):
    for name in ("a/study.yaml", "b/study.yaml", "a/study.yml", "b/study.yaml", "a/../a/study.yaml"):
        write(name, json.dumps(config(title=name)))
        _, out, err = command("run", name)
    assert titles(tmp_path) == {"study": "a/../a/study.yaml", "study-2": "b/study.yaml", "study-3": "a/study.yml"}
    assert command("report", "results/study-2")[0] == 0
    _, out, err = command("run", "b/study.yaml")
    assert ("results/study-2/report.html" in out, "results/study is taken" in err) == (True, True)
    command("run", "b/study.yaml", "--out", "results/study")
    command("run", "a/study.yaml")
    assert [titles(tmp_path)[name] for name in ("study", "study-4")] == ["b/study.yaml", "a/../a/study.yaml"]


def test_a_folder_is_kept_for_a_run_that_has_no_result_yet(command, write, tmp_path, monkeypatch):
    for name in ("a/study.yaml", "b/study.yaml"):
        write(name, json.dumps(config(title=name)))
    with monkeypatch.context() as patch:
        patch.setattr("simstudy.api.study._result", lambda *arguments: 1 / 0)
        command("run", "a/study.yaml")
    command("run", "b/study.yaml")
    assert "Reused" in command("run", "a/study.yaml")[2]
    assert titles(tmp_path) == {"study": "a/study.yaml", "study-2": "b/study.yaml"}


def test_a_damaged_result_does_not_keep_another_config_from_its_own(command, write):
    for name in ("a/study.yaml", "b/study.yaml"):
        command("run", write(name, json.dumps(config())))
    write("results/study/manifest.json", "{")
    assert command("run", "a/study.yaml")[0] == 2
    assert "results/study-2/report.html" in command("run", "b/study.yaml")[1]


def test_each_sheet_has_its_own_folder(command, tmp_path):
    with pd.ExcelWriter(tmp_path / "two.xlsx") as book:
        for sheet in ("Men", "Women & girls"):
            pd.DataFrame({"z": [1.5, 2.0]}).to_excel(book, sheet_name=sheet, index=False)
    for sheet in ("Men", "Women & girls", "Men"):
        command("analyze", "two.xlsx", "--sheet", sheet)
    assert sorted(os.listdir("results")) == ["two_Men", "two_Women_girls"]


def test_a_refused_config_leaves_no_folder(command, write, tmp_path):
    assert command("run", write("c.yaml", "n: many"))[0] == 2
    assert os.listdir(tmp_path) == ["c.yaml"]


def test_two_tables_of_one_name_keep_their_own_folders(command, write, tmp_path):
    command("run", write("z.yaml", json.dumps(config())))
    for name, rows in (("a/z.csv", 3), ("b/z.csv", 4), ("a/z.csv", 5)):
        assert command("analyze", write(name, "z\n" + "1.5\n" * rows), "--prior", "point_normal")[0] == 0
    found = {path.parent.name: len(pd.read_csv(path)) for path in tmp_path.glob("results/*/estimates.csv")}
    assert found == {"z-2": 5, "z-3": 4}


def test_a_result_of_format_1_stays_with_its_config_and_its_tables_are_kept(command, write, tmp_path):
    folder = shutil.copytree(DATA / "format_1", tmp_path / "results" / "study")
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"config_folder": "../../a"}))
    for name in ("b/study.yaml", "a/study.yaml"):
        command("run", write(name, json.dumps(config(title=name))))
    assert titles(tmp_path) == {"study": "a/study.yaml", "study-2": "b/study.yaml"}
    assert (folder / "summary.kept-1.csv").read_bytes() == (DATA / "format_1" / "summary.csv").read_bytes()


EDITS = {
    "sorted": lambda table: table[::-1],
    "rounded": lambda table: table.round(2),
    "noted": lambda table: table.assign(note="mine"),
}


@pytest.mark.parametrize("name", ["summary", "checks", "coordinates"])
@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_table_is_neither_trusted_nor_lost(command, write, tmp_path, name, edit):
    study = write("c.yaml", json.dumps(config(measures=["coordinate_risk"])))
    command("run", study, "--out", "out")
    path = tmp_path / "out" / f"{name}.csv"
    EDITS[edit](pd.read_csv(path)).to_csv(path, index=False)
    edited = path.read_bytes()
    for arguments in (["report", "out"], ["compare", "out", "out"]):
        status, _, err = command(*arguments)
        assert (status, f"{name}.csv: it is missing, damaged or edited" in err) == (2, True)
    write("c.yaml", json.dumps(config()))
    assert f"set aside as {name}.kept-1.csv" in command("run", study, "--out", "out")[2]
    assert "set aside" not in command("run", study, "--out", "out")[2]
    assert [path.read_bytes() for path in tmp_path.glob("out/*.kept-*")] == [edited]
    assert simstudy.load("out").passed


def test_edited_estimates_are_set_aside_each_time(tmp_path):
    for note in ("first", "second", None):
        simstudy.analyze([1.0, 2.0], out=tmp_path)
        if note:
            (tmp_path / "estimates.csv").write_text(note)
    assert [path.read_text() for path in sorted(tmp_path.glob("*.kept-*"))] == ["first", "second"]


def test_the_line_ends_that_git_changes_are_no_edit(tmp_path):
    result = run(out=tmp_path)
    for path in [*tmp_path.glob("*.csv"), tmp_path / "manifest.json"]:
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    same(result, simstudy.load(tmp_path))


def damaged(manifest):
    """Give the text of the manifest with each part, to the third level, removed or of the wrong kind."""

    def variants(value, depth):
        for key in value if isinstance(value, dict) and depth else ():
            yield {other: part for other, part in value.items() if other != key}
            for part in (None, [[7]], *variants(value[key], depth - 1)):
                yield value | {key: part}

    return map(json.dumps, variants(manifest, 3))


def test_any_damage_to_a_manifest_is_a_clear_error(command, write, tmp_path):
    study = write("c.yaml", json.dumps(config()))
    command("run", study)
    path = tmp_path / "results" / "c" / "manifest.json"
    text = path.read_text()
    for broken in ["", text[:200], "[]", text.replace("10.0", "11.0"), *damaged(json.loads(text))]:
        if json.dumps(json.loads(text)) != broken:
            path.write_text(broken)
            with pytest.raises(simstudy.InputError, match=r"damaged|format"):
                simstudy.load(path.parent)
    path.write_text(text[:200])
    assert [command(*arguments)[0] for arguments in (["run", study], ["report", path.parent])] == [2, 2]
    path.unlink()
    assert command("run", study)[0] == 0


def test_a_damaged_manifest_of_format_1_gives_no_traceback(command, tmp_path):
    folder = shutil.copytree(DATA / "format_1", tmp_path / "old")
    for broken in damaged(json.loads((folder / "manifest.json").read_text())):
        (folder / "manifest.json").write_text(broken)
        with suppress(simstudy.InputError):
            result = simstudy.load(folder)
            assert simstudy.compare(result, DATA / "format_1").status in (0, 3)
            assert "Verdict" in repr(result)


def test_a_table_that_is_open_in_excel_leaves_the_result_whole(tmp_path, monkeypatch):
    first = run(out=tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.glob("*.*") if path.suffix != ".sqlite"}
    replace = os.replace

    def as_on_windows(old, new):
        if tmp_path / "summary.csv" in (old, new):
            raise PermissionError(13, "The process cannot access the file")
        replace(old, new)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", as_on_windows)
        with pytest.raises(simstudy.InputError, match=r"summary.csv: it cannot be replaced. Close"):
            run(out=tmp_path, seed=1)
        same(first, simstudy.load(tmp_path))
    assert {path: path.read_bytes() for path in before} == before
    same(run(out=tmp_path, seed=1), simstudy.load(tmp_path))


def test_a_config_on_another_drive(command, write, monkeypatch, tmp_path):
    def no_way(path, start):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    monkeypatch.setattr("simstudy.storage.folders.os.path.relpath", no_way)
    write("d/mu.csv", "1\n2\n3\n")
    study = write("d/c.yaml", json.dumps(config(means=[{"vector": {"file": "mu.csv"}}])))
    assert [command("run", study)[0] for _ in range(2)] == [0, 0]
    assert os.listdir("results") == ["c"]
    assert simstudy.replay("results/c", "0", 0).table.mu.tolist() == [1, 2, 3]
