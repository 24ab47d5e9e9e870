"""Sums of known tones."""

import numpy as np

from tsbias.config.data import DataConfig
from tsbias.data.series import Series
from tsbias.data.steps import Step

# Amplitudes of the lowest and the highest tone; tones between them lie evenly on a log scale.
_AMPLITUDES = {"lpf": (2, 1), "hpf": (1, 2), "epf": (1, 1)}
_HOUR = Step("second", 3600)


def generate(config: DataConfig) -> Series:
    """T(x) = Σ A·sin(ωx + π) at x = 0, step, 2·step, …, plus noise."""
    name = config.data.lower()
    by_rank = np.geomspace(*_AMPLITUDES[name], len(config.tones))
    amplitudes = config.amplitudes or by_rank[np.argsort(np.argsort(config.tones))]
    rows = np.arange(config.points)
    values = np.random.default_rng(config.noise_seed).normal(0, config.noise, config.points)
    for tone, amplitude in zip(config.tones, amplitudes, strict=True):
        values -= amplitude * np.sin(tone * config.step * rows)
    times = None
    if config.calendar:
        import pandas as pd

        times = _HOUR.stamps(pd.Timestamp("2000-01-01").as_unit("us"), rows)
    return Series(
        name=name,
        kind="generator",
        values=values[:, None],
        observed=np.ones((config.points, 1), bool),
        columns=("value",),
        targets=(0,),
        times=times,
        time_column=None if times is None else "time",
        step=None if times is None else _HOUR,
        calendar=times is not None,
        tones=tuple(tone * config.step / (2 * np.pi) for tone in sorted(config.tones)),
    )
