"""Every command and public function, on a small file and on a large one, as users call them.

python -m benchmarks.interfaces [small large]
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

import tsbias
from tsbias.runs.jobs import TSBIAS

# Rows, columns, step, input and horizon.
SIZES = {"small": (730, 3, "D", 35, 14), "large": (60_000, 75, "10min", 216, 144)}
STEPS = 20
COMMANDS = (
    "--help",
    "doctor",
    "inspect data.csv",
    "train data.csv {lengths} --max-steps {steps} --out run",
    "resume run",
    "evaluate run --save saved",
    "predict run",
    "analyze saved",
    "report run",
    "report run --out report",
    "study study.toml --dry-run",
    "study study.toml",
)
STUDY = """settings = {{ data = "data.csv", seq_len = {}, pred_len = {}, model = "dlinear" }}
grid = {{ max_steps = [{}], seed = [0, 1] }}"""

Call = tuple[str, Callable[[], object]]


def table(rows: int, columns: int, step: str) -> pd.DataFrame:
    random, steps = np.random.default_rng(1), np.arange(rows)[:, None]
    cycles = np.sin(steps / random.choice([1.114, 5.73, 22.9], columns) + np.arange(columns))
    drift = random.normal(0, 0.02, (rows, columns)).cumsum(0)
    values = 40 + 9 * (cycles + drift + random.normal(0, 0.4, (rows, columns)))
    values[random.random(values.shape) < 0.002] = np.nan
    frame = pd.DataFrame(values.round(3)).add_prefix("meter ")
    return frame.set_index(pd.date_range("2022-05-01", periods=rows, freq=step, name="time"))


def commands(seq_len: int, pred_len: int) -> Iterator[Call]:
    Path("study.toml").write_text(STUDY.format(seq_len, pred_len, STEPS))
    for command in COMMANDS:
        line = command.format(lengths=f"--seq-len {seq_len} --pred-len {pred_len}", steps=STEPS)
        call = partial(subprocess.run, [*TSBIAS, *line.split()], check=True, capture_output=True)
        yield f"tsbias {command.replace(' {lengths} --max-steps {steps}', '')}", call


def functions(frame: pd.DataFrame, seq_len: int, pred_len: int) -> Iterator[Call]:
    lengths: dict[str, Any] = {"seq_len": seq_len, "pred_len": pred_len}
    yield "fit", lambda: tsbias.fit(frame, out="fitted", quiet=True, max_steps=STEPS, **lengths)
    run = tsbias.load("fitted")
    yield "load, predict", lambda: tsbias.load("fitted").predict(frame)
    yield "evaluate", lambda: run.evaluate(frame)
    pred, true = np.load("saved/pred.npy"), np.load("saved/true.npy")
    yield "analyze, with its verdict", lambda: str(tsbias.analyze(pred, true))
    with tsbias.SpectrumLogger("logged") as log:
        yield "SpectrumLogger.probe of 32 windows", lambda: log.probe(0, pred[:32], true[:32])
    bound = tsbias.WaveBound(torch.nn.Linear(pred.shape[2], pred.shape[2]), warmup_steps=0)
    x, y = torch.from_numpy(pred[:32]), torch.from_numpy(pred[32:64])
    yield "WaveBound.loss, backward", lambda: bound.loss(x, target=y).backward()


def measure(size: str) -> None:
    rows, columns, step, *lengths = SIZES[size]
    frame = table(rows, columns, step)
    frame.to_csv("data.csv")
    print(f"{size}: {rows:,} × {columns}, {lengths[0]} to {lengths[1]} steps")
    for calls in (commands(*lengths), functions(frame, *lengths)):
        for name, call in calls:
            began = time.perf_counter()
            call()
            print(f"  {name:<40}{time.perf_counter() - began:8.3f} s", flush=True)


if __name__ == "__main__":
    for size in sys.argv[1:] or SIZES:
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            measure(size)
