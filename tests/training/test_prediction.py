import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import tsbias
from tests.training.helpers import LINEAR, cli, fit, table
from tsbias.runs import RunWriter


def read(result):
    assert result.exit_code == 0, result.output
    return pd.read_csv(io.StringIO(result.stdout), index_col=0)


@pytest.mark.parametrize("freq", ["15min", "30min", "B", "W", "MS", "ME"])
def test_a_forecast_carries_the_future_dates(tmp_path, freq):
    forecast = fit(table(200, freq), tmp_path, "repeat").predict()
    assert list(forecast.index) == list(table(212, freq)["when"][200:])
    assert (forecast.index.name, list(forecast.columns)) == ("when", ["a", "b", "c"])


def test_an_array_is_forecast_by_row_number(tmp_path):
    values = np.arange(200.0)
    forecast = fit(values, tmp_path, "repeat").predict(values[:50])
    assert list(forecast.index) == list(range(50, 62))
    np.testing.assert_allclose(forecast, 49, rtol=1e-6)


def test_one_target_among_four_inputs_gives_that_column(tmp_path):
    frame = table(columns="abcd")
    run = fit(frame, tmp_path / "repeat", "repeat", target="b")
    np.testing.assert_allclose(run.predict(), np.full((12, 1), frame["b"].iloc[-1]), rtol=1e-6)
    run = fit(frame, tmp_path / "model", target="c,b")
    forecast = run.predict()
    assert list(forecast.columns) == ["c", "b"]
    assert not forecast.equals(run.predict(frame.assign(d=frame["d"][::-1].to_numpy())))


def test_small_variation_on_a_large_level_survives(tmp_path):
    levels = np.array([1, 1e3, 1e9])
    frame = table()
    shifted = frame.assign(**dict(zip("abc", (frame[list("abc")] + levels).T.values, strict=True)))
    plain, far = (
        fit(data, tmp_path / name, LINEAR, precision="fp32").predict()
        for name, data in {"plain": frame, "far": shifted}.items()
    )
    np.testing.assert_allclose(far - levels, plain, atol=1e-4)


def test_a_level_far_outside_the_training_range_is_followed(trained):
    frame = table()
    raised = trained.predict(frame.assign(a=frame["a"] + 100))
    np.testing.assert_allclose(raised - [100, 0, 0], trained.predict(), atol=1e-3)


def test_a_constant_column_stays_finite(tmp_path):
    frame = table().assign(a=np.where(np.arange(200) < 170, 5.0, 6.0))
    run = fit(frame, tmp_path)
    assert np.isfinite(run.predict()).all(axis=None) and np.isfinite(run.scores["model"].mse)


def test_the_last_window_alone_with_columns_reordered_gives_the_same_forecast(trained, tmp_path):
    table().tail(24)[["c", "when", "a", "b"]].to_csv(tmp_path / "end.csv", index=False)
    moved = shutil.copytree(trained.path, tmp_path / "moved")
    torch.manual_seed(123)
    alone = cli("predict", moved, tmp_path / "end.csv")
    assert alone.stdout == cli("predict", trained.path).stdout
    np.testing.assert_allclose(read(alone), trained.predict(), rtol=1e-12)
    assert alone.stdout.startswith("when,a,b,c\n2021-03-09 08:00:00,")


def test_a_column_name_is_kept_unless_a_spreadsheet_would_run_it(tmp_path):
    frame = table(columns=["-10cm", "=1+1", "@SUM(A1)", "a,b", "+temp"])
    frame.to_csv(tmp_path / "names.csv", index=False)
    run = fit(tmp_path / "names.csv", tmp_path / "run", "repeat")
    assert list(run.predict().columns) == list(frame.columns[1:])
    names = list(read(cli("predict", run.path)).columns)
    assert names == ["-10cm", "'=1+1", "'@SUM(A1)", "a,b", "'+temp"]


def test_data_that_does_not_fit_the_run_is_refused(trained):
    with pytest.raises(tsbias.InputError, match="23 rows, but the model needs 24"):
        trained.predict(table(23))
    with pytest.raises(tsbias.InputError, match=r"\bb\b"):
        trained.predict(table().drop(columns="b"))


