"""From a file or a table to a series."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tsbias.config.data import DataConfig, kind_of
from tsbias.config.fields import SettingError
from tsbias.data.amounts import add_up, refuse_unsaid_zeros
from tsbias.data.benchmarks import benchmark_file
from tsbias.data.channels import note_oddities, note_strays, select, usable_columns
from tsbias.data.clock import find_clock, is_dated, read_times, stamped_rows
from tsbias.data.files import read_file, read_frame
from tsbias.data.filling import Channel, fill_grid, refuse_stray_time
from tsbias.data.long import find_keys, number_series, rows_by_label, sources_of
from tsbias.data.numbers import read_numbers, without_markers
from tsbias.data.regularity import best_fit
from tsbias.data.series import Mask, Series
from tsbias.data.steps import DAY
from tsbias.data.table import Reading, Table
from tsbias.data.timeline import Dated, lay_out
from tsbias.text import counted


def read_series(config: DataConfig, frame: object, like: Mapping[str, Any] | None) -> Series:
    if frame is not None:
        reading = Reading("the table", config, like)
        series = _clean(read_frame(frame, reading), reading)
    elif kind_of(config.data) == "benchmark":
        reading = Reading(
            config.data.lower(), DataConfig(columns=config.columns, target=config.target), like
        )
        series = _as_published(read_file(benchmark_file(reading.name), reading), reading)
    else:
        path = Path(config.data).expanduser()
        reading = Reading(path.name, config, like)
        series = _clean(read_file(path, reading), reading)
    if config.calendar and series.times is None and not like:
        raise SettingError("calendar", f"needs time stamps, and {series.name} has none")
    return replace(series, calendar=series.times is not None and config.calendar is not False)


def read_table(config: DataConfig) -> pd.DataFrame:
    """The file `config.data` row for row, each column as float64, time stamps or text."""
    path = Path(config.data).expanduser()
    reading = Reading(path.name, config)
    table = read_file(path, reading)
    columns: dict[str, Any] = {}
    for name, column in read_numbers(table, reading).items():
        cells = table.cells[name]
        if column.numeric:
            columns[name] = column.values
        else:
            columns[name] = read_times(cells, reading) if is_dated(cells) else cells.to_numpy()
    return pd.DataFrame(columns, table.cells.index)


def _as_published(table: Table, reading: Reading) -> Series:
    """A benchmark keeps its faults, since the published scores do."""
    time_column, *names = table.names
    times, numbers = read_times(table.cells[time_column], reading), read_numbers(table, reading)
    columns, targets = select(dict.fromkeys(names, ()), table, reading)
    readings = {name: numbers[name].values for name in columns}
    reading.notes.clear()
    note_oddities(readings, reading, "kept, as in the published scores")
    if uneven := np.count_nonzero(np.diff(times) != np.median(np.diff(times))):
        reading.notes.append(f"{uneven} rows are not one step after the last; kept, as published.")
    values = np.ascontiguousarray(np.stack(list(readings.values())).T)
    return Series(
        name=reading.name,
        kind="benchmark",
        values=values,
        observed=np.ones(values.shape, bool),
        columns=tuple(columns),
        targets=tuple(map(columns.index, targets or columns)),
        times=times,
        time_column=time_column,
        step=best_fit(times.unique()).step,
        notes=tuple(reading.notes),
    )


def _clean(table: Table, reading: Reading) -> Series:
    if table.cells.empty:
        raise reading.error("has no rows")
    numbers = read_numbers(table, reading)
    clock = find_clock(table, numbers, reading)
    keys = find_keys(table, numbers, clock, reading)
    numbers = without_markers(numbers, reading)  # only now, since an hour may be 0 or a key -1
    names = usable_columns(table, numbers, [*(clock.columns if clock else ()), *keys], reading)
    series, labels = number_series(table, keys, reading)
    sources = sources_of(names, labels, reading)
    aliases = {channel: (source.label, source.column) for channel, source in sources.items()}
    columns, targets = select(aliases, table, reading)

    used = {sources[name].column: numbers[sources[name].column] for name in columns}
    rows = np.zeros(len(series), bool)
    for column in used.values():
        rows |= np.isfinite(column.values)
    stamped = stamped_rows(clock, table, rows, reading) if clock else np.ones_like(rows)
    note_strays(table, used, stamped, reading)
    readings = {name: column.values for name, column in used.items()}
    note_oddities(readings, reading, "if so, give --missing={}")
    _note_empty_ends(rows, stamped, reading)
    rows &= stamped
    timeline, offsets = lay_out(clock, series, rows, reading)
    refuse_stray_time(offsets, table.cells.index.to_numpy()[rows], timeline.when, reading)
    table.cells = pd.DataFrame()  # the text is the largest thing held, and has been read
    pa.default_memory_pool().release_unused()

    if not rows.all():
        readings = {name: values[rows] for name, values in readings.items()}
    members = rows_by_label(series[rows], labels)
    channels = {
        name: Channel(readings[sources[name].column], members[sources[name].label])
        for name in columns
    }
    if reading.config.amounts is None and not reading.like:
        by_day = isinstance(timeline, Dated) and timeline.step.seconds >= DAY
        refuse_unsaid_zeros(channels, offsets, by_day, reading)
    if reading.config.amounts:
        grid = add_up(channels, offsets, reading)
    else:
        required = columns if reading.like or reading.config.columns else targets
        grid = fill_grid(channels, offsets, required, timeline.when, reading)
    times = step = ticks = None
    if isinstance(timeline, Dated):
        times, step = timeline.stamps(grid.offsets), timeline.step
    elif clock:
        ticks = timeline.tick(grid.offsets[-1]), timeline.size
    return Series(
        name=reading.name,
        kind="file",
        values=grid.values,
        observed=grid.observed,
        columns=tuple(grid.names),
        targets=tuple(map(grid.names.index, targets)) or tuple(range(len(grid.names))),
        times=times,
        time_column=clock.name if clock else None,
        step=step,
        ticks=ticks,
        breaks=tuple((np.flatnonzero(np.diff(grid.offsets) > 1) + 1).tolist()),
        notes=tuple(reading.notes),
        dialect=reading.dialect,
    )


def _note_empty_ends(rows: Mask, stamped: Mask, reading: Reading) -> None:
    """Rows without any reading become gaps, but at either end they just go."""
    known = np.flatnonzero(rows[stamped])
    if count := int(stamped.sum() - (known[-1] - known[0] + 1)):
        reading.notes.append(f"Left out {counted(count, 'row')} with no reading at either end.")
