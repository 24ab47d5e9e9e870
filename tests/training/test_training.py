"""What a training run must get right, most of it faults that users of similar tools have met."""

import math
import random
import signal
import threading
import tracemalloc

import numpy as np
import pytest
import torch

import tsbias
from tests.training.helpers import LINEAR, fit, results, table, weights
from tsbias.config import TrainingConfig, settings_of
from tsbias.runs import RunReader, read_status
from tsbias.training.learner import Learner

TRANSFORMERS = ["informer", "autoformer", "fedformer"]


@pytest.mark.parametrize(
    ("data", "horizon", "scores"),
    [
        ("etth1", 96, (1.2944, 0.7132, 2785)),
        ("etth1", 336, (1.3299, 0.7460, 2545)),
        ("exchange", 96, (0.0811, 0.1964, 1422)),
        ("exchange", 336, (0.3057, 0.3978, 1182)),
    ],
)
def test_repeat_gives_the_published_scores(data_dir, tmp_path, data, horizon, scores):
    test = fit(data, tmp_path, "repeat", seq_len=96, pred_len=horizon).scores
    assert (test["model"].mse, test["model"].mae, test["model"].windows) == pytest.approx(
        scores, abs=5e-5
    )
    assert test["repeat"].mse == pytest.approx(test["model"].mse)


def test_a_model_learns_and_its_probes_show_it(tmp_path):
    run = fit("epf", tmp_path, LINEAR, points=600, lr=0.02, epochs=4, probes_per_epoch=2)
    assert run.scores["model"].mse < 0.05 < run.scores["repeat"].mse
    reader = RunReader.whole(tmp_path)
    assert [probe.step for probe in reader.probes] == list(range(0, 97, 12))
    assert reader.probes[0].mse > 10 * reader.probes[-1].mse
    assert reader.probe(0).samples.parts[-1] == "test"
    assert reader.probe(0).samples.indices[-1] == 100
    assert [peak.energy_ratio for peak in run.diagnosis.peaks] == pytest.approx([1, 1], abs=0.3)


def test_too_few_rows_are_refused_with_lengths_that_fit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(tsbias.InputError, match=r"500 rows.*need 9\d\d.*--seq-len \d+"):
        tsbias.fit(table(500))
    assert not any((tmp_path / "runs").iterdir())


def test_fewer_validation_windows_than_a_batch_give_a_finite_loss(tmp_path):
    run = fit(table(997), tmp_path, LINEAR, seq_len=96, pred_len=96, batch_size=32, epochs=1)
    assert run.info.data["windows"]["validation"] < 32
    assert math.isfinite(run.status.best.val_loss)


def test_the_test_part_changes_neither_training_nor_the_choice_of_model(tmp_path):
    spiked = table()
    spiked.loc[199, ["a", "b", "c"]] *= 1e6
    plain, changed = (
        results(fit(frame, tmp_path / name).path)
        for name, frame in {"plain": table(), "spiked": spiked}.items()
    )
    assert plain.pop("test")["model"].mse < changed.pop("test")["model"].mse
    del plain["notices"], changed["notices"]
    assert plain == changed


@pytest.mark.parametrize("model", TRANSFORMERS)
def test_probes_do_not_change_the_weights(tmp_path, model):
    for count in (0, 7):
        fit(table(), tmp_path / str(count), model, probes_per_epoch=count, regularizer="wavebound")
    assert weights(tmp_path / "0") == weights(tmp_path / "7")


def test_filled_values_are_never_scored(tmp_path):
    frame = table()
    frame.loc[180:183, "a"] = np.nan
    run = fit(frame, tmp_path / "run", "repeat")
    run.evaluate(save=tmp_path)
    pred, true = (np.load(tmp_path / f"{name}.npy") for name in ("pred", "true"))
    assert np.isnan(true).sum() == 4 * 12
    assert run.scores["model"].mse == pytest.approx(np.nanmean((pred - true) ** 2))


def test_the_best_epoch_is_kept_and_patience_ends_the_run(tmp_path, monkeypatch):
    step = Learner.step

    def spoil_after_two_epochs(learner, batch):
        step(learner, batch)
        if learner.adam.count > 12:
            learner.predictor.network.map.bias.data += 1

    monkeypatch.setattr(Learner, "step", spoil_after_two_epochs)
    run = fit(table(), tmp_path / "long", LINEAR, epochs=9, patience=2, schedule="constant")
    assert (run.status.best.epoch, run.status.step) == (2, 24)
    assert "stopped early" in run.status.message
    short = fit(table(), tmp_path / "short", LINEAR, epochs=2, schedule="constant")
    assert run.scores == short.scores


def test_a_loss_that_turns_nan_stops_the_run_and_spares_the_checkpoints(tmp_path, monkeypatch):
    step = Learner.step

    def poison_epoch_two(learner, batch):
        step(learner, batch._replace(target=batch.target / (learner.adam.count != 8)))

    monkeypatch.setattr(Learner, "step", poison_epoch_two)
    with pytest.raises(tsbias.RunError, match=r"NaN .* in epoch 2.*epoch 1 is kept"):
        fit(table(), tmp_path, epochs=3)
    assert read_status(tmp_path).state == "failed"
    assert np.isfinite(tsbias.load(tmp_path).predict(table())).all(axis=None)


@pytest.mark.parametrize("model", TRANSFORMERS)
@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_half_precision_trains_at_an_odd_length(tmp_path, model, precision):
    run = fit(
        table(), tmp_path, model, precision=precision, seq_len=23, pred_len=11, loss="fredf",
        regularizer="wavebound", probes_per_epoch=1,
    )  # fmt: skip
    first, *_, last = RunReader.whole(tmp_path).probes
    assert last.mse < first.mse
    assert run.info.provenance.precision == precision