@pytest.mark.parametrize("model", ["informer", "autoformer", "fedformer"])
def test_a_window_gets_one_forecast_and_one_score_however_it_is_batched(tmp_path, model):
    run = fit(table(), tmp_path / "run", model)
    for size in (1, 7, 32, 10_000):
        scores = run.evaluate(batch_size=size, save=tmp_path / str(size)).scores["model"]
        assert scores.windows == 29
        assert scores.mse == pytest.approx(run.scores["model"].mse, rel=1e-5)
        pair = [np.load(tmp_path / name / "pred.npy") for name in ("1", str(size))]
        np.testing.assert_allclose(*pair, atol=1e-5)
    # The last test window's input ends a horizon before the data does.
    scaler = run.info.scaler
    in_units = pair[0][-1] * scaler["scale"] + scaler["mean"]
    np.testing.assert_allclose(run.predict(table()[:-12]), in_units, atol=1e-5)


def test_scores_in_the_users_units_match_the_saved_forecasts(trained, tmp_path):
    scores = trained.evaluate(save=tmp_path).scores["model"]
    error = np.load(tmp_path / "pred.npy") - np.load(tmp_path / "true.npy")
    error = error * trained.info.scaler["scale"]
    assert scores.mae_in_units == pytest.approx(abs(error).mean((0, 1)), rel=1e-5)
    assert scores.mse_in_units == pytest.approx((error**2).mean((0, 1)), rel=1e-5)


def test_the_seasonal_repeat_and_the_ridge_find_a_plain_cycle(trained):
    test = trained.scores
    assert test["ridge"].mse < test["seasonal repeat"].mse < 0.06 < test["repeat"].mse


def test_ridge_as_a_model_is_the_reference_and_carries_a_cycle_on(tmp_path, trained):
    run = fit(table(), tmp_path / "all", "ridge")
    assert run.scores["model"] == run.scores["ridge"] == trained.scores["ridge"]
    fit(table(), tmp_path / "one", "ridge", target="b")
    cycle = np.sin(2 * np.pi * np.arange(200, 212) / 12 + 1)
    np.testing.assert_allclose(tsbias.load(tmp_path / "one").predict(table())["b"], cycle, atol=0.2)
    raised = table().assign(a=lambda frame: frame["a"] + 100)
    np.testing.assert_allclose(run.predict(raised) - run.predict(), [[100, 0, 0]] * 12, atol=1e-3)
    with pytest.raises(tsbias.InputError, match="at most 8,192 steps"):
        fit(table(), tmp_path / "long", "ridge", seq_len=9000)


def test_calibration_mends_a_damped_forecast(tmp_path):
    class Damped(torch.nn.Module):
        def __init__(self, **lengths):
            super().__init__()
            self.gain = torch.nn.Parameter(torch.tensor(0.5))

        def forward(self, x):
            return self.gain * x[:, -12:]

    frame = table(600)
    run = fit(frame, tmp_path, Damped, lr=0, epochs=1)
    scores = run.evaluate(calibrate=True).scores
    assert scores["model"].mse == pytest.approx(run.scores["calibrated"].mse)
    assert scores["model"].mse < scores["uncalibrated"].mse / 3
    assert run.predict(calibrate=True)["a"].std() > 1.7 * run.predict()["a"].std()


def test_a_run_from_a_gpu_loads_without_one(trained, tmp_path):
    copy = shutil.copytree(trained.path, tmp_path / "copy")
    text = (copy / "run.json").read_text()
    assert '"device": "cpu"' in text
    (copy / "run.json").write_text(text.replace('"device": "cpu"', '"device": "cuda:99"'))
    np.testing.assert_allclose(read(cli("predict", copy)), trained.predict(), atol=1e-4)


def test_a_forecast_from_filled_values_says_so(trained):
    frame = table()
    assert trained.predict(frame).attrs["notes"] == []
    frame.loc[190:, "b"] = frame.loc[197:, "c"] = np.nan
    note = trained.predict(frame).attrs["notes"][-1]
    assert "'b' is 10 steps before the end (2 columns end early)" in note


def test_a_forecast_of_an_unfinished_run_says_so(trained, tmp_path):
    folder = shutil.copytree(trained.path, tmp_path / "run")
    with RunWriter.reopen(folder) as writer:
        writer.enter("stopped")
    assert "has not finished: it is stopped at step" in cli("predict", folder).stderr


def test_a_tilde_is_the_home_folder(csv, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    fit(csv, "~/run", "repeat")
    shutil.copy(csv, home / "copy.csv")
    tsbias.load("~/run").evaluate(Path("~/copy.csv"), save="~/saved")
    assert (home / "saved" / "pred.npy").exists()
    assert list(tmp_path.iterdir()) == [home]


def test_a_setting_of_none_is_the_default(tmp_path):
    assert list(fit(table(), tmp_path, "repeat", target=None, lr=None).predict()) == list("abc")
