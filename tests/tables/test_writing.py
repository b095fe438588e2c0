"""What is written reads back to the last bit, through Python's csv module and through pandas."""

import csv

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from simstudy.tables import writing
from simstudy.tables.cells import from_text

TEXTS = ["plain", "a, b", 'say "so"', "two\nlines", "back\rhere", "=1+1", "-x", "-1.5", " @at", "'=kept", "μ", ""]


@pytest.mark.parametrize("rows", [0, 1, 50, 51])
def test_a_table_reads_back(rows, tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "_BATCH", 25)
    rng = np.random.default_rng(rows)
    floats = rng.normal(size=rows) * 10.0 ** rng.integers(-300, 300, rows)
    floats[:8] = [0.0, -0.0, 3.0, 9999999999.0, 1e10, 1e22, np.inf, -np.inf][:rows]
    texts = [TEXTS[k % len(TEXTS)] for k in range(rows)]
    columns = {"x": floats, "=n, m": np.arange(rows) - 3, "fl\rag": floats > 0, "text": pa.array(texts, pa.string())}
    writing.write_csv(pa.table(columns), tmp_path / "t.csv")
    with open(tmp_path / "t.csv", encoding="utf-8", newline="") as file:
        header, *lines = csv.reader(file)
    assert header == ["x", "'=n, m", "fl\rag", "text"]
    assert [float(line[0]).hex() for line in lines] == [value.hex() for value in floats.tolist()]
    assert [line[1:3] for line in lines] == [[str(k - 3), str(floats[k] > 0)] for k in range(rows)]
    assert [from_text(line[3]) for line in lines] == texts
    assert not [line[3] for line in lines if line[3].lstrip()[:1] in ("=", "@") or line[3] == "-x"]


def test_whole_floats_stay_floats_and_missing_cells_are_empty(tmp_path):
    writing.write_csv(pa.table({"x": [1.0, 20.0], "y": [None, 0.5], "z": ["a", None]}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "x,y,z\n1.0,,a\n20.0,0.5,\n"
    assert pd.read_csv(tmp_path / "t.csv").x.dtype == float
