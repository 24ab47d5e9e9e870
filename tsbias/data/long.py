"""A long table, one series after or between others, to one column per series."""

import re
import unicodedata
from collections.abc import Mapping
from functools import reduce
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from tsbias.data.clock import Clock
from tsbias.data.filling import Rows
from tsbias.data.numbers import Numbers
from tsbias.data.series import Integers
from tsbias.data.table import CONTROL, Reading, Table, listed, quoted
from tsbias.text import counted

_KEY_NAME = re.compile(
    r"(.*[ _])?id|(series|item|store|station|sensor|device|meter|symbol|ticker|variable"
    r"|sku|product)([ _]?(name|id))?",
    re.IGNORECASE,
)
_REPEATS = 0.05  # a smaller share of repeated stamps is a fault of the logger
_MOST_KEYS = 12


class Source(NamedTuple):
    """Where a channel's readings are in the table."""

    label: str  # of its series; empty where there is only one
    column: str


def find_keys(
    table: Table, numbers: Mapping[str, Numbers], clock: Clock | None, reading: Reading
) -> list[str]:
    """The columns that say which series a row belongs to; none for a table of one series."""
    given, names = reading.config.series_column, table.names
    if [name.lower() for name in given] == ["none"] and given[0] not in names:
        return []
    if reading.like and (earlier := reading.recall("series_column")):
        return list(earlier) if set(earlier) <= set(names) else []
    if given:
        return [reading.find("series_column", name, names) for name in given]
    names = [name for name in names if not clock or name not in clock.columns]
    if clock is None or clock.values.dropna().duplicated().sum() <= _REPEATS * len(table.cells):
        named = [name for name in names if _KEY_NAME.fullmatch(name)]
        return [name for name in named if _labels_series(table, name, numbers[name])][:1]

    rows = table.cells[names].assign(**{"": clock.values})[clock.values.notna()].drop_duplicates()
    if rows[""].duplicated().mean() <= _REPEATS:
        return []
    depth = int(rows[""].value_counts().max())
    labels = [name for name in names if not (numbers[name].values % 1 > 0).any()]
    labels = [name for name in labels if 1 < rows[name].nunique() <= max(2 * depth, len(rows) / 50)]
    labels.sort(key=lambda name: (not _KEY_NAME.fullmatch(name), numbers[name].numeric))
    for count in (1, 2, 3):
        for keys in combinations(labels[:_MOST_KEYS], count):
            few = not any(numbers[key].numeric and rows[key].nunique() > 2 * depth for key in keys)
            if few and rows.duplicated(["", *keys]).mean() <= _REPEATS / 5:
                return list(keys)
    if reading.config.amounts:
        return []
    first = rows[""][rows[""].duplicated()]
    raise reading.error(
        f"{counted(len(first), 'row')} repeat a time with other values (first: {first.iloc[0]} on "
        f"{reading.at(first.index[0])}), as in a long table of several series, but no column "
        "tells the series apart. Name it with --series-column, give --series-column none to "
        "average them, --amounts to add them up, or --time-column none to take the rows as "
        "they come"
    )


def number_series(table: Table, keys: list[str], reading: Reading) -> tuple[Integers, list[str]]:
    """The number of each row's series, and the names of the series."""
    if not keys:
        return np.zeros(len(table.cells), np.int64), [""]
    parts = [table.cells[key].astype("string").str.strip().fillna("?") for key in keys]
    labels = reduce(lambda left, right: left + " " + right, parts)
    labels = _respelled(labels.str.replace(CONTROL.pattern, " ", regex=True), reading)
    series, names = pd.factorize(labels, sort=True)
    reading.check_size(1, len(names))
    reading.dialect["series_column"] = keys
    reading.notes.append(
        f"Read as a long table: {' and '.join(map(quoted, keys))} names {len(names):,} series "
        f"({listed(names)}), each of which becomes a column. --series-column none reads one."
    )
    return series.astype(np.int64), list(names)


def sources_of(columns: list[str], labels: list[str], reading: Reading) -> dict[str, Source]:
    """The channels, by name: each of `columns` for each series."""
    if "series_column" not in reading.dialect:
        return {column: Source(labels[0], column) for column in columns}
    earlier = reading.recall("value_columns")
    columns = earlier if earlier and set(earlier) <= set(columns) else columns
    reading.dialect["value_columns"] = columns
    reading.check_size(1, len(labels) * len(columns))
    return {
        f"{label} {column}" if len(columns) > 1 else label: Source(label, column)
        for label in labels
        for column in columns
    }


def rows_by_label(series: Integers, labels: list[str]) -> dict[str, Rows]:
    if len(labels) == 1:
        return {labels[0]: slice(None)}
    ends = np.cumsum(np.bincount(series, minlength=len(labels)))
    return dict(zip(labels, np.split(np.argsort(series, kind="stable"), ends[:-1]), strict=True))


def _respelled(labels: "pd.Series[str]", reading: Reading) -> "pd.Series[str]":
    """A rare label that differs from a common one only in case or form is that one, mistyped."""
    counts, usual, slips = labels.value_counts().to_dict(), dict[str, str](), {}
    for label in map(str, counts):
        folded = " ".join(unicodedata.normalize("NFKC", label).casefold().rstrip(".").split())
        if counts[label] < _REPEATS * counts[usual.setdefault(folded, label)]:
            slips[label] = usual[folded]
    if slips:
        reading.notes.append(f"Took {listed(slips)} for {listed(slips.values())}.")
    return labels.replace(slips) if slips else labels


def _labels_series(table: Table, name: str, column: Numbers) -> bool:
    """Whether a column with the name of a key has few values, in blocks or as words in turn."""
    codes, labels = pd.factorize(table.cells[name].dropna())
    changes = np.count_nonzero(np.diff(codes))
    in_turn = not column.numeric and changes > len(codes) / 2
    return 1 < len(labels) <= len(codes) / 8 and bool(in_turn or changes == len(labels) - 1)
