import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench import limits
from workbench.data import Dataset
from workbench.data.reading import read_table

NAN = np.nan
CLEAN = {"u": [1.5, -2.25, 3.0], "y": [10.0, 20.5, 1234.5]}


def read(text, **options):
    return read_table(text.encode(), **options)


def assert_holds(table, columns):
    pd.testing.assert_frame_equal(table, pd.DataFrame(columns), check_exact=True)


@pytest.mark.parametrize(
    "text",
    [
        "u,y\n1.5,10\n-2.25,20.5\n3,1234.5\n",
        "u,y\r1.5,10\r-2.25,20.5\r3,1234.5",
        "u,y\r\n1.5,10\n\n  \n-2.25,20.5\r\n3,1234.5\r\n\r\n",
        '"u", "y"\n"1.5", "10"\n"-2.25", "20.5"\n"3", "1,234.5"\n',
        "u;y;;\n1,5;10;;\n-2,25;20,5;;\n3;1.234,5;;\n;;;\n",
        "sep=;\nu;y\n1,5;10\n−2,25;20,5\n3;1\N{NO-BREAK SPACE}234,5\n",
        "u\ty\n1.5\t10\n(2.25)\t20.5\n3\t1'234.5\n",
        "u|y\n1.5|10\n2.25-|20.5\n3|1.2345D3\n",
        "   u      y\n ---- ------\n  1.5     10\n -2.25  20.5\n  3   1234.5\n",
        "u y\n1,5 10\n-2,25 20,5\n3 1234,5\n",
        "# u y\n1.5 10\n-2.25 20.5\n3 1234.5\n",
        "Reactor 2, step test\n\nu,y\n1.5,10\n-2.25,20.5\n3,1234.5\n",
        "Site,North\nRows,3\nu,y\n1.5,10\n-2.25,20.5\n3,1234.5\n",
        ",,\n,u,y\n,1.5,10\n,-2.25,20.5\n,3,1234.5\n",
        "Feed,\nu,y\n1.5,10\n-2.25,20.5\n3,1234.5\nTotal,1265\nEnd of report\n",
        "u,y\n1.5,10,\n-2.25,20.5,\n3,1234.5,\n",
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(text):
    assert_holds(read(text), CLEAN)


@pytest.mark.parametrize("rows", [3, 1500])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_usual_encodings_keep_the_names(encoding, rows):
    names = ["Temp °C", "Débit m³/h", "µS/cm"]
    text = ",".join(names) + "\n1.5,2,3" * rows
    assert list(read_table(text.encode(encoding))) == names


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_heading_full_of_symbols_is_still_text(encoding):
    text = "T1;T2;T3;F;k\n°C;°C;°C;m³/h;µS/cm²\n1,5;2;3;4;5\n"
    assert read_table(text.encode(encoding)).attrs["units"]["k"] == "µS/cm²"


@pytest.mark.parametrize(
    ("encoding", "heading"),
    [
        ("cp1250", "Čas,Průtok,Teplota výstupu"),
        ("cp1251", "Время,Расход,Температура"),
        ("shift_jis", "時刻,流量,温度"),
        ("cp1252", "t,Füllstand,T (°C)"),
        ("utf-8-sig", "t,µ,°C"),
        *[("cp1252", f"t,{word},y") for word in ("Ø", "arrêt", "Nivå", "Qualità", "Ångtryck")],
        ("cp1252", "Ø (µm),Maß,Flow (m³/h)"),
    ],
)
def test_a_code_page_is_found_or_can_be_named(encoding, heading):
    data = (heading + "\n1.5,2,3" * 1500).encode(encoding)
    for named in (None, encoding):
        assert ",".join(read_table(data, encoding=named)) == heading


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_large_file_whose_first_accent_comes_late_is_read(encoding):
    text = "u;y;remark\n" + "1,234567;2,345678;fine\n" * 60_000 + "Gestört;3,5;Überlauf\n4;5;fine\n"
    table = read_table(text.encode(encoding))
    assert table.iloc[-2, 1:].tolist() == [3.5, "Überlauf"]
    assert table.attrs["status"] == {"u": {"Gestört": 1}}


@pytest.mark.parametrize(
    "titles",
    [
        '"Log"\n" see "Pumps, valves" for the rig "\n" "\n',
        "Pumps, valves\n\n",
        "Remark\n" * limits.TITLE_ROWS,
    ],
    ids=range(3),
)
def test_remarks_above_the_names_are_not_the_names(titles):
    rows = "t,u,y\n" + "1.5,2,3\n" * 1500
    assert list(read(titles.replace("valves", "valves, pipes") + rows)) == ["t", "u", "y"]


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("1.5,2\n3,4\n", {"column1": [1.5, 3], "column2": [2.0, 4]}),
        ("1,5;2,5\n3,5;4\n", {"column1": [1.5, 3.5], "column2": [2.5, 4]}),
        ("Step test three\n1 2\n3 4\n", {"column1": [1.0, 3], "column2": [2.0, 4]}),
        ("Bad,2\n3,4\n5,6\n", {"column1": [NAN, 3, 5], "column2": [2.0, 4, 6]}),
        ("flow rate\n1,5\n2,5\n", {"flow rate": [1.5, 2.5]}),
        ("y\n1\n2\n", {"y": [1.0, 2]}),
        ("1\n2\n3\n", {"column1": [1.0, 2, 3]}),
        ("u,y\n1,2\n", {"u": [1.0], "y": [2.0]}),
        ("0,1\n0.5,1.5\n2.5,3.5\n", {"0": [0.5, 2.5], "1": [1.5, 3.5]}),
        ("t,101,102\n0,1.5,2\n1,2.5,3\n", {"t": [0.0, 1], "101": [1.5, 2.5], "102": [2.0, 3]}),
        ("feed rate  top T\n1  2\n3  4\n", {"feed rate": [1.0, 3], "top T": [2.0, 4]}),
        ("u,y\n1\n2\n3,4\n5\n", {"u": [1.0, 2, 3, 5], "y": [NAN, NAN, 4, NAN]}),
        ('u,y\n"1",5,7\n"2",6,8\n', {"column1": [1.0, 2], "u": [5.0, 6], "y": [7.0, 8]}),
        ("v,y\n1.2.3,5\n1.2.14,6\n", {"v": ["1.2.3", "1.2.14"], "y": [5.0, 6]}),
        ("u,y\n1,\n2,\n", {"u": [1.0, 2], "y": [NAN, NAN]}),
        ("u,y\nBad,Bad\n1,2\n3,4\n", {"u": [NAN, 1, 3], "y": [NAN, 2, 4]}),
        ("u,y\n1,Calc Failed\n2,3\n4,5\n", {"u": [1.0, 2, 4], "y": [NAN, 3, 5]}),
        ("on,y\nTRUE,1\nfalse,inf\n", {"on": [1.0, 0], "y": [1, np.inf]}),
        ("T,T\n1,2\n3,4\n", {"T (column 1)": [1.0, 3], "T (column 2)": [2.0, 4]}),
        ('m,y\n"a,\nb",1\nmax,2\nc,3\n', {"m": ["a,\nb", "max", "c"], "y": [1.0, 2, 3]}),
        ("m,y\nmax,1\nmin,2\nmax,3\n", {"m": ["max", "min", "max"], "y": [1.0, 2, 3]}),
        ("u;y\n1.234;0,5\n2.000;1,5\n", {"u": [1234.0, 2000], "y": [0.5, 1.5]}),
    ],
)
def test_names_and_data_are_told_apart(text, columns):
    assert_holds(read(text), columns)


