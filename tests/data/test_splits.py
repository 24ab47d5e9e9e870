import json
import re

import numpy as np
import pandas as pd
import pytest

from tests.data.helpers import read, saved, table
from tsbias.config import DataConfig
from tsbias.data import Scaler, make_splits
from tsbias.errors import InputError

CONFIG = DataConfig()


def test_the_parts_and_their_windows():
    splits = make_splits(read(table(997)), CONFIG, 96, 96)
    assert splits.borders == (697, 798, 997)
    ends = [(part[0], part[-1] + 192) for part in (splits.train, splits.validation, splits.test)]
    assert ends == [(0, 697), (697 - 96, 798), (798 - 96, 997)]
    assert len(splits.validation) == 6


@pytest.mark.parametrize(
    ("split", "borders"), [((), (119, 136, 170)), ("60,20,20", (102, 136, 170))]
)
def test_shares_are_exact(split, borders):
    assert make_splits(read(table(170)), DataConfig(split=split), 4, 4).borders == borders


def test_too_few_rows_names_the_rows_needed_and_lengths_that_fit():
    with pytest.raises(InputError, match="has 500 rows, but input 96 and horizon 96 need") as error:
        make_splits(read(table(500)), CONFIG, 96, 96)
    needed, *lengths = map(
        int, re.search(r"need (\d+).*len (\d+).*len (\d+)", str(error.value)).groups()
    )
    assert lengths == [96, 50]
    make_splits(read(table(500)), CONFIG, *lengths)
    for rows in range(needed, needed + 12):
        make_splits(read(np.ones(rows)), CONFIG, 96, 96)
    with pytest.raises(InputError):
        make_splits(read(np.ones(needed - 1)), CONFIG, 96, 96)
    with pytest.raises(InputError, match="No lengths would fit"):
        make_splits(read(table(3)), CONFIG, 96, 96)


@pytest.mark.parametrize(("rows", "length"), [(48, 12), (500, 96), (777, 96)])
def test_too_few_rows_names_a_split_that_fits(rows, length):
    series = read(table(rows))
    with pytest.raises(InputError, match="--split") as error:
        make_splits(series, CONFIG, length, length)
    split = re.search(r"--split (\S+)\. ", str(error.value))[1]
    assert len(make_splits(series, DataConfig(split=split), length, length).test)


def test_no_window_spans_a_long_gap():
    series = read(table(900).drop(index=range(200, 368)))
    splits = make_splits(series, CONFIG, 24, 12)
    starts = np.concatenate([splits.train, splits.validation, splits.test])
    assert set(series.times[starts + 35] - series.times[starts]) == {pd.Timedelta(hours=35)}
    assert len(splits.train) == splits.train_rows - 2 * 35


def test_gaps_that_leave_no_window_are_named():
    frame = table(6000, "15min").set_index("when").between_time("09:00", "16:45")
    with pytest.raises(InputError, match=r"long gaps.*--time-column none.*--seq-len 16"):
        make_splits(read(frame), CONFIG, 96, 96)


def test_a_window_with_nothing_to_score_is_left_out():
    frame = table(200)
    frame.loc[50:54, "load"] = np.nan
    train = make_splits(read(frame, target="load"), CONFIG, 10, 4).train
    assert sorted(set(range(127)) - set(train)) == [40, 41]


def test_a_file_named_like_a_benchmark_is_split_by_shares(tmp_path):
    series = read(saved(tmp_path, table(1000), "ETTh1.csv"))
    assert series.kind == "file"
    assert make_splits(series, DataConfig(data="ETTh1.csv"), 8, 8).borders == (700, 800, 1000)


def test_the_scaler_sees_observed_training_rows_only():
    frame = table(100)
    frame.loc[10:20, "load"] = np.nan
    scaler = Scaler.fit(read(frame), 70)
    np.testing.assert_allclose(scaler.mean, frame[["load", "temp"]][:70].mean())
    np.testing.assert_allclose(scaler.scale, frame[["load", "temp"]][:70].std(ddof=0))
    frame.loc[99, ["load", "temp"]] *= 1e6
    assert Scaler.fit(read(frame), 70).to_json() == scaler.to_json()


@pytest.mark.parametrize("unit", [1, 1e4])
def test_a_column_that_is_constant_in_training_is_scaled_by_its_first_moves(unit):
    parts = [[0.1, 0.1, 0.1, 0], [2.1, 0.1, 0.1, 0], [8.1, 0.4, 0.1, 0]]
    series = read(unit * np.repeat(parts, [7000, 1000, 3000], axis=0))
    scale = Scaler.fit(series, 7000, 8000, 11_000).scale
    np.testing.assert_allclose(scale, [2 * unit, 0.3 * 0.75**0.5 * unit, 0.1 * unit, 1])


def test_small_variation_on_a_large_level_survives_float32():
    values = np.array([1, 1e3, 1e9]) + 1e-3 * np.random.default_rng(0).normal(size=(500, 3))
    fitted = Scaler.fit(read(values), 350)
    scaler = Scaler.from_json(json.loads(json.dumps(fitted.to_json())))
    scaled = scaler.transform(values).astype(np.float32)
    np.testing.assert_allclose(scaled[:350].std(axis=0), 1, rtol=1e-4)
    np.testing.assert_allclose(scaler.inverse(scaled), values, rtol=0, atol=2e-7)
    np.testing.assert_array_equal(
        scaler.select([2]).inverse(scaled[:, 2:]), scaler.inverse(scaled)[:, 2:]
    )
