"""The adapter over textual-plot: a titled frame with axes, zoom and pan.

The library only ever sees coordinates between 0 and 1, plain colours and ready-made labels, so no
data can upset it.
"""

import textwrap
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from rich.cells import cell_len
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Grid
from textual.geometry import Region
from textual.strip import Strip
from textual.widgets import Static
from textual_hires_canvas import Canvas
from textual_plot import AxisFormatter, PlotWidget

from tsbias.tui.plots.axes import Axis, Floats, Span
from tsbias.tui.plots.canvas import QuickCanvas
from tsbias.tui.themes import Palette

_TICKS = {(0, 0, 2, 0): "┬", (0, 0, 0, 2): "┤"}
_ZOOM = 1.5
_DEEPEST_ZOOM = 1e-5


class _Hidden(Grid):
    BLANK = True  # its children cover it


class _Labels(AxisFormatter):
    def __init__(self, labels: dict[float, str]) -> None:
        self._labels = labels

    def get_ticks(self, min_: float, max_: float, max_ticks: int = 8) -> list[float]:
        return list(self._labels)

    def get_labels_for_ticks(self, ticks: Sequence[float]) -> list[str]:
        return [self._labels[tick] for tick in ticks]


class Frame(PlotWidget, inherit_bindings=False):
    """Base of plots and heat maps. They say what range they cover, and draw inside it."""

    ALLOW_SELECT = False
    BLANK = True
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("plus,equals_sign", f"zoom({_ZOOM})", "Zoom in", show=False),
        Binding("minus", f"zoom({1 / _ZOOM})", "Zoom out", show=False),
        Binding("shift+left", "pan(-0.2)", "Pan left", show=False),
        Binding("shift+right", "pan(0.2)", "Pan right", show=False),
        Binding("0", "unzoom", "Undo the zoom", show=False),
    ]

    def __init__(self, heading: str, *, id: str | None = None) -> None:
        super().__init__(id=id, allow_pan_and_zoom=False)
        self.heading = heading
        self.subject = ""  # follows the heading
        self.detail = ""  # follows that, where there is room
        self.placeholder = " "  # shown in place of the axes while there is nothing to draw
        self.x_axis, self.y_axis = Axis(), Axis()
        self.view: tuple[Span, Span] = ((0.0, 1.0), (0.0, 1.0))
        self.zoomed = False
        self.columns = self.rows = 1  # inside the frame
        self.canvas = QuickCanvas("plot")

    def x_span(self) -> Span:
        raise NotImplementedError

    def y_span(self, x_span: Span) -> Span:
        raise NotImplementedError

    def legend(self, palette: Palette, terse: bool) -> list[Text]:
        raise NotImplementedError

    def draw(self, palette: Palette) -> None:
        """Hand curves to the library."""

    def paint(self, palette: Palette) -> None:
        """Write on the canvas, over the library's curves."""

    def compose(self) -> ComposeResult:
        with _Hidden():
            yield QuickCanvas("margin-top")
            yield QuickCanvas("margin-left")
            yield self.canvas
            yield QuickCanvas("margin-bottom")
        yield Static(id="legend")

    def on_mount(self) -> None:
        self.margin_top, self.margin_bottom, self.margin_left = 0, 1, 6

    def on_canvas_resize(self, event: Canvas.Resize) -> None:
        if event.canvas is self.canvas:
            self._needs_canvas_resize = True
            self.redraw()

    def across(self, x: ArrayLike) -> Floats:
        """Values of x as shares of the width."""
        return _share(self.x_axis.place(x), self.view[0])

    def up(self, y: ArrayLike) -> Floats:
        """Values of y as shares of the height; those out of view lie along the edge."""
        return _share(self.y_axis.place(y), self.view[1]).clip(0, 1)

    def cell(self, across: float, up: float) -> tuple[int, int]:
        """The canvas cell that holds a point."""
        column = min(int(across * self.columns), self.columns - 1)
        return 1 + column, self.rows - min(int(up * self.rows), self.rows - 1)

    def wait(self, reason: str) -> None:
        """Say why there is nothing to draw."""
        if reason != self.placeholder:
            self.placeholder = reason
            self.redraw()

    def redraw(self) -> None:
        if not self.is_mounted or not self.size.area:
            return
        if not self.zoomed and not self.placeholder:
            x_span = self.x_span()
            self.view = x_span, self.y_span(x_span)
        self.clear()
        # The library puts a point at the upper x or the lower y limit under the frame.
        self.set_xlimits(0, 1 + 1e-9)
        self.set_ylimits(-1e-9, 1)
        self._label_axes()
        if not self.placeholder:
            self.draw(Palette(self.app))
        self.render()

    def render_lines(self, crop: Region) -> list[Strip]:
        self.render()  # The library draws on its canvases here, if they are out of date.
        return super().render_lines(crop)

    def _label_axes(self) -> None:
        self.rows = max(self.size.height - 3, 1)
        rows = {} if self.placeholder else self._row_labels()
        self.margin_left = max([5, *map(len, rows.values())]) + 1
        self.columns = max(self.size.width - self.margin_left - 2, 1)
        columns = {} if self.placeholder else self._column_labels()
        self.set_x_formatter(_Labels({(c - 0.5) / self.columns: t for c, t in columns.items()}))
        self.set_y_formatter(_Labels({1 - (r - 0.5) / self.rows: t for r, t in rows.items()}))

    def _row_labels(self) -> dict[int, str]:
        span, most = self.view[1], max(3, min(self.rows // 2, 7))
        apart = 1 if self.rows > 10 or self.y_axis.landmarks else 0
        labels: dict[int, str] = {}
        for at, label in self.y_axis.ticks(span, most):
            row = self.cell(0, float(_share(at, span)))[1]
            if all(abs(row - other) > apart for other in labels):
                labels[row] = label
        return labels

    def _column_labels(self) -> dict[int, str]:
        span, most = self.view[0], max(2, min(self.columns // 9, 9))
        labels: dict[int, str] = {}
        for at, label in self.x_axis.ticks(span, most):
            column = self.cell(float(_share(at, span)), 0)[0]
            column = min(column, self.columns + 1 - len(label) // 2)
            clear = all(
                abs(column - c) > (len(label) + len(t)) / 2 + 1.5 for c, t in labels.items()
            )
            if clear and not (self.x_axis.landmarks and len(labels) > most):
                labels[column] = label
        return labels

    def caption(self, palette: Palette) -> Text:
        """As much of the heading, subject, detail and legend as fits in the frame's top edge."""
        choices = [Text.assemble((self.heading, "bold"))]
        if not self.placeholder:
            heading, legend = choices[0], self.legend(palette, terse=False)
            brief, whole = (
                [Text.assemble((text, palette.muted))] if text else []
                for text in (self.subject, f"{self.subject} {self.detail}".strip())
            )
            choices = [
                Text("  ").join([heading, *whole, *legend]),
                Text("  ").join([heading, *brief, *legend]),
                Text(" ").join([heading, *brief, *self.legend(palette, terse=True)]),
            ]
            choices += [Text(" ").join([heading, *brief])] if brief else []
        room = max(self.columns - 2, 1)
        caption = next((text for text in choices if text.cell_len <= room), choices[-1])
        caption.truncate(room, overflow="ellipsis")
        caption.pad(1)
        return caption

    def write(self, column: int, row: int, text: Text) -> None:
        for segment in text.render(self.app.console):
            style = str(segment.style) if segment.style else ""
            for char in segment.text:
                # A wide character fills two cells, and a combining one none.
                for cell in [char, ""][: cell_len(char)]:
                    self.canvas.set_pixel(column, row, cell, style)
                    column += 1

    def _render_plot(self) -> None:
        with self.canvas.batch_refresh():
            super()._render_plot()
            if self.canvas.size != (self.columns + 2, self.rows + 2):
                return  # It is being laid out, and is drawn again after that.
            palette = Palette(self.app)
            self.write(1, 0, self.caption(palette))
            if not self.placeholder:
                self.paint(palette)
            lines = textwrap.wrap(self.placeholder, self.columns)[: self.rows]
            for row, line in enumerate(lines, 1 + (self.rows - len(lines)) // 2):
                centred = 1 + (self.columns - len(line)) // 2
                self.write(centred, row, Text.assemble((line, palette.muted)))

    def combine_quad_with_pixel(
        self, quad: tuple[int, int, int, int], canvas: Canvas, x: int, y: int
    ) -> str:
        return _TICKS.get(quad, "─" if quad[0] else "│")

    def action_zoom(self, factor: float, centre: float = 0.5) -> None:
        low, high = self.view[0]
        pivot = low + centre * (high - low)
        self._look_at(pivot - (pivot - low) / factor, (high - low) / factor)

    def action_pan(self, share: float) -> None:
        low, high = self.view[0]
        if self.zoomed:
            self._look_at(low + share * (high - low), high - low)

    def action_unzoom(self) -> None:
        self.zoomed = False
        self.redraw()

    def _look_at(self, start: float, width: float) -> None:
        low, high = self.x_span()
        if self.placeholder or width < _DEEPEST_ZOOM * (high - low):
            return
        self.zoomed = width < 0.999 * (high - low)
        start = min(max(start, low), high - width)
        self.view = (start, start + width), self.y_span((start, start + width))
        self.redraw()

    def pointer(self, event: events.MouseEvent) -> float:
        """Where the mouse is, as a share of the width."""
        return min(max((event.screen_x - self.canvas.region.x - 0.5) / self.columns, 0), 1)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self.action_zoom(_ZOOM**0.5, self.pointer(event))

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self.action_zoom(_ZOOM**-0.5, self.pointer(event))

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if event.button:
            self.action_pan(-event.delta_x / self.columns)


def _share(positions: Any, span: Span) -> Floats:
    with np.errstate(over="ignore"):
        return np.asarray((positions - span[0]) / (span[1] - span[0])).clip(-1e9, 1e9)
