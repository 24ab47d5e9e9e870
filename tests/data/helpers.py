"""Small tables with known values, and ways to read them."""

import json

import numpy as np
import pandas as pd

from tsbias.config import DataConfig
from tsbias.config.data import FRAME
from tsbias.data import load_like, load_series


def table(rows=60, freq="h", start="2024-01-10", times=None, **options):
    times = pd.date_range(start, periods=rows, freq=freq, **options) if times is None else times
    random = np.random.default_rng(0)
    load = np.round(1200 + random.normal(0, 300, len(times)), 2)
    temp = np.round(random.normal(2, 5, len(times)), 1)
    return pd.DataFrame({"when": times, "load": load, "temp": temp})


def read(source, like=None, **settings):
    """A path or a frame as a series; with `like`, as a run trained on that series reads it."""
    is_path = hasattr(source, "read_bytes")
    config = DataConfig(data=str(source) if is_path else FRAME, **settings)
    frame = None if is_path else source
    if like is None:
        return load_series(config, frame)
    return load_like(json.loads(json.dumps(like.describe(), allow_nan=False)), config, frame)


def saved(folder, text, name="data.csv"):
    path = folder / name
    if isinstance(text, pd.DataFrame):
        text = text.to_csv(index=False, lineterminator="\n")
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def assert_holds(series, frame):
    """`series` is exactly `frame`, a result of `table`."""
    assert series.columns == ("load", "temp")
    np.testing.assert_array_equal(series.values, frame[["load", "temp"]])
    assert list(series.times) == list(frame["when"])
    assert series.observed.all()
    assert not series.breaks


def notes(series):
    return "\n".join(series.notes)
