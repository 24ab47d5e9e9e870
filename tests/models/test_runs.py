"""The models as `tsbias train` sets them up."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch

import tsbias
from tests.training.helpers import table
from tsbias.config import MODELS, Config, ModelConfig, SettingError, resolve, settings_of
from tsbias.config.run import changed
from tsbias.training import hardware

SMALL = {
    "fedformer-wavelet": {"d_model": 8, "e_layers": 1},
    "pyraformer": {"d_model": 8, "e_layers": 2},
    "lstnet": {"d_model": 8},
    "dlinear": {},
}


def fit(out, model, **settings):
    lengths = {"seq_len": 30, "pred_len": 12, "max_steps": 4}
    return tsbias.fit(
        table(), model=model, out=out, quiet=True, **lengths | SMALL[model] | settings
    )


@pytest.mark.parametrize("model", SMALL)
def test_a_run_on_single_windows_is_saved_whole(tmp_path, model):
    run = fit(tmp_path, model, batch_size=1, regularizer="wavebound", target="b")
    forecast = tsbias.load(tmp_path).predict(table())
    assert forecast.shape == (12, 1) and np.isfinite(forecast).all(axis=None)
    assert forecast.equals(run.predict(table()))


@pytest.mark.parametrize(("given", "period"), [({}, 12), ({"period": 5}, 5), ({"seq_len": 4}, 4)])
def test_lstnet_skips_by_the_main_period_of_the_data(tmp_path, given, period):
    run = fit(tmp_path, "lstnet", **given)
    model = tsbias.models.build(
        "lstnet", channels=3, seq_len=run.config.seq_len, pred_len=12, d_model=8, period=period
    )
    assert run.info.provenance.parameters == sum(weight.numel() for weight in model.parameters())


def test_quick_narrows_pyraformer_and_keeps_its_shape():
    config = resolve(model="pyraformer")
    assert (config.d_model, config.d_ff, config.pyramid_head_width) == (64, 128, 16)
    assert (config.n_heads, config.e_layers, config.schedule) == (6, 4, "cosine")
    assert changed(config).keys() == {"data", "model"}


@pytest.mark.parametrize("model", ["lstnet", "dlinear"])
def test_a_model_without_marks_refuses_the_calendar(model):
    with pytest.raises(SettingError, match="takes no calendar marks"):
        resolve(data="ili", model=model, calendar=True)


def test_auto_precision_is_bf16_only_where_that_pays(monkeypatch):
    monkeypatch.setattr(tsbias.ops, "native_bf16", lambda device: True)
    picked = {name: hardware.pick_precision(Config(model=name), "cpu") for name in SMALL}
    assert picked == dict.fromkeys(SMALL, "fp32") | {"pyraformer": "bf16"}


@pytest.mark.parametrize(
    ("model", "cure"),
    [
        ("fedformer-wavelet", "--d-model or --d-ff or the lengths"),
        ("pyraformer", "--d-model or --d-ff or the lengths"),
        ("lstnet", "--d-model or the lengths"),
    ],
)
def test_a_model_too_large_is_refused_with_flags_that_it_takes(model, cure):
    config = Config(model=model, d_model=16_384, pred_len=100_000)
    with pytest.raises(tsbias.InputError, match=f"lower {cure}$"):
        hardware.refuse_too_large(config, 862, 1, torch.device("cpu"))


def test_the_manuals_table_gives_each_models_flags_and_defaults():
    text = (Path(__file__).parents[2] / "docs" / "models.md").read_text(encoding="utf-8")
    (_, *names), *rows = (
        [cell.strip(" `") for cell in line.split("|")[1:-1]]
        for line in re.findall(r"^\| (?:Flag|`--(?!model`)).*", text, re.MULTILINE)
    )
    cells = {row[0][2:].replace("-", "_"): row[1:] for row in rows}
    assert [*names, "ridge", "repeat"] == list(MODELS)
    assert settings_of(ModelConfig).keys() - cells.keys() == {"model", "seq_len", "pred_len"}
    for column, name in enumerate(names):
        config = resolve(model=name, preset="benchmark")
        for key, row in cells.items():
            assert (row[column] == "") == bool(config.unmet(key)), (name, key)
            if row[column] and vars(config)[key] not in (None, ()):
                assert row[column] == settings_of(Config)[key].format(vars(config)[key])
