"""What `tsbias.accelerate` gains on neuralforecast's `fit` and `predict`, trials included."""

import copy
import logging
import timeit
import warnings
from functools import partial
from typing import Any

import click
import neuralforecast
import numpy as np
import pandas as pd
from numpy.typing import NDArray

import tsbias
from tsbias.ops import backend
from tsbias.ops.health import environment

MODELS = ("Informer", "Autoformer", "FEDformer", "DLinear")


def noisy_tones(series: int, length: int) -> pd.DataFrame:
    steps = np.tile(np.arange(length), series)
    values = np.sin(steps / 2) + np.random.default_rng(0).normal(0, 0.3, len(steps))
    ids = np.repeat(np.arange(series), length)
    return pd.DataFrame({"unique_id": ids, "ds": steps, "y": values})


def build(name: str, length: int, width: int, batch: int, steps: int) -> Any:
    widths = {} if name == "DLinear" else {"hidden_size": width}
    return getattr(neuralforecast.models, name)(
        h=length, input_size=length, max_steps=steps, windows_batch_size=batch, accelerator="cpu",
        logger=False, enable_progress_bar=False, enable_model_summary=False,
        enable_checkpointing=False, **widths,
    )  # fmt: skip


def compare(model: Any, frame: pd.DataFrame) -> list[float]:
    """The seconds of `accelerate`, then of `fit` and of `predict`, each without and with it."""
    sides = [neuralforecast.NeuralForecast([copy.deepcopy(model)], freq=1) for _ in range(2)]
    jobs = [
        partial(tsbias.accelerate, sides[1].models),
        *(partial(side.fit, frame) for side in sides),
        *(side.predict for side in sides),
    ]
    return [timeit.timeit(job, "gc.enable()", number=1) for job in jobs]


def gain(plain: NDArray[np.float64], fused: NDArray[np.float64]) -> str:
    low, middle, high = np.quantile(plain / fused, [0, 0.5, 1])
    return f"{np.median(plain):.2f} → {np.median(fused):.2f} | {middle:.1f} ({low:.1f}–{high:.1f})"


@click.command()
@click.option("--length", default=96, show_default=True, help="Of the input, and of the horizon.")
@click.option("--width", default=128, show_default=True, help="The default of neuralforecast.")
@click.option("--batch", default=32, show_default=True, help="Windows in a training step.")
@click.option("--steps", default=10, show_default=True)
@click.option("--series", default=128, show_default=True)
@click.option("--rounds", default=3, show_default=True, type=click.IntRange(1))
def main(length: int, width: int, batch: int, steps: int, series: int, rounds: int) -> None:
    """Print medians, and each gain's range. All other settings are neuralforecast's defaults."""
    logging.disable(logging.INFO)
    warnings.simplefilter("ignore")
    warnings.filterwarnings("error", ".*runs its own code|tsbias.accelerate")
    click.echo("; ".join([*(f"{k} {v}" for k, v in environment().items()), backend()]))
    click.echo(f"neuralforecast {neuralforecast.__version__}")
    frame = noisy_tones(series, 4 * length)
    compare(build("Autoformer", 8, 8, 2, 1), noisy_tones(2, 32))  # the imports of a first fit
    click.echo("\n| Model | `accelerate`, s | `fit`, s | Gain | `predict`, s | Gain |")
    click.echo("|---" * 6 + "|")
    for name in MODELS:
        model = build(name, length, width, batch, steps)
        swap, *times = np.array([compare(model, frame) for _ in range(rounds)]).T
        click.echo(f"| {name} | {np.median(swap):.2f} | {gain(*times[:2])} | {gain(*times[2:])} |")


if __name__ == "__main__":
    main()
