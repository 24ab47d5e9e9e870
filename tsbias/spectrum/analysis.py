"""`tsbias.analyze`: the diagnosis of any tool's forecasts."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tsbias.errors import InputError
from tsbias.spectrum.accumulate import SpectralAccumulator
from tsbias.spectrum.arrays import as_windows, find_stride, release_pages
from tsbias.spectrum.diagnosis import Diagnosis
from tsbias.spectrum.moments import Array
from tsbias.spectrum.periods import parse_step

_BATCH_VALUES = 20_000_000


def analyze(
    pred: Any,
    true: Any = None,
    *,
    step: Any = None,
    names: Sequence[str] = (),
    tones: Sequence[float] = (),
    stride: float | None = None,
) -> Diagnosis:
    """Tell which frequencies a forecast gets wrong, and how. Print the result for the verdict.

    `pred` and `true` are [windows, horizon] or [windows, horizon, channels], in time order: arrays,
    tensors, or paths of .npy files. NaN in `true` is a missing value, and is not scored.

    Or `pred` is the DataFrame of a neuralforecast or statsforecast cross-validation, and `true`
    names the model's column, if it has several.

    `step` is the time between values: "1h", "15min", a timedelta, or seconds. `names` labels the
    channels. `tones` are known frequencies to measure, in cycles per step. `stride` is the number
    of steps between windows; by default it is read from how they overlap.
    """
    step_seconds = None if step is None else parse_step(step)
    if hasattr(pred, "columns") and (true is None or isinstance(true, str)):
        from tsbias.spectrum.long_table import LongTable

        table = pred if isinstance(pred, LongTable) else LongTable(pred)
        pred, true = table.forecasts(true), table.true
        step_seconds = step_seconds or table.step_seconds
        names, stride = names if len(names) else table.names, stride or table.stride
    elif true is None:
        raise InputError("give the forecasts and the truth, or a cross-validation's DataFrame")
    pred, true = as_windows(pred, "pred"), as_windows(true, "true")
    if pred.shape != true.shape:
        raise InputError(f"the forecasts have shape {pred.shape}, but the truth has {true.shape}")
    windows, horizon, channels = true.shape
    if len(names) not in (0, channels):
        raise InputError(f"there are {len(names)} names for {channels} channels")

    sums = SpectralAccumulator(
        windows=windows,
        horizon=horizon,
        channels=channels,
        stride=find_stride(true) if stride is None else stride,
        tones=tones,
    )
    size = max(1, _BATCH_VALUES // (horizon * channels))
    for start in range(0, windows, size):
        batch = slice(start, start + size)
        sums.add(pred[batch], true[batch])
        if not sums.finite:
            _refuse_non_finite(pred[batch], true[batch], start)
        release_pages(pred)
        release_pages(true)
    diagnosis = Diagnosis(sums.result(), step_seconds, [str(name) for name in names])
    if not np.isfinite(diagnosis.unscaled.values).all():
        raise InputError("the values are too large to square; scale them down")
    return diagnosis


def _refuse_non_finite(pred: Array, true: Array, start: int) -> None:
    for name, values in (("forecast", pred), ("truth", true)):
        bad = ~np.isnan(true) & ~np.isfinite(values)
        if bad.any():
            window, step, channel = np.unravel_index(bad.argmax(), bad.shape)
            raise InputError(
                f"the {name} is {values[window, step, channel]} at window {start + window}, step "
                f"{step}, channel {channel} (from 0); only NaN in the truth is taken as missing"
            )
