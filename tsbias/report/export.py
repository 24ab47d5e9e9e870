"""Writes a report to a folder: figures as PNG and PDF, tables as CSV, and one page."""

import csv
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from matplotlib import rc_context

from tsbias.errors import InputError
from tsbias.report import records, style
from tsbias.report.case import Case
from tsbias.report.figures import Drawing, case_figures
from tsbias.report.grids import training_figures
from tsbias.report.page import Picture, page
from tsbias.text import for_spreadsheet

MAX_CASES = 200

_TABLES = {
    "scores": records.scores,
    "bands": records.bands,
    "peaks": records.peaks,
    "channels": records.channels,
    "bins": records.bins,
    "horizon": records.horizon,
    "learning": records.tracks,
    "epochs": records.epochs,
}


def export(cases: Sequence[Case], folder: Path) -> Path:
    """Write the report, replacing an earlier one's files, and give the path of its page."""
    if len(cases) > MAX_CASES:
        raise InputError(f"a report holds at most {MAX_CASES} forecasters, got {len(cases)}")
    with exporting(folder):
        for name, table in _TABLES.items():
            rows = [{"name": case.name, **row} for case in cases for row in table(case)]
            if rows:
                write_csv(folder / "tables" / f"{name}.csv", rows)
        own = [
            [save_drawing(drawing, folder, _prefix(cases, index)) for drawing in case_figures(case)]
            for index, case in enumerate(cases)
        ]
        shared = [save_drawing(drawing, folder, "") for drawing in training_figures(cases)]
        path = folder / "report.html"
        path.write_text(page(cases, own, shared), "utf-8", "replace")
    return path


@contextmanager
def exporting(folder: Path) -> Iterator[None]:
    """Make a report's folders, draw in its style, and name the cause of a failed write."""
    try:
        for part in ("tables", "figures"):
            (folder / part).mkdir(parents=True, exist_ok=True)
        with rc_context(style.RC), warnings.catch_warnings():
            # A name in a script that the font lacks is still whole in the tables and on the page.
            warnings.filterwarnings("ignore", "Glyph .* missing")
            yield
    except OSError as error:
        raise InputError(f"cannot write the report in {folder}: {error.strerror}") from error


def _prefix(cases: Sequence[Case], index: int) -> str:
    words = re.findall(r"\w+", cases[index].name[-60:])
    return "-".join([str(index + 1), *words, ""]) if len(cases) > 1 else ""


def save_drawing(drawing: Drawing, folder: Path, prefix: str) -> Picture:
    figure, png = drawing.figure, folder / "figures" / f"{prefix}{drawing.name}.png"
    figure.savefig(png)
    figure.set_layout_engine(None)  # laying out is most of the cost, and is done
    figure.savefig(png.with_suffix(".pdf"))
    return Picture(drawing.caption, png.read_bytes(), figure.get_figwidth())


def write_csv(path: Path, rows: Sequence[records.Record]) -> None:
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
        writer.writeheader()
        writer.writerows({key: _cell(value) for key, value in row.items()} for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, str):
        return for_spreadsheet(value)
    return "" if isinstance(value, float) and math.isnan(value) else value
