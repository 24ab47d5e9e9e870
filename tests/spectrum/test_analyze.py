import subprocess
import sys
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx

from tests.spectrum.helpers import long_table, noise, two_tones, windows
from tsbias import InputError, analyze

TRUE = windows(two_tones(600)[:, None] + noise(600, 2), 24)[::24]
PRED = 0.5 * TRUE + 0.1 * noise(*TRUE.shape, seed=1)
TABLE = long_table(TRUE, {"NHITS": PRED}, ["a", "b"])


def test_tensors_lists_and_files_equal_arrays(tmp_path):
    import torch

    np.save(tmp_path / "pred.npy", np.asfortranarray(PRED))
    np.save(tmp_path / "true.npy", TRUE.astype(">f8"))
    expected = analyze(PRED, TRUE).error
    for pred, true in [
        (torch.tensor(PRED, requires_grad=True), torch.tensor(TRUE)),
        (PRED.tolist(), TRUE.tolist()),
        (tmp_path / "pred.npy", str(tmp_path / "true.npy")),
    ]:
        assert_allclose(analyze(pred, true).error, expected)
    assert_allclose(analyze(torch.tensor(PRED).bfloat16(), TRUE).error, expected, rtol=0.01)


def test_unsigned_integers_do_not_wrap_around():
    assert analyze(np.zeros((2, 4), np.uint8), np.full((2, 4), 200, np.uint8)).mse == 40_000


def test_changes_to_a_copy_on_write_map_are_kept(tmp_path):
    np.save(tmp_path / "true.npy", TRUE)
    halved = np.load(tmp_path / "true.npy", mmap_mode="c")
    halved /= 2
    analyze(halved[:, :, :1], TRUE[:, :, :1])
    assert (halved == TRUE / 2).all()


