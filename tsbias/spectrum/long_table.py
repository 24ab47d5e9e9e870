"""The long table of neuralforecast's and statsforecast's cross-validation, as windows."""

import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from tsbias.errors import InputError
from tsbias.spectrum.moments import Array

KEYS = ("unique_id", "ds", "cutoff", "y")
# Bounds of prediction intervals, quantiles, and saved row numbers.
_NO_MODEL = re.compile(r".*(-lo-|-hi-|_ql)[\d.]+|0|index|level_0|Unnamed: \d+|")


class LongTable:
    """Each series is a channel, and each of its cutoffs a window.

    Series with fewer cutoffs than the others are lined up at their last one. `columns` are those
    that could hold a model, and `models` those of them that hold numbers.
    """

    def __init__(self, frame: Any) -> None:
        frame = frame.to_pandas() if hasattr(frame, "to_pandas") else frame
        if "unique_id" in frame.index.names and "unique_id" not in frame:
            frame = frame.reset_index()
        self._frame = frame = frame.rename(columns=_column_name)
        _check(frame)
        self.columns = [
            name for name in frame if name not in KEYS and not _NO_MODEL.fullmatch(name)
        ]
        self.models = [name for name in self.columns if pd.api.types.is_numeric_dtype(frame[name])]
        ids = frame["unique_id"] if "unique_id" in frame else pd.Series("y", frame.index)
        codes, spellings = pd.factorize(ids, sort=True)
        merged, names = pd.factorize(pd.Index([_series_name(name) for name in spellings]))
        channel, self.names = merged[codes], list(names)
        (time, dated), (cutoff, also_dated) = _times(frame["ds"]), _times(frame["cutoff"])
        if dated != also_dated:
            raise InputError("ds and cutoff must both hold time stamps, or both numbers")

        self._order = order = np.lexsort((time, cutoff, channel))
        channel, cutoff, time = channel[order], cutoff[order], time[order]
        inside = (channel[1:] == channel[:-1]) & (cutoff[1:] == cutoff[:-1])
        gaps = np.diff(time)
        if (repeats := inside & (gaps == 0)).any():
            raise InputError(f"the table repeats {self._row(order[repeats.argmax()])}")
        if (early := time <= cutoff).any():
            raise InputError(f"ds is not after the cutoff at {self._row(order[early.argmax()])}")
        starts = np.flatnonzero(np.r_[True, ~inside])
        lengths = np.diff(starts, append=len(order))
        if (short := lengths < lengths.max()).any():
            raise InputError(
                f"each window needs a row for each of its {lengths.max()} steps, but there are "
                f"{lengths[short][0]} in the one with {self._row(order[starts[short][0]])}; "
                "keep the missing rows, with an empty y"
            )

        self._channel = channel[starts]
        counts = np.bincount(self._channel)
        self._window = np.arange(len(starts)) - np.cumsum(counts)[self._channel] + counts.max()
        self._shape = (int(counts.max()), int(lengths[0]), len(names))
        step = float(np.median(gaps[inside] if inside.any() else time - cutoff))
        apart = np.diff(cutoff[starts])[np.diff(self._channel) == 0]
        self.stride = max(round(np.median(apart) / step), 1) if len(apart) else 1
        self.step_seconds = _usual_length(step) if dated else None
        self.true = self._windows("y")

    def forecasts(self, model: str | None) -> Array:
        choices = ", ".join(self.models) or "none"
        if model is None and len(self.models) != 1:
            raise InputError(f"name the model's column; the table has {choices}")
        model = self.models[0] if model is None else model
        if model in KEYS or model not in self._frame:
            raise InputError(f"the table has no model {model!r}; it has {choices}")
        missing = ~np.isfinite(self._numbers(model)) & ~np.isnan(self._numbers("y"))
        if missing.any():
            raise InputError(f"{model} has no finite forecast for {self._row(missing.argmax())}")
        return self._windows(model)

    def _numbers(self, name: str) -> Array:
        try:
            return np.asarray(self._frame[name].to_numpy(float, na_value=np.nan))
        except (ValueError, TypeError) as error:
            raise InputError(f"the column {name!r} must hold numbers: {error}") from error

    def _windows(self, name: str) -> Array:
        windows = np.full(self._shape, np.nan)
        rows = self._numbers(name)[self._order]
        windows[self._window, :, self._channel] = rows.reshape(len(self._window), -1)
        return windows

    def _row(self, index: Any) -> str:
        keys = [key for key in KEYS[:3] if key in self._frame]
        return ", ".join(f"{key} {self._frame[key].iloc[index]}" for key in keys)


def _series_name(name: object) -> str:
    text = f"{name:.17g}" if isinstance(name, float) and name.is_integer() else str(name)
    return unicodedata.normalize("NFC", text.strip())


def _column_name(name: object) -> str:
    key = str(name).lower().replace(" ", "_")
    return key if key in KEYS else str(name)


def _check(frame: Any) -> None:
    if missing := [key for key in KEYS[1:] if key not in frame]:
        raise InputError(
            f"a cross-validation table has the columns {', '.join(KEYS)} and one per model; "
            f"this one lacks {', '.join(missing)}"
        )
    if frame.columns.has_duplicates:
        raise InputError(f"two columns are called {frame.columns[frame.columns.duplicated()][0]!r}")
    if frame.empty:
        raise InputError("the table has no rows")
    for key in KEYS[:3]:
        if key in frame and (empty := frame[key].isna()).any():
            raise InputError(f"{key} is empty or unreadable in row {empty.idxmax()}")


def _times(column: Any) -> tuple[Array, bool]:
    """Seconds if the column holds dates, else its numbers; and which it is."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float), False
    try:
        stamps = pd.to_datetime(column, utc=True, format="ISO8601")
    except (ValueError, TypeError) as error:
        cause = str(error).split(". ")[0]
        raise InputError(f"{column.name} must hold numbers or time stamps: {cause}") from error
    return (stamps - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy(), True


def _usual_length(step: float) -> float:
    """Months, quarters and years differ in length: take the mean one."""
    month = 365.25 / 12 * 86400
    months = round(step / month)
    return months * month if months and abs(step - months * month) < 1.5 * 86400 else round(step, 6)
