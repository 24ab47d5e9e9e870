"""Find the table in a grid of cells: under its title and header, above its footer."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from tsbias.data.dates import TIME_WORD, looks_like_date
from tsbias.data.numbers import NOTHING, looks_like_number
from tsbias.data.series import Mask
from tsbias.data.table import CONTROL, Reading, Table, listed, quoted
from tsbias.text import counted

SAMPLE_ROWS = 1000
REMARK = "# "  # numpy writes its header as one
_SAMPLE_CELLS = 30_000
_RUN = 5  # this many rows of data in a row are the table, and not details above it
_SUMMARY = re.compile(r"(grand )?(totals?|sum|average|mean):?", re.IGNORECASE)
_Row = Sequence[str]


def is_value(cell: str) -> bool:
    return _kind(cell.strip()) in ("number", "date")


def filled(cells: "pd.Series[Any]") -> Mask:
    """Which cells hold more than white space."""
    return np.asarray(cells.astype("string").str.strip().fillna("") != "", bool)


def grid_of(rows: Mapping[int, Sequence[object]], reading: Reading) -> pd.DataFrame:
    """Numbered rows of any lengths as one grid."""
    width = max(map(len, rows.values()), default=0)
    reading.check_size(len(rows), width)
    cells = [[*row, *[None] * (width - len(row))] for row in rows.values()]
    return pd.DataFrame(cells, list(rows), dtype=object)


def find_table(grid: pd.DataFrame, reading: Reading) -> tuple[Table, int | None]:
    """The table in `grid`, and the number of its header's row."""
    blank = np.arange(len(grid))
    for column in grid:
        blank = blank[~filled(grid[column].iloc[blank])]
        if not len(blank):
            break
    empty_rows = grid.index[blank]
    grid = grid.drop(empty_rows) if len(blank) else grid
    head = _rows(grid.iloc[: np.clip(_SAMPLE_CELLS // max(1, grid.shape[1]), 40, SAMPLE_ROWS)])
    shape = _Shape(head)
    start = shape.first_data_row(head)
    if start is None:
        first = f"; it begins {quoted(' '.join(head[0]).strip())}" if head else ""
        raise reading.error(f"holds no rows of numbers{first}")
    header = shape.header_row(head[:start])
    tail = _rows(grid.iloc[max(start + 1, len(grid) - len(head)) :])
    footer = list(takewhile(lambda row: not shape.is_data(row), reversed(tail)))[::-1]
    body = grid.iloc[start : len(grid) - len(footer)]

    title = [row for at, row in enumerate(head[:start]) if at != header]
    for rows, where in ((title, "above"), (footer, "below")):
        if rows:
            texts = listed(" ".join(filter(None, row)) for row in rows)
            count = counted(len(rows), reading.row_word)
            reading.notes.append(f"Left out {count} {where} the data: {texts}.")
    inside = empty_rows[(empty_rows > body.index[0]) & (empty_rows < body.index[-1])]
    if len(inside):
        count = counted(len(inside), f"empty {reading.row_word}")
        reading.notes.append(f"Skipped {count} (first: {reading.at(inside[0])}).")

    names = [""] * grid.shape[1] if header is None else head[header]
    kept = [at for at, name in enumerate(names) if name or filled(body[at]).any()]
    if header is None:
        reading.notes.append("Found no header, so the columns are named by position, from 0.")
        cells = body[kept].set_axis(list(map(str, range(len(kept)))), axis="columns")
        return Table(cells, named=False), None
    names[0] = names[0].removeprefix(REMARK)
    cells = body[kept].set_axis(unique_names([names[at] for at in kept], reading), axis="columns")
    if any("\ufffd" in name for name in names):
        reading.notes.append(
            "The header has bytes that are not text, shown as \ufffd; see --encoding."
        )
    return Table(cells), int(grid.index[header])


def unique_names(cells: Iterable[object], reading: Reading) -> list[str]:
    """A name for each column: its own on one line, numbered where repeated."""
    names: dict[str, None] = {}
    renamed = []
    for at, cell in enumerate(cells):
        name = plain = " ".join(CONTROL.sub(" ", str(cell)).split()) or f"Unnamed: {at}"
        copy = 0
        while name in names:
            copy += 1
            name = f"{plain}.{copy}"
        names[name] = None
        renamed += [name] if copy else []
    if renamed:
        reading.notes.append(f"Numbered repeated column names: {listed(renamed)}.")
    return list(names)


def _rows(grid: pd.DataFrame) -> list[list[str]]:
    cells = grid.to_numpy(object)
    return [
        [str(cell).strip(' \t"') for cell in row] for row in np.where(pd.isna(cells), "", cells)
    ]


def _kind(cell: str) -> str:
    if cell.lower() in NOTHING:
        return "nothing"
    if looks_like_number(cell):
        return "number"
    return "date" if looks_like_date(cell) else "word"


class _Shape:
    """What the columns mostly hold, which tells a row of data from the rows around it."""

    def __init__(self, rows: Sequence[_Row]) -> None:
        kinds = np.array([list(map(_kind, row)) for row in rows], ndmin=2)
        kinds = kinds[np.isin(kinds, ("number", "date")).any(axis=1)]
        kinds = kinds[len(kinds) // 2 :]
        dates, numbers, words = ((kinds == kind).sum(axis=0) for kind in ("date", "number", "word"))
        self.dates = np.flatnonzero(2 * dates > len(kinds)).tolist()
        self.numbers = np.flatnonzero(numbers > dates + words).tolist()
        self.used = np.flatnonzero(2 * (dates + numbers + words) > len(kinds)).tolist()

    def is_data(self, row: _Row) -> bool:
        if len(self.dates):
            return any(_kind(row[at]) == "date" for at in self.dates)
        kinds = [_kind(row[at]) for at in self.numbers]
        if any(map(_SUMMARY.fullmatch, row)) or not any(row[at] for at in self.numbers):
            return False
        return kinds.count("word") + kinds.count("date") < max(1, kinds.count("number"))

    def first_data_row(self, rows: Sequence[_Row]) -> int | None:
        start, run = None, 0
        for at, row in enumerate(rows):
            if self.is_data(row) and not (at == 0 and self._names_columns(row)):
                start, run = at if start is None else start, run + 1
                if run == _RUN:
                    break
            else:
                run = 0
                if self._spans(row) and not any(map(is_value, row)) and len(rows) - at > _RUN:
                    start = None
        return start

    def header_row(self, rows: Sequence[_Row]) -> int | None:
        """Of the rows above the data, the one that names the columns best: not groups or units."""

        def merit(at: int) -> tuple[int, ...]:
            names = {rows[at][column] for column in self.used} - {""}
            words = [name for name in names if not is_value(name)]
            timed = any(TIME_WORD.search(rows[at][column]) for column in self.dates)
            return len(words), len(names), timed, sum(name[0].isalpha() for name in words), at

        return max((at for at, row in enumerate(rows) if self._spans(row)), key=merit, default=None)

    def _spans(self, row: _Row) -> bool:
        """Whether the row reaches across the table, as a header does and a title does not."""
        cells = [row[at] for at in self.used]
        return 2 * sum(map(bool, cells)) > len(cells) or (len(cells) > 1 and all(cells[1:]))

    def _names_columns(self, row: _Row) -> bool:
        """Whether a first row that is mostly numbers is a header: 0,1,2 or 1,2,total."""
        if len(self.dates):
            return False
        cells = list(filter(None, row))
        positions = len(row) > 1 and cells == list(map(str, range(len(cells))))
        return positions or any(_kind(row[at]) == "word" for at in self.numbers)