def test_nothing_heavy_is_imported():
    code = (
        "import sys, tsbias, tsbias.report; tsbias.analyze([[1, 2]], [[2, 1]]).verdict;"
        "print(*{'torch', 'pandas', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


@pytest.mark.parametrize(("stride", "blocks"), [(1, 10), (5, 9), (24, 10), (30, 8), (-1, 10)])
def test_overlap_sets_the_number_of_blocks(stride, blocks):
    true = windows(noise(240), 24)[::stride]
    assert analyze(true / 2, true).blocks == blocks


def test_nan_in_the_truth_is_missing():
    true = TRUE.copy()
    true[0, :5], true[7, 3, 1] = np.nan, np.nan
    expected = np.nanmean((PRED - true) ** 2)
    assert analyze(PRED, true).mse == approx(expected)
    assert analyze(PRED, np.ma.masked_array(TRUE, np.isnan(true))).mse == approx(expected)


def test_a_constant_truth_has_an_error_but_no_ratio():
    found = analyze(PRED, np.full(PRED.shape, 0.1))
    assert found.error.sum() == approx(np.mean((PRED - 0.1) ** 2))
    assert np.isnan(found.energy_ratio).all()
    assert "truth is constant" in found.verdict[0]


def test_a_constant_channel_counts_in_the_error_only():
    true = np.dstack([TRUE[..., 0], np.ones(TRUE.shape[:2])])
    found = analyze(true + np.array([0, 2]), true)
    assert found.mse == approx(2)
    assert found.energy_ratio == approx(1)
    assert "constant in 1 channel" in found.verdict[-1]


def test_horizon_one_is_all_level():
    found = analyze(PRED[:, :1], TRUE[:, :1])
    assert found.split == approx((np.mean((PRED - TRUE)[:, 0] ** 2), 0, 0))
    assert (found.bands, found.peaks) == ([], [])
    assert "horizon of 1" in found.verdict[-1]


def spoiled(array, value):
    array = array.copy()
    array[2, 5, 1] = value
    return array


@pytest.mark.parametrize(
    ("pred", "true", "options", "message"),
    [
        (PRED[..., :1], TRUE, {}, r"\(25, 24, 1\), but the truth has \(25, 24, 2\)"),
        (PRED[0, :, 0], TRUE[0, :, 0], {}, "for one window"),
        (PRED[:0], TRUE[:0], {}, r"got shape \(0, 24, 2\)"),
        (spoiled(PRED, np.nan), TRUE, {}, "forecast is nan at window 2, step 5, channel 1"),
        (PRED, spoiled(TRUE, np.inf), {}, "truth is inf at window 2"),
        (PRED, TRUE * np.nan, {}, "no true value"),
        (PRED * 1e200, TRUE, {}, "too large"),
        (PRED * 1j, TRUE, {}, "real numbers"),
        ([[1, 2], [3]], TRUE, {}, "not an array"),
        (PRED, None, {}, "and the truth"),
        ("absent.npy", TRUE, {}, "cannot read absent.npy"),
        (__file__, TRUE, {}, r"not a whole \.npy"),
        (PRED, TRUE, {"names": ["a"]}, "1 names for 2 channels"),
        (PRED, TRUE, {"step": "5m"}, "such as 15min"),
        (PRED, TRUE, {"tones": [24]}, "cycles per step"),
        (TABLE.drop(columns="cutoff"), None, {}, "lacks cutoff"),
        (TABLE.assign(other=0.0), None, {}, "has NHITS, other"),
        (TABLE, "nhits", {}, "no model 'nhits'; it has NHITS"),
        (TABLE.iloc[1:], None, {}, "24 steps, but there are 23"),
        (pd.concat([TABLE, TABLE[:1]]), None, {}, "repeats unique_id a, ds 2024-01-01 01"),
        (TABLE.assign(NHITS=TABLE.NHITS.shift()), None, {}, "no finite forecast for unique_id a"),
        (TABLE.assign(cutoff=TABLE.ds), None, {}, "not after the cutoff"),
        (TABLE.assign(ds="soon"), None, {}, "ds must hold numbers or time stamps"),
        (TABLE[:0], None, {}, "no rows"),
    ],
)
def test_bad_input_is_named(pred, true, options, message):
    with pytest.raises(InputError, match=message):
        analyze(pred, true, **options)


@pytest.mark.parametrize(
    "step", ["15min", " 15 Minutes", "0.25h", 900, timedelta(minutes=15), np.timedelta64(15, "m")]
)
def test_steps_as_people_give_them(step):
    assert analyze(PRED, TRUE, step=step).label(96) == "24 h"


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        TABLE.sample(frac=1, random_state=0),
        TABLE.assign(unique_id=TABLE.unique_id.where(TABLE.index > 5, TABLE.unique_id + " ")),
        TABLE.set_index("unique_id"),
        TABLE.astype({"ds": str, "cutoff": str, "unique_id": "category", "y": "Float64"}),
        TABLE.assign(**{"NHITS-lo-90": 0.0, "NHITS-hi-90": 1.0, "note": "x"}).reset_index(),
    ],
)
def test_a_long_table_equals_its_arrays(table):
    found, expected = analyze(table), analyze(PRED, TRUE, step="1h")
    assert_allclose(found.sums.raw, expected.sums.raw)
    assert found.verdict == expected.verdict
    assert (found.names, found.step_seconds) == (("a", "b"), 3600)


@pytest.mark.parametrize(("freq", "label"), [("MS", "12 mo"), ("W", "84 d"), (None, "12 steps")])
def test_a_table_gives_its_step(freq, label):
    table = long_table(TRUE, {"m": PRED}, ["a", "b"], stride=12, freq=freq)
    found = analyze(table, "m")
    assert (found.label(12), found.blocks) == (label, 13)


def test_series_may_have_unlike_numbers_of_cutoffs():
    table = TABLE[(TABLE.unique_id == "a") | (TABLE.cutoff > "2024-01-10")]
    assert analyze(table).mse == approx(((table.NHITS - table.y) ** 2).mean())
