"""Line charts and heat maps made of characters, for printed output."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from tsbias.spectrum.moments import Array

_AXIS = 9  # columns for the labels on the left
_MAX_WIDTH = 100
_DOTS = np.array([[1, 8], [2, 16], [4, 32], [64, 128]])  # the bits of a Braille cell
_STYLES = ("cyan", "dark_orange", "magenta", "green")
_SHADES = "·░▒▓█"


@dataclass(frozen=True, eq=False)
class LineChart:
    title: str
    lines: dict[str, tuple[Array, Array]]  # x and y, by name
    ticks: dict[float, str] | None = None  # by default, five whole numbers
    log_x: bool = False
    log_y: bool = False
    height: int = 8

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        lines = [self._points(x, y) for x, y in self.lines.values()]
        points = np.concatenate(lines, 1)
        if points.shape[1] < 2 or not np.ptp(points[0]):
            return
        low, high = points.min(1), points.max(1)
        if self.log_y:
            low[1] = max(low[1], high[1] - 6)
        width = _plot_width(options)
        bits = np.zeros((self.height, width), int)
        styles = np.full(bits.shape, "", object)
        for line, style in zip(lines, _STYLES, strict=False):
            rows, columns = _trace(line, low, high, 4 * self.height, 2 * width)
            np.bitwise_or.at(bits, (rows // 4, columns // 2), _DOTS[rows % 4, columns % 2])
            styles[rows // 4, columns // 2] = style

        legend = zip(self.lines if len(lines) > 1 else (), _STYLES, strict=False)
        yield Text.assemble("\n", (self.title, "bold"), *((f"  ━ {n}", s) for n, s in legend))
        ends = {self.height - 1: low[1], 0: high[1]}
        for row in range(self.height):
            label = f"{10 ** ends[row] if self.log_y else ends[row]:.3g}" if row in ends else ""
            cells = zip(bits[row], styles[row], strict=True)
            yield _row(label, [(chr(0x2800 + bit) if bit else " ", style) for bit, style in cells])
        ticks = self.ticks or _whole_ticks(low[0], high[0])
        places = {np.log10(x) if self.log_x else x: label for x, label in ticks.items()}
        yield _x_axis(places, low[0], high[0], width)

    def _points(self, x: Array, y: Array) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            points = np.array([np.log10(x) if self.log_x else x, np.log10(y) if self.log_y else y])
        return np.asarray(points[:, np.isfinite(points).all(0)], float)


def _trace(line: Array, low: Array, high: Array, height: int, width: int) -> tuple[Array, Array]:
    """The rows and columns of the dots along a line."""
    if not line.size:
        return np.zeros(0, int), np.zeros(0, int)
    x, y = np.clip((line - low[:, None]) / np.where(high > low, high - low, 1)[:, None], 0, 1)
    fine = np.union1d(np.linspace(x[0], x[-1], 8 * width), x)
    rows = (1 - np.interp(fine, x, y)) * (height - 1)
    return np.rint(rows).astype(int), np.rint(fine * (width - 1)).astype(int)


@dataclass(frozen=True, eq=False)
class HeatMap:
    """Relative errors [rows, probes], in shades that need no colour."""

    title: str
    labels: Sequence[str]
    steps: Sequence[int]
    errors: Array

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        indent = max(map(len, self.labels)) + 1
        width = _plot_width(options, indent)
        times = np.linspace(self.steps[0], self.steps[-1], width)
        probes = np.abs(np.subtract.outer(times, self.steps)).argmin(1)
        key = "  ".join(
            f"{s} {k}" for s, k in zip(_SHADES, ("<¼", "<½", "<¾", "<1", "≥1"), strict=True)
        )
        yield Text.assemble("\n", (self.title, "bold"), (f"  {key}", "dim"))
        for label, errors in zip(self.labels, self.errors[:, probes], strict=True):
            cells = [" " if np.isnan(e) else _SHADES[int(min(e, 1) * 4)] for e in errors]
            yield _row(label, [("".join(cells), "dark_orange")], indent)
        first, last = self.steps[0], self.steps[-1]
        yield _x_axis(_whole_ticks(first, last), first, last, width, indent)


def _plot_width(options: ConsoleOptions, indent: int = _AXIS) -> int:
    return max(min(options.max_width, _MAX_WIDTH) - indent - 2, 8)


def _row(label: str, cells: Sequence[tuple[str, str]], indent: int = _AXIS) -> Text:
    return Text.assemble((f"{label:>{indent}} │", "dim"), *cells, no_wrap=True)


def _whole_ticks(low: float, high: float) -> dict[float, str]:
    return {x: f"{x:,.0f}" for x in np.rint(np.linspace(low, high, 5))}


def _x_axis(
    ticks: dict[float, str], low: float, high: float, width: int, indent: int = _AXIS
) -> Text:
    line = ""
    for place, label in sorted(ticks.items()):
        centre = (place - low) / (high - low) * width
        start = int(np.clip(centre - len(label) / 2, 0, width - len(label)))
        if not line or start > len(line):
            line = line.ljust(start) + label
    return Text(" " * (indent + 2) + line, "dim", no_wrap=True)
