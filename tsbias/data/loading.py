"""From the settings to a series."""

from collections.abc import Mapping
from typing import Any

from tsbias.config.data import DataConfig, kind_of
from tsbias.data.generators import generate
from tsbias.data.series import Series


def load_series(config: DataConfig, frame: object = None) -> Series:
    """The series that `config.data` names, or that `frame`, a DataFrame or an array, holds."""
    if frame is None and kind_of(config.data) == "generator":
        return generate(config)
    from tsbias.data.reading import read_series

    return read_series(config, frame)


def load_like(description: Mapping[str, Any], config: DataConfig, frame: object = None) -> Series:
    """New data for a trained model, read as `description`, from `Series.describe`, tells.

    `config` holds the run's settings, with `data` naming the new data. The result has the
    run's columns in the run's order, and its step and calendar.
    """
    if frame is None and kind_of(config.data) == "generator":
        return generate(config)
    from tsbias.data.reading import read_series

    return read_series(config, frame, description)
