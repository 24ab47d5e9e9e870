"""From the settings to a series."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tsbias.config.data import DataConfig, kind_of
from tsbias.data.generators import generate
from tsbias.data.series import Series
from tsbias.data.steps import Step
from tsbias.errors import InputError


def load_series(config: DataConfig, frame: object = None) -> Series:
    """The series that `config.data` names, or that `frame`, a DataFrame or an array, holds."""
    return _load(config, frame, None)


def load_like(description: Mapping[str, Any], config: DataConfig, frame: object = None) -> Series:
    """New data for a trained model, read as `description`, from `Series.describe`, tells.

    `config` holds the run's settings, with `data` naming the new data. The result has the
    run's columns in the run's order, and its step and calendar.
    """
    series, columns = _load(config, frame, description), tuple(description["columns"])
    if series.kind == "generator" and series.columns != columns:
        raise InputError(f"the model was trained on other columns than {series.name} has")
    if description["calendar"] and series.times is None:
        raise InputError(f"{series.name} has no time stamps, and the model needs their calendar")
    step = description["step"] and Step(**description["step"])
    if step and series.step and step.seconds != series.step.seconds:
        problem = f"has a step of {series.step}, but the model was trained at {step}"
        raise InputError(f"{series.name} {problem}")
    targets = tuple(map(columns.index, description["targets"]))
    return replace(series, columns=columns, targets=targets, calendar=description["calendar"])


def _load(config: DataConfig, frame: object, like: Mapping[str, Any] | None) -> Series:
    if frame is None and kind_of(config.data) == "generator":
        return generate(config)
    from tsbias.data.reading import read_series

    return read_series(config, frame, like)
