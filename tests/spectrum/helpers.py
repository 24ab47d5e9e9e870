import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from tsbias.spectrum import SpectralAccumulator

HORIZON = 96


def windows(series, horizon=HORIZON):
    return np.moveaxis(sliding_window_view(series, horizon, axis=0), -1, 1)


def tone(period, length=3000, phase=0.0):
    return np.sin(2 * np.pi * np.arange(length) / period + phase)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def two_tones(length=3000):
    return tone(24, length) + 0.5 * tone(8, length, 1.0)


def sums_of(pred, true, observed=None, *, batch=None, **options):
    count, horizon, channels = true.shape
    sums = SpectralAccumulator(windows=count, horizon=horizon, channels=channels, **options)
    for start in range(0, count, batch or count):
        rows = slice(start, start + (batch or count))
        sums.add(pred[rows], true[rows], None if observed is None else observed[rows])
    return sums.result()


def long_table(true, models, names, *, stride=24, freq="h"):
    """A cross-validation table from arrays of [windows, horizon, channels]."""
    count, horizon, _ = true.shape
    window, step, channel = np.indices(true.shape).reshape(3, -1)
    length = count * stride + horizon + 1
    times = pd.date_range("2024-01-01", periods=length, freq=freq) if freq else np.arange(length)
    return pd.DataFrame(
        {
            "unique_id": np.array(names)[channel],
            "ds": times[window * stride + step + 1],
            "cutoff": times[window * stride],
            "y": true.ravel(),
            **{name: pred.ravel() for name, pred in models.items()},
        }
    )
