"""Choose the columns that become channels, and point out what looks wrong in them."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from tsbias.config.fields import SettingError
from tsbias.data.dates import looks_like_date
from tsbias.data.numbers import Numbers
from tsbias.data.series import Floats, Mask
from tsbias.data.table import Reading, Table, listed, match_name, quoted
from tsbias.text import counted

MAX_VALUE = 1e100  # whose square is still a float64
_INDEX_NAME = re.compile(r"0|unnamed: 0|index|idx|id|no\.?|nr\.?|row|#", re.IGNORECASE)
_MARKER = re.compile(r"-?9{2,}(\.9+)?|-999\.25|-[1-9]00+|-?3276[78]|65535")


def usable_columns(
    table: Table, numbers: Mapping[str, Numbers], taken: Sequence[str], reading: Reading
) -> list[str]:
    """The columns of readings. The others are named, and refused where the user asked for them."""
    config = reading.config
    asked = [*config.columns, *config.target, *(reading.like or {}).get("columns", ())]
    names = [name for name in table.names if name not in taken]
    if 2 * sum(map(looks_like_date, names)) > max(4, len(names)):
        raise reading.error("time runs along its header; transpose it, so that a row is a time")
    asked = [name for name in (match_name(name, table.names) for name in asked) if name]
    usable, unfit = list[str](), defaultdict[str, list[str]](list)
    for name in names:
        flaw = _flaw(name, numbers[name], counters=name not in asked and not reading.like)
        if flaw and name in asked:
            raise reading.error(f"the column {quoted(name)} is {flaw}, so it cannot be a channel")
        (unfit[flaw] if flaw else usable).append(name)
    if not usable and "a row counter" in unfit:
        usable = unfit.pop("a row counter")
    if not usable:
        first = listed(table.cells.iloc[0].dropna())
        raise reading.error(f"has no column of numbers among {listed(table.names)}: {first}")
    if both := [name for name in asked if name in taken]:
        raise reading.error(f"{listed(both)} tells the time or the series, so it is no channel")
    reading.notes += [f"Left out as {flaw}: {listed(names)}." for flaw, names in unfit.items()]
    return usable


def select(
    channels: Mapping[str, Sequence[str]], table: Table, reading: Reading
) -> tuple[list[str], list[str]]:
    """The channels to read, and those to forecast (none for all).

    `channels` gives each one's other names: in a long table, its series and its column.
    """
    if reading.like:
        return _as_before(list(channels), table, reading), []
    groups = {name: [name] for name in channels}
    for name, aliases in channels.items():
        for alias in aliases:
            if alias and alias not in channels:
                groups.setdefault(alias, []).append(name)

    def expand(setting: str, wanted: Sequence[str]) -> list[str]:
        if (whole := ",".join(wanted)) in groups or (whole := ", ".join(wanted)) in groups:
            wanted = [whole]  # one name with a comma in it
        names = [name for item in wanted for name in groups[reading.find(setting, item, groups)]]
        if len(set(names)) < len(names):
            raise SettingError(setting, "names a column twice")
        return names

    targets = expand("target", reading.config.target)
    columns = expand("columns", reading.config.columns) or list(channels)
    return list(dict.fromkeys(columns + targets)), targets


def note_strays(table: Table, numbers: Mapping[str, Numbers], rows: Mask, reading: Reading) -> None:
    strays = {
        name: np.flatnonzero(column.stray & rows)
        for name, column in numbers.items()
        if column.stray is not None and (column.stray & rows).any()
    }
    if strays:
        name, at = next(iter(strays.items()))
        count = counted(sum(map(len, strays.values())), "cell")
        first = f"{quoted(table.cells[name].iloc[at[0]])} on {reading.at(table.cells.index[at[0]])}"
        reading.notes.append(
            f"Found no number in {count} of {listed(strays)} (first: {first}); taken as missing."
        )


def note_oddities(columns: Mapping[str, Floats], reading: Reading, advice: str) -> None:
    """Point out constant columns, and extremes that look like a marker for no reading."""
    constant, markers = [], defaultdict[float, dict[str, int]](dict)
    for name, values in columns.items():
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        if max(-low, high) > MAX_VALUE:
            raise reading.error(
                f"{quoted(name)} holds {max(low, high, key=abs):.17g}, over the limit of "
                f"{MAX_VALUE:g}; if that stands for no reading, give it with --missing"
            )
        if low == high:
            constant.append(name)
            continue
        for extreme in (low, high):
            if _MARKER.fullmatch(f"{extreme:.10g}"):
                rest = values[np.isfinite(values) & (values != extreme)]
                if np.abs(rest - extreme).min() > np.ptp(rest) / 2:
                    markers[extreme][name] = int((values == extreme).sum())
    if constant and not reading.config.amounts:
        reading.notes.append(f"Constant throughout: {listed(constant)}.")
    for marker, counts in markers.items():
        text, cells = f"{marker:.10g}", counted(sum(counts.values()), "cell")
        reading.notes.append(
            f"{text} looks like a marker for no reading, in {cells} of {listed(counts)}; "
            f"{advice.format(text)}."
        )


def _flaw(name: str, column: Numbers, counters: bool) -> str | None:
    if not column.numeric:
        return "not numeric"
    known = column.values[np.isfinite(column.values)]
    if not len(known):
        return "empty"
    if counters and len(known) > 2 and not (known[:100] % 1).any():
        moves = np.diff(known)
        if max(np.mean(moves == 1), np.mean(moves == -1)) > 0.99:
            return "a row counter"
        if _INDEX_NAME.fullmatch(name) and np.mean(np.diff(np.sort(known)) == 1) > 0.8:
            return "a row counter"
    return None


def _as_before(names: list[str], table: Table, reading: Reading) -> list[str]:
    """The channels that stand for an earlier reading's, in its order."""
    wanted = reading.like["columns"] if reading.like else []
    if not table.named and len(names) == len(wanted):
        return names
    found = [match_name(name, names) for name in wanted]
    if missing := [name for name, match in zip(wanted, found, strict=True) if match is None]:
        raise reading.error(f"the model needs {listed(missing)}, but it has {listed(names)}")
    return [name for name in found if name is not None]