@pytest.mark.parametrize("model", TRANSFORMERS)
@pytest.mark.parametrize(
    "settings",
    [
        {"batch_size": 1, "n_heads": 1, "seq_len": 95, "regularizer": "wavebound"},
        {"seq_len": 6, "pred_len": 1, "label_len": 0, "loss": "amse"},
        {"batch_size": 10_000, "d_model": 16, "n_heads": 16, "variant": "released"},
    ],
)
def test_awkward_shapes_train(tmp_path, model, settings):
    run = fit(table(), tmp_path, model, max_steps=2, **settings)
    assert run.status.step == 2 and math.isfinite(run.scores["model"].mse)


EFFECTS = {
    "window_norm": ({}, False),
    "epochs": ({}, 1),
    "max_steps": ({}, 3),
    "batch_size": ({}, 8),
    "lr": ({}, 0.5),
    "schedule": ({}, "tenth"),
    "grad_clip": ({}, 0.01),
    "loss": ({}, "mae"),
    "fredf_alpha": ({"loss": "fredf"}, 0.1),
    "regularizer": ({}, "ema"),
    "epsilon": ({"regularizer": "wavebound"}, 10),
    "flood_level": ({"regularizer": "flooding"}, 10),
    "ema_decay": ({"regularizer": "ema"}, 0.5),
    "warmup_steps": ({"regularizer": "wavebound-avg"}, 8),
    "patience": ({"lr": 0, "epochs": 3}, 1),
    "seed": ({}, 1),
    "precision": ({"precision": "fp32"}, "bf16"),
    "probes_per_epoch": ({}, 3),
    "probe_windows": ({}, 2),
}


@pytest.mark.parametrize("name", sorted(settings_of(TrainingConfig).keys() - {"preset", "device"}))
def test_every_training_setting_has_an_effect(tmp_path, name):
    base, value = EFFECTS[name]
    before = results(fit(table(), tmp_path / "before", LINEAR, **base).path)
    after = results(fit(table(), tmp_path / "after", LINEAR, **base | {name: value}).path)
    part = "probes" if name.startswith("probe") else "epochs"
    assert before[part] != after[part]


def test_runs_without_a_folder_never_overwrite_each_other(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runs = [fit(table(), None, LINEAR, lr=lr) for lr in (0.1, 0.2)]
    assert [tsbias.load(run.path).config.lr for run in runs] == [0.1, 0.2]


def test_fit_leaves_the_callers_streams_and_handlers_alone(tmp_path):
    def state():
        handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
        streams = torch.get_rng_state().tolist(), np.random.get_state()[1].tolist()  # noqa: NPY002
        return handlers, streams, random.getstate(), torch.is_grad_enabled()

    with torch.no_grad():
        before = state()
        fit(table(), tmp_path).predict()
        assert state() == before


def test_fit_works_off_the_main_thread(tmp_path):
    thread = threading.Thread(target=fit, args=(table(), tmp_path, LINEAR))
    thread.start()
    thread.join()
    assert read_status(tmp_path).state == "finished"


def test_a_model_too_large_for_any_machine_is_refused_before_it_is_built(tmp_path):
    with pytest.raises(tsbias.InputError, match=r"needs over [\d,]+ GB.*--d-model"):
        fit(table(), tmp_path, d_model=16_384, d_ff=65_536, e_layers=64, d_layers=64)


def test_running_out_of_memory_names_a_smaller_setting(tmp_path, monkeypatch):
    monkeypatch.setattr(Learner, "step", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(tsbias.RunError, match="out of memory; try --batch-size 8"):
        fit(table(), tmp_path, LINEAR)


def test_a_step_reads_nothing_back_from_the_device(tmp_path, monkeypatch):
    step, called = Learner.step, set()

    class Spy(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            called.add(function.__name__)
            return function(*args, **kwargs or {})

    def spied(learner, batch):
        with Spy():
            step(learner, batch)

    monkeypatch.setattr(Learner, "step", spied)
    fit(table(), tmp_path, LINEAR, regularizer="wavebound", grad_clip=1, precision="fp16")
    reads = {"item", "tolist", "cpu", "numpy", "nonzero", "__bool__", "__float__", "__int__"}
    assert "_fused_adam_" in called and not called & reads


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("model", TRANSFORMERS)
@pytest.mark.parametrize("precision", ["auto", "fp16"])
def test_a_run_on_a_gpu_scores_the_same_on_the_cpu(tmp_path, model, precision):
    run = fit(table(), tmp_path, model, device="cuda", precision=precision, regularizer="wavebound")
    on_cpu = tsbias.load(tmp_path, device="cpu").evaluate(table()).scores["model"]
    assert on_cpu.mse == pytest.approx(run.scores["model"].mse, rel=1e-2)


def test_scoring_memory_does_not_grow_with_the_windows(tmp_path):
    def peak(test_share):
        values = np.random.default_rng(0).normal(size=(1000, 40))
        split = (0.9 - test_share, 0.1, test_share)
        run = fit(values, tmp_path / str(test_share), "repeat", pred_len=96, split=split)
        tracemalloc.start()
        windows = run.evaluate(batch_size=4, save=tmp_path).scores["model"].windows
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most, windows * 96 * 40 * 4

    (few, few_bytes), (many, many_bytes) = peak(0.2), peak(0.7)
    assert many - few < (many_bytes - few_bytes) / 2