def test_the_header_row_can_be_given():
    assert list(read("101,102\n1,2\n3,4\n", header=1)) == ["101", "102"]
    assert len(read("oops,2\n1,2\n3,4\n", header=0)) == 3


def test_units_and_status_text_reach_the_summary():
    rows = [f"{k},{k % 3 if k != 4 else 'Bad'},{k * k if k % 9 else '#N/A'}" for k in range(30)]
    heading = ["k,FIC-101.PV,TI-7", "Sample,Feed flow,Top temperature", "-,[kg/h],°C"]
    summary = Dataset(read("\n".join(heading + rows)), output="TI-7").summary()
    assert summary["unit"].to_dict() == {"FIC-101.PV": "kg/h", "TI-7": "°C"}
    assert summary["status text"].tolist() == summary["missing"].tolist() == [1, 4]


def test_a_column_that_is_mostly_status_text_is_numeric():
    rows = [f"{k},{'Shutdown' if k % 400 else k + 0.5}" for k in range(1, 1300)]
    assert read("u,y\n" + "\n".join(rows))["y"].dropna().tolist() == [400.5, 800.5, 1200.5]


def test_a_code_for_missing_is_one_argument():
    table = read("u,y\n1,-9999\n2,3\n", missing=-9999)
    assert_holds(table, {"u": [1.0, 2], "y": [NAN, 3]})
    assert table.attrs["status"] == {"y": {"-9999": 1}}


