"""The manual's examples, and its Lightning module under other Trainers."""

from pathlib import Path

import pytest
import torch

import tsbias
from tests.manual import examples
from tsbias.runs import RunReader

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore", "error:.*runs its own code")]


def example(index):
    return examples.run(examples.blocks("integrations.md", "python")[index])


@pytest.fixture
def manual():
    pytest.importorskip("pytorch_lightning")
    torch.manual_seed(0)
    return example(1)


def fit(manual, name, *, resume=None, **options):
    lightning = manual["pl"]
    keep = lightning.callbacks.ModelCheckpoint(name, "{step}", every_n_train_steps=6, save_top_k=-1)
    trainer = lightning.Trainer(
        max_epochs=4, accelerator="cpu", logger=False, enable_progress_bar=False, callbacks=keep,
        **options,
    )  # fmt: skip
    torch.manual_seed(0)
    module = manual["Forecaster"](f"runs/{name}")
    trainer.fit(module, manual["train"], manual["validation"], ckpt_path=resume)
    return module


def test_the_accelerate_example_runs():
    pytest.importorskip("neuralforecast")
    names = example(0)
    assert len(names["forecast"]) == 24
    assert f"# {names['report']}" in examples.text_of("integrations.md")


def test_the_run_begins_with_the_sanity_check_and_learns(manual):
    run = RunReader.whole(Path("runs/lightning"))
    assert run.status.state == "finished" and run.progress
    assert [probe.step for probe in run.probes] == [0, 12, 24, 36, 48]
    assert run.probes[-1].mse < run.probes[0].mse / 4
    assert run.probe(0).sums.windows == 64 and run.probe(48).sums.windows == 200


def test_a_resumed_run_ends_with_the_same_weights(manual):
    whole = fit(manual, "whole")
    # Lightning repeats data when it resumes within an epoch, so this is an epoch's last step.
    resumed = fit(manual, "resumed", resume="whole/step=24.ckpt")
    assert resumed.bound.steps == whole.bound.steps == 48
    assert not torch.equal(whole.bound.averaged.weight, whole.model.weight)
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)
    assert RunReader.whole(Path("runs/resumed")).probes[-1].step == 48
    loaded = manual["Forecaster"].load_from_checkpoint("whole/step=18.ckpt", folder="runs/loaded")
    assert loaded.bound.steps == 18 and loaded.bound.model is loaded.model


def test_accumulated_batches_in_mixed_precision(manual):
    module = fit(manual, "mixed", accumulate_grad_batches=2, precision="bf16-mixed")
    run = RunReader.whole(Path("runs/mixed"))
    assert module.bound.steps == run.probes[-1].step == 24
    assert run.probes[-1].mse < run.probes[0].mse / 4


def test_the_forecasters_own_cross_validation_is_diagnosed():
    pytest.importorskip("neuralforecast")
    names = example(0)
    table = names["forecaster"].cross_validation(names["frame"], n_windows=30, step_size=2)
    diagnosis = tsbias.analyze(table)
    assert (diagnosis.sums.windows, diagnosis.sums.horizon) == (30, 24)
    assert diagnosis.mse == pytest.approx(((table["Autoformer"] - table["y"]) ** 2).mean(), 1e-5)
