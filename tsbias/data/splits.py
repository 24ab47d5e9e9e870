"""Training, validation and test parts of a series, and their windows."""

import bisect
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from tsbias.config.data import BENCHMARKS, DataConfig
from tsbias.data.series import Integers, Series
from tsbias.errors import InputError

_SHARES = (0.7, 0.1, 0.2)
_PARTS = ("training", "validation", "test")
_Borders = tuple[int, int, int]


@dataclass(frozen=True, eq=False)
class Splits:
    """The first input row of each window. A horizon lies in its part; an input may reach back."""

    train: Integers
    validation: Integers
    test: Integers
    borders: _Borders  # the rows at which the three parts end

    @property
    def train_rows(self) -> int:
        return self.borders[0]


def make_splits(series: Series, config: DataConfig, seq_len: int, pred_len: int) -> Splits:
    """Every window that spans no break and has something to score."""
    borders = borders_of(series, config)
    parts = _starts(series, borders, seq_len, pred_len)
    for name, starts in zip(_PARTS, parts, strict=True):
        if not len(starts):
            raise InputError(_too_short(series, config, name, seq_len, pred_len))
    return Splits(parts[0], parts[1], parts[2], borders)


def borders_of(series: Series, config: DataConfig) -> _Borders:
    """The rows at which the training, validation and test parts end."""
    return _standard_borders(series, config) or _share_out(len(series), config)


def fitting_lengths(
    series: Series, config: DataConfig, seq_len: int, pred_len: int
) -> tuple[int, int] | None:
    """Up to those given: the longest horizon that fits in proportion, and its longest input."""
    borders, longest = borders_of(series, config), max(seq_len, pred_len)

    def fits(inputs: int, horizon: int) -> bool:
        return all(map(len, _starts(series, borders, inputs, horizon)))

    def shrunk(size: int) -> tuple[int, int]:
        return max(2, seq_len * size // longest), max(1, pred_len * size // longest)

    if not (size := _most(longest, lambda size: fits(*shrunk(size)))):
        return None
    horizon = shrunk(size)[1]
    return _most(seq_len, lambda inputs: fits(inputs, horizon)), horizon


def _most(limit: int, holds: Callable[[int], bool]) -> int:
    """The greatest number up to `limit` for which a test holds, as it does for all below."""
    if holds(limit):
        return limit
    return bisect.bisect(range(1, limit), False, key=lambda number: not holds(number))


def _standard_borders(series: Series, config: DataConfig) -> _Borders | None:
    named = series.kind == "benchmark" and not config.split
    return BENCHMARKS[series.name].borders if named else None


def _shares(config: DataConfig) -> list[Fraction]:
    # Exact, since 0.7 * 170 is under 119 in floating point.
    shares = [Fraction(str(share)) for share in config.split or _SHARES]
    return [share / sum(shares) for share in shares]


def _share_out(rows: int, config: DataConfig) -> _Borders:
    train, _, test = _shares(config)
    return int(rows * train), rows - int(rows * test), rows


def _starts(series: Series, borders: _Borders, seq_len: int, pred_len: int) -> list[Integers]:
    length = seq_len + pred_len
    usable = np.ones(max(0, len(series) - length + 1), bool)
    for row in series.breaks:
        usable[max(0, row - length + 1) : row] = False
    if not series.observed.all():
        scored = np.r_[0, np.cumsum(series.observed[:, series.targets].any(axis=1))]
        usable &= scored[length:] > scored[seq_len:][: len(usable)]
    starts = np.flatnonzero(usable)
    return [
        starts[(starts + seq_len >= begin) & (starts + length <= end)]
        for begin, end in zip((0, *borders), borders, strict=False)
    ]


def _rows_needed(config: DataConfig, seq_len: int, pred_len: int) -> int:
    """The number of unbroken rows from which on every part has a window."""

    def fits(rows: int) -> bool:
        train, validation, test = np.diff((0, *_share_out(rows, config)))
        return bool(train >= seq_len + pred_len and min(validation, test) >= pred_len)

    train, validation, test = _shares(config)
    rows = int(max((seq_len + pred_len) / train, pred_len / min(validation, test))) + 1
    while fits(rows - 1):
        rows -= 1
    return rows


def _too_short(series: Series, config: DataConfig, part: str, seq_len: int, pred_len: int) -> str:
    lengths = f"input {seq_len:,} and horizon {pred_len:,}"
    needed = _rows_needed(config, seq_len, pred_len)
    if _standard_borders(series, config):
        cause = f"the standard {part} part of {series.name} is too short for {lengths}."
    elif len(series) < needed:
        cause = f"{series.name} has {len(series):,} rows, but {lengths} need {needed:,}."
        if seq_len + 3 * pred_len <= len(series):
            share = math.ceil(1000 * pred_len / len(series)) / 1000
            wider = (round(1 - 2 * share, 3), share, share)
            borders = _share_out(len(series), replace(config, split=wider))
            if all(map(len, _starts(series, borders, seq_len, pred_len))):
                cause += f" They fit with --split {','.join(map(str, wider))}."
    else:
        cause = (
            f"{lengths} need {seq_len + pred_len:,} rows in a row, and the {part} part of "
            f"{series.name} has no such stretch between its long gaps. --max-gap fills longer "
            "gaps, and --time-column none takes the rows as they come."
        )
    fitting = fitting_lengths(series, config, seq_len, pred_len)
    if fitting is None:
        return f"{cause} No lengths would fit."
    return f"{cause} --seq-len {fitting[0]} --pred-len {fitting[1]} would fit."
