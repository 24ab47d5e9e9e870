"""A run folder that an earlier release wrote must open, whole, in every later one.

`stored_run` is never made again or edited. A release that raises the format adds a folder beside
it, with `python -m tests.training.test_stored_run FOLDER`.
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import tsbias
from tests.training.helpers import cli, ending, fit, table
from tsbias.runs import RunReader
from tsbias.training.session import Session
from tsbias.training.steering import Stopped

STORED = Path(__file__).with_name("stored_run")
MODELS = ["informer", "autoformer", "fedformer"]


def data():
    """Made without a random generator, whose stream a later NumPy could change."""
    time = np.arange(120)
    return table(120, columns="ab").assign(a=time % 8 + time / 50, b=time**2 % 11 - time % 4)


def store(folder):
    """A finished run of each model, and one that was stopped in its second epoch."""
    settings = {"d_model": 4, "d_ff": 4, "seq_len": 16, "pred_len": 8, "precision": "fp32"}
    settings |= {"regularizer": "wavebound", "dropout": 0, "lr": 0.01}
    expected = {}
    for model in MODELS:
        run = fit(
            data(), folder / model, model, probes_per_epoch=int(model == "fedformer"), **settings
        )
        expected[model] = run.predict(calibrate=True).to_numpy().tolist()
    with ending(Session, "check", 7, Stopped):
        fit(data(), folder / "stopped", probes_per_epoch=1, **settings)
    (folder / "forecasts.json").write_text(json.dumps(expected) + "\n")
    for lock in folder.rglob("*.lock"):
        lock.unlink()


@pytest.mark.parametrize("model", MODELS)
def test_a_finished_run_gives_what_it_gave(model):
    run = tsbias.load(STORED / model, device="cpu")
    expected = json.loads((STORED / "forecasts.json").read_text())[model]
    np.testing.assert_allclose(run.predict(data(), calibrate=True), expected, atol=1e-3)
    again = run.evaluate(data()).scores
    assert again.keys() == run.scores.keys()
    for name in again.keys() - {"ridge"}:  # which is not stored, but fitted by today's rule
        assert again[name].mse == pytest.approx(run.scores[name].mse, rel=1e-3)
    assert run.diagnosis.mse == pytest.approx(run.scores["model"].mse)


def test_its_history_can_be_read_and_reported():
    run = RunReader.whole(STORED / "fedformer")
    assert [epoch.epoch for epoch in run.epochs] == [1, 2]
    assert run.progress[-1].step == run.status.step == 6
    assert [probe.step for probe in run.probes] == [0, 3, 6]
    for probe in run.probes:
        assert run.probe(probe.step).sums.mse == pytest.approx(probe.mse)
    assert cli("report", run.path).exit_code == 0


def test_a_stopped_run_resumes_to_where_the_unbroken_one_ended(tmp_path):
    run = tsbias.load(shutil.copytree(STORED / "stopped", tmp_path / "run"))
    assert (run.status.state, run.status.step) == ("stopped", 5)
    unbroken = tsbias.load(STORED / "fedformer").scores["model"]
    assert run.resume(data(), quiet=True).scores["model"].mse == pytest.approx(
        unbroken.mse, rel=1e-3
    )


if __name__ == "__main__":
    store(Path(sys.argv[1]))
