"""A series made ready for a model: split and scaled."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tsbias.config import Config
from tsbias.config.data import kind_of
from tsbias.data import Scaler, Series, Splits, load_series, make_splits
from tsbias.errors import InputError
from tsbias.runs import RunInfo
from tsbias.spectrum import fit_ridge, series_spectrum


@dataclass(frozen=True, eq=False)
class Task:
    config: Config
    series: Series
    splits: Splits
    scaler: Scaler

    @classmethod
    def read(cls, config: Config, frame: object = None) -> Self:
        series = load_series(config, frame)
        splits = make_splits(series, config, config.seq_len, config.pred_len)
        return cls(config, series, splits, Scaler.fit(series, *splits.borders))

    @classmethod
    def read_again(cls, info: RunInfo, config: Config, frame: object = None) -> Self:
        """The very data that the run of `info` began with, wherever `config` now finds it."""
        if frame is None and kind_of(config.data) == "file" and not Path(config.data).exists():
            raise InputError(f"the run's data, {config.data}, is not there; name it with --data")
        series = load_series(config, frame)
        if series.checksum != info.data["checksum"]:
            rows = f"it had {info.data['rows']:,} rows and has {len(series):,}"
            change = rows if len(series) != info.data["rows"] else "its values or stamps differ"
            raise InputError(
                f"{series.name} has changed since the run began: {change}. "
                "Name the original with --data"
            )
        splits = make_splits(series, config, config.seq_len, config.pred_len)
        if list(splits.borders) != info.data["borders"]:
            raise InputError(
                f"the run split its data as the benchmark {info.data['name']} is split"
            )
        return cls(config, series, splits, Scaler.from_json(info.scaler))

    @cached_property
    def values(self) -> NDArray[np.float32]:
        """[rows, C], scaled in float64 before any precision is given up."""
        with np.errstate(over="ignore"):
            return self.scaler.transform(self.series.values).astype(np.float32, order="C")

    @cached_property
    def main_period(self) -> int | None:
        """The targets' main period in the training part, of those that fit in the input."""
        train = self.values[: self.splits.train_rows, self.series.targets]
        step = self.series.step
        seconds = step.seconds if step else None
        return series_spectrum(train, seconds).main_period(self.config.seq_len)

    @cached_property
    def ridge_weights(self) -> NDArray[np.float32]:
        """[pred_len, seq_len], fitted on the targets. It never sees the test part."""
        ridge = fit_ridge(
            self.values[: self.splits.borders[1], self.series.targets],
            self.splits.train, self.splits.validation,
            seq_len=self.config.seq_len, pred_len=self.config.pred_len,
            follow_level=self.config.window_norm,
        )  # fmt: skip
        return ridge.weights.T.astype(np.float32, order="C")

    def describe(self) -> dict[str, Any]:
        """The fields of `RunInfo` that the data settles."""
        data = self.series.describe()
        parts = {name: len(vars(self.splits)[name]) for name in ("train", "validation", "test")}
        data |= {
            "borders": list(self.splits.borders),
            "windows": parts,
            "marks": self.series.marks().shape[1],
            "main_period": self.main_period,
        }
        return {
            "channels": self.series.target_columns,
            "step_seconds": data["step_seconds"],
            "data": data,
            "scaler": self.scaler.to_json(),
        }
