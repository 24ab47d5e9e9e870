"""The step of a series: its time stamps, past and future, and their calendar marks."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd

EVERY_DAY = "1111111"
BUSINESS_DAYS = "1111100"
DAY = 86_400
_SECONDS = {"second": 1.0, "day": DAY, "month": DAY * 365.25 / 12}
_SPANS = {
    "second": (("hour", 3600), ("minute", 60), ("second", 1)),
    "day": (("week", 7), ("day", 1)),
    "month": (("year", 12), ("quarter", 3), ("month", 1)),
}
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


@dataclass(frozen=True)
class Step:
    """Seconds are elapsed time; days and months follow the wall clock through its changes."""

    unit: Literal["second", "day", "month"]
    size: float
    weekdays: str = EVERY_DAY  # the days that count, from Monday
    day: int = 1  # of the month, for a step of months; 31 is its end
    wall: bool = False  # seconds that follow the wall clock, as 0, 6, 12 and 18 h local time do
    zone: str | None = None  # whose clock changes the stamps follow, though they name no zone

    @property
    def seconds(self) -> float:
        """The usual length of one step."""
        return self.size * _SECONDS[self.unit]

    def __str__(self) -> str:
        if self.unit == "day" and self.weekdays == BUSINESS_DAYS:
            return "1 business day"
        spans = _SPANS[self.unit]
        name, size = next((span for span in spans if self.size % span[1] == 0), spans[-1])
        text = f"{self.size / size:g} {name}{'' if self.size == size else 's'}"
        days = [day for day, on in zip(_WEEKDAYS, self.weekdays, strict=True) if on == "1"]
        return text if self.weekdays == EVERY_DAY else f"{text} ({', '.join(days)})"

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def stamps(self, origin: pd.Timestamp, offsets: NDArray[np.int64]) -> pd.DatetimeIndex:
        """The stamps that lie `offsets` steps after `origin`."""
        import pandas as pd

        wall = np.datetime64(origin.tz_localize(None), "us")
        if self.unit == "second":
            spans = (offsets * round(self.size * 1e6)).astype("m8[us]")
            if not self.wall:
                return origin + pd.TimedeltaIndex(spans)
            stamps = wall + spans
        else:
            date = wall.astype("M8[D]")
            stamps = self._dates(date, offsets * int(self.size)) + (wall - date)
        summer = np.ones(len(stamps), bool)
        return pd.DatetimeIndex(stamps).tz_localize(origin.tz, summer, "shift_forward")

    def _dates(self, date: np.datetime64, units: NDArray[np.int64]) -> NDArray[np.datetime64]:
        if self.unit == "day":
            return np.busday_offset(date, units, "backward", self.weekdays)
        day = np.timedelta64(1, "D")
        months = date.astype("M8[M]") + units.astype("m8[M]")
        ends = (months + np.timedelta64(1, "M")).astype("M8[D]") - day
        dates = np.minimum(months.astype("M8[D]") + (self.day - 1) * day, ends)
        roll: Any = "forward" if self.day == 1 else "backward"
        return np.asarray(np.busday_offset(dates, 0, roll, self.weekdays))

    def offsets(self, origin: pd.Timestamp, times: pd.DatetimeIndex) -> NDArray[np.int64]:
        """How many steps after `origin` each of `times` lies, to the nearest."""
        start, wall = np.datetime64(origin.tz_localize(None)), times.tz_localize(None).to_numpy()
        if self.unit == "second":
            units = (wall - start if self.wall else (times - origin).to_numpy()) / np.timedelta64(
                1, "s"
            )
        elif self.unit == "day":
            date = start.astype("M8[D]")
            dates = (wall - (start - date) + np.timedelta64(12, "h")).astype("M8[D]")
            units = np.busday_count(date, dates, self.weekdays)
        else:
            units = (wall.astype("M8[M]") - start.astype("M8[M]")).astype(np.int64)
        return np.asarray(np.floor(units / self.size + 0.5), np.int64)

    def after(self, times: pd.DatetimeIndex, count: int) -> pd.DatetimeIndex:
        """The `count` stamps that follow `times`."""
        offsets = np.arange(1, count + 1)
        if self.zone is None or times.tz is not None:
            return self.stamps(times[-1], offsets)
        summer = times[-1] not in times[:-1]
        last = times[-1].tz_localize(self.zone, ambiguous=summer, nonexistent="shift_forward")
        return self.stamps(last, offsets).tz_localize(None)

    def marks(self, times: pd.DatetimeIndex) -> NDArray[np.float32]:
        """The calendar marks [len(times), K] that vary at this step, each in [-0.5, 0.5]."""
        marks: list[Any]
        if self.unit == "month":
            marks = [(times.month - 1) / 11]
        elif self.seconds >= 7 * DAY:
            marks = [(times.day - 1) / 30, (times.isocalendar().week.to_numpy(float) - 1) / 52]
        else:
            clock = [(60, times.second / 59), (3600, times.minute / 59), (DAY, times.hour / 23)]
            marks = [mark for cycle, mark in clock if self.seconds < cycle]
            marks += [times.day_of_week / 6, (times.day - 1) / 30, (times.day_of_year - 1) / 365]
        return np.asarray(np.column_stack(marks) - 0.5, np.float32)
