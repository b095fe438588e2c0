import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simstudy.errors import InputError
from simstudy.tables import read_matrix, read_table, read_vector
from simstudy.tables.cells import as_text, from_text
from simstudy.tables.layout import SAMPLE


@pytest.mark.parametrize(
    "text",
    [
        "1.5\n-2\n0.25\n",
        "mu\n1.5\n-2\n0.25",
        "\ufeff1.5\r\n-2\r\n\r\n.25\r\n",
        "My means, 2026\n\nmu\n1.5\n\N{MINUS SIGN}2\n2.5e-1\n",
        "1.5,-2,0.25\n",
        "1.5, -2, 0.25,\n",
        "a,b,c\n1.5,-2,0.25\n",
        "1.5  -2 0.25\n",
        "1,5;-2;0,25\n",
        "mu\n1,5\n-2\n0,25\n",
        "1,5\n-2\n0,25\n",
        '"","x"\n"1",1.5\n"2",-2\n"3",0.25\n',
        '"x"\n"1" 1.5\n"2" -2\n"3" 0.25\n',
        ",0\n0,1.5\n1,-2\n2,0.25\n",
        'name;mu\nA;"1,5"\n;\nB;-2\nC;0,25\n',
        "Means;\nname;mu\nA;1,5\nB;-2\nC;0,25\n",
        "sep=;\nname;mu\nA;1,5\nB;-2\nC;0,25\n",
        "A\t1.5\nB\t-2\nC\t0.25\n",
        "My means\nmu\n1.5\n  \n-2\n0.25\n",
        "Means, by group\nname,mu\nA,1.5\nB,-2\nC,0.25\n",
        "id,mu\nA,1.5,\nB,-2,\nC,0.25,\n",
        "id,mu\ngi|12|r,1.5\ngi|13|r,-2\ngi|14|r,0.25\n",
        "id|mu\nA|1,5\nB|-2\nC|0,25\n",
        "mu,note\n1.5,first\n-2,\n0.25,see 2 above\n",
        "id,mu,note\nA,1.5,\nB,-2,checked\nC,0.25\n",
        ",log dose\n0,1.5\n1,-2\n2,0.25\n",
        "# 1,1.5\n# 2,-2\n# 3,0.25\n",
        "# a,1.5\n# b,-2\n# c,0.25\n",
        '"x"\n"5" 1.5\n"7" -2\n"9" 0.25\n',
        "My data\n\nid mu\nA 1.5\nB -2\nC 0.25\n",
        "x\n3 1.5\n1 -2\n2 0.25\n",
        "1.5,TP53|7157\n-2,EGFR|1956\n0.25,MYC|4609\n",
        "# seed,42\nid,mu\nA,1.5\nB,-2\nC,0.25\n",
        "Results, 2023\nid,mu\nA,1.5\nB,-2\nC,0.25\n",
        "My means\nA,1.5\nB,-2\nC,0.25\n",
        "Means\n\nA;1,5\nB;-2\nC;0,25\n",
        "The means of 3 groups\nA 1.5\nB -2\nC 0.25\n",
        "Scores;;\nname;kind;mu\nA;x;1,5\nB;y;-2\nC;z;0,25\n",
        "1.5\r-2\r0.25\r",
        "mu\nA\t1.5\nB\t-2\nC\t0.25\n",
        'note,mu\n"two\nlines, here",1.5\nB,-2\nC,0.25\n',
        "Study 12\nExported 2026-01-02,,\n\nname,kind,mu\nA,x,1.5\nB,y,-2\nC,z,0.25\n",
        "# mu\n 1.5 \n -2\n +0.25\n",
    ],
)
def test_a_vector_as_people_save_it(write, text):
    assert read_vector(write("mu.csv", text)).tolist() == [1.5, -2, 0.25]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("mu\n", "no numbers"),
        ("mu\n1\n\nabc\n2\n", "line 4.*'abc' is not a number"),
        ("1.2x\n2\n3\n", "line 1.*'1.2x' is not a number"),
        ("NA\n2\n3\n", "line 1.*missing"),
        ("1\ninf\n3\n", "line 2.*not finite"),
        ("1,5\n2,5\n", "one number or two"),
        ('mu\n"1,234"\n"2,500"\n', "line 2.*decimal mark or a thousands separator"),
        ("a;b\nx;1.5\ny;2,5\nz;3.5\n", "line 3.*another decimal mark"),
        ("a,b\n1,2\n3,4\n", "one column or one row"),
        ("a,b\nx,2\ny,4,5\nz,1\n", "line 3: the row has 3 cells"),
        ("1.5,abc,3\n", "'abc' is not a number"),
        ("1.2x,2,3\n", "'1.2x' is not a number"),
        (",2,3\n", "neither a number nor a label"),
        ("mu\nabc\n2\n3\n", "line 2.*'abc' is not a number"),
        ("my mu\nabout 1.5\n2\n3\n", "line 2.*'about 1.5' is not a number"),
        ("#DIV/0!\n2\n3\n", "line 1.*'#DIV/0!' is not a number"),
        ("name,mu\nA,oops\nB,2\nC,3\n", "line 2.*'oops' is not a number"),
        ("A,#REF!\nB,2\nC,3\n", "line 1.*'#REF!' is not a number"),
        ("a,b\n1,\n2,\n", "line 2, column 'b'.*missing"),
        ("name,mu\nA,1\nB,2\nTotal,3\n", "line 4.*a summary of the other rows"),
        ("a;b\nx;1.234\ny;870\n", "line 2.*decimal mark or a thousands separator"),
        ("gene,z\nA,3.1**\nB,4.5***\nC,0.5\nD,1\nE,2\n", "line 2.*'3.1..' is not a number"),
        ("A,3.1**\nB,0.5\nC,1\n", "line 1.*'3.1..' is not a number"),
        ("id,z\nA,1,2\nB,3,4\n", "line 1: the header has 2 names, but the rows have 3 cells"),
        ('note,z\nok,1.2\n"odd,0.4\nok,2.2\nok,3\n', "line 3.*quote left open"),
        ("1_0\n2\n", "'1_0' is not a number"),
        ("A,2001\nB,1500\nC,1200\nD,1700\n", "line 1: 2001 could be a heading or a value"),
        ("2023\n1.5\n-2\n", "line 1: 2023 could be a heading or a value"),
        ("0\n0.5\n1.0\n1.5\n", "line 1: 0 could be a heading or a value"),
        ("0\n0.5\n-1.5\n", "line 1: 0 could be a heading or a value"),
        ("0\n2.0\n-1.5\n3.0\n", "line 1: 0 could be a heading or a value"),
        ("0\n0.841470984807897\n-0.756802495307928\n", "line 1: 0 could be a heading or a value"),
        ("0\n0.1\n0.2\n0.30000000000000004\n", "line 1: 0 could be a heading or a value"),
        ("0\n0.10000000000000001\n-0.30000000000000004\n", "line 1: 0 could be a heading or a value"),
        ("site,z\n\nA,failed\nB,1.5\nC,2.5\n", "line 3.*'failed' is not a number"),
        ("g,0\na,-0.375\nb,2.5\n", "line 1: 0 could be a heading or a value"),
        ("0;1\n0,5;1\n1,5;0\n", "line 1: 0 could be a heading or a value"),
        ("1.5 -2\t0.25\n", "line 1.*'1.5 -2' is not a number"),
        ("id,weight\n101,1.5 kg\n205,2.5 kg\n", "line 2.*'1.5 kg' is not a number"),
        (",z\nA,pending\nB,1.5\nC,2.5\n", "line 2.*'pending' is not a number"),
        ("id,z,\nA,n.d.,lost\nB,1.5,\nC,2.5,\n", "line 2"),
        ("id,z\nA,1\nB,3\nMean,2\nSD,1.4\n", "line 4.*a summary of the other rows"),
        ("id,name,z\na,A,1\nb,B,3\n,Total,4\n", "line 4.*a summary of the other rows"),
        ("0,1,2\n5,3,4\n", "line 1: 0 could be a heading or a value"),
        ("New York,\nB,2\nC,3\n", "line 1.*missing"),
        ("id,mu\n1,5 kg\n2,7 kg\n", "line 2.*'5 kg' is not a number"),
        ("a b\nx 1\ny\nz 3\n", "line 3: the row has 1 cells"),
        (b"\x00\x01\x02\xff", "not text"),
    ],
)
def test_what_cannot_be_read_is_named(write, text, message):
    with pytest.raises(InputError, match=f"mu.csv.*{message}"):
        read_vector(write("mu.csv", text))


