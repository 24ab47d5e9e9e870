import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.data.helpers import assert_holds, notes, read, saved, table
from tsbias.errors import InputError


def test_newest_first_is_sorted():
    series = read(table()[::-1])
    assert_holds(series, table())
    assert "the newest came first" in notes(series)


def test_a_repeated_stamp_is_averaged():
    frame = table()
    series = read(pd.concat([frame, frame[5:6].assign(load=0.0, temp=np.nan)]))
    assert series.values[5].tolist() == [frame["load"][5] / 2, frame["temp"][5]]
    assert "1 repeated time stamp (first: 2024-01-10 05:00:00)" in notes(series)


def test_a_file_pasted_twice_is_one_series():
    assert_holds(read(pd.concat([table(), table()])), table())


def test_a_missing_week_breaks_the_series():
    frame = table(600).drop(index=range(200, 368))
    series = read(frame)
    assert (series.breaks, len(series)) == ((200,), 432)
    assert list(series.times) == list(frame["when"])
    assert "168 steps after 2024-01-18 07:00:00" in notes(series)
    assert len(read(frame, max_gap=168)) == 600


def test_a_column_that_is_mostly_missing_does_not_take_the_rows_with_it():
    frame = table(200)
    late = frame.assign(late=frame["load"].where(frame.index >= 150))
    assert_holds(read(late), frame)
    assert "half of the rows: 'late'" in notes(read(late))
    assert len(read(late, target="late")) == 50


def test_stores_that_open_and_close_do_not_together_take_most_rows():
    frame = table(1000, "D")
    closes, opens = frame["load"][:600] + 1, frame["load"][450:] + 2
    series = read(frame.assign(closes=closes, opens=opens))
    assert (series.columns, len(series)) == (("load", "temp", "closes"), 600)
    assert len(read(frame.assign(closes=closes, opens=opens), target="opens")) == 550


def test_years_as_a_period_index():
    years = pd.period_range("1950", periods=70, freq="Y")
    series = read(table(70)[["load"]].set_axis(years)[::-1])
    assert list(series.future(2).year) == [2020, 2021]


def test_columns_that_never_meet_are_refused():
    frame = table(200)
    frame.loc[:99, "load"] = frame.loc[100:, "temp"] = np.nan
    with pytest.raises(InputError, match="at no time do all of"):
        read(frame)


def test_dates_typed_ahead_of_their_values_are_not_the_end():
    frame = table()
    series = read(frame.assign(**frame[["load", "temp"]][:50]))
    assert_holds(series, frame[:50])
    assert "10 rows with no reading" in notes(series)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(["both", "both", "one", "none"]), min_size=10, max_size=40),
    st.integers(0, 3),
)
def test_filling_equals_a_plain_loop(pattern, max_gap):
    pattern = ["both"] * 5 + pattern + ["both"] * 5
    frame = table(len(pattern))
    frame["temp"] = frame["temp"].where([kind == "both" for kind in pattern])
    frame["load"] = frame["load"].where([kind != "none" for kind in pattern])
    expected = []
    for row in range(len(frame)):
        before = max(at for at in range(row + 1) if pattern[at] == "both")
        after = min(at for at in range(row, len(frame)) if pattern[at] == "both")
        if after - before - 1 <= max_gap:
            expected.append(row)
    series = read(frame.dropna(subset="load"), max_gap=max_gap, columns="load,temp")
    np.testing.assert_array_equal(series.values, frame.ffill().loc[expected, ["load", "temp"]])
    np.testing.assert_array_equal(series.observed, frame.notna().loc[expected, ["load", "temp"]])
    assert list(series.times) == list(frame["when"][expected])
    assert list(series.breaks) == list(np.flatnonzero(np.diff(expected) > 1) + 1)


def long_table(key="name"):
    return table().melt("when", var_name=key, value_name="y")


@pytest.mark.parametrize("order", ["name", "when"])
def test_a_long_table_becomes_a_column_per_series(tmp_path, order):
    series = read(saved(tmp_path, long_table().sort_values(order, kind="stable")))
    assert_holds(series, table())
    assert "long table: 'name' names 2 series" in notes(series)


def test_a_long_table_with_two_keys_of_numbers_and_two_values():
    frame = pd.concat(
        table().assign(shop=shop, good=good, load=lambda f, by=shop * good: f["load"] * by)
        for shop in (1, 2)
        for good in (5, 7)
    )
    series = read(frame, target="load")
    assert series.target_columns == ("1 5 load", "1 7 load", "2 5 load", "2 7 load")
    np.testing.assert_array_equal(series.values[:, series.targets[3]], table()["load"] * 14)
    assert read(frame, columns="2 5").columns == ("2 5 load", "2 5 temp")


def test_a_mistyped_label_joins_its_series_but_a_whole_series_stays_apart():
    frame = long_table()
    frame.loc[3, "name"] = "LOAD."
    assert_holds(read(frame), table())
    assert "Took 'LOAD.' for 'load'" in notes(read(frame))
    assert read(long_table().replace("temp", "Load")).columns == ("Load", "load")


def test_a_long_table_without_dates():
    frame, values = long_table("unique_id"), table()[["load", "temp"]]
    np.testing.assert_array_equal(read(frame.drop(columns="when")).values, values)
    counted = read(frame.drop(columns="when").assign(ds=np.tile(np.arange(1, 61), 2)))
    np.testing.assert_array_equal(counted.values, values)
    assert list(counted.future(2)) == [61, 62]


def test_series_that_follow_each_other_in_time_are_not_joined():
    frame = table(200).assign(station=["a"] * 100 + ["b"] * 100)
    with pytest.raises(InputError, match=r"long table.*--series-column none"):
        read(frame)
    assert_holds(read(frame, series_column="none"), frame)


def test_a_long_table_without_its_key_is_refused():
    frame = long_table().drop(columns="name")
    with pytest.raises(InputError, match=r"long table.*--series-column"):
        read(frame)
    averaged = read(frame, series_column="none").values[:, 0]
    np.testing.assert_allclose(averaged, table()[["load", "temp"]].mean(axis=1))


def test_a_sparse_file_is_read_again_at_its_own_step():
    frame = table(900, "D")[np.random.default_rng(0).random(900) < 0.15]
    series = read(frame)
    np.testing.assert_array_equal(read(frame, series).values, series.values)
