"""The real neuralforecast, through `fit`, `predict`, `save` and `load`."""

import copy

import numpy as np
import pandas as pd
import pytest
import torch

import tsbias
from tsbias.integrations.fused import Fused

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore", "error:.*runs its own code", "error:tsbias.accelerate"),
]

TRANSFORMER = {"hidden_size": 16, "conv_hidden_size": 16, "n_head": 8}
MODELS = {
    "Informer": (TRANSFORMER, {"probsparse_attention"}),
    "Autoformer": (TRANSFORMER, {"auto_correlation", "series_decomposition"}),
    "FEDformer": (TRANSFORMER, {"fourier_block", "frequency_attention", "series_decomposition"}),
    "DLinear": ({}, {"series_decomposition"}),
    "TimeMixer": (
        {"n_series": 2, "d_model": 8, "d_ff": 8, "e_layers": 1},
        {"series_decomposition"},
    ),
}


@pytest.fixture
def library(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return pytest.importorskip("neuralforecast")


@pytest.fixture
def frame():
    steps = np.tile(np.arange(120), 2)
    values = np.sin(steps / 2) + np.random.default_rng(0).normal(0, 0.3, len(steps))
    return pd.DataFrame({"unique_id": np.repeat(["a", "b"], 120), "ds": steps, "y": values})


def build(library, name):
    # A horizon of 7 gives the decoder an odd length. Adam would magnify rounding errors.
    return getattr(library.models, name)(
        h=7, input_size=24, max_steps=4, val_check_steps=2, windows_batch_size=8,
        optimizer=torch.optim.SGD, learning_rate=0.05, accelerator="cpu", logger=False,
        enable_progress_bar=False, enable_model_summary=False, enable_checkpointing=False,
        **MODELS[name][0],
    )  # fmt: skip


def fused_calls(model):
    """Whether each fused layer has been served by its op."""
    return [any(layer._plans.values()) for layer in model.modules() if isinstance(layer, Fused)]


@pytest.mark.parametrize("name", MODELS)
def test_fit_and_predict_give_the_same_forecast(library, frame, name):
    model = build(library, name)
    plain = library.NeuralForecast([copy.deepcopy(model)], freq=1)
    report = tsbias.accelerate(model)
    assert set(report.replaced.values()) == MODELS[name][1] and not report.left
    fast = library.NeuralForecast([model], freq=1)
    for forecaster in (plain, fast):
        forecaster.fit(frame, val_size=14)
    assert sum(fused_calls(fast.models[0])) >= len(MODELS[name][1])
    weights = [forecaster.models[0].state_dict() for forecaster in (fast, plain)]
    torch.testing.assert_close(*weights, rtol=0, atol=1e-5)
    np.testing.assert_allclose(fast.predict()[name], plain.predict()[name], atol=1e-4)


def test_a_whole_forecaster_is_accelerated_saved_and_loaded(library, frame):
    forecaster = library.NeuralForecast([build(library, "FEDformer")], freq=1)
    assert "models.0.decomp" in tsbias.accelerate(forecaster).replaced
    forecaster.fit(frame, use_init_models=True)
    assert all(calls := fused_calls(forecaster.models[0])) and calls
    expected = forecaster.predict()["FEDformer"]
    forecaster.save("saved")
    loaded = library.NeuralForecast.load("saved")
    np.testing.assert_allclose(loaded.predict()["FEDformer"], expected, atol=1e-4)
    assert tsbias.accelerate(loaded)
    np.testing.assert_allclose(loaded.predict()["FEDformer"], expected, atol=1e-6)
