"""From a table to a series."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tsbias.config.data import DataConfig, kind_of
from tsbias.data.benchmarks import benchmark_file
from tsbias.data.series import Series
from tsbias.data.steps import DAY, Step


def read_series(
    config: DataConfig, frame: Any = None, like: Mapping[str, Any] | None = None
) -> Series:
    kind = kind_of(config.data) if frame is None else "file"
    name = config.data.lower() if kind == "benchmark" else Path(config.data).name
    if frame is None:
        path = benchmark_file(name) if kind == "benchmark" else config.data
        frame = pd.read_csv(path, encoding_errors="replace")
    table = pd.DataFrame(frame).rename(columns=str)
    time_column = config.time_column or next(iter(table.select_dtypes(exclude="number")), None)
    times = step = None
    if time_column:
        times = pd.DatetimeIndex(pd.to_datetime(table.pop(time_column)))
        seconds = times.to_series().diff().median().total_seconds()
        step = Step("second", seconds) if seconds % DAY else Step("day", seconds // DAY)
    columns = tuple(like["columns"] if like else config.columns or table.columns)
    values = np.ascontiguousarray(table[list(columns)], np.float64)
    return Series(
        name=name,
        kind=kind,
        values=values,
        observed=np.isfinite(values),
        columns=columns,
        targets=tuple(map(columns.index, config.target or columns)),
        times=times,
        time_column=time_column,
        step=step,
        calendar=times is not None and config.calendar is not False,
    )
