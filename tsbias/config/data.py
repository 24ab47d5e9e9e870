"""The settings that say how data is read or generated."""

from dataclasses import dataclass

from tsbias.config.fields import Settings, setting


@dataclass(frozen=True, kw_only=True)
class DataConfig(Settings):
    data: str = setting("epf", "A file, a generator or a benchmark.")
    target: tuple[str, ...] = setting((), "Columns to forecast; all if not given.")
    time_column: str | None = setting(None, "The column of time stamps; found if not given.")
