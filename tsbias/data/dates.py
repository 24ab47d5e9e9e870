"""Text and numbers to dates."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tsbias.data.regularity import coverage
from tsbias.data.series import Floats
from tsbias.data.table import Reading, quoted
from tsbias.data.zones import at_offsets

TIME_WORD = re.compile(
    r"date|time|stamp|epoch|unix|datum|zeit|fecha|^(ds|ts|dt|day|week|month|year|period)$", re.I
)
_CLOCK = (
    r"(?P<hour>\d{1,2})[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:[.,]\d+)?))?"
    r"\s*(?:(?P<half>[ap])\.?m\.?)?"
)
_ZONE = r"\s*(?P<zone>[a-z]{1,5})?\s*(?:(?P<east>[-+]\d\d?):?(?P<east_minutes>\d\d)?)?"
_STAMP = rf"^(?P<date>.*?)(?:[t\s,_]+{_CLOCK}{_ZONE})?$"
# Times of day without their colons or minutes, or before the year; and a span, by its start.
_CLOCK_REWRITES = (
    (r"(:\d\d) - .*:\d\d.*$", r"\1"),
    (r"^(\d{8})[t ](\d\d)(\d\d)(\d\d)", r"\1 \2:\3:\4"),
    (r"^(\d{8})[t :](\d\d)(\d\d)\b", r"\1 \2:\3"),
    (r"^(\d+[-/.]\d+[-/.]\d+)[t ](\d\d?)( ?[ap]m)?$", r"\1 \2:00\3"),
    (r"^(.*) (\d\d:\S+(?: \S+)?) (\d{4})$", r"\1 \3 \2"),
)
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_MONTH_NAME = rf"(?:{_MONTHS})(?:r?uary|ch|il|e|y|ust|t|t?ember|ober)?"
# Rewritten so, any date is three-letter months and numbers with single spaces between.
_REWRITES = (
    (r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th)\b", ""),
    (rf"({_MONTHS})[a-z]*", r" \1 "),
    (r"^q([1-4])\W*(\d{4})$", r"\2q\1"),
    *((rf"\W*q{quarter}$", f" {3 * quarter - 2}") for quarter in (1, 2, 3, 4)),
    (r"\W*w(\d\d?)$", r" w\1 1"),
    (r"(?<=\d{4})m(?=\d)|[-/.,\s年月日]+", " "),
)
_ORDERS = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y"), "ymd": ("%y %m %d",)}
_PLAIN_FORMATS = (
    "%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y", "%Y %m", "%m %Y",
    "%b %Y", "%Y %b", "%b %y", "%G w%V %u", "%Y%m%d",
)  # fmt: skip
_DATE = re.compile(
    r"(?:[a-z]{3,9}[-.,/ ]*){0,2}\d{1,4}(?:[-/. ] ?(?!00)\d\d?[-/. ] ?\d{1,4}\b|[-/]\d{4}$)"
    rf"|\d{{4}}(?:-\d\d-\d\dt|\d{{4}}[t :]\d|[-/]\d\d?$|\W*[qwm]\d|年)|q[1-4]\W*\d{{4}}$"
    rf"|(?:\w+\W*){{0,2}}(?<![a-z]){_MONTH_NAME}\W*\d|\d{{4}}\W*{_MONTH_NAME}$",
    re.IGNORECASE,
)
_LAST_SHORT_YEAR = 2044
_DIGIT_FORMATS = {digits: "%Y%m%d%H%M%S"[: digits - 2] for digits in (4, 6, 8, 10, 12, 14)}


def looks_like_date(cell: str) -> bool:
    return len(cell) < 50 and bool(_DATE.match(cell))


def looks_like_clock(cell: str) -> bool:
    return bool(re.fullmatch(_CLOCK + _ZONE, cell.strip().lower()))


def parse_dates(cells: "pd.Series[Any]", reading: Reading) -> pd.DatetimeIndex:
    """The time stamps that `cells` spell, with NaT where they spell none."""
    text = pa.array(cells.astype(pd.StringDtype("pyarrow")))
    with suppress(pa.ArrowInvalid):  # ISO 8601 with no zone, the usual case, is far quicker so
        text[:100].cast(pa.timestamp("us"))
        return pd.DatetimeIndex(np.asarray(text.cast(pa.timestamp("us"))))
    text = pc.utf8_lower(pc.utf8_trim(text.fill_null(""), ' \t"'))
    for pattern, replacement in _CLOCK_REWRITES:
        if pc.any(pc.match_substring_regex(text[:100], pattern)).as_py():
            text = pc.replace_substring_regex(text, pattern, replacement)
    found = pc.extract_regex(text, _STAMP)
    parts = {part.name: pc.struct_field(found, part.name).fill_null("") for part in found.type}

    def number(part: str) -> Floats:
        digits = pc.replace_substring(parts[part], ",", ".")
        return np.asarray(pc.if_else(pc.equal(digits, ""), "0", digits).cast(pa.float64()))

    def is_any(part: str, *words: str) -> Any:
        return np.asarray(pc.is_in(parts[part], pa.array(words, parts[part].type)))

    hour = np.where(
        is_any("half", ""), number("hour"), number("hour") % 12 + 12 * is_any("half", "p")
    )
    seconds = 3600 * hour + 60 * number("minute") + number("second")
    seconds[(seconds > 86_400) | (number("minute") > 59) | (number("second") > 60)] = np.nan
    wall = _parse_days(parts["date"], duration(seconds), cells, reading)
    zoned = ~is_any("east", "") | is_any("zone", "z", "utc", "gmt")
    if zoned.mean() < 0.5:
        return pd.DatetimeIndex(wall.where(~zoned))
    east = 3600 * number("east") + np.copysign(60 * number("east_minutes"), number("east"))
    return at_offsets(wall, duration(np.where(zoned & (np.abs(east) < 86_400), east, np.nan)))


def duration(seconds: Floats) -> pd.TimedeltaIndex:
    return pd.TimedeltaIndex(np.round(seconds * 1e6).astype("m8[us]"))


def dates_from_numbers(values: Floats, name: str) -> tuple[pd.DatetimeIndex, str] | None:
    """Dates that are stored as numbers, and what form they have; None if they have no such form."""
    if (months := dotted_months(values)) is not None:
        return months, "months"
    known = values[np.isfinite(values)]
    middle, named = np.median(known), TIME_WORD.search(name)
    form = _DIGIT_FORMATS.get(len(f"{middle:.0f}"), "")
    yearly = form == "%Y" and re.search("year|date|jahr", name, re.IGNORECASE)
    if form and (yearly or form != "%Y") and (known % 1 == 0).all():
        text = pd.Series(values).map("{:.0f}".format)
        dates = pd.DatetimeIndex(pd.to_datetime(text, format=form, errors="coerce"))
        plausible = dates.notna() if yearly else (dates.year >= 1800) & (dates.year < 2100)
        if np.count_nonzero(plausible) > 0.95 * len(known):
            return dates.as_unit("us"), "years" if yearly else "dates written as digits"
    for unit, size in (("", 1), ("milli", 1e3), ("micro", 1e6), ("nano", 1e9)):
        if 1e8 < middle / size < 5e9:
            seconds = np.where(np.abs(values / size) < 2e11, values / size, np.nan)
            return pd.Timestamp(0, unit="s") + duration(
                seconds
            ), f"{unit}seconds since 1970, in UTC"
    if named and name.lower() != "time" and 10_000 < middle < 80_000:
        seconds = np.where(np.abs(values) < 2e6, np.round(values * 86_400), np.nan)
        return pd.Timestamp("1899-12-30") + duration(seconds), "a spreadsheet's day numbers"
    return None


def dotted_months(values: Floats) -> pd.DatetimeIndex | None:
    """Months written as 01.2024 or 2024.01, which pass for numbers, if they follow one another."""
    known = np.isfinite(values)
    if known.sum() < 3 or values[known].min() < 1 or values[known].max() >= 2100:
        return None
    fraction, whole = np.modf(values[known])
    year, month = (fraction * 1e4, whole) if whole.max() <= 12 else (whole, fraction * 100)
    valid = (np.abs(year - 1950) < 150) & (np.abs(month - 6.5) < 6)
    count = 12 * (year - 1970) + month - 1
    if not valid.all() or np.abs(count - count.round()).max() > 1e-4:
        return None
    moves = np.diff(count.round())
    onward = max(np.count_nonzero(moves == 1), np.count_nonzero(moves == -1))
    if onward < max(2, 0.8 * np.count_nonzero(moves)):
        return None
    months = np.full(len(values), "NaT", "M8[M]")
    months[known] = count.round().astype(np.int64)
    return pd.DatetimeIndex(months.astype("M8[us]"))


def _parse_days(
    days: Any, clock: pd.TimedeltaIndex, cells: "pd.Series[Any]", reading: Reading
) -> pd.DatetimeIndex:
    """Dates plus `clock`. One order of day and month holds for the whole column."""
    at, distinct = pd.factorize(days.to_pandas())
    text = pd.Series(distinct, dtype=object)
    plain = _parse(text, "%Y-%m-%d")
    if plain.notna().all():
        return plain[at] + clock
    for pattern, replacement in _REWRITES:
        text = text.str.replace(pattern, replacement, regex=True)
    text = text.str.strip()
    plain, readings = _parse_rest(plain, text, _PLAIN_FORMATS), {}
    for order in [reading.config.date_order] if reading.config.date_order else _ORDERS:
        readings[order] = _parse_rest(plain, text, _ORDERS[order])
    valid = {order: len(dates.dropna()) for order, dates in readings.items()}
    most = max(valid.values())
    stamps = {order: readings[order][at] + clock for order in readings if valid[order] == most}
    order, first = next(iter(stamps.items()))
    if len(stamps) > 1 and all(map(first.equals, stamps.values())):
        return first
    if len(stamps) > 1:
        order = _choose_order(stamps, cells, reading)
    if most > len(plain.dropna()):
        reading.dialect["date_order"] = order
        _refuse_mixed_orders(stamps[order], cells, reading)
    return stamps[order]


def _parse_rest(
    dates: pd.DatetimeIndex, text: "pd.Series[Any]", forms: tuple[str, ...]
) -> pd.DatetimeIndex:
    """`dates`, with those that it lacks taken from `text` in the first of `forms` that fits."""
    for form in forms:
        dates = dates.where(dates.notna(), _parse(text.where(np.asarray(dates.isna())), form))
    return dates


def _parse(text: "pd.Series[Any]", form: str) -> pd.DatetimeIndex:
    dates = pd.DatetimeIndex(pd.to_datetime(text, format=form, errors="coerce")).as_unit("us")
    if "%y" not in form:
        return dates
    return dates.where(~(dates.year > _LAST_SHORT_YEAR), dates - pd.DateOffset(years=100))


def _refuse_mixed_orders(
    stamps: pd.DatetimeIndex, cells: "pd.Series[Any]", reading: Reading
) -> None:
    """A spreadsheet set for another country swaps day and month wherever both are under 13."""
    days = stamps.dropna().normalize().unique()
    parts = pd.DataFrame({"year": days.year, "month": days.day, "day": days.month})
    swapped = pd.DatetimeIndex(pd.to_datetime(parts, errors="coerce"))
    swapped = swapped.where(swapped.notna(), days)
    if not _in_order(days) and _in_order(swapped) and (days.day > 12).any():
        at = int(np.argmax(stamps.normalize() == days[swapped != days][0]))
        raise reading.error(
            "the dates are in order only if some have day and month swapped, such as "
            f"{quoted(cells.iloc[at])} on {reading.at(cells.index[at])}; write them all one way"
        )


def _in_order(stamps: pd.DatetimeIndex) -> bool:
    stamps = stamps.dropna()
    return stamps.is_monotonic_increasing or stamps.is_monotonic_decreasing


def _choose_order(
    stamps: dict[str, pd.DatetimeIndex], cells: "pd.Series[Any]", reading: Reading
) -> str:
    """Every date is valid in several orders: take the one that leaves far the fewest holes."""
    scores = {order: coverage(dates, reading) for order, dates in stamps.items()}
    best = [order for order in stamps if 2 * scores[order] >= max(scores.values())]
    if (earlier := reading.dialect.get("date_order", reading.recall("date_order"))) in best:
        return str(earlier)
    # 31.01.24 is valid with the year first too. Rows sorted as text would suit only that order,
    # so their sequence can rule it out, but never decide for it.
    if "ymd" in best and not _in_order(stamps["ymd"]):
        others = [order for order in best if order != "ymd"]
        best = others if any(_in_order(stamps[order]) for order in others) else best
    if len(best) == 1:
        reading.notes.append(
            f"Read the dates in the order {best[0]}, the only one that spaces them evenly."
        )
        return best[0]
    one, other = stamps[best[0]], stamps[best[1]]
    at = int(np.argmax((one != other) & one.notna()))
    raise reading.error(
        f"{quoted(cells.iloc[at])} on {reading.at(cells.index[at])} may be {one[at].date()} or "
        f"{other[at].date()}; give --date-order {' or '.join(best)}"
    )