@given(
    st.lists(st.lists(st.floats(-1e9, 1e9), min_size=3, max_size=3), min_size=2, max_size=6),
    st.sampled_from([",", ";", "\t", " ", "|"]),
    st.booleans(),
)
def test_matrices_come_back_exactly(tmp_path_factory, rows, separator, header):
    path = tmp_path_factory.mktemp("table") / "x.txt"
    lines = [["a", "b", "c"]] * header + [[repr(value) for value in row] for row in rows]
    path.write_text("\n".join(map(separator.join, lines)))
    assert np.array_equal(read_matrix(path), rows)


def test_identifiers_are_not_candidates_and_missing_rows_stay(write):
    table = read_table(write("t.csv", "id,gene,z\n007,NA,\n008,SEPT1,1.5\n010,x,NA\n"))
    assert list(map(table.is_numeric, range(3))) == [False, False, True]
    assert [table.top(0), table.top(1)] == [["007", "008", "010"], ["NA", "SEPT1", "x"]]
    np.testing.assert_array_equal(table.numbers(table.find("Z")), [[np.nan, 1.5, np.nan]])


@given(st.text("=+-@' \tab1"))
def test_no_cell_is_a_formula_and_each_comes_back(cell):
    assert from_text(as_text(cell)) == cell
    assert not as_text(cell).lstrip().startswith(("=", "@", "+a", "-a"))


