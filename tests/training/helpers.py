"""Small tables, small models, and ways to compare runs."""

import itertools
import json
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
import torch
from click.testing import CliRunner
from safetensors.torch import load_file

import tsbias
from tsbias.cli import main
from tsbias.config import flag
from tsbias.config.model import UNTRAINED
from tsbias.runs import RunReader, read_scores

SHORT = {"seq_len": 24, "pred_len": 12, "batch_size": 16, "epochs": 2, "device": "cpu"}
NARROW = {"d_model": 8, "d_ff": 8, "n_heads": 2, "e_layers": 1}
LINEAR = "tests.training.helpers:Linear"


class Linear(torch.nn.Module):
    def __init__(self, channels, seq_len, pred_len):
        super().__init__()
        self.dropout = torch.nn.Dropout(0.1)
        self.map = torch.nn.Linear(seq_len, pred_len)

    def forward(self, x):
        return self.map(self.dropout(x).mT).mT


def table(rows=200, freq="h", columns="abc"):
    time = np.arange(rows)[:, None]
    noise = np.random.default_rng(0).normal(0, 0.1, (rows, len(columns)))
    values = np.sin(2 * np.pi * time / 12 + np.arange(len(columns))) + noise
    frame = pd.DataFrame(values.round(4), columns=list(columns))
    frame.insert(0, "when", pd.date_range("2021-03-01", periods=rows, freq=freq))
    return frame


def small(model="fedformer", **settings):
    """Settings of a run that takes a fraction of a second."""
    if model in UNTRAINED:
        return {"model": model, "seq_len": 24, "pred_len": 12} | settings
    narrow = NARROW if model in tsbias.config.MODELS else {}
    return {"model": model} | SHORT | narrow | settings


def fit(data, out, model="fedformer", **settings):
    return tsbias.fit(data, out=out, quiet=True, **small(model, **settings))


def flags(model="fedformer", **settings):
    pairs = small(model, **settings).items()
    return [word for name, value in pairs for word in (flag(name), str(value))]


def cli(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def cli_json(*words):
    result = cli(*words, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def weights(folder, name="last"):
    tensors = load_file(folder / f"{name}.safetensors")
    return {key: value.numpy().tobytes() for key, value in tensors.items()}


def results(folder):
    """All that a run came to, but for its timings."""
    run = RunReader.whole(folder)
    steps = [event.step for event in run.progress]
    assert steps == sorted(set(steps))
    return {
        "state": (run.status.state, run.status.step, run.status.message),
        "best": weights(folder, "best"),
        "last": weights(folder),
        "calibration": (folder / "calibration.json").read_text(),
        "test": read_scores(folder),
        "epochs": [vars(epoch) | {"seconds": 0} for epoch in run.epochs],
        "probes": [(item, run.probe(item.step).sums.raw.tobytes()) for item in run.probes],
        "notices": run.notices,
    }


@contextmanager
def ending(owner, name, call, error):
    """Raise `error` in place of one call of a function."""
    function, calls = getattr(owner, name), itertools.count(1)

    def counted(*arguments, **keywords):
        if next(calls) == call:
            raise error
        return function(*arguments, **keywords)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, counted)
        yield
