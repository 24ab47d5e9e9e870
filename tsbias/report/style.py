"""The look of all figures: a paper's text width, and colours that all readers tell apart."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from tsbias.report.case import Case
from tsbias.spectrum import Diagnosis
from tsbias.spectrum.moments import Array
from tsbias.spectrum.periods import round_periods

TRUTH, FORECAST, FAINT = "#222222", "#D55E00", "#999999"
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
WIDTH, ROW_HEIGHT = 7.0, 2.1  # inches

RC: dict[Any, Any] = {
    "text.parse_math": False,  # a name with $ in it stays text
    "text.usetex": False,
    "pdf.fonttype": 42,
    "savefig.dpi": 300,
    "font.size": 7.5,
    "axes.titlesize": 8,
    "figure.titlesize": 8.5,
    "figure.labelsize": 7.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.formatter.use_mathtext": False,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.1,
    "lines.markersize": 3,
    "legend.frameon": False,
    "legend.fontsize": 7,
    "legend.handlelength": 1.4,
}


def line(index: int) -> dict[str, Any]:
    """The colour and the dashes of one line among several."""
    dashes = ("-", "--", "-.", ":")
    return {"color": PALETTE[index % len(PALETTE)], "linestyle": dashes[index % len(dashes)]}


def row(count: int, title: str, *, shared: bool) -> tuple[Figure, list[Axes]]:
    figure = Figure((WIDTH, ROW_HEIGHT + 0.2), layout="constrained")
    figure.suptitle(title)
    return figure, list(figure.subplots(1, count, sharey=shared, squeeze=False)[0])


def grid(cases: Sequence[Case]) -> tuple[Figure, list[tuple[Axes, Case]]]:
    """A panel per run: models by data sets where the runs fill such a grid, else three abreast."""
    configs = [case.config for case in cases if case.config]
    models, data = (list(dict.fromkeys(getattr(c, k) for c in configs)) for k in ("model", "data"))
    places = [models.index(c.model) * len(data) + data.index(c.data) for c in configs]
    if len(set(places)) == len(cases) == len(models) * len(data) and 1 < len(data) <= 4:
        columns = len(data)
    else:
        columns, places = 2 if len(cases) == 4 else min(len(cases), 3), list(range(len(cases)))
    figure, axes = panels(len(cases), columns)
    for place, case in zip(places, cases, strict=True):
        axes[place].set_title(shortened(case.name))
    return figure, [(axes[place], case) for place, case in zip(places, cases, strict=True)]


def panels(count: int, columns: int) -> tuple[Figure, list[Axes]]:
    rows = -(-count // columns)
    size = (WIDTH, ROW_HEIGHT * rows) if columns > 1 else (0.65 * WIDTH, 1.25 * ROW_HEIGHT)
    figure = Figure(size, layout="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def shortened(name: str, most: int = 34) -> str:
    name = " ".join(name.split())
    return name if len(name) <= most else f"{name[: most // 2]}…{name[-most // 2 + 1 :]}"


def period_axis(axes: Axes, diagnosis: Diagnosis, *, vertical: bool = False) -> None:
    """Frequency on a log scale, with ticks at round periods."""
    axis = axes.yaxis if vertical else axes.xaxis
    (axes.set_yscale if vertical else axes.set_xscale)("log")
    periods = round_periods(diagnosis.sums.horizon, diagnosis.step_seconds)
    labels = [diagnosis.label(period) for period in periods]
    if not diagnosis.step_seconds:
        labels = [label.split()[0] for label in labels]
    axis.set_ticks([1 / period for period in periods], labels)
    axis.set_minor_locator(NullLocator())
    axis.set_label_text("Period" if diagnosis.step_seconds else "Period (steps)")


def energy_axis(axes: Axes, *energies: Array) -> None:
    """A log scale that shows at most seven decades."""
    values = np.concatenate([np.ravel(energy) for energy in energies])
    values = values[np.isfinite(values) & (values > 0)]
    if len(values):
        axes.set_ylim(max(values.min(), values.max() * 1e-7) / 2, values.max() * 2)
        axes.set_yscale("log")
        plain_numbers(axes.yaxis)


def plain_numbers(axis: Axis) -> None:
    """Log ticks without math text, which is turned off."""
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}".replace("e-0", "e-")))
    axis.set_minor_locator(NullLocator())
