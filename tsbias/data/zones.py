"""Time zones and clock changes."""

import datetime
import functools
import zoneinfo

import numpy as np
import pandas as pd

from tsbias.config.fields import SettingError
from tsbias.data.series import Integers, Mask
from tsbias.data.table import Reading, sorted_distinct

# One zone for each of the common rules for changing the clock.
_RULES = (
    "Europe/Berlin", "Europe/London", "Europe/Helsinki", "America/New_York", "Australia/Sydney",
    "Pacific/Auckland",
)  # fmt: skip
_HOUR = np.timedelta64(1, "h")
_zones = functools.cache(zoneinfo.available_timezones)


def at_offsets(wall: pd.DatetimeIndex, east: pd.TimedeltaIndex) -> pd.DatetimeIndex:
    """Stamps with offsets from UTC, in a zone that has those offsets, so that it has a future."""
    instants = (wall - east).tz_localize("UTC")
    offsets = pd.Series(east, instants)[instants.notna()].sort_index()
    if offsets.empty:
        return instants
    changes = offsets[(offsets != offsets.shift(1)) | (offsets != offsets.shift(-1))]
    if offsets.nunique() > 1:
        for name in (*_RULES, *sorted(_zones(), key=_american_first)):
            zone = zoneinfo.ZoneInfo(name)
            pairs = zip(changes.index, changes, strict=True)
            if all(at.tz_convert(zone).utcoffset() == offset for at, offset in pairs):
                return instants.tz_convert(zone)
    return instants.tz_convert(datetime.timezone(offsets.iloc[-1]))


def _american_first(name: str) -> tuple[bool, str]:
    return not name.startswith("US/"), name


def localize(times: pd.DatetimeIndex, series: Integers, reading: Reading) -> pd.DatetimeIndex:
    """`times` in the zone that they are known or seen to follow, if there is one.

    `series` numbers the series of each row, since a stamp repeats in each of a long table's.
    """
    zone = reading.config.time_zone
    if zone and zone not in _zones():
        raise SettingError("time_zone", f"must be a name such as Europe/Paris or UTC, got {zone!r}")
    if times.tz is not None:
        times = times.tz_convert(zone or reading.recall("time_zone") or times.tz)
        if isinstance(times.tz, datetime.timezone) or str(times.tz) in _zones():
            reading.dialect["time_zone"] = str(times.tz)
        return times
    if reading.like and reading.like["step"]:
        zone = zone or reading.like["step"].get("zone")
    if zone:
        return times.tz_localize(
            zone, ambiguous=_earlier(times, series), nonexistent="shift_forward"
        )
    spans = np.diff(sorted_distinct(times.to_numpy()))
    if not len(spans) or np.median(spans) > _HOUR or not (faults := _faults(times, series)):
        return times
    summer = _earlier(times, series)
    for rule in _RULES:
        local = times.tz_localize(rule, ambiguous=summer, nonexistent="NaT")
        if not local.hasnans and _faults(local, series) < faults:
            reading.notes.append(
                f"The stamps skip or repeat an hour where the clocks change, as in {rule}; "
                "read them as evenly spaced. --time-zone UTC takes them as they are written."
            )
            return local
    return times


def _earlier(times: pd.DatetimeIndex, series: Integers) -> Mask:
    """Which rows are the earlier of two with one stamp, as summer time is when it ends."""
    rows = pd.DataFrame({"time": times, "series": series})
    return np.asarray(~rows.duplicated(keep="first" if times[0] <= times[-1] else "last"))


def _faults(times: pd.DatetimeIndex, series: Integers) -> int:
    """How many rows do not follow the row before at the usual distance."""
    instants = times.to_numpy("M8[us]").astype(np.int64)
    order = np.lexsort((instants, series))
    spans = np.diff(instants[order])[np.diff(series[order]) == 0]
    return int((spans != np.median(spans)).sum()) if len(spans) else 0
