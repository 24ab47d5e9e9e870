"""What a run costs beside its steps: start-up, probes, WaveBound, and listing runs.

python -m benchmarks.training_run [the arguments of tsbias train; etth1 if none]
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

from tsbias.cli import main
from tsbias.runs import find_runs, summarize
from tsbias.training.learner import Learner
from tsbias.training.probes import Prober

_REPEATS = 5

# Prints the seconds from torch's import to the end of the first step, and leaves.
_FIRST_STEP = """
import os, time, torch
imported = time.perf_counter()
from tsbias.cli import main
from tsbias.training.learner import Learner
step = Learner.step
def first(*arguments):
    began = time.perf_counter()
    step(*arguments)
    print(began - imported, time.perf_counter() - imported, flush=True)
    os._exit(0)
Learner.step = first
main()
"""


def _spread(values: list[float], unit: str) -> str:
    return f"{statistics.median(values):.3g}{unit} ({min(values):.3g} to {max(values):.3g})"


def _seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def start_up(words: list[str], root: Path) -> None:
    helping = [sys.executable, "-m", "tsbias", "--help"]
    helps = [_seconds(lambda: subprocess.check_output(helping)) for _ in range(_REPEATS)]
    print("tsbias --help:", _spread(helps, " s"))
    command = [sys.executable, "-c", _FIRST_STEP, "train", *words, "--out"]
    outputs = [
        subprocess.check_output([*command, root / f"start-{index}"], stderr=subprocess.DEVNULL)
        for index in range(_REPEATS)
    ]
    for index, moment in enumerate(("begins", "ends")):
        times = [float(output.split()[index]) for output in outputs]
        print(f"The first step {moment} after torch's import:", _spread(times, " s"))


def probes(words: list[str], folder: Path) -> None:
    spent: dict[str, float] = defaultdict(float)

    def timed(name: str, function: Callable[..., None]) -> Callable[..., None]:
        def call(*arguments: Any) -> None:
            spent[name] += _seconds(lambda: function(*arguments))

        return call

    with (
        patch.object(Learner, "step", timed("steps", Learner.step)),
        patch.object(Prober, "probe", timed("probes", Prober.probe)),
    ):
        main(["train", *words, "--out", str(folder)], standalone_mode=False)
    progress = summarize(folder).status.progress
    assert progress is not None
    for name, seconds in spent.items():
        print(f"{name.title()}: {seconds / progress.seconds:.1%} of {progress.seconds:.0f} s")


def wavebound(words: list[str], folder: Path) -> None:
    """Plain and bounded steps of one model, in turn."""
    ratios, step = [], Learner.step

    def both(learner: Learner, batch: Any) -> None:
        with patch.object(learner, "bound", None):
            plain = _seconds(lambda: step(learner, batch))
        ratios.append(_seconds(lambda: step(learner, batch)) / plain)

    bounded = ["--regularizer", "wavebound", "--warmup-steps", "0", "--max-steps", "12"]
    with patch.object(Learner, "step", both):
        main(["train", *words, *bounded, "--out", str(folder)], standalone_mode=False)
    print("A WaveBound step against a plain one:", _spread(ratios[2:], "x"))


def listing(folder: Path, root: Path) -> None:
    for index in range(200):
        shutil.copytree(
            folder, root / str(index), ignore=shutil.ignore_patterns("*.safetensors", "*.npz")
        )
    times = [_seconds(lambda: list(map(summarize, find_runs(root)))) for _ in range(_REPEATS)]
    print("Listing 200 runs:", _spread(times, " s"))


if __name__ == "__main__":
    arguments = sys.argv[1:] or ["etth1"]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        start_up(arguments, scratch)
        wavebound(arguments, scratch / "bounded")
        probes(arguments, scratch / "plain")
        listing(scratch / "plain", scratch / "many")
