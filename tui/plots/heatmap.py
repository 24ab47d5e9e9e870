"""A heat map on a frame, two pixels to a cell."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from rich.text import Text

from tsbias.tui.plots.axes import Axis, Floats, Span
from tsbias.tui.plots.frame import Frame
from tsbias.tui.themes import Palette

_LEVELS = 6  # on each side of the middle
_SHADES = "-----===+++++"  # without colour: below the middle, near it, and above it


@dataclass(frozen=True)
class Field:
    x: Floats  # ascending
    y: Floats
    # From the edges of the rows, as indices into `y`, to values [x, rows] between -1 and 1.
    pool: Callable[[NDArray[np.intp]], Floats]
    scale: tuple[str, str]  # what -1 and 1 stand for


class HeatMap(Frame):
    field: Field

    def show(self, field: Field, x: Axis, y: Axis, *, detail: str = "") -> None:
        self.field, self.x_axis, self.y_axis = field, x, y
        self.detail, self.placeholder = detail, ""
        self.redraw()

    def x_span(self) -> Span:
        return self.x_axis.span([self.field.x])

    def y_span(self, x_span: Span) -> Span:
        return self.y_axis.span([self.y_axis.place(self.field.y)])

    def legend(self, palette: Palette, terse: bool) -> list[Text]:
        low, high = self.field.scale
        colours = _ramp(palette)
        keys = [
            (_SHADES[level], "") if self.app.no_color else ("▆", colours[level])
            for level in range(0, 2 * _LEVELS + 1, _LEVELS if terse else 2)
        ]
        return [Text.assemble(low, " ", *keys, " ", high)]

    def paint(self, palette: Palette) -> None:
        colours = _ramp(palette)
        levels = self._levels(self.rows if self.app.no_color else 2 * self.rows)
        if self.app.no_color:
            levels = [row for row in levels for _ in range(2)]
        for row, (uppers, lowers) in enumerate(zip(levels[::2], levels[1::2], strict=True), 1):
            for column, (upper, lower) in enumerate(zip(uppers, lowers, strict=True), 1):
                if upper < 0 and lower < 0:
                    continue
                if self.app.no_color:
                    char, style = _SHADES[upper], palette.ink
                elif upper < 0:
                    char, style = "▄", colours[lower]
                elif lower < 0:
                    char, style = "▀", colours[upper]
                else:
                    char, style = "▀", f"{colours[upper]} on {colours[lower]}"
                self.canvas.set_pixel(column, row, char, style)

    def _levels(self, rows: int) -> list[list[int]]:
        """The colour of each pixel, from the top; -1 where there is no value."""
        x, y = self.across(self.field.x), self.up(self.field.y)
        bottoms = np.arange(rows) / rows
        edges = np.minimum(np.searchsorted(y, bottoms), _nearest(y, bottoms + 0.5 / rows))
        across = (np.arange(self.columns) + 0.5) / self.columns
        values = self.field.pool(edges)[_nearest(x, across)]
        values[across > max(x[-1], across[0])] = np.nan
        levels = np.rint((values.clip(-1, 1) + 1) * _LEVELS)
        pixels: list[list[int]] = np.nan_to_num(levels, nan=-1).astype(int).T[::-1].tolist()
        return pixels


def _nearest(positions: Floats, wanted: Floats) -> NDArray[np.intp]:
    return np.searchsorted((positions[1:] + positions[:-1]) / 2, wanted)


def _ramp(palette: Palette) -> list[str]:
    """From blue through grey to orange."""
    return [
        palette.mixed(palette.area, palette.line(int(level > 0)), abs(level) / _LEVELS)
        for level in range(-_LEVELS, _LEVELS + 1)
    ]
