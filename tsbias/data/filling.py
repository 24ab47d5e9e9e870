"""Lay readings on an even grid: merge repeats, fill short holes, break at long ones."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import numpy as np

from tsbias.data.series import Floats, Integers, Mask
from tsbias.data.table import Reading, listed, quoted, sorted_distinct
from tsbias.text import counted

Rows = slice | Integers
_STRAY_ROWS = 3


@dataclass(frozen=True)
class Channel:
    """The readings of one channel: the `rows` of a table's column that belong to it."""

    column: Floats
    rows: Rows


@dataclass(frozen=True)
class Grid:
    names: list[str]
    values: Floats  # [rows, C]
    observed: Mask  # [rows, C]
    offsets: Integers  # of each row, in steps


def fill_grid(
    channels: Mapping[str, Channel],
    offsets: Integers,
    required: Collection[str],
    when: Callable[[int], str],
    reading: Reading,
) -> Grid:
    """`offsets` places each row of the table in time, and `when` spells such a place.

    A long gap takes no rows, so the grid never grows with the time that the stamps span.
    """
    max_gap = reading.config.max_gap
    distinct, slots = np.unique(offsets, return_inverse=True)
    gaps = np.diff(distinct) - 1
    lengths = np.r_[np.where(gaps > max_gap, 0, gaps), 0] + 1
    reading.check_size(int(lengths.sum()), len(channels))
    firsts = np.cumsum(lengths) - lengths
    places = np.repeat(distinct - firsts, lengths) + np.arange(lengths.sum())
    values = _merge(channels, firsts[slots], places, when, reading)
    observed = np.isfinite(values)
    unfilled = {
        name: _fill(values[at], places, max_gap)
        for at, name in enumerate(channels)
        if not observed[at].all()
    }
    complete = len(channels) - sum(bool(rows.any()) for rows in unfilled.values())
    sparse = _costly(unfilled, required, together=complete > 0)
    if sparse and len(sparse) < len(channels):
        reading.notes.append(
            f"Left out, as their holes would cost over half of the rows: {listed(sparse)}."
        )
        unfilled = {name: rows for name, rows in unfilled.items() if name not in sparse}
        kept = np.array([name not in sparse for name in channels])
        values, observed = values[kept], observed[kept]
    names = [name for name in channels if name in unfilled or name not in sparse]
    usable = _usable_rows(unfilled, len(places), reading)
    if not usable.all():
        values, observed, places = values[:, usable], observed[:, usable], places[usable]
    if unseen := [name for name, seen in zip(names, observed, strict=True) if not seen.any()]:
        raise reading.error(f"{listed(unseen)} has no reading while the other columns have theirs")
    grid = Grid(names, np.ascontiguousarray(values.T), np.ascontiguousarray(observed.T), places)
    _note_holes(grid, when, reading)
    return grid


def refuse_stray_time(
    offsets: Integers, rows: Integers, when: Callable[[int], str], reading: Reading
) -> None:
    """A few rows that lie further from the rest than those span have a slip in their date."""
    distinct = sorted_distinct(offsets)
    if len(distinct) < 4 * _STRAY_ROWS:
        return
    core = distinct[_STRAY_ROWS:-_STRAY_ROWS]
    reach = max(2 * (core[-1] - core[0]), 10 * reading.config.max_gap)
    strays = np.flatnonzero((offsets < core[0] - reach) | (offsets > core[-1] + reach))
    if len(strays):
        rest = np.delete(offsets, strays)
        raise reading.error(
            f"the time {when(offsets[strays[0]])} on {reading.at(rows[strays[0]])} lies far from "
            f"the rest, {when(rest.min())} to {when(rest.max())}; correct it or remove the row"
        )


