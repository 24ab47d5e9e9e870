"""Data for a trained model is read as the model's own data was."""

import numpy as np
import pandas as pd
import pytest

from tests.data.helpers import read, saved, table
from tsbias.errors import InputError


def assert_ends_alike(window, whole, rows):
    assert (window.columns, window.targets) == (whole.columns, whole.targets)
    np.testing.assert_array_equal(window.last_window(rows), whole.last_window(rows))
    np.testing.assert_array_equal(window.marks(400)[-400 - rows :], whole.marks(400)[-400 - rows :])
    assert list(map(str, window.future(400))) == list(map(str, whole.future(400)))


@pytest.mark.parametrize("freq", ["h", "D", "B", "ME"])
@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
def test_the_last_window_with_its_columns_reordered(tmp_path, freq, zone):
    frame = table(200, freq, "1984-03-20", tz=zone)
    whole = read(saved(tmp_path, frame), target="load")
    window = saved(tmp_path, frame[-3:].assign(extra=1.5).iloc[:, ::-1])
    assert_ends_alike(read(window, whole, target="load"), whole, 3)


def test_dates_and_numbers_that_alone_are_ambiguous(tmp_path):
    frame = table(70, "D", "2024-01-01").assign(temp=lambda f: f["temp"].abs() + 1.001)
    frame.loc[:2, "temp"] = 0.5
    style = {"index": False, "sep": ";", "decimal": ",", "float_format": "%.3f"}
    frame = frame.assign(when=frame["when"].dt.strftime("%d/%m/%Y")).drop(columns="load")
    whole = read(saved(tmp_path, frame.to_csv(**style)))
    window = saved(tmp_path, frame[-6:].to_csv(**style))
    with pytest.raises(InputError):
        read(window)
    assert_ends_alike(read(window, whole), whole, 6)


def test_a_window_in_another_dialect(tmp_path):
    frame = table(freq="D")
    whole = read(
        saved(tmp_path, frame.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y"))
    )
    window = frame[-6:].rename(columns={"when": "Day", "load": "LOAD"})
    assert_ends_alike(read(saved(tmp_path, window), whole), whole, 6)


def test_a_window_that_looks_like_a_counter_or_a_constant():
    frame = table()
    frame.loc[50:, ["load", "temp"]] = np.c_[np.arange(10), np.ones(10)]
    assert_ends_alike(read(frame[50:], read(frame)), read(frame), 10)


def test_local_stamps_keep_their_clock_changes():
    frame = table(
        times=pd.date_range("2024-03-01", "2024-10-20", freq="h", tz="CET").tz_localize(None)
    )
    assert_ends_alike(read(frame[-10:], read(frame)), read(frame), 10)


def test_a_short_window_of_a_long_table():
    frame = table().melt("when")
    whole = read(frame)
    assert_ends_alike(read(frame.groupby("variable").tail(4), whole), whole, 4)
    assert_ends_alike(read(table()[-4:], whole), whole, 4)


def test_a_short_window_of_separate_dates_and_times():
    frame = table(49)
    frame = frame.assign(day=frame["when"].dt.date, clock=frame.pop("when").dt.time)
    assert_ends_alike(read(frame[-2:], read(frame)), read(frame), 2)


def test_a_bare_array_is_taken_by_position():
    whole = read(table()[["load", "temp"]])
    assert read(whole.values[-5:], whole).columns == ("load", "temp")


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (table().drop(columns="temp"), "the model needs 'temp', but it has 'load'"),
        (table().drop(columns="when"), "no time stamps, and the model needs their calendar"),
        (table(freq="D"), "step of 1 day, but the model was trained at 1 hour"),
        (table(freq="15min"), "step of 15 minutes, but the model was trained at 1 hour"),
        (table().assign(temp=table()["temp"][:30]), "'temp' has no reading in the last 25 rows"),
    ],
)
def test_data_that_does_not_suit_the_model(frame, message):
    with pytest.raises(InputError, match=message):
        read(frame, read(table()))


def test_an_input_never_spans_a_long_gap():
    with pytest.raises(InputError, match="10 rows after its last long gap, but the model needs 24"):
        read(table(160).drop(index=range(100, 150))).last_window(24)
