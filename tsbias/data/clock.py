"""Find the columns that tell the time of each row."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tsbias.data.dates import (
    TIME_WORD,
    dates_from_numbers,
    dotted_months,
    duration,
    looks_like_clock,
    looks_like_date,
    parse_dates,
)
from tsbias.data.numbers import Numbers
from tsbias.data.series import Floats, Mask
from tsbias.data.steps import DAY
from tsbias.data.table import Reading, Table, listed, match_name, quoted
from tsbias.text import counted

_TIME_NAME = re.compile(r"date|(date[ _]?|unix[ _]?)?time([ _]?stamp)?|unix|epoch|ds|ts", re.I)
_TICK_NAME = re.compile(r"t|ds|step|time([ _]?(step|stamp|idx|index))?( ?[(\[].*)?", re.I)
_TIME_OF_DAY_NAME = re.compile(r"time|(uhr)?zeit|hhmm(ss)?", re.I)
_PARTS = {
    "year": "year|yr|yyyy|jahr|ann[ée]e|a[ñn]o", "month": "month|mo|mon|monat|mois|m[eê]s",
    "day": "day|dy|tag|jour|d[ií]a", "hour": "hour|hr|hour.ending|stunde|heure|hora",
    "minute": "minute|minuto", "second": "second", "ordinal": "doy|day.?of.?year",
    "quarter": "quarter|qtr|quartal|trimestre", "week": "week|wk|woche|semaine|semana",
}  # fmt: skip
_SAMPLE = 200
_UNREADABLE = 0.05  # a greater share of bad stamps is a wrong reading, and not a few slips
_Columns = Mapping[str, Numbers]


@dataclass
class Clock:
    columns: tuple[str, ...]
    values: "pd.Index[Any]"  # time stamps, or plain numbers; missing where a row has none

    @property
    def name(self) -> str:
        in_parts = len(self.columns) > 1 and re.fullmatch(_PARTS["year"], self.columns[0].lower())
        nameless = in_parts or re.fullmatch(r"\d+|index|Unnamed.*", self.columns[0])
        return "time" if nameless else self.columns[0]


def find_clock(table: Table, numbers: _Columns, reading: Reading) -> Clock | None:
    """The time of each row: from the column that the user names, or from the likeliest."""
    wanted, names = reading.config.time_column, table.names
    if wanted and wanted.lower() == "none" and wanted not in names:
        return None
    if wanted and not (reading.like and match_name(wanted, names) is None):
        return _named_clock(wanted, table, numbers, reading)
    dated = [name for name in names if not numbers[name].numeric and is_dated(table.cells[name])]
    if dated:
        if reading.like and reading.like["time_column"] in dated:
            dated = [reading.like["time_column"]]
        if len(dated) > 1:
            dated.sort(key=lambda name: -table.cells[name].nunique())
        return _from_dates(dated[0], names, table, numbers, reading)
    chosen = (
        *reading.config.columns,
        *reading.config.target,
        *(reading.like or {}).get("columns", ()),
    )
    timed = [name for name in names if name not in chosen and _runs_like_time(name, numbers[name])]
    in_parts = _from_parts(names, table, numbers)
    for name in timed:
        if in_parts and name in in_parts.columns:
            continue
        if clock := _from_numbers(name, names, table, numbers, reading):
            return clock
    if in_parts:
        return in_parts
    ticking = [
        name for name in timed if _TICK_NAME.fullmatch(name) and _rises(numbers[name].values)
    ]
    if ticking:
        return Clock((ticking[0],), pd.Index(numbers[ticking[0]].values))
    # Dates in a spelling that is not known must not pass for no dates: they may run backwards.
    for name in filter(_TIME_NAME.fullmatch, names):
        cells = table.cells[name]
        if not (
            numbers[name].numeric or cells.dtype.kind == "m" or _mostly(cells, looks_like_clock)
        ):
            return _from_dates(name, names, table, numbers, reading)
    return None


def stamped_rows(clock: Clock, table: Table, readings: Mask, reading: Reading) -> Mask:
    """Which rows have a time. A few with `readings` but no time are left out; many are refused."""
    stamped = np.asarray(clock.values.notna())
    lost = np.flatnonzero(~stamped & readings)
    if len(lost):
        cells = table.cells[list(clock.columns)].iloc[lost[0]].dropna()
        where = f"{quoted(' '.join(map(str, cells)))} on {reading.at(cells.name)}"
        problem = f"{counted(len(lost), 'row')} with no readable time in {listed(clock.columns)}"
        if len(lost) > max(1, _UNREADABLE * readings.sum()) or not (stamped & readings).any():
            raise reading.error(
                f"has {problem} (first: {where}). Check --date-order and --time-column, or give "
                "--time-column none to take the rows as they come"
            )
        reading.notes.append(f"Left out {problem} (first: {where}).")
    return stamped


def _named_clock(wanted: str, table: Table, numbers: _Columns, reading: Reading) -> Clock:
    """One column, or several with commas between: a date and a time, or a year, month and day."""
    whole = match_name(wanted, table.names)
    names = [
        reading.find("time_column", name, table.names)
        for name in ([whole] if whole else wanted.split(","))
    ]
    if len(names) > 1 and (clock := _from_parts(names, table, numbers)):
        return clock
    name, others = names[0], names if len(names) > 1 else table.names
    if not numbers[name].numeric:
        return _from_dates(name, others, table, numbers, reading)
    if np.isnan(numbers[name].values).all():
        raise reading.error(f"the time column {quoted(name)} is empty")
    clock = _from_numbers(name, others, table, numbers, reading)
    return clock or Clock((name,), pd.Index(numbers[name].values))


def _mostly(cells: "pd.Series[Any]", test: Callable[[str], bool]) -> bool:
    cells = cells.dropna()
    sample = cells.iloc[:: len(cells) // _SAMPLE + 1]
    return 2 * sum(test(str(cell).strip(' "')) for cell in sample) > len(sample)


def is_dated(cells: "pd.Series[Any]") -> bool:
    return isinstance(cells.dtype, pd.PeriodDtype) or _mostly(cells, looks_like_date)


def read_times(cells: "pd.Series[Any]", reading: Reading) -> pd.DatetimeIndex:
    if isinstance(cells.dtype, pd.PeriodDtype):
        cells = cells.dt.to_timestamp()
    typed = cells.dtype.kind == "M"
    return pd.DatetimeIndex(cells).as_unit("us") if typed else parse_dates(cells, reading)


def _from_dates(
    name: str, others: list[str], table: Table, numbers: _Columns, reading: Reading
) -> Clock:
    times = read_times(table.cells[name], reading)
    return _with_time_of_day(Clock((name,), times), others, table, numbers, reading)


def _from_numbers(
    name: str, others: list[str], table: Table, numbers: _Columns, reading: Reading
) -> Clock | None:
    found = dates_from_numbers(numbers[name].values, name)
    if found is None:
        return None
    reading.notes.append(f"Read {quoted(name)} as {found[1]}.")
    return _with_time_of_day(Clock((name,), found[0]), others, table, numbers, reading)


def _with_time_of_day(
    clock: Clock, others: list[str], table: Table, numbers: _Columns, reading: Reading
) -> Clock:
    """Dates that repeat, joined with the column that holds their time of day, if there is one."""
    dates = pd.DatetimeIndex(clock.values)
    within_days = reading.like and (reading.like["step_seconds"] or DAY) < DAY
    if not dates.equals(dates.normalize()) or not (within_days or dates.dropna().has_duplicates):
        return clock
    for name in others:
        cells = table.cells[name]
        if name in clock.columns or numbers[name].numeric:
            continue
        if cells.dtype.kind == "m":
            return Clock((*clock.columns, name), dates + pd.TimedeltaIndex(cells))
        if _mostly(cells, looks_like_clock):
            days = pd.Series(dates.tz_localize(None), cells.index).astype("string")
            joined = days + " " + cells.astype("string")
            return Clock((*clock.columns, name), parse_dates(joined, reading))
    parts = _parts(others, numbers)
    if "hour" not in parts:
        for name in filter(_TIME_OF_DAY_NAME.fullmatch, others):
            seconds = None if name in clock.columns else _clock_digits(numbers[name], reading)
            if seconds is not None:
                return Clock((*clock.columns, name), dates + duration(seconds))
        return clock
    sizes = {parts[part]: size for part, size in (("hour", 3600), ("minute", 60)) if part in parts}
    seconds = np.sum([numbers[name].values * size for name, size in sizes.items()], axis=0)
    return Clock((*clock.columns, *sizes), dates + duration(seconds))


def _clock_digits(column: Numbers, reading: Reading) -> Floats | None:
    """Seconds since midnight, of times written as 13, 1330 or 133000; None for other numbers."""
    known = column.values[np.isfinite(column.values)]
    if not column.numeric or not len(known) or known.min() < 0 or (known % 1).any():
        return None
    top = known.max()
    # Numbers that stay under noon, or between 25 and 99, more likely count slots of the day.
    if top > 240_000 or 24 < top < 100 or (top < 12 and not reading.like):
        return None
    digits = column.values * (10_000 if top <= 24 else 100 if top <= 2400 else 1)
    hours, minutes, seconds = digits // 10_000, digits // 100 % 100, digits % 100
    if (minutes > 59).any() or (seconds > 59).any():
        return None
    return 3600 * hours + 60 * minutes + seconds


def _parts(names: list[str], numbers: _Columns) -> dict[str, str]:
    """The columns that are named as parts of a date. Only a month may be words."""
    return {
        part: name
        for part, pattern in _PARTS.items()
        for name in names
        if re.fullmatch(pattern, name, re.IGNORECASE) and (numbers[name].numeric or part == "month")
    }


def _from_parts(names: list[str], table: Table, numbers: _Columns) -> Clock | None:
    """A year with its month and day, or else its day, week, month or quarter; and a time of day."""
    parts = _parts(names, numbers)
    ways = (("month", "day"), ("ordinal",), ("week",), ("month",), ("quarter",))
    way = next((way for way in ways if {"year", *way} <= set(parts)), None)
    if way is None:
        return None
    values = {part: numbers[name].values for part, name in parts.items()}
    if "month" in way and not numbers[parts["month"]].numeric:
        words = table.cells[parts["month"]].astype("string").str.strip().str[:3]
        months = pd.to_datetime(words, format="%b", errors="coerce").dt.month
        values["month"] = np.asarray(months, np.float64)
    used = [part for part in ("year", *way, "hour", "minute", "second") if part in parts]
    frame = pd.DataFrame({"month": 1, "day": 1} | {part: values[part] for part in used})
    if "quarter" in way:
        frame["month"] = 3 * frame.pop("quarter") - 2
    days = np.asarray(frame.pop("ordinal") - 1 if "ordinal" in way else np.zeros(len(frame)))
    times = pd.DatetimeIndex(
        pd.to_datetime(frame.drop(columns="week", errors="ignore"), errors="coerce")
    )
    if "week" in way:  # the first ISO week is the one that holds 4 January
        days = 7 * (values["week"] - 1) + 3 - (times.day_of_week.to_numpy() + 3) % 7
    times = times.as_unit("us") + duration(days * DAY)
    return Clock(tuple(parts[part] for part in used), times) if times.notna().any() else None


def _rises(values: Floats) -> bool:
    """Whether the values nearly always go one way, as in one series or in several, end to end."""
    moves = np.sign(np.diff(values[np.isfinite(values)]))
    return bool(moves.any() and abs(moves.sum()) > 0.8 * np.count_nonzero(moves))


def _runs_like_time(name: str, column: Numbers) -> bool:
    """Numbers are a time by their name, or by running evenly: a level near 1e9 is none."""
    if _TIME_NAME.fullmatch(name):
        return column.numeric and bool(np.isfinite(column.values).any())
    head = column.values[: 5 * _SAMPLE]
    if column.numeric and dotted_months(head) is not None:
        return True
    if not column.numeric or not _rises(head):
        return False
    if TIME_WORD.search(name) or _TICK_NAME.fullmatch(name):
        return True
    spans = np.abs(np.diff(np.unique(head)))
    return bool(np.median(spans) % 1 == 0 and np.mean(spans == np.median(spans)) > 0.7)
