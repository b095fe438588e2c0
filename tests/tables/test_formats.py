"""Every kind of file gives what the clean CSV gives, wherever a table is read."""

import gzip
import io
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import simstudy
from simstudy.tables import read_table, read_vector
from simstudy.tables.files import check_size, read_bytes, read_text
from tests.support import cli, run

TRIALS = pd.DataFrame(
    {
        "id": ["007", "NA", "Müller ™", "=1+1", 'a "b", c'],
        "effect": [0.82, -0.1, 1 / 3, np.nan, 2e-7],
        "se": [0.31, 0.25, 1.0, 0.9, 2.0],
    }
)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for cells in rows:
            sheet.append([None if cell != cell else cell for cell in cells])
        for cell in (cell for cells in sheet.iter_rows() for cell in cells if cell.data_type == "f"):
            cell.data_type = "s"
    book.save(path)
    return path


def rows_of(frame):
    return [list(frame), *frame.itertuples(index=False)]


@pytest.fixture(params=["xlsx", "cp1252", "utf-16", "csv.gz", "parquet", "frame", "stdin"])
def saved(request, tmp_path, monkeypatch):
    """Give a frame in one of the forms that users have."""

    def save(frame):
        path = tmp_path / f"table.{request.param}"
        if request.param == "frame":
            return frame
        if request.param == "stdin":
            monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(frame.to_csv(index=False).encode())))
            return "-"
        if request.param == "xlsx":
            return workbook(path, Data=[["Our trials"], [], *rows_of(frame)], Empty=[])
        if request.param == "parquet":
            frame.to_parquet(path)
        elif request.param == "cp1252":
            frame.to_csv(path, index=False, sep=";", decimal=",", encoding="cp1252", lineterminator="\r\n")
        elif request.param == "utf-16":
            frame.to_csv(path, index=False, sep="\t", encoding="utf-16", lineterminator="\r\n")
        else:
            frame.to_csv(path, index=False)
        return path

    return save


def test_an_analysis(saved, tmp_path, monkeypatch):
    monkeypatch.setattr("simstudy.report.analysis.analysis_figures", lambda analysis: [])
    TRIALS.to_csv(tmp_path / "clean.csv", index=False)
    options = {"se_column": "se", "prior": "point_normal"}
    clean = simstudy.analyze(tmp_path / "clean.csv", out=tmp_path / "a", **options)
    other = simstudy.analyze(saved(TRIALS), out=tmp_path / "b", **options)
    pd.testing.assert_frame_equal(other.estimates, clean.estimates, check_exact=True)
    assert other.estimates.id.tolist() == TRIALS.id.tolist()
    assert (tmp_path / "a" / "estimates.csv").read_bytes() == (tmp_path / "b" / "estimates.csv").read_bytes()
    written = pd.read_csv(tmp_path / "b" / "estimates.csv", dtype={"id": str}, keep_default_na=False)
    assert written.id.tolist() == ["007", "NA", "Müller ™", "'=1+1", 'a "b", c']


def test_a_vector_and_its_sds(saved):
    source = saved(pd.DataFrame({"group": list("abc"), "size": [0.5, 2.0, 3.0]}))
    study = {"means": [{"vector": {"file": source}}], "noise": {"unequal": {"file": source}}}
    summary = run(**study, estimators=["mle", {"linear": {"factor": 0}}]).summary
    assert summary.theory.tolist() == pytest.approx([13.25, 13.25])


def test_a_design(saved):
    design = saved(pd.DataFrame({"group": list("abc"), "u": [1.5, 0, 0], "v": [0, 2, 0]}))
    summary = run(means=[{"regression": {"design": design, "coefficients": [2, 2]}}], estimators=["mle"]).summary
    assert (summary.n[0], summary.norm[0]) == (3, 5)


@pytest.mark.usefixtures("no_figures")
def test_a_fitted_prior_and_its_replay(saved, tmp_path, caplog):
    prior = saved(pd.DataFrame({"weight": [0.5, 0.5], "mean": [0, 3], "sd": [0, 0], "note": ["null", None]}))
    study = {"priors": [{"fitted": {"file": prior}}], "estimators": [{"linear": {"factor": 0}}], "repetitions": 1}
    summary = run(out=tmp_path / "out", **study).summary
    assert summary.theory[0] == pytest.approx(45)
    assert simstudy.replay(tmp_path / "out", "0", 0).losses["linear(factor=0)"] == pytest.approx(summary.risk[0])
    assert "WARNING" not in caplog.text


