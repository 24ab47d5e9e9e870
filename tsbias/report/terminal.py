"""A diagnosis for the terminal, as rich renderables."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from tsbias.report import tables
from tsbias.report.case import Case
from tsbias.report.charts import HeatMap, LineChart
from tsbias.spectrum import Diagnosis, History, Moments, Status
from tsbias.spectrum.periods import round_periods
from tsbias.text import printable

_STATUS_STYLES: dict[str, str] = {
    Status.LEARNT: "green",
    Status.OVER_SMOOTHED: "yellow",
    Status.INVENTING: "red",
    Status.EARLY: "magenta",
    Status.LATE: "magenta",
    Status.TOO_LITTLE: "dim",
    Status.UNSURE: "dim",
}


def render(
    diagnosis: Diagnosis,
    references: Mapping[str, Diagnosis] | None = None,
    history: History | None = None,
) -> RenderableType:
    """The verdict, the tables and the charts of one diagnosis."""
    return render_cases([Case("", diagnosis, references or {}, history)])


def render_cases(cases: Sequence[Case]) -> RenderableType:
    parts: list[RenderableType] = []
    for case in cases:
        parts += [*_case(case), Text()]
    if len(cases) > 1:
        parts += [render_table(tables.comparison(cases)), Text()]
    return Group(*parts, Text(tables.KEY, "dim"))


def _case(case: Case) -> Iterator[RenderableType]:
    name = f"{printable(case.name)}  " if case.name else ""
    yield Text.assemble((name, "bold"), (printable(tables.headline(case)), "dim"), "\n")
    sentences = Table.grid(padding=(0, 1))
    for sentence in case.verdict:
        sentences.add_row(Text("•", "cyan"), Text(sentence))
    yield sentences
    for table in tables.case_tables(case):
        yield Text()
        yield render_table(table)
    yield from _charts(case)


def render_table(source: tables.Table) -> RenderableType:
    table = Table(
        box=box.SIMPLE_HEAD, show_edge=False, padding=0, header_style="dim", border_style="dim"
    )
    for header in source.headers:
        words = source.holds_words(header)
        table.add_column(header, justify="left" if words else "right", overflow="fold")
    for row in source.rows:
        cells = [Text(printable(cell)) for cell in row]
        if source.headers[-1] == "Verdict":
            cells[-1].stylize(_STATUS_STYLES.get(row[-1], ""))
        table.add_row(*cells)
    return Group(Text(source.title, "bold"), table)


def _charts(case: Case) -> Iterator[RenderableType]:
    diagnosis, history = case.diagnosis, case.history
    frequency, tapered = diagnosis.frequency[1:], diagnosis.tapered
    periods = round_periods(diagnosis.sums.horizon, diagnosis.step_seconds)
    yield LineChart(
        "Energy by period",
        {"truth": (frequency, tapered.truth[1:]), "forecast": (frequency, tapered.forecast[1:])},
        {1 / period: diagnosis.label(period) for period in periods},
        log_x=True,
        log_y=True,
    )
    ahead = np.arange(1, len(diagnosis.step_error) + 1)
    yield LineChart("MSE by steps ahead", {"MSE": (ahead, diagnosis.step_error)}, height=4)
    if history is None or len(history.steps) < 2:
        return
    steps, heat = np.array(history.steps), history.heat
    if tracks := history.tracks:
        ratios = {track.label: (steps, track.energy_ratio) for track in tracks}
        yield LineChart("Energy ratio by training step", ratios)
    if bands := [band for band in diagnosis.bands if band.judged]:
        sums = np.stack([heat.values[..., band.bins].sum(-1) for band in bands], -1)
        errors = Moments(sums, heat.floor).relative_error.T
        labels = [band.label for band in bands]
        yield HeatMap("Relative error by training step", labels, history.steps, errors)
    if case.run and case.run.epochs:
        ends = np.array([[e.step, e.train_mse, e.val_mse] for e in case.run.epochs]).T
        curves = {"training": (ends[0], ends[1]), "validation": (ends[0], ends[2])}
        yield LineChart("MSE by training step", curves, height=5)
