"""Cells to numbers, as they are written in different countries and trades."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tsbias.data.series import Floats, Mask
from tsbias.data.table import Reading, Table, listed, quoted

NOTHING = frozenset(
    ["", "-", "--", ".", "?", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "inf", "-inf"]
)
_EXPONENT = r"(?:[eE][-+]?\d+)?"
_PLAIN = rf"^-?\d+(?:\.\d*)?{_EXPONENT}$"
# Digits under each decimal mark. Groups of two are the Indian lakh and crore.
_DIGITS = {
    mark: rf"^(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} ']\d{{2,3}})*[{group} ']\d{{3}})(?:[{point}]\d*)?"
    rf"|[{point}]\d+){_EXPONENT}$"
    for mark, point, group in (("point", ".", ","), ("comma", ",", "."))
}
_MINUS = "[\N{MINUS SIGN}\N{EN DASH}]"
_MONEY = r"[$€£¥₹ ]|EUR|USD|GBP|CHF"
_DECORATION = rf"^(?:[-+(]|{_MONEY})+|(?:[-)%]|{_MONEY})+$"
# As accountants write a negative number.
_OWED = rf"^(?:{_MONEY})*\(.*\d.*\)(?:%|{_MONEY})*$|\d-(?:%|{_MONEY})*$"
_NEGATIVE = rf"^(?:{_MONEY})*-|{_OWED}"
_NUMBER = re.compile(rf"{_DIGITS['point']}|{_DIGITS['comma']}")
_SAMPLE = 64


@dataclass
class Numbers:
    """A column read as numbers."""

    values: Floats  # NaN where there is no reading
    stray: Mask | None = None  # cells that hold something else than a number
    owed: str | None = None  # a cell whose minus sign is spelled (5) or 5-

    @cached_property
    def numeric(self) -> bool:
        """Whether this is a column of numbers, and not one of text with a number here or there."""
        return self.stray is None or bool(np.isfinite(self.values).sum() >= self.stray.sum())

    def without(self, void: Mask) -> Self:
        return replace(self, values=np.where(void, np.nan, self.values)) if void.any() else self


def looks_like_number(cell: str) -> bool:
    if _NUMBER.match(cell):
        return True
    cell = re.sub(_MINUS, "-", unicodedata.normalize("NFKC", cell))
    return bool(_NUMBER.match(re.sub(_DECORATION, "", cell)))


def read_numbers(table: Table, reading: Reading) -> dict[str, Numbers]:
    """Every column of `table` as numbers; an infinity is no reading."""
    columns = {name: _split(table.cells[name]) for name in table.names}
    texts = {name: text for name, (_, text) in columns.items() if text is not None}
    words = {name for name, text in texts.items() if _is_all_words(text, reading.config.missing)}
    texts = {name: text for name, text in texts.items() if name not in words}
    marks = _decimal_marks(texts, table, reading)
    numbers = {}
    for name, (typed, text) in columns.items():
        column = Numbers(typed)
        if name in words:
            column = Numbers(np.full(len(text), np.nan), np.ones(len(text), bool))
        elif text is not None:
            column = _parse(text, marks[name], reading.config.missing)
            if len(typed):
                column.values = np.where(np.isnan(typed), column.values, typed)
        if text is not None and column.stray is not None:
            _refuse_garbled(name, pc.filter(text, column.stray), reading)
        numbers[name] = column.without(np.isinf(column.values))
    if owed := {name: c.owed for name, c in numbers.items() if c.owed and c.numeric}:
        example = quoted(next(iter(owed.values())))
        reading.notes.append(f"Read cells such as {example} as negative, in {listed(owed)}.")
    return numbers


def _refuse_garbled(name: str, strays: Any, reading: Reading) -> None:
    """A byte that is no text may be a currency, a space between digits, or a minus sign."""
    strays = pc.filter(strays, pc.match_substring(strays, "\ufffd"))
    garbled = pc.filter(strays, _matches(strays, r"^\PL*\d\PL*$"))
    if len(garbled) > 1:
        raise reading.error(
            f"numbers such as {quoted(garbled[0].as_py())} in column {quoted(name)} hold bytes "
            f"that are not {reading.config.encoding} text. Give --encoding: cp1252 for a file "
            "from Excel on Windows"
        )


def without_markers(numbers: dict[str, Numbers], reading: Reading) -> dict[str, Numbers]:
    """`numbers` less the values declared missing, also as float32 rounds them."""
    markers = _parse(pa.array(reading.config.missing, pa.string()), "point", ()).values
    with np.errstate(over="ignore"):
        markers = np.r_[markers, markers.astype(np.float32)]
    return {name: each.without(np.isin(each.values, markers)) for name, each in numbers.items()}


def _split(cells: "pd.Series[Any]") -> tuple[Floats, Any]:
    """The cells that are numbers already (empty if none are), and those that are text."""
    if cells.dtype.kind in "biuf":
        return cells.to_numpy(np.float64, na_value=np.nan), None
    if cells.dtype != object and pd.api.types.is_string_dtype(cells.dtype):
        return np.empty(0), pa.array(cells)
    if cells.dtype.kind in "mM":
        return np.empty(0), pa.repeat("time", len(cells))
    cells = cells.astype(object)
    typed = cells.map(lambda cell: isinstance(cell, int | float | np.integer | np.floating))
    numbers = cells.where(typed).to_numpy(np.float64)
    return numbers, pa.array(
        cells.mask(typed).map(str, na_action="ignore"), pa.string(), from_pandas=True
    )


def _is_all_words(text: Any, markers: tuple[str, ...]) -> bool:
    """Whether a sample shows dates or labels only, which spares reading each as a number."""
    rows = np.random.default_rng(0).integers(len(text), size=_SAMPLE).tolist()
    cells = (str(text[row].as_py()).strip(' "').lower() for row in rows)
    known = {*NOTHING, "true", "false", *map(str.lower, markers)}
    return len(text) > 10 * _SAMPLE and not any(c in known or looks_like_number(c) for c in cells)


def _matches(text: Any, pattern: str) -> Mask:
    return np.asarray(pc.match_substring_regex(text, pattern).fill_null(False), bool)


def _cast(text: Any) -> Floats:
    return np.asarray(text.cast(pa.float64()).to_numpy(zero_copy_only=False))


def _tidy(text: Any) -> Any:
    text = pc.replace_substring_regex(pc.utf8_normalize(text, "NFKC"), _MINUS, "-")
    return pc.utf8_trim(text, ' \t"')


def _undecorated(text: Any) -> Any:
    return pc.replace_substring_regex(text, _DECORATION, "")


def _parse(text: Any, mark: str, markers: tuple[str, ...]) -> Numbers:
    plain = text
    if mark == "comma":
        plain = pc.replace_substring(pc.replace_substring(text, ".", "_"), ",", ".")
    with suppress(pa.ArrowInvalid):
        _cast(plain[:_SAMPLE])  # a column of text fails here, and soon
        return Numbers(_cast(plain))
    plain = pc.ascii_trim_whitespace(plain)
    values, stray = np.full(len(text), np.nan), np.zeros(len(text), bool)
    simple = _matches(plain, _PLAIN)
    values[simple] = _cast(pc.filter(plain, simple))
    rest = pc.filter(text, ~simple).fill_null("")
    words = pc.unique(rest)
    at = np.asarray(pc.index_in(rest, words))
    numbers, nothing = _parse_words(_tidy(words), mark, markers)
    values[~simple], stray[~simple] = numbers[at], (np.isnan(numbers) & ~nothing)[at]
    owed = pc.filter(words, _matches(words, _OWED) & (numbers < 0))
    return Numbers(values, stray, owed[0].as_py() if len(owed) else None)


def _parse_words(words: Any, mark: str, markers: tuple[str, ...]) -> tuple[Floats, Mask]:
    """Numbers with signs, groups or a currency around them, and which words mean no reading."""
    values, digits = np.full(len(words), np.nan), _undecorated(words)
    valid = _matches(digits, _DIGITS[mark])
    groups = "[, ']" if mark == "point" else "[. ']"
    digits = pc.replace_substring_regex(pc.filter(digits, valid), groups, "")
    values[valid] = _cast(pc.replace_substring(digits, ",", "."))
    values[_matches(words, _NEGATIVE)] *= -1
    lower = pc.utf8_lower(words)
    values[_matches(lower, "^true$")], values[_matches(lower, "^false$")] = 1, 0
    blanks = pa.array([*NOTHING, *map(str.lower, markers)], lower.type)
    nothing = np.asarray(pc.is_in(lower, blanks), bool)
    values[nothing] = np.nan
    return values, nothing


def _own_mark(text: Any) -> tuple[str | None, str | None]:
    """The decimal mark that a column proves, and else a cell that reads differently under each."""
    with suppress(pa.ArrowInvalid):
        text[:_SAMPLE].cast(pa.int64())
        text.cast(pa.int64())
        return None, None
    for cells in (text[:_SAMPLE], text):
        digits = _undecorated(_tidy(pc.filter(cells, _matches(cells, "[.,]"))))
        point, comma = _matches(digits, _DIGITS["point"]), _matches(digits, _DIGITS["comma"])
        lead = int(point.sum()) - int(comma.sum())
        # A few slips of the finger prove nothing against a column of 1,234.
        if abs(lead) > (min(2, (point & comma).sum() / 10) if cells is text else 2):
            return "point" if lead > 0 else "comma", None
    either = pc.filter(digits, point & comma)
    return None, either[0].as_py() if len(either) else None


def _may_group(text: Any, table: Table) -> bool:
    """Whether the point in 1.234 may well mark thousands: by the delimiter, or beside a 987."""
    whole = table.delimiter == "\t" and bool(_matches(text, r"^\s*-?\d+\s*$").any())
    return whole or table.delimiter == ";"


def _decimal_marks(texts: dict[str, Any], table: Table, reading: Reading) -> dict[str, str]:
    """Each column's decimal mark: as given, or by its own numbers, or by the other columns'."""
    if reading.config.decimal:
        return dict.fromkeys(texts, reading.config.decimal)
    found = {name: _own_mark(text) for name, text in texts.items()}
    proven = {mark for mark, _ in found.values() if mark}
    common = proven.pop() if len(proven) == 1 else reading.recall("decimal")
    for name, (_, either) in found.items():
        if either and not common and ("," in either or _may_group(texts[name], table)):
            raise reading.error(
                f"{quoted(either)} in column {quoted(name)} may have three decimals or be in "
                "thousands; give --decimal point or --decimal comma"
            )
    reading.dialect["decimal"] = common
    return {name: mark or common or "point" for name, (mark, _) in found.items()}
