"""Curves on a frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from rich.text import Text
from textual_plot import HiResMode

from tsbias.tui.plots.axes import Axis, Floats, Span, strokes
from tsbias.tui.plots.frame import Frame
from tsbias.tui.themes import MARKERS, Palette

_EIGHTHS = " ▁▂▃▄▅▆▇█"
_KEYS = {"area": "▆", "dots": "◆"}
_MARKER_SPACING = 7


@dataclass(frozen=True)
class Curve:
    x: ArrayLike  # ascending
    y: ArrayLike
    label: str = ""
    slot: int | None = None  # which colour and marker; None is the grey of the truth
    kind: Literal["line", "area", "dots"] = "line"


class Plot(Frame):
    """Lines and areas, with dotted guides across (`levels`) and upright (`marks`)."""

    curves: Sequence[Curve] = ()
    levels: Sequence[float] = ()
    marks: Sequence[tuple[float, str]] = ()

    def show(
        self,
        curves: Sequence[Curve],
        x: Axis,
        y: Axis,
        *,
        levels: Sequence[float] = (),
        marks: Sequence[tuple[float, str]] = (),
        detail: str = "",
    ) -> None:
        if (x.log, y.log) != (self.x_axis.log, self.y_axis.log):
            self.zoomed = False
        self.curves, self.x_axis, self.y_axis = curves, x, y
        self.levels, self.marks, self.detail, self.placeholder = levels, marks, detail, ""
        self.redraw()

    def x_span(self) -> Span:
        return self.x_axis.span(self.x_axis.place(curve.x) for curve in self.curves)

    def y_span(self, x_span: Span) -> Span:
        in_view = []
        for curve in self.curves:
            x = self.x_axis.place(curve.x)
            in_view.append(self.y_axis.place(curve.y)[(x >= x_span[0]) & (x <= x_span[1])])
        return self.y_axis.span(in_view, pad=0.04)

    def legend(self, palette: Palette, terse: bool) -> list[Text]:
        entries = []
        for curve in (curve for curve in self.curves if curve.label):
            key = _KEYS.get(curve.kind) or self._marker(curve) or "━"
            colour = _colour(curve, palette)
            if terse and not self.app.no_color:
                tint = palette.muted if curve.slot is None else colour
                entries.append(Text.assemble((curve.label.replace(" ", ""), tint)))
            else:
                entries.append(Text.assemble((key, colour), "" if terse else " ", curve.label))
        return entries

    def draw(self, palette: Palette) -> None:
        for curve in self.curves:
            if curve.kind == "area":
                continue
            colour = _colour(curve, palette)
            for x, y in strokes(self.across(curve.x), self.up(curve.y), 2 * self.columns):
                if curve.kind == "dots" or len(x) == 1:
                    inside = (x >= 0) & (x <= 1)
                    self.scatter(x[inside], y[inside], _KEYS.get(curve.kind, "•"), colour)
                else:
                    self.plot(x, y, colour, HiResMode.BRAILLE)

    def paint(self, palette: Palette) -> None:
        for curve in self.curves:
            self._mark(curve, palette)
        for curve in self.curves:
            if curve.kind == "area":
                self._fill(curve, palette)
        for level in self.y_axis.place(self.levels):
            low, high = self.view[1]
            if low <= level <= high:
                row = self.cell(0, (level - low) / (high - low))[1]
                self._guide([(x, row) for x in range(1, self.columns + 1)], "╌", palette.faint)
        for value, label in self.marks:
            if 0 <= (across := float(self.across(value))) <= 1:
                column = self.cell(across, 0)[0]
                self._guide([(column, y) for y in range(1, self.rows + 1)], "╎", palette.faint)
                self._tag(column, label, palette.muted)

    def _marker(self, curve: Curve) -> str:
        if curve.kind != "line" or curve.slot is None or not self.app.no_color:
            return ""
        return MARKERS[curve.slot % len(MARKERS)]

    def _mark(self, curve: Curve, palette: Palette) -> None:
        if not (marker := self._marker(curve)):
            return
        # Staggered, so that lines which coincide still show both markers.
        columns = np.arange(2 * (curve.slot or 0) % _MARKER_SPACING, self.columns, _MARKER_SPACING)
        across = (columns + 0.5) / self.columns
        for x, up in zip(across, self._heights(curve, across), strict=True):
            if np.isfinite(up):
                self.canvas.set_pixel(*self.cell(x, up), marker, _colour(curve, palette))

    def _heights(self, curve: Curve, across: Floats) -> Floats:
        x = self.across(curve.x)
        if not x.size:
            return np.full(np.shape(across), np.nan)
        return np.asarray(np.interp(across, x, self.up(curve.y), left=np.nan, right=np.nan))

    def _fill(self, curve: Curve, palette: Palette) -> None:
        heights = self._heights(curve, (np.arange(self.columns) + 0.5) / self.columns)
        x = self.across(curve.x)
        inside = (x >= 0) & (x <= 1)
        columns = (x[inside] * self.columns).astype(int).clip(max=self.columns - 1)
        np.fmax.at(heights, columns, self.up(curve.y)[inside])
        for column, height in enumerate(np.nan_to_num(heights) * self.rows * 8, start=1):
            for row, eighths in enumerate(range(round(height), 0, -8)):
                char, style = self.canvas.get_pixel(column, self.rows - row)
                # A filled cell is coloured behind its character too, so that no gaps show.
                filled = eighths >= (8 if char == " " else 4)
                if char == " ":
                    char, style = _EIGHTHS[min(eighths, 8)], palette.area
                if filled:
                    style = f"{style} on {palette.area}"
                self.canvas.set_pixel(column, self.rows - row, char, style)

    def _guide(self, cells: list[tuple[int, int]], char: str, style: str) -> None:
        for x, y in cells:
            if self.canvas.get_pixel(x, y)[0] == " ":
                self.canvas.set_pixel(x, y, char, style)

    def _tag(self, column: int, label: str, style: str) -> None:
        """Write `label` beside a mark, as high as there is room for it."""
        for row in range(1, self.rows + 1):
            for start in (column + 1, column - len(label)):
                cells = range(start, start + len(label))
                inside = start >= 1 and cells.stop <= self.columns + 1
                if inside and all(self.canvas.get_pixel(x, row)[0] == " " for x in cells):
                    self.write(start, row, Text.assemble((label.replace(" ", "\xa0"), style)))
                    return


def _colour(curve: Curve, palette: Palette) -> str:
    if curve.slot is not None:
        return palette.line(curve.slot)
    return palette.faint if curve.kind == "area" else palette.muted
