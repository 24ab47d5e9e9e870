import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.data.helpers import assert_holds, notes, read, saved, table
from tsbias.errors import InputError

FRAME = table()
CSV = FRAME.to_csv(index=False, lineterminator="\n")
HEADER, *LINES = CSV.splitlines(keepends=True)
BODY = "".join(LINES)

HABITS = {
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "no last line end": CSV.strip(),
    "byte-order mark": "\ufeff" + CSV,
    "semicolons": CSV.replace(",", ";"),
    "decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "tabs": CSV.replace(",", "\t"),
    "bars": CSV.replace(",", " | "),
    "aligned": FRAME.to_string(index=False, formatters={"when": pd.Timestamp.isoformat}),
    "all quoted": FRAME.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "spaces before quotes": FRAME.to_csv(index=False, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "title": "Load, by the hour\n\n" + CSV,
    "padded title": "Load,,\n,,\n" + CSV,
    "separator hint": "sep=;\n" + CSV.replace(",", ";"),
    "remarks": "# made by a logger, version 2\n" * 80 + CSV,
    "details": "latitude,longitude,height,zone\n52.5,13.4,38,GMT\n\n" + CSV,
    "dated details": "Exported,2024-05-01\n2024-05-01\n" + CSV,
    "groups": ",Site,Site\n" + CSV,
    "units": HEADER + ",kW,°C\n" + BODY,
    "footer": CSV + "\nSource: the grid, its operator, and others, 2024\n",
    "totals": CSV + "Total,72000.5,120\n",
    "empty rows": HEADER + "\n,,\n".join(line.strip() for line in LINES) + "\n  \n,,\n",
    "empty columns": "".join(f",{line.strip()},,\n" for line in [HEADER, *LINES]),
    "delimiter after data only": HEADER + BODY.replace("\n", ",\n"),
    "index column": FRAME.to_csv(),
    "header again": HEADER + "".join(LINES[:30]) + HEADER + "".join(LINES[30:]),
    "text over two lines": FRAME.assign(remark='said "no",\nand left').to_csv(index=False),
}  # fmt: skip


@pytest.mark.parametrize("habit", HABITS)
def test_a_habit_changes_nothing(tmp_path, habit):
    assert_holds(read(saved(tmp_path, HABITS[habit])), FRAME)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    delimiter=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    dates=st.sampled_from(["%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M %p", "%Y-%m-%dT%H:%M:%S"]),
    title=st.sampled_from(["", "\ufeff", "Report 7\n", "Made; by, me\n\n"]),
    footer=st.sampled_from(["", "\n", "(c) 2024\n"]),
    direction=st.sampled_from([1, -1]),
)
def test_habits_combine(tmp_path_factory, delimiter, decimal, end, dates, title, footer, direction):
    text = FRAME[::direction].to_csv(
        index=False, sep=delimiter, decimal=decimal, date_format=dates, lineterminator="\n"
    )
    path = saved(tmp_path_factory.mktemp("habits"), (title + text + footer).replace("\n", end))
    assert_holds(read(path), FRAME)


def test_what_is_left_out_is_quoted(tmp_path):
    text = notes(read(saved(tmp_path, "My title\n" + CSV + "Total,1,2\n")))
    assert "above the data: 'My title'" in text
    assert "below the data: 'Total 1 2'" in text


def test_no_header_loses_no_row(tmp_path):
    series = read(saved(tmp_path, BODY))
    np.testing.assert_array_equal(series.values, FRAME[["load", "temp"]])
    assert (series.columns, series.time_column) == (("1", "2"), "time")


@pytest.mark.parametrize("header", ["", "a b"])
@pytest.mark.parametrize("delimiter", [" ", ","])
def test_what_numpy_writes(tmp_path, header, delimiter):
    text, values = io.StringIO(), FRAME[["load", "temp"]].to_numpy()
    np.savetxt(text, values, delimiter=delimiter, header=header.replace(" ", delimiter))
    series = read(saved(tmp_path, text.getvalue()))
    np.testing.assert_array_equal(series.values, values)
    assert series.columns == (("a", "b") if header else ("0", "1"))


@pytest.mark.parametrize("header", ["date,0,OT", "date,2019,2020", ",0,1"])
def test_numbers_as_names(tmp_path, header):
    series = read(saved(tmp_path, f"{header}\n{BODY}"))
    assert (series.columns, len(series)) == (tuple(header.split(",")[1:]), 60)


@pytest.mark.parametrize("index", [True, False])
def test_positions_as_names_without_dates(tmp_path, index):
    values = FRAME[["load", "temp"]].to_numpy()
    series = read(saved(tmp_path, pd.DataFrame(values).to_csv(index=index)))
    np.testing.assert_array_equal(series.values, values)
    assert series.columns == ("0", "1")


def test_totals_under_a_table_without_dates(tmp_path):
    text = FRAME[["load", "temp"]].to_csv() + "Total,72000,120\n"
    np.testing.assert_array_equal(read(saved(tmp_path, text)).values, FRAME[["load", "temp"]])


def test_a_bad_row_near_the_top_is_no_header(tmp_path):
    series = read(saved(tmp_path, HEADER + LINES[0] + "oops,1,2\n" + "".join(LINES[2:])))
    assert (series.columns, len(series)) == (("load", "temp"), 60)
    assert "'oops' on line 3" in notes(series)


def test_one_column_of_decimal_commas(tmp_path):
    body = "12,5\n13,25\n14,1\n"
    assert read(saved(tmp_path, "load\n" + body)).values.ravel().tolist() == [12.5, 13.25, 14.1]
    assert read(saved(tmp_path, "a,b\n12,5\n15,25\n11,1\n")).values.shape == (3, 2)
    with pytest.raises(InputError, match="one number or two; give --decimal"):
        read(saved(tmp_path, body))
    assert read(saved(tmp_path, body), decimal="comma").values.shape == (3, 1)


def test_an_empty_cell_in_a_single_column_keeps_its_place(tmp_path):
    series = read(saved(tmp_path, pd.DataFrame({"x": [1.5, np.nan, 3.5]})))
    assert series.observed.ravel().tolist() == [True, False, True]


def test_a_field_too_many_is_refused_by_line(tmp_path):
    lines = [HEADER, *LINES]
    lines[9] = "2024-01-10 08:00:00,1,234.5,3.0\n"
    with pytest.raises(InputError, match="line 10 has 4 fields, but the table has 3 columns"):
        read(saved(tmp_path, "".join(lines)))
    with pytest.raises(InputError, match="line 2 has 5 fields"):
        read(saved(tmp_path, CSV.replace(".", ",")))


def test_a_short_line_is_filled_and_reported(tmp_path):
    series = read(saved(tmp_path, CSV + "2024-01-12 12:00:00,5\n"))
    assert series.observed[-1].tolist() == [True, False]
    assert "1 short line" in notes(series)


def test_an_open_quote_does_not_swallow_the_file(tmp_path):
    with pytest.raises(InputError, match="quote on line 22 is never closed"):
        read(saved(tmp_path, HEADER + "".join(LINES[:20]) + '"' + "".join(LINES[20:])))


def test_repeated_names_keep_both_columns(tmp_path):
    assert read(saved(tmp_path, "when,x,x\n" + BODY)).columns == ("x", "x.1")


def test_time_along_the_header_is_refused(tmp_path):
    with pytest.raises(InputError, match="transpose"):
        read(saved(tmp_path, FRAME.set_index("when").T.to_csv()))