@pytest.mark.parametrize("text", ["u\ty\n1,234\t5\n2,345\t6\n", "u;y\n1,200;0,5\n950;1,5\n"])
def test_a_comma_that_could_be_either_is_settled_by_decimal(text):
    with pytest.raises(ValueError, match=r"'u'.*'1,2\d\d'.*decimal="):
        read(text)
    assert read(text, decimal=".")["u"][0] == 1000 * read(text, decimal=",")["u"][0]


@pytest.mark.parametrize(
    ("late", "values"),
    [
        ("7,5;8,5", [7.5, 8.5]),
        ("Bad;8,5", [NAN, 8.5]),
        ("7,5", [7.5, NAN]),
        ("1.234;8", [1234, 8]),
        (" 7,5 ;;", [7.5, NAN]),
    ],
)
def test_what_comes_late_in_a_long_file_is_read_in_place(late, values):
    table = read("u;y\n" + "1,5;2,5\n" * 2500 + f"\n{late}\n3,5;4,5\n")
    np.testing.assert_array_equal(table.iloc[2499:], [[1.5, 2.5], values, [3.5, 4.5]])


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=8),
    st.sampled_from([",.", ";,", ";.", "\t,", " ."]),
    st.sampled_from([1, 800]),
)
def test_every_bit_of_every_number_is_kept(values, style, repeats):
    column = [0.5, *values] * repeats
    text = pd.DataFrame({"u": column, "y": 0.25}).to_csv(
        sep=style[0], decimal=style[1], index=False
    )
    assert read(text)["u"].tolist() == column


def test_paths_and_open_files_are_read_and_the_table_can_be_edited(tmp_path):
    path = tmp_path / "run (2).TXT"
    path.write_text("u,y\n" + "1.5,2\n" * 2200)
    for source in [path, str(path), io.StringIO(path.read_text()), memoryview(path.read_bytes())]:
        table = read_table(source)
        table.loc[0, "u"] = 0.25
        assert table["u"].sum() == 2199 * 1.5 + 0.25


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"\n \n", "no rows"),
        (b"Heater 1 (%),Heater 2 (%)\n", "no rows"),
        (b"name,colour\nrose,red\nleaf,green\nsky,blue\n", "only words"),
        (b"Remark\n" * 1200 + b"u,y\n" + b"1,2\n" * 2000, "limit of 1,000 rows"),
        (b"Remark\n" * 9000 + b"u,y\n1,2\n3,4\n", "limit of 1,000 rows"),
        (b"u,y\n1,2\n3,4,5\n6,7\n8,9\n", "Line 3 has 3 fields"),
        (b"u,y\n1,5,2,5\n3,5,4,5\n", "2 names, but the data has 4 columns"),
        (b"u v y\n1 2 3\n4 5\n6 7 8\n9 1 2\n", "Line 3 has 2 fields"),
        (b'u,y\n1,2\n3,4\n5,6\n1,"2\n3,4\n5,6\n', "never closed"),
        (b'u,v,y\n1,2,3\n3,4,5\n5,6,7\n1,"2,3\n3,4,5\n5,6,7\n', "never closed"),
        (np.random.default_rng(0).bytes(2000), "not text"),
    ],
    ids=range(12),
)
def test_a_broken_file_is_refused_with_the_cause(data, cause):
    with pytest.raises(ValueError, match=cause):
        read_table(data)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"plant\.csv.*No such file"):
        read_table(tmp_path / "plant.csv")


@pytest.mark.parametrize("limit", ["FILE_BYTES", "ROWS", "COLUMNS"])
def test_a_file_past_a_limit_is_refused(monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(ValueError, match="limit of 2"):
        read("u,v,y\n" + "1,2,3\n" * 3)
