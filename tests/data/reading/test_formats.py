import io
from datetime import date, datetime, time

import hdf5storage
import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.io import savemat

from workbench.data.reading import read_table

ROWS = [["u", "y"], [1 / 3, 2], [1.234, 4], [5, 6]]
TABLE = pd.DataFrame(ROWS[1:], columns=ROWS[0], dtype=float)


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def matlab(**variables):
    file = io.BytesIO()
    savemat(file, variables, do_compression=True)
    return file.getvalue()


def test_the_sheet_with_the_data_is_found_below_its_title():
    rows = [["Step test"], [], [None, "u", "y"], [None, "kg/h", "°C"]]
    rows += [[None, *row] for row in ROWS[1:]]
    table = read_table(workbook(notes=[["Read me"]], log=rows))
    pd.testing.assert_frame_equal(table, TABLE, rtol=1e-15)
    assert table.attrs["units"] == {"u": "kg/h", "y": "°C"}


def test_two_sheets_of_data_need_a_choice():
    data = workbook(first=ROWS, second=ROWS[:-1])
    with pytest.raises(ValueError, match=r"'first', 'second'.*sheet="):
        read_table(data)
    with pytest.raises(ValueError, match="no sheet 'third'"):
        read_table(data, sheet="third")
    assert len(read_table(data, sheet="second")) == len(read_table(data, sheet=2)) == 2


def test_stored_numbers_keep_their_value_beside_typed_ones():
    table = read_table(workbook(log=[["u"], [1.234], ["2,5"], ["3,5"], ["Bad"], [7]]))
    np.testing.assert_array_equal(table["u"], [1.234, 2.5, 3.5, np.nan, 7])


def test_date_and_time_cells_become_the_clock():
    stamps = [datetime(2024, 4, 3, 23), datetime(2024, 4, 4), datetime(2024, 4, 4, 1)]
    one = [["stamp", "y"]] + [[stamp, 1] for stamp in stamps]
    assert read_table(workbook(log=one))["stamp"].tolist() == stamps
    two = [["day", "at", "y"]] + [[date(2024, 4, s.day), time(s.hour), 1] for s in stamps]
    assert read_table(workbook(log=two)).index.tolist() == stamps


def test_parquet_keeps_its_index_and_loses_its_status_text():
    stored = TABLE.assign(y=["2", "Bad", "6"]).set_axis(pd.date_range("2024-01-01", periods=3))
    table = read_table(stored.to_parquet())
    pd.testing.assert_frame_equal(table, stored.assign(y=[2, np.nan, 6]), check_freq=False)


def test_matlab_vectors_matrices_and_structs_become_columns():
    u, y = TABLE.to_numpy().T
    pd.testing.assert_frame_equal(read_table(matlab(u=u, y=y[:, None], Ts=4.0)), TABLE)
    pd.testing.assert_frame_equal(read_table(matlab(run={"u": u, "y": y})), TABLE)
    assert read_table(matlab(x=TABLE.to_numpy()))["x2"].tolist() == y.tolist()


def test_shorter_matlab_variables_are_named_and_can_be_chosen():
    data = matlab(train={"u": np.ones(5)}, test={"u": np.zeros(3)})
    assert "'test.u'" in read_table(data).attrs["notes"][0]
    assert read_table(data, sheet="test")["u"].tolist() == [0, 0, 0]


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
@pytest.mark.parametrize(
    "data", [workbook(log=ROWS), matlab(u=np.arange(99.0)), TABLE.to_parquet()], ids=range(3)
)
def test_a_file_that_was_cut_short_is_refused(data, share):
    with pytest.raises(ValueError, match="Cannot read"):
        read_table(data[: int(share * len(data))])


@pytest.mark.parametrize("version", ["7", "7.3"])
def test_struct_arrays_and_cells_are_read_from_either_version(version, tmp_path):
    def read(**variables):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.mat"
        hdf5storage.savemat(str(path), variables, format=version, store_python_metadata=False)
        return read_table(b"Saved by hand".ljust(116) + path.read_bytes()[116:])

    u, y = TABLE.to_numpy().T
    pd.testing.assert_frame_equal(read(u=u, y=y, Ts=4.0), TABLE)
    signals = np.array([(u, "u"), (y, "y")], [("values", object), ("label", object)])
    pd.testing.assert_frame_equal(read(log={"t": u, "signals": signals})[["u", "y"]], TABLE)
    samples = np.array(list(zip(u, y, strict=True)), [("u", object), ("y", object)])
    pd.testing.assert_frame_equal(read(log=samples), TABLE)
    cells = np.empty(2, object)
    cells[:] = u, y
    table = read(c=cells, z=u * 1j)
    assert table.to_dict("list") == {"c1": list(u), "c2": list(y)}
    assert "'z'" in table.attrs["notes"][0]


@pytest.mark.parametrize(
    ("heading", "merged", "names"),
    [
        ([["t", "Reactor"], [None, "T", "p"]], ["A1:A2", "B1:C1"], ["t", "Reactor T", "Reactor p"]),
        (
            [["In", None, "Out"], ["T", "flow", "T", "flow"]],
            ["A1:B1", "C1:D1"],
            ["In T", "In flow", "Out T", "Out flow"],
        ),
        (
            [["Time", "Feed", None, "Top"], [None, "F", "T", "T"], ["s", "t/h", "°C", "°C"]],
            ["A1:A2", "B1:C1"],
            ["Time", "Feed F", "Feed T", "Top T"],
        ),
        ([["Step test"], ["t", "u", "y"]], ["A1:C1"], ["t", "u", "y"]),
    ],
)
def test_a_merged_heading_names_each_column_below_it(heading, merged, names):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in heading + [[k + 0.5] * len(names) for k in range(5)]:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(file)
    assert list(read_table(file.getvalue())) == names


@pytest.mark.parametrize("style", ["hh:mm:ss", "[h]:mm:ss"])
def test_times_past_24_hours_keep_their_days(style):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Time", "y"])
    for row in range(2, 200):
        book.active.append([(row - 2) / 4, row])
        book.active.cell(row, 1).number_format = style
    book.save(file)
    hours = read_table(file.getvalue())["Time"] / pd.Timedelta(hours=1)
    assert hours.tolist() == [6 * row for row in range(198)]
