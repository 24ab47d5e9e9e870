"""A series: what every source of data is read into."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tsbias.config.data import Kind
from tsbias.data.steps import Step
from tsbias.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True, kw_only=True, eq=False)
class Series:
    """Finite values, oldest first, one step apart except at `breaks`."""

    name: str
    kind: Kind
    values: Floats  # [rows, C]
    observed: Mask  # [rows, C]; False where a value was filled in, which is never scored
    columns: tuple[str, ...]
    targets: tuple[int, ...]  # the columns to forecast
    times: pd.DatetimeIndex | None = None
    time_column: str | None = None
    step: Step | None = None  # given with `times`
    ticks: tuple[float, float] | None = None  # a time column of plain numbers: its last, its step
    calendar: bool = False  # whether models get calendar marks
    breaks: tuple[int, ...] = ()  # rows that do not follow on from the row before
    tones: tuple[float, ...] = ()  # cycles per step, where they are known
    notes: tuple[str, ...] = ()  # all that was repaired, left out or looks wrong
    dialect: dict[str, Any] = field(default_factory=dict)  # the settings that reading settled

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def checksum(self) -> str:
        """SHA-256 of all that a model is given, whatever the format it was saved in."""
        digest = hashlib.sha256(repr((self.columns, self.breaks)).encode())
        digest.update(np.ascontiguousarray(self.values, "<f8").data)
        digest.update(np.packbits(self.observed).data)
        if self.times is not None:
            digest.update(self.times.tz_localize(None).to_numpy("<M8[us]").tobytes())
        return digest.hexdigest()

    @property
    def target_columns(self) -> tuple[str, ...]:
        return tuple(self.columns[index] for index in self.targets)

    def describe(self) -> dict[str, Any]:
        """How the series was read, ready for JSON. `load_like` reads new data by it."""
        return {
            "name": self.name,
            "kind": self.kind,
            "checksum": self.checksum,
            "rows": len(self),
            "columns": list(self.columns),
            "targets": list(self.target_columns),
            "time_column": self.time_column,
            "start": None if self.times is None else self.times[0].isoformat(),
            "end": None if self.times is None else self.times[-1].isoformat(),
            "step": self.step and self.step.to_json(),
            "step_seconds": self.step and self.step.seconds,
            "calendar": self.calendar,
            "filled": self.observed.size - int(np.count_nonzero(self.observed)),
            "breaks": len(self.breaks),
            "tones": list(self.tones),
            "notes": list(self.notes),
            "dialect": self.dialect,
        }

    def future(self, count: int) -> pd.Index[Any]:
        """The `count` stamps past the end; without stamps, the row numbers, counted from 0."""
        import pandas as pd

        if self.ticks:
            last, size = self.ticks
            ticks = last + size * np.arange(1, count + 1)
            return pd.Index(ticks.round(max(0, 9 - int(np.log10(size)))), name=self.time_column)
        if self.times is None or self.step is None:
            return pd.RangeIndex(len(self), len(self) + count, name="step")
        return self.step.after(self.times, count).rename(self.time_column)

    def marks(self, ahead: int = 0) -> NDArray[np.float32]:
        """Calendar marks [rows + ahead, K], going on past the end. K is 0 without a calendar."""
        if not self.calendar or self.times is None or self.step is None:
            return np.zeros((len(self) + ahead, 0), np.float32)
        future = self.step.after(self.times, ahead)
        return np.concatenate([self.step.marks(self.times), self.step.marks(future)])

    def last_window(self, seq_len: int) -> Floats:
        """The input [seq_len, C] of a forecast past the end."""
        rows = len(self) - max(self.breaks, default=0)
        if rows < seq_len:
            where = " after its last long gap" if self.breaks else ""
            problem = f"{self.name} has {rows:,} rows{where}"
            raise InputError(f"{problem}, but the model needs {seq_len:,} as input")
        return self.values[-seq_len:]

    def stale_notes(self) -> list[str]:
        """A warning if the last row was filled in, as a forecast leans on it most."""
        stale = np.flatnonzero(~self.observed[-1])
        if not len(stale):
            return []
        ages = self.observed[::-1, stale].argmax(axis=0)
        name, age = self.columns[stale[ages.argmax()]], int(ages.max())
        others = f" ({len(stale):,} columns end early)" if len(stale) > 1 else ""
        return [
            f"The forecast starts from filled values: the last reading of {name!r} is "
            f"{age:,} step{'s' * (age > 1)} before the end{others}."
        ]
