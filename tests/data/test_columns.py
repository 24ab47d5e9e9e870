import numpy as np
import pandas as pd
import pytest

from tests.data.helpers import assert_holds, notes, read, saved, table
from tsbias.errors import InputError


def column(*cells, **settings):
    return read(pd.DataFrame({"x": cells}), **settings).values.ravel().tolist()


@pytest.mark.parametrize(
    "cells",
    [
        ("1234.5", "-7", "0.25"),
        ("1,234.5", "−7", ".25"),
        ("1.234,5", "-7,0", "0,25"),
        ("1\xa0234,5", "7-", "2,5E-1"),
        ("1'234.50", "(7)", "+0.25"),
        ("$1,234.50", "-$7.00", "$0.25"),
        ("1.234,50 €", "-7,00 €", "0,25 €"),
        (" 1234.5 ", "－７", "0.25%"),
    ],
)
def test_spellings_of_numbers(cells):
    assert column(*cells) == [1234.5, -7, 0.25]


def test_an_accountants_minus_is_reported():
    assert "such as '12-' as negative" in notes(read(pd.DataFrame({"x": ["11", "12-", "14"]})))


def test_three_digits_after_a_comma_need_the_flag_or_another_column():
    cells = ("1,234", "987", "12,500")
    with pytest.raises(InputError, match=r"'1,234' in column 'x'.*--decimal point"):
        column(*cells)
    assert column(*cells, decimal="point") == [1234, 987, 12500]
    assert column(*cells, decimal="comma") == [1.234, 987, 12.5]
    assert read(pd.DataFrame({"x": cells, "y": ["0.5", "1", "4"]})).values[0, 0] == 1234
    assert read(pd.DataFrame({"x": cells, "y": ["0,5", "1", "4"]})).values[0, 0] == 1.234


def test_three_digits_after_a_point(tmp_path):
    assert read(saved(tmp_path, "x,y\n1.234,5\n2.500,9\n")).values[0, 0] == 1.234
    for mark in ";\t":
        with pytest.raises(InputError, match="--decimal"):
            read(saved(tmp_path, "x;y\n1.234;5\n987;9\n".replace(";", mark)))


def test_one_comma_among_points_is_a_stray_cell():
    series = read(pd.DataFrame({"x": ["1.5", "2.5", "3,5", "4.5"]}))
    assert series.values.ravel().tolist() == [1.5, 2.5, 2.5, 4.5]


@pytest.mark.parametrize("cell", ["", "NaN", "inf", "-Infinity", "n/a", "12x", "#DIV/0!", "1e999"])
def test_a_bad_cell_is_filled_from_the_past_and_reported(tmp_path, cell):
    frame = table()
    series = read(
        saved(tmp_path, frame.assign(load=frame["load"].astype(str).mask(frame.index == 7, cell)))
    )
    assert series.values[7, 0] == frame["load"][6]
    assert np.argwhere(~series.observed).tolist() == [[7, 0]]
    assert "Filled 1 missing value of 'load'" in notes(series)
    assert (f"'{cell}' on line 9" in notes(series)) == (cell in ("12x", "#DIV/0!"))


def test_what_is_no_channel_is_named():
    frame = table()
    series = read(frame.assign(state="on", n=np.arange(1, 61), spare=np.nan))
    assert_holds(series, frame)
    for part in ("not numeric: 'state'", "a row counter: 'n'", "empty: 'spare'"):
        assert part in notes(series)


def test_a_counter_stays_where_it_is_asked_for_or_alone():
    frame = table().assign(n=np.arange(60))
    assert read(frame, columns="n,load").columns == ("n", "load")
    assert read(frame[["when", "n"]]).columns == ("n",)


def test_a_constant_column_stays_and_is_named():
    series = read(table().assign(flag=True))
    assert series.columns[-1] == "flag"
    assert "Constant throughout: 'flag'" in notes(series)


def test_a_marker_is_pointed_out_and_can_be_declared(tmp_path):
    frame = table()
    frame.loc[[9, 20], "temp"] = -9999
    path = saved(tmp_path, frame)
    assert "in 2 cells of 'temp'; if so, give --missing=-9999" in notes(read(path))
    assert read(path).observed.all()
    series = read(path, missing="-9999")
    assert np.argwhere(~series.observed).tolist() == [[9, 1], [20, 1]]
    assert "marker" not in notes(series)


def test_a_marker_spares_the_time_and_matches_float32():
    frame = table().assign(hour=lambda f: f["when"].dt.hour, when=lambda f: f["when"].dt.date)
    assert read(frame, missing="0").observed[:, 0].all()
    assert read(np.float32([1, -999.9, 3]), missing="-999.9").values.ravel().tolist() == [1, 1, 3]


def test_labels_that_resemble_dates_are_text():
    frame = table()[["load", "temp"]].assign(place="Junction 12", band="10-20")
    assert "not numeric: 'place', 'band'" in notes(read(frame))


def test_an_ordinary_99_is_no_marker():
    assert "marker" not in notes(read(pd.DataFrame({"humidity": [40, 99, 70, 95, 55]})))


def test_a_word_as_marker():
    assert column("1", "off", "off", "off", "5", missing="OFF") == [1, 1, 1, 1, 5]


def test_a_value_whose_square_overflows_is_refused():
    cells = (1.0, 1.7976931348623157e308, 3.0)
    with pytest.raises(InputError, match="--missing"):
        column(*cells)
    assert column(*cells, missing="1.7976931348623157e+308") == [1, 1, 3]


def test_one_target_that_is_not_the_last_column():
    series = read(table().assign(a=lambda f: f["load"] / 7, b=0.5), target="TEMP")
    assert (len(series.columns), series.targets, series.target_columns) == (4, (1,), ("temp",))
    assert read(table(), columns="temp", target="load").columns == ("temp", "load")


def test_a_name_with_a_comma_can_be_chosen():
    frame = table().rename(columns={"load": "load, kW"})
    assert read(frame, target="load, kW").target_columns == ("load, kW",)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"target": "laod"}, "--target names 'laod'.*did you mean 'load'"),
        ({"columns": "zzz"}, "--columns names 'zzz'.*it has 'load', 'temp'"),
        ({"target": "state"}, "'state' is not numeric"),
        ({"target": "when"}, "tells the time"),
        ({"columns": "load,load"}, "twice"),
        ({"time_column": "day"}, "--time-column names 'day'"),
        ({"time_column": "state"}, "no readable time in 'state'"),
    ],
)
def test_a_wrong_choice_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        read(table().assign(state="on"), **settings)


def test_amounts_with_a_currency_code_or_a_sign_before_the_currency():
    cells = ["1.130,50 EUR", "-2,25 EUR", "CHF -3,5", "USD 4", "5,50- €", "(6,5) €", "(7)%"]
    cells.append("\N{EN DASH}8,5")
    series = read(pd.DataFrame({"amount": cells}))
    assert series.values[:, 0].tolist() == [1130.5, -2.25, -3.5, 4, -5.5, -6.5, -7, -8.5]
