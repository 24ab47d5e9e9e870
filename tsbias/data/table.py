"""A table on its way to a series, and the record of what is decided on that way."""

import difflib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tsbias.config.data import MAX_ROWS, DataConfig
from tsbias.config.fields import SettingError
from tsbias.errors import InputError

MAX_COLUMNS = 20_000
MAX_CELLS = 500_000_000
MAX_BYTES = 4 << 30
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")  # kept out of names, which terminals show
_LISTED = 6


@dataclass
class Table:
    """Named columns of cells. The index holds each row's number as the user would count it."""

    cells: pd.DataFrame
    named: bool = True  # False where the names are only the columns' positions
    delimiter: str | None = None  # of a text file

    @property
    def names(self) -> list[str]:
        return list(self.cells.columns)


@dataclass
class Reading:
    """One reading of one table."""

    name: str
    config: DataConfig
    like: Mapping[str, Any] | None = None  # the description of a series to read this one as
    row_word: str = "row"
    notes: list[str] = field(default_factory=list)
    dialect: dict[str, Any] = field(default_factory=dict)

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.name}: {problem}")

    def recall(self, name: str) -> Any:
        """What the earlier reading settled on, for where this table alone cannot tell."""
        return self.like["dialect"].get(name) if self.like else None

    def at(self, row: object) -> str:
        return f"{self.row_word} {row}"

    def check_size(self, rows: int, columns: int) -> None:
        for count, limit, what in (
            (rows, MAX_ROWS, "rows"),
            (columns, MAX_COLUMNS, "columns"),
            (rows * columns, MAX_CELLS, "cells"),
        ):
            if count > limit:
                raise self.error(f"{count:,} {what} are over the limit of {limit:,}")

    def find(self, setting: str, wanted: str, names: Iterable[str]) -> str:
        """The column that the user means by `wanted` in `setting`."""
        names = list(names)
        if (name := match_name(wanted, names)) is not None:
            return name
        close = difflib.get_close_matches(wanted, names, n=1)
        hint = f"did you mean {close[0]!r}?" if close else f"it has {listed(names)}"
        raise SettingError(setting, f"names {wanted!r}, which {self.name} lacks; {hint}")


def match_name(wanted: str, names: Sequence[str]) -> str | None:
    """`wanted` among `names`: exactly, or else the only one that differs in case alone."""
    if wanted in names:
        return wanted
    alike = [name for name in names if name.casefold() == wanted.strip().casefold()]
    return alike[0] if len(alike) == 1 else None


def sorted_distinct(values: NDArray[Any]) -> NDArray[Any]:
    """`np.unique`, which on its own hashes, and takes 20 times as long on values in order."""
    return np.unique(values, return_counts=True)[0]


def quoted(cell: object) -> str:
    """A user's text for a message: short, on one line, with control characters spelled out."""
    text = str(cell)
    return repr(text if len(text) <= 60 else text[:59] + "…")


def listed(names: Iterable[object]) -> str:
    names = list(names)
    more = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    return ", ".join(map(quoted, names[:_LISTED])) + more