def _merge(
    channels: Mapping[str, Channel],
    slots: Integers,
    places: Integers,
    when: Callable[[int], str],
    reading: Reading,
) -> Floats:
    """Each channel on the grid [C, rows], NaN where it has no reading, the mean where several."""
    values, repeated = np.full((len(channels), len(places)), np.nan), np.zeros(len(places), bool)
    shared = np.bincount(slots).max() > 1
    for row, channel in zip(values, channels.values(), strict=True):
        readings, at = channel.column[channel.rows], slots[channel.rows]
        if shared:
            known = np.isfinite(readings)
            counts = np.bincount(at[known], minlength=len(row))
            np.divide(
                np.bincount(at[known], readings[known], len(row)), counts, row, where=counts > 0
            )
            repeated |= counts > 1
        else:
            row[at] = readings
    if repeated.any():
        reading.notes.append(
            f"Averaged the rows of {counted(repeated.sum(), 'repeated time stamp')} "
            f"(first: {when(places[repeated][0])})."
        )
    return values


def _fill(values: Floats, places: Integers, max_gap: int) -> Mask:
    """Hold the last reading through each hole, in place. Returns the rows where that won't do."""
    known = np.flatnonzero(np.isfinite(values))
    if not len(known):
        return np.ones(len(values), bool)
    holes = np.flatnonzero(np.isnan(values))
    before = np.searchsorted(known, holes) - 1
    lengths = np.diff(places[known], append=places[-1] + 1) - 1
    values[holes] = values[known[before]]
    unfilled = np.zeros(len(values), bool)
    unfilled[holes] = (before < 0) | (lengths[before] > max_gap)
    return unfilled


def _costly(unfilled: Mapping[str, Mask], required: Collection[str], together: bool) -> list[str]:
    """The columns that would cost over half of the rows: alone, or `together` with fuller ones."""
    lost, left_out = np.zeros(1, bool), set[str]()
    for name in sorted(unfilled, key=lambda name: (name not in required, unfilled[name].sum())):
        with_it = lost | unfilled[name]
        if name not in required and with_it.mean() > max(0.5, lost.mean()):
            left_out.add(name)
        elif together:
            lost = with_it
    return [name for name in unfilled if name in left_out]


def _usable_rows(unfilled: Mapping[str, Mask], count: int, reading: Reading) -> Mask:
    lost = np.zeros(count, bool)
    for rows in unfilled.values():
        lost |= rows
    if not lost.any():
        return ~lost
    causes = [name for name, rows in unfilled.items() if rows.any()]
    causes.sort(key=lambda name: -unfilled[name].sum())
    advice = "--columns leaves a column out, and --max-gap fills longer holes"
    if lost.all():
        if keys := reading.dialect.get("series_column"):
            advice = f"It is a long table by {listed(keys)}; --series-column none reads one series"
        raise reading.error(f"at no time do all of {listed(causes)} have readings. {advice}")
    if reading.like and lost[-1]:
        name = next(name for name in causes if unfilled[name][-1])
        raise reading.error(
            f"{quoted(name)} has no reading in the last {reading.config.max_gap + 1} rows, "
            "so there is no input for a forecast from the end"
        )
    reading.notes.append(
        f"Left out {counted(lost.sum(), 'row')} for a long hole, or no reading yet, in "
        f"{listed(causes)}. {advice}."
    )
    return ~lost


def _note_holes(grid: Grid, when: Callable[[int], str], reading: Reading) -> None:
    held = "with the last reading before; filled values are never scored"
    absent = ~grid.observed.any(axis=1)
    if absent.any():
        gaps = counted(np.count_nonzero(np.diff(absent.astype(int), prepend=0) == 1), "gap")
        first = when(grid.offsets[absent][0])
        reading.notes.append(
            f"Filled {counted(absent.sum(), 'missing step')} in {gaps} (first: {first}) {held}."
        )
    holes = len(grid.values) - np.count_nonzero(grid.observed, axis=0) - absent.sum()
    if holes.any():
        names = listed(name for name, count in zip(grid.names, holes, strict=True) if count)
        reading.notes.append(f"Filled {counted(holes.sum(), 'missing value')} of {names} {held}.")
    gaps_after = np.diff(grid.offsets) - 1
    if gaps_after.any():
        at = gaps_after.argmax()
        longest = f"{counted(gaps_after[at], 'step')} after {when(grid.offsets[at])}"
        reading.notes.append(
            f"Broke the series at {counted(np.count_nonzero(gaps_after), 'long gap')}, which no "
            f"window spans (longest: {longest})."
        )
