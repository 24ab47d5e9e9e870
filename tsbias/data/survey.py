"""What there is to know of a series before any training."""

from typing import Any

import numpy as np

from tsbias.config.data import DataConfig, data_defaults
from tsbias.data.series import Series
from tsbias.data.splits import borders_of, fitting_lengths, make_splits
from tsbias.spectrum import period_label, series_spectrum

_USUAL_LENGTH = 96
_LONGEST_PERIOD = 360
# Lengths that leave the training part fewer disjoint windows than this teach a model little.
_DISJOINT_WINDOWS = 4


def survey(series: Series, config: DataConfig) -> dict[str, Any]:
    """`Series.describe`, with each column's figures, the main periods and suitable lengths."""
    values, observed = series.values, series.observed
    figures = {
        "mean": values.mean(axis=0, where=observed),
        "std": values.std(axis=0, where=observed),
        "min": values.min(axis=0),
        "max": values.max(axis=0),
        "missing": len(series) - np.count_nonzero(observed, axis=0),
    }
    periods = _main_periods(series)
    return series.describe() | {
        **{
            name: dict(zip(series.columns, by_column.tolist(), strict=True))
            for name, by_column in figures.items()
        },
        "step": series.step and str(series.step),
        "borders": list(borders_of(series, config)),
        "periods": periods,
        "lengths": _suitable_lengths(series, config, [period["steps"] for period in periods]),
    }


def _main_periods(series: Series) -> list[dict[str, Any]]:
    """Of the targets, in the longest unbroken stretch."""
    edges = np.array([0, *series.breaks, len(series)])
    longest = np.diff(edges).argmax()
    values = series.values[edges[longest] : edges[longest + 1], series.targets]
    seconds = series.step.seconds if series.step else None
    return [
        {"steps": peak.period, "label": period_label(peak.period, seconds), "share": peak.share}
        for peak in series_spectrum(values, seconds).peaks
    ]


def _suitable_lengths(
    series: Series, config: DataConfig, periods: list[float]
) -> dict[str, Any] | None:
    """An input of at least two main periods and a horizon of one, as far as the rows allow."""
    train_rows = borders_of(series, config)[0]
    room = train_rows // _DISJOINT_WINDOWS
    period = next((round(p) for p in periods if p <= min(_LONGEST_PERIOD, room / 3)), 1)
    cycles = max(1, round(_USUAL_LENGTH / period))
    inputs, horizons = max(2, cycles), cycles
    if (inputs + horizons) * period > room:
        horizons = max(1, room // period // 3)
        inputs = 2 * horizons
    # Where rows are few, an input that sees the main cycle once is worth more than more windows.
    cycle = next((round(p) for p in periods if p <= min(_LONGEST_PERIOD, train_rows / 2)), 1)
    wanted = {"seq_len": max(inputs * period, cycle), "pred_len": horizons * period}
    lengths = fitting_lengths(series, config, **wanted | data_defaults(config.data))
    if lengths is None:
        return None
    splits = make_splits(series, config, *lengths)
    windows = [len(splits.train), len(splits.validation), len(splits.test)]
    return {"seq_len": lengths[0], "pred_len": lengths[1], "windows": windows}
