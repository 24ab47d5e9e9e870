"""The time and memory of reading a file into a series, beside a bare `pandas.read_csv`.

python -m benchmarks.reading [CASE...]
"""

import multiprocessing
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from tsbias.config import DataConfig
from tsbias.data.reading import read_series

ROUNDS = 3


@dataclass(frozen=True)
class Case:
    rows: int
    columns: int
    digits: int = 2
    european: bool = False  # a title, semicolons, decimal commas, day-first dates and holes
    long: bool = False


CASES = {
    "small": Case(17_420, 7),
    "wide": Case(26_304, 321),
    "wide-x10": Case(263_040, 321),
    "wide-precise": Case(26_304, 321, digits=13),
    "wide-european": Case(26_304, 321, european=True),
    "tall": Case(5_000_000, 1),
    "long": Case(26_304, 100, long=True),
}


def write(case: Case, path: Path) -> None:
    random = np.random.default_rng(0)
    values = random.gamma(2, 500, (case.rows, case.columns)).round(case.digits)
    frame = pd.DataFrame(values).add_prefix("meter ")
    frame.insert(0, "date", pd.date_range("2016-07-01", periods=case.rows, freq="min"))
    if case.long:
        frame = frame.melt("date")
    if case.european:
        frame.iloc[1:, 1:] = frame.iloc[1:, 1:].mask(random.random(values[1:].shape) < 0.01)
        text = frame.to_csv(sep=";", decimal=",", index=False, date_format="%d.%m.%Y %H:%M")
        path.write_text("Meters\n" + text)
    else:
        table = pa.table(frame.astype({"date": "datetime64[s]"}))
        pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none"))


def read_ours(case: Case, path: Path) -> None:
    series = read_series(DataConfig(data=str(path)), None, None)
    assert series.values.shape == (case.rows, case.columns)


def read_pandas(case: Case, path: Path) -> None:
    if case.european:
        pd.read_csv(path, sep=";", decimal=",", skiprows=1, parse_dates=[0], dayfirst=True)
    else:
        pd.read_csv(path, parse_dates=[0])


def measure(read: Callable[[Case, Path], None], case: Case, path: Path) -> tuple[float, float]:
    """Seconds, and the process's peak memory in MB."""
    start = time.perf_counter()
    read(case, path)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e3)


def in_fresh_process(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    print("| Case | Rows × columns | File | tsbias | Peak | pandas | Peak |\n" + "|---" * 7 + "|")
    for name in sys.argv[1:] or CASES:
        case = CASES[name]
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "data.csv")
            in_fresh_process(write, case, path)
            cells = [name, f"{case.rows:,} × {case.columns}", f"{path.stat().st_size / 1e6:.0f} MB"]
            rounds = [
                [in_fresh_process(measure, read, case, path) for read in (read_ours, read_pandas)]
                for _ in range(ROUNDS)
            ]
        for results in zip(*rounds, strict=True):
            seconds, peaks = zip(*results, strict=True)
            spread = f"{min(seconds):.2f}–{max(seconds):.2f}"
            cells += [f"{statistics.median(seconds):.2f} s ({spread})", f"{max(peaks):,.0f} MB"]
        print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
