"""Delimited text to a table of cells."""

import csv
import re
from collections.abc import Iterable
from itertools import islice
from statistics import mode
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from tsbias.data.layout import REMARK, SAMPLE_ROWS, filled, find_table, grid_of, is_value
from tsbias.data.table import Reading, Table
from tsbias.text import counted

_SAMPLE_BYTES = 100_000
_DELIMITERS = "\t;|,"
_UNSPLIT = "\x1f"  # a delimiter that a file of one column does not hold
_TEXT = pd.ArrowDtype(pa.string())


def read_delimited(text: bytearray, reading: Reading) -> Table:
    reading.row_word = "line"
    lines = _sample(text)
    if not any(map(str.strip, lines)):
        raise reading.error("the file is empty")
    delimiter = _find_delimiter(lines, reading)
    width = _width(_split(lines, delimiter))
    reading.check_size(text.count(b"\n"), width)
    grid, widths = _parse(text, delimiter, width, reading)
    table, header = find_table(grid, reading)
    _check_widths(grid, table, widths, width, widths.get(header or 0, width), reading)
    table.delimiter = delimiter
    return table


def _sample(text: bytearray) -> list[str]:
    lines, size = list[str](), 0
    for line in islice(re.finditer(rb".+", text), SAMPLE_ROWS):
        size += len(line[0])
        if size > _SAMPLE_BYTES and len(lines) > 20:
            break
        lines.append(line[0].decode())
    return lines


def _split(lines: Iterable[str], delimiter: str) -> list[list[str]]:
    lines = (line.removeprefix(REMARK).rstrip(" ") for line in lines)
    try:
        return [
            next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in lines
        ]
    except csv.Error as error:
        raise ValueError(error) from error


def _width(rows: list[list[str]]) -> int:
    """The usual number of fields in a row of data."""
    return mode([len(row) for row in rows if any(map(is_value, row))] or map(len, rows))


def _find_delimiter(lines: list[str], reading: Reading) -> str:
    """The delimiter that cuts the lines into the most numbers and dates."""
    lines = [line for line in lines if line.strip()]
    present = [mark for mark in _DELIMITERS if any(mark in line for line in lines)]
    rows = {mark: _split(lines, mark) for mark in present}
    scores = {
        mark: sum(is_value(cell) for row in rows[mark] for cell in row)
        for mark in present
        if _width(rows[mark]) > 1
    }
    if not scores:
        return " " if _width(_split(lines, " ")) > 1 else _UNSPLIT
    delimiter = max(scores, key=lambda mark: scores[mark])
    return _UNSPLIT if delimiter == "," and _has_decimal_commas(lines, reading) else delimiter


def _has_decimal_commas(lines: list[str], reading: Reading) -> bool:
    """Whether lines such as 12,5 are one column and not two."""
    if not all(re.fullmatch(r"-?\d+,\d+", line) for line in lines if "," in line):
        return False
    if decimal := reading.config.decimal or reading.recall("decimal"):
        return bool(decimal == "comma")
    if "," in lines[0]:
        raise reading.error(
            f"{lines[0]!r} may be one number or two; give --decimal comma for one, "
            "or --decimal point for two"
        )
    return True


def _parse(
    text: bytearray, delimiter: str, width: int, reading: Reading
) -> tuple[pd.DataFrame, dict[int, int]]:
    """Every line as a row of text cells, and the field counts of those that are not `width`."""
    odd_lines: dict[int, str] = {}

    def set_aside(row: Any) -> str:
        odd_lines[row.number] = row.text
        return "skip"

    names, has_quotes = list(map(str, range(width))), b'"' in text
    if not text.endswith(b"\n"):
        text += b"\n"
    parsed = pyarrow.csv.read_csv(
        pa.BufferReader(text),
        # Only a single thread knows the numbers of the lines that it sets aside.
        pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 24, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=has_quotes, ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            check_utf8=False, column_types=dict.fromkeys(names, pa.string()), null_values=[""],
            strings_can_be_null=True, quoted_strings_can_be_null=width > 1,
        ),
    )  # fmt: skip
    count = len(parsed) + len(odd_lines)
    if has_quotes and text.count(b'"') % 2 and count < text.count(b"\n"):
        raise reading.error(f"a quote on {reading.at(count)} is never closed")
    grid = parsed.to_pandas(types_mapper=pd.ArrowDtype).set_axis(range(width), axis="columns")
    grid.index = np.delete(np.arange(1, count + 1), np.array(list(odd_lines), int) - 1)
    if width == 1:
        grid = grid.replace("", "NaN")  # "" is a missing reading, where an empty line is nothing
    rows = dict(zip(odd_lines, _split(odd_lines.values(), delimiter), strict=True))
    if rows:
        reading.check_size(count, max(map(len, rows.values())))
        grid = pd.concat([grid, grid_of(rows, reading).astype(_TEXT)]).sort_index()
    return grid, {line: len(row) for line, row in rows.items()}


def _check_widths(
    grid: pd.DataFrame,
    table: Table,
    widths: dict[int, int],
    usual: int,
    named: int,
    reading: Reading,
) -> None:
    """A field too many may have moved every number beside it, so it is refused."""
    for column in grid.columns[named:]:
        extra = table.cells.index[filled(grid[column].loc[table.cells.index])]
        if len(extra):
            raise reading.error(
                f"{reading.at(extra[0])} has {widths.get(extra[0], usual)} fields, but the table "
                f"has {named} columns. Is a name missing, or a delimiter inside a value not quoted?"
            )
    short = table.cells.index.intersection(
        [line for line, count in widths.items() if count < min(usual, named)]
    )
    if len(short):
        reading.notes.append(
            f"Took the missing last fields of {counted(len(short), 'short line')} as empty "
            f"(first: {reading.at(short[0])})."
        )
