"""The speed and memory of `tsbias.analyze`, against the plain NumPy formula.

python -m benchmarks.analysis [--disk FOLDER]
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from tsbias.spectrum import analyze
from tsbias.spectrum.moments import Array

SHAPES = {
    "Traffic, a part": (128, 720, 862),
    "Electricity, a part": (1000, 96, 321),
    "Weather, a part": (3000, 336, 21),
    "ETTh1": (2785, 96, 7),
    "One channel": (5000, 720, 1),
}
TRAFFIC = (2789, 720, 862)
ROUNDS = 5


def forecasts(shape: tuple[int, int, int]) -> tuple[Array, Array]:
    """Views of sliding windows: a random truth, and a noisy forecast of it."""
    windows, horizon, channels = shape
    pair = np.random.default_rng(0).standard_normal((2, windows + horizon - 1, channels), "f4")
    pair[0] += pair[1]
    pred, true = np.lib.stride_tricks.sliding_window_view(pair, horizon, 1).swapaxes(2, 3)
    return pred, true


def raw_formula(pred: Array, true: Array) -> tuple[Array, ...]:
    x, y = np.fft.rfft(pred, axis=1), np.fft.rfft(true, axis=1)
    return (abs(x) ** 2).mean(0), (abs(y) ** 2).mean(0), (x * y.conj()).mean(0)


def both_formulas(pred: Array, true: Array) -> tuple[Array, ...]:
    hann = np.hanning(true.shape[1] + 1)[:-1, None].astype(true.dtype)
    tapered = ((side - side.mean(1, keepdims=True)) * hann for side in (pred, true))
    return raw_formula(pred, true) + raw_formula(*tapered)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def in_memory() -> None:
    print("| Input | Shape | analyze | Against raw sums alone | Against raw and tapered sums |")
    print("|---|---|---|---|---|")
    for name, shape in SHAPES.items():
        arrays = [np.ascontiguousarray(side) for side in forecasts(shape)]
        ways = (lambda pred, true: analyze(pred, true).verdict, raw_formula, both_formulas)
        rounds = [[seconds(partial(way, *arrays)) for way in ways] for _ in range(1 + ROUNDS)]
        ours, *peers = np.array(rounds[1:]).T
        gains = [peer / ours for peer in peers]
        cells = [f"{np.median(g):.1f}x ({g.min():.1f}–{g.max():.1f})" for g in gains]
        size = " × ".join(f"{length:,}" for length in shape)
        print(f"| {name} | {size} | {statistics.median(ours):.3f} s | {' | '.join(cells)} |")


def from_disk(parent: Path) -> None:
    """Run the command on two Traffic-sized files, and give its time and peak resident memory."""
    with tempfile.TemporaryDirectory(dir=parent) as folder:
        for name, side in zip(("pred.npy", "true.npy"), forecasts(TRAFFIC), strict=True):
            with (Path(folder) / name).open("wb") as file:
                header = {"descr": side.dtype.str, "fortran_order": False, "shape": side.shape}
                np.lib.format.write_array_header_1_0(file, header)
                for window in side:
                    file.write(window.tobytes())
        # The child reports its own peak: the kernel's figure for a child counts its parent's too.
        code = (
            "import sys; from tsbias.cli import main; main(sys.argv[1:], standalone_mode=False);"
            "print(next(line for line in open('/proc/self/status') if 'VmHWM' in line).split()[1])"
        )
        start = time.perf_counter()
        output = subprocess.check_output([sys.executable, "-c", code, "analyze", folder])
        took, peak = time.perf_counter() - start, int(output.split()[-1]) * 1024
        print(f"From disk, {TRAFFIC}: {took:.1f} s, peak resident memory {peak / 1e6:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--disk", type=Path, help="analyse 14 GB of files made here (Linux only)")
    folder = parser.parse_args().disk
    from_disk(folder) if folder else in_memory()