def test_text_in_another_column_of_the_first_rows_loses_nothing(write):
    table = read_table(write("t.csv", "chr,effect,p\nX,2.5,<0.001\nY,1.9,<0.001\n1,0.3,0.2\n2,0.1,0.7\n3,0,0.9\n"))
    assert table.numbers(table.find("effect")).tolist() == [[2.5, 1.9, 0.3, 0.1, 0]]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("A,2001\nB,1500\nC,1999\n", [2001, 1500, 1999]),
        ("year,2022,2023\nA,1.5,2\n", [1.5, 2]),
        ("0\n3\n5\n", [0, 3, 5]),
        ("0\n0\n0.5\n", [0, 0, 0.5]),
        ("0\n0.5\n1\n", [0, 0.5, 1]),
        ("mu,note\n1,first\n2,second\n", [1, 2]),
    ],
)
def test_a_first_row_of_numbers(write, text, values):
    assert read_vector(write("mu.csv", text)).tolist() == values


def test_a_cell_that_is_asked_for_is_a_heading(write):
    assert read_table(write("t.csv", "mean,2.5%,97.5%\n2,1,3\n"), asked=["mean"]).numbers(0).tolist() == [[2]]
    assert read_table(write("t.csv", "2,1.5\n3,2.5\n"), asked=["2"]).numbers(0).tolist() == [[2, 3]]
    table = read_table(write("t.csv", "school,2023\nA,15\nB,20\n"), asked=["2023"])
    assert table.numbers(table.find("2023")).tolist() == [[15, 20]]


@pytest.mark.parametrize("index", [False, True])
def test_what_pandas_writes_without_names_comes_back(tmp_path, rng, index):
    values = rng.standard_normal((30, 3))
    pd.Series(values[:, 0]).to_csv(tmp_path / "mu.csv", index=index)
    pd.DataFrame(values).to_csv(tmp_path / "x.csv", index=index)
    assert np.array_equal(read_vector(tmp_path / "mu.csv"), values[:, 0])
    assert np.array_equal(read_matrix(tmp_path / "x.csv"), values)


ODDITIES = [["a b", "1.5"], ["", ""], ['"x\ny"', "2.5"], ['"x,;y"', "NA"], ["short"], ["long", "3.5", ""], []]


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
@pytest.mark.parametrize("odd", [None, *ODDITIES, ["long", "3.5", "4.5"], ['"open', "1.5"], ["bad", "1.5x"]], ids=str)
def test_long_tables_are_read_as_short_ones_are(write, monkeypatch, separator, odd):
    rows = [["id", "z"], *([f"00{k}", f"{k / 4 - 9}"] for k in range(SAMPLE + 50))]
    rows[SAMPLE + 9 : SAMPLE + 9] = [] if odd is None else [odd]
    path = write("t.csv", "\n".join(map(separator.join, rows)))

    def outcome():
        try:
            table = read_table(path)
            return table.column(0).to_pylist(), list(table.lines), str(table.numbers(1).tolist())
        except InputError as error:
            assert f"line {SAMPLE + 10}" in str(error)
            return str(error)

    fast = outcome()
    assert odd is not None or isinstance(read_table(path).lines, range)
    monkeypatch.setattr("simstudy.tables.delimited._regular_columns", lambda *arguments: None)
    assert fast == outcome()


@pytest.mark.parametrize(
    "text",
    [
        "id\tz\tci\nA\t1.5\t0.1 0.4\n" + "B\t2.5\t0.2 0.5\n" * 300,
        "id,z,se,\nA,1.5,1,check\n" + "B,2.5,1,\n" * 300,
        "id,z,se\n" + "A,NA,NA\n" * 300 + "B,1.5,1\n" + "B,2.5,1\n" * 300,
    ],
)
def test_other_columns_and_gaps_do_not_move_the_values(write, text):
    table = read_table(write("t.csv", text))
    assert np.nansum(table.numbers(table.find("z"))) == 751.5


def test_true_and_false_are_not_labels_of_a_design(write):
    with pytest.raises(InputError, match=r"line 2, column 'treated'.*Write 1 and 0"):
        read_matrix(write("x.csv", "treated,age\nTRUE,31\nFALSE,45\n"))
