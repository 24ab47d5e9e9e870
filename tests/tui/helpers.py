"""Run folders made to a formula, and ways to wait for the app and read its screen."""

import asyncio
import time

import numpy as np

from tsbias.config import resolve
from tsbias.runs import Epoch, Plan, Progress, Provenance, RunWriter, Scores, SpectrumLogger

TINY = {
    "data": "epf", "points": 600, "d_model": 8, "d_ff": 8, "n_heads": 2, "seq_len": 16,
    "pred_len": 32, "batch_size": 8, "e_layers": 1, "precision": "fp32",
}  # fmt: skip
ENDLESS = TINY | {"epochs": 100_000, "patience": 0}
PATIENCE = 90

_TIME = np.arange(-16, 64) + 9 * np.arange(24)[:, None]
_LOW, _HIGH = np.sin(_TIME / 2), np.sin(2 * _TIME)
# Noise lifts every bin well clear of rounding, which differs between machines.
_NOISE = np.random.RandomState(0).normal(size=(2, *_TIME.shape, 2))


def gain(step, learnt):
    """Rises through 0.5 just before `learnt`, so the relative error falls under 0.25 there."""
    return 1 / (1 + np.exp((learnt - 5 - step) / 15))


def begin_run(folder, **settings):
    writer = RunWriter.create(folder, resolve(**settings))
    writer.describe(
        created=1.7e9 + 3600 * len(folder.name),
        channels=("north", "[red]south"),
        plan=Plan(steps_per_epoch=100, total_steps=300, warmup_steps=30),
        provenance=Provenance(
            versions={}, backend="native-cpu", device="cpu", precision="bf16", threads=2, seed=0,
            parameters=1234, fourier_modes={"encoder": {"length": 16, "modes": [0, 1, 2, 5]}},
        ),
    )  # fmt: skip
    writer.enter("training")
    return writer


def train(writer, steps=range(0, 301, 10), low=60, high=200, spoil=lambda step: 1):
    """Probes of a forecaster that learns the low tone at step `low` and the high at `high`."""
    log = SpectrumLogger(writer, tones=[0.5 / (2 * np.pi), 2 / (2 * np.pi)], stride=9)
    true = (_LOW + _HIGH)[..., None] + 0.05 * _NOISE[0]
    for step in steps:
        signal = gain(step, low) * _LOW + gain(step, high) * _HIGH
        pred = (signal[..., None] + 0.02 * _NOISE[1]) * spoil(step)
        with np.errstate(all="ignore"):
            log.probe(step, pred[:, 16:], true[:, 16:], inputs=true[:, :16])
            mse = float(np.mean((pred - true) ** 2))
        if step:
            writer.progress(
                Progress(
                    step=step, loss=mse, mse=0.7 * mse, under_bound=step / 1000, seconds=step,
                    steps_per_second=25, seconds_left=(300 - step) / 25,
                )
            )  # fmt: skip
        if step and step % 100 == 0:
            epoch = Epoch(
                step=step, epoch=step // 100, train_mse=mse, val_mse=1.2 * mse, val_mae=mse,
                val_loss=mse, best=True, seconds=step,
            )  # fmt: skip
            writer.log(epoch)
            writer.update(best=epoch)


def make_run(folder, *, test=0.25, settings=None, **story):
    with begin_run(folder, **settings or {}) as writer:
        train(writer, **story)
        writer.update(test={"model": Scores(mse=test, mae=test, windows=10)})
        writer.enter("finished")
    return folder


def screen_text(app):
    return "\n".join(strip.text for strip in app.screen._compositor.render_strips())


async def until(condition, explain=lambda: ""):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"waited in vain:\n{explain()}"
        await asyncio.sleep(0.03)


async def sees(app, text):
    """Wait until `text` is on the screen."""
    await until(lambda: text in screen_text(app), lambda: f"{text!r}\n{screen_text(app)}")


async def open_advanced(page):
    page.query_one("SettingsForm > Button").press()
    await until(lambda: page.query("#advanced Field"))
    await until(lambda: not any(worker.node is page.form for worker in page.workers))


async def reaches(app, state):
    page = app.screen
    await until(
        lambda: page.status.state == state, lambda: f"{state!r}\n{page.feed and page.feed.standing}"
    )