def test_a_frame_stands_for_values_and_keeps_its_index_and_types(tmp_path):
    assert run(means=[{"vector": {"values": pd.DataFrame([3.0, 0.0, 4.0])}}]).summary.norm[0] == 5
    frame = pd.DataFrame({"z": [1.5, -2, 3], "kept": [True, False, True]}, index=pd.Index(list("abc"), name="gene"))
    estimates = simstudy.analyze(frame, out=tmp_path, prior="point_normal").estimates
    pd.testing.assert_frame_equal(estimates[["z", "kept"]], frame)
    assert pd.read_csv(tmp_path / "estimates.csv").gene.tolist() == list("abc")


def test_a_sheet_is_chosen_and_never_guessed(tmp_path):
    path = workbook(tmp_path / "b.xlsx", First=[["mu"], [3], [4]], Second=[[], [None, "mu"], [None, 6], [None, 8]])
    with pytest.raises(simstudy.InputError, match=r"b.xlsx: it has several sheets \(First, Second\)"):
        read_table(path)
    with pytest.raises(simstudy.InputError, match="Did you mean 'Second'"):
        read_table(path, "secnd")
    summary = run(means=[{"vector": {"file": path, "sheet": ["first", 2]}}], estimators=["mle"]).summary
    assert summary.norm.tolist() == [5, 10]
    assert "b.xlsx (sheet Second), from line 3" in repr(simstudy.analyze(path, sheet=2))
    design = {"design": path, "sheet": 1, "coefficients": workbook(tmp_path / "c.xlsx", A=[[1]], B=[[2]])}
    assert run(means=[{"regression": design | {"coefficients_sheet": "B"}}], estimators=["mle"]).summary.norm[0] == 10


def test_an_error_in_a_sheet_is_not_a_missing_value(tmp_path):
    path = workbook(tmp_path / "b.xlsx", Data=[[], ["mu"], [3], ["#DIV/0!"], [4]])
    with pytest.raises(simstudy.InputError, match=r"\(sheet Data\), line 4, column 'mu': '#DIV/0!' is not a number"):
        simstudy.analyze(path)


def test_the_command_reads_standard_input(tmp_path):
    done = cli("analyze", "-", "--prior", "point_normal", input="z\n1.5\n-2\n3\n", cwd=tmp_path)
    assert (done.returncode, "3 rows of standard input" in done.stdout) == (0, True)


@given(st.lists(st.sampled_from(["g1", "™", "é", "naïve", "€", "µg", "Œ", "½"]), min_size=1, max_size=5))
def test_short_texts_keep_their_letters(tmp_path_factory, names):
    text = "id,z\n" + "".join(f"{name},1.5\n" for name in names)
    path = tmp_path_factory.mktemp("text") / "t.csv"
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252"):
        path.write_bytes(text.encode(encoding))
        assert read_text(path) == text


@pytest.mark.parametrize("name", ["t.xlsx", "t.xls", "t.parquet", "t.csv.gz"])
@pytest.mark.parametrize("content", [b"", b"id,z\nA,1\n", b"PK\x03\x04 cut", gzip.compress(b"z\n" * 99, mtime=0)[:20]])
def test_a_damaged_file_is_named(write, name, content):
    with pytest.raises(simstudy.InputError, match=name):
        read_table(write(name, content))


def test_the_limit_applies_after_unpacking(write, tmp_path, monkeypatch):
    with pytest.raises(simstudy.InputError, match="larger than the limit of 1 MiB"):
        read_bytes(write("t.csv.gz", gzip.compress(b"1\n" * 2**20)), limit=2**20)
    monkeypatch.setattr("simstudy.tables.formats.check_size", lambda size: check_size(size, 2**20))
    pd.DataFrame({"note": ["x" * 100] * 20_000, "z": 1.0}).to_parquet(tmp_path / "t.parquet")
    with zipfile.ZipFile(workbook(tmp_path / "t.xlsx", Data=[[1]]), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings2.xml", " " * 2**21)
    for name in ("t.parquet", "t.xlsx"):
        assert (tmp_path / name).stat().st_size < 2**16
        with pytest.raises(simstudy.InputError, match="larger than the limit"):
            read_vector(tmp_path / name)


def test_a_position_counts_a_frames_own_columns():
    frame = pd.DataFrame({"x": [0.5, -1.25, 2.5, 0.75], "se": [1, 2, 1, 3.0]}).query("x > 0")
    observations = simstudy.analyze(frame, column=1, se_column=2, prior="point_normal").observations
    assert (observations.x.tolist(), observations.se.tolist()) == ([0.5, 2.5, 0.75], [1, 1, 3])


def test_the_heading_of_an_unnamed_series_in_a_workbook_is_not_a_value(tmp_path):
    with pytest.raises(simstudy.InputError, match="line 1: 0 could be a heading"):
        read_vector(workbook(tmp_path / "b.xlsx", Data=[[0], [0.5], [1.0], [1 / 3]]))
