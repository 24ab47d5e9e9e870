"""The tables that the terminal and the page both show, as text."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from tsbias.report import records
from tsbias.report.case import Case
from tsbias.report.records import Record
from tsbias.spectrum import Moments, Status
from tsbias.text import counted

_SHOWN_CHANNELS = 10
_BLANK = "–"

Cell = Callable[[Record], str]


@dataclass(frozen=True)
class Table:
    """The first column, Verdict and those in `words` hold words; the others hold figures."""

    title: str
    headers: list[str]
    rows: list[list[str]]
    words: Collection[str] = ()

    def holds_words(self, header: str) -> bool:
        return header in (self.headers[0], "Verdict", *self.words)


def headline(case: Case) -> str:
    sums = case.diagnosis.sums
    parts = [
        case.about,
        counted(sums.windows, "window"),
        f"horizon {sums.horizon}",
        counted(sums.channels, "channel"),
        f"{counted(sums.missing, 'missing value')} not scored" if sums.missing else "",
    ]
    return " · ".join(filter(None, parts))


def settings(case: Case) -> dict[str, str]:
    """A run's settings and provenance, with the modes that each Fourier block drew."""
    provenance = case.run.info.provenance if case.run and case.run.info else None
    if not (case.config and provenance):
        return {}
    used = {name: value for name, value in vars(case.config).items() if not case.config.unmet(name)}
    facts = used | vars(provenance)
    facts |= facts.pop("versions") | facts.pop("fourier_modes")
    return {name: _plain(value) for name, value in facts.items() if value not in (None, ())}


def _plain(value: object) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{name}: {_plain(item)}" for name, item in value.items())
    return ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def comparison(cases: Sequence[Case]) -> Table:
    rows = [records.scores(case)[0] | {"forecast": case.name} for case in cases]
    return _scores("Side by side", rows)


def case_tables(case: Case) -> list[Table]:
    tones = len(case.diagnosis.sums.tone_frequencies)
    tables = [
        _scores("The MSE and its three parts", records.scores(case)),
        _findings("Bands", records.bands(case), case),
        _findings("Tones" if tones else "Peaks", records.peaks(case), case),
        _channels(case),
    ]
    return [table for table in tables if table.rows]


def _scores(title: str, rows: Sequence[Record]) -> Table:
    # Errors share the decimals that give the first MSE four figures, where that is practical.
    first = rows[0]["mse"]
    plain = 1e-3 <= first < 1e7
    style = f",.{max(3 - math.floor(math.log10(first)), 0)}f" if plain else ".3g"
    columns = {
        "Forecast": word("forecast"),
        "MSE": _estimate("mse", style, style if plain else ".1g"),
        "Level": number("level", style),
        "Not captured": number("not_captured", style),
        "Miscalibrated": number("miscalibrated", style),
        "MAE": number("mae", ".3f" if plain and first < 1 else style),
        "Ratio": number("overall_energy_ratio", ".2f"),
    }
    return tabulate(title, rows, columns)


def _findings(title: str, rows: Sequence[Record], case: Case) -> Table:
    period = "Period" if case.diagnosis.step_seconds else "Steps"
    kept = ("label", "status", "energy_share", "error_share")
    rows = [
        {key: row[key] for key in kept} if row["status"] == Status.TOO_LITTLE else row
        for row in rows
    ]
    return tabulate(
        title, rows, {period: lambda row: row["label"].replace(" steps", ""), **_FINDINGS}
    )


def _channels(case: Case) -> Table:
    sums, title = case.diagnosis.sums, "Channels"
    errors = Moments(sums.channel_raw.sum(1)).relative_error
    shown = np.arange(len(errors) if sums.channels > 1 else 0)
    if len(errors) < sums.channels:
        title += f": the first {len(errors)} of {sums.channels:,}"
    elif len(errors) > _SHOWN_CHANNELS:
        title += f": the {_SHOWN_CHANNELS} of {sums.channels:,} with most error for their variance"
        shown = np.argsort(-errors)[:_SHOWN_CHANNELS]
    rows = [records.channel_record(case.diagnosis.channel(index)) for index in shown.tolist()]
    return tabulate(title, rows, _CHANNELS)


def tabulate(
    title: str, rows: Sequence[Record], columns: dict[str, Cell], words: Collection[str] = ()
) -> Table:
    cells = {header: [cell(row) for row in rows] for header, cell in columns.items()}
    # A column with no figure in it is left out.
    shown = {header: column for header, column in cells.items() if set(column) != {_BLANK}}
    lines = [list(row) for row in zip(*shown.values(), strict=True)]
    return Table(title, list(shown), lines, words)


def word(key: str) -> Cell:
    return lambda row: str(row.get(key, _BLANK))


def number(key: str, style: str) -> Cell:
    def cell(row: Record) -> str:
        value = row.get(key, math.nan)
        if not math.isfinite(value):
            return _BLANK
        return format(value, ".3g" if style.endswith("f") and abs(value) >= 1e7 else style)

    return cell


def _estimate(key: str, style: str, margin_style: str) -> Cell:
    def cell(row: Record) -> str:
        value, *ends = (row.get(name, math.nan) for name in (key, f"{key}_low", f"{key}_high"))
        margin = {"margin": max(abs(end - value) for end in ends)}
        text = number(key, style)(row)
        sure = math.isfinite(margin["margin"])
        return f"{text} ±{number('margin', margin_style)(margin)}" if sure else text

    return cell


_SHAPE = {
    "Ratio": number("energy_ratio", "z.2f"),
    "Amplitude": _estimate("amplitude_ratio", "z.2f", ".2f"),
    "Coherence": _estimate("coherence", "z.2f", ".2f"),
}
_LAG = {"Lag": number("lag", "+z.1f")}
_FINDINGS = {
    "Energy": number("energy_share", ".0%"),
    "Error": number("error_share", ".0%"),
    **_SHAPE,
    "Ridge": number("ridge_coherence", "z.2f"),
    **_LAG,
    "Verdict": word("status"),
}
_CHANNELS = {
    "Channel": word("channel"),
    "MSE": number("mse", ".5g"),
    "÷ Variance": number("relative_error", ".2f"),
    **_SHAPE,
    **_LAG,
}
KEY = (
    "Energy and Error are shares of the whole. Ratio is the forecast's energy over the truth's, "
    "and Amplitude its root; the MSE is least where Amplitude equals Coherence. Ridge is a linear "
    "model's coherence. Lag is in steps, and positive is late. ± is a 95% interval."
)
