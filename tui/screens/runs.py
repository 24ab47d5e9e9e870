"""The list of runs: sort it, filter it, and choose what to watch or compare."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.coordinate import Coordinate
from textual.widgets import DataTable, Input

from tsbias.tui import jobs
from tsbias.tui.catalogue import Catalogue, Entry
from tsbias.tui.plots.axes import score
from tsbias.tui.pulse import Pulse
from tsbias.tui.screens.page import WIDE, Page
from tsbias.tui.widgets.line import Line
from tsbias.tui.widgets.status import state_look


@dataclass(frozen=True)
class Column:
    heading: str
    width: int  # 0 takes the room that is left
    value: Callable[[Entry], str | float]
    format: Callable[[float], str] | None = None
    narrow: bool = True  # whether a narrow terminal shows it

    def text(self, entry: Entry) -> str:
        value = self.value(entry)
        return self.format(value) if self.format and not isinstance(value, str) else str(value)


def _setting(name: str) -> Callable[[Entry], str]:
    def value(entry: Entry) -> str:
        config = entry.config
        return Path(getattr(config, name)).name if config and not config.unmet(name) else ""

    return value


def _when(seconds: float) -> str:
    return time.strftime("%b %d %H:%M", time.localtime(seconds)) if seconds > 0 else ""


_STARTED = Column("started", 12, lambda entry: entry.created, _when, narrow=False)
COLUMNS = (
    Column("run", 0, lambda entry: entry.name),
    Column("state", 10, lambda entry: entry.standing.state),
    Column("data", 14, _setting("data"), narrow=False),
    Column("model", 10, _setting("model")),
    Column("variant", 9, _setting("variant"), narrow=False),
    Column("loss", 6, _setting("loss"), narrow=False),
    Column("regularizer", 13, _setting("regularizer"), narrow=False),
    Column("step", 7, lambda entry: entry.step, "{:,}".format, narrow=False),
    Column("val MSE", 9, lambda entry: entry.validation, score),
    Column("test MSE", 10, lambda entry: entry.test, score),
    _STARTED,
)


class RunsPage(Page):
    PAGE = "runs"
    HELP = (
        "Every run under the runs folder. Mark some with space, and press c to compare them. A "
        "click on a heading sorts by it. The filter looks in names, states and settings."
    )
    AUTO_FOCUS = "DataTable"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "Watch", priority=True, tooltip="Watch the run"),
        Binding("space", "mark", "Mark", tooltip="Mark the run for comparing, or unmark it"),
        Binding("slash", "filter", "Filter"),
        Binding("escape", "unfilter", "Clear the filter", show=False),
        Binding("o", "sort", "Sort", tooltip="Sort by the next column"),
        Binding("O", "reverse", "Reverse the order", show=False),
        Binding("s", "stop", "Stop", tooltip="Save and stop, or leave the queue"),
        Binding("u", "resume", "Resume", tooltip="Resume a run that stopped or crashed"),
        Binding("e", "app.export", "Export", tooltip="Export the report of the marked runs"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.table: DataTable[Text] = DataTable(cursor_type="row", cursor_foreground_priority="css")
        self.shown: list[Entry] = []
        self._filter = Input(placeholder="/ filters by name, state or setting", compact=True)
        self._catalogue = Catalogue(self.lab.root)
        self._entries: list[Entry] = []
        self._sorted_by, self._descending = _STARTED, True
        self._headings: list[tuple[str, int]] = []
        self._cells: list[list[Text]] = []
        self._drawn: object = None
        self._pulse = Pulse(self, self._beat)

    def body(self) -> ComposeResult:
        with Vertical(classes="box") as box:
            box.border_title = "Runs"
            yield self._filter
            yield self.table
        yield Line(id="detail")

    @property
    def current(self) -> Entry | None:
        row = self.table.cursor_row
        return self.shown[row] if 0 <= row < len(self.shown) else None

    def folders(self) -> list[Path]:
        return self.lab.marked or ([self.current.folder] if self.current else [])

    @on(events.ScreenResume)
    def _wake(self) -> None:
        self._pulse.now()

    def on_resize(self) -> None:
        self._fill()

    def on_input_changed(self) -> None:
        self._fill()

    def _beat(self) -> float:
        self._entries = self._catalogue.entries(self.lab.opened)
        self.query_one(".box").border_title = Content(self._catalogue.progress() or "Runs")
        self._fill()
        return 1 if any(entry.standing.live for entry in self._entries) else 3

    def _columns(self) -> list[Column]:
        return [column for column in COLUMNS if column.narrow or self.app.size.width >= WIDE]

    def _ordered(self) -> list[Entry]:
        words, value = self._filter.value.split(), self._sorted_by.value
        entries = sorted((e for e in self._entries if e.matches(words)), key=lambda e: e.name)
        blank = {e.folder for e in entries if isinstance(v := value(e), float) and math.isnan(v)}
        known = [entry for entry in entries if entry.folder not in blank]
        known.sort(key=value, reverse=self._descending)
        return known + [entry for entry in entries if entry.folder in blank]

    def _fill(self) -> None:
        view = self._filter.value, self._sorted_by, self._descending, self.app.size, self.app.theme
        inputs = set(self._entries), list(self.lab.marked), view
        if inputs == self._drawn:
            return
        self._drawn, before, self.shown = inputs, self.current, self._ordered()
        columns = self._columns()
        room = self.app.size.width - 6 - sum(column.width + 2 for column in columns)
        arrow = " ▼" if self._descending else " ▲"
        headings = [
            (c.heading + arrow * (c is self._sorted_by), c.width or max(room, 12)) for c in columns
        ]
        cells = [self._row(entry, columns, headings[0][1]) for entry in self.shown]
        if headings != self._headings or len(cells) != len(self._cells):
            self.table.clear(columns=True)
            for (heading, width), column in zip(headings, columns, strict=True):
                label = Text(heading, justify="right" if column.format else "left")
                self.table.add_column(label, width=width, key=column.heading)
            self.table.add_rows(cells)
        else:
            for row, (old, new) in enumerate(zip(self._cells, cells, strict=True)):
                for index in (i for i, cell in enumerate(new) if cell != old[i]):
                    self.table.update_cell_at(Coordinate(row, index), new[index])
        self._headings, self._cells = headings, cells
        folders = [entry.folder for entry in self.shown]
        if before and before.folder in folders:
            self.table.move_cursor(row=folders.index(before.folder), scroll=False)
        self._describe()

    def _row(self, entry: Entry, columns: list[Column], name_width: int) -> list[Text]:
        label, colour = state_look(entry.standing.state)
        name = entry.name
        if len(name) > name_width - 2:
            name = (
                f"…{name[3 - name_width :]}"  # a name begins with its date, and ends in its model
            )
        return [
            Text(f"{'◆' if entry.folder in self.lab.marked else ' '} {name}"),
            Text.assemble((label, self.colour(colour))),
            *(
                Text(c.text(entry), justify="right" if c.format else "left", overflow="ellipsis")
                for c in columns[2:]
            ),
        ]

    def _describe(self) -> None:
        marked = f", {len(self.lab.marked)} marked" if self.lab.marked else ""
        self.put("#subject", f"{len(self.shown)} of {len(self._entries)} runs{marked}")
        if not (entry := self.current):
            none = "There are no runs here yet. Press n to start one."
            self.put("#detail", "No run matches the filter." if self._entries else none)
        elif entry.standing.state in jobs.BROKEN:
            self.put("#detail", Content.styled(f"✗ {entry.standing.message}", "$text-error"))
        else:
            self.put("#detail", entry.command or "Written by a SpectrumLogger.")
        self.refresh_bindings()

    def on_data_table_row_highlighted(self) -> None:
        self._describe()

    def on_data_table_row_selected(self) -> None:
        self.action_open()

    def on_data_table_header_selected(self, event: DataTable.HeaderSelected) -> None:
        self._sort(next(c for c in COLUMNS if c.heading == event.column_key))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        entry = self.current
        if action == "stop":
            return bool(entry and jobs.can_stop(entry.standing, entry.config))
        if action == "resume":
            return bool(entry and jobs.can_resume(entry.standing, entry.config))
        return True

    def _sort(self, column: Column) -> None:
        self._descending = not self._descending if column is self._sorted_by else False
        self._sorted_by = column
        self._fill()

    def action_sort(self) -> None:
        columns = self._columns()
        at = columns.index(self._sorted_by) if self._sorted_by in columns else -1
        self._sort(columns[(at + 1) % len(columns)])

    def action_reverse(self) -> None:
        self._sort(self._sorted_by)

    def action_filter(self) -> None:
        self._filter.focus()

    def action_unfilter(self) -> None:
        self._filter.clear()
        self.table.focus()

    def action_open(self) -> None:
        if self._filter.has_focus:
            self.table.focus()
        elif self.current and self.current.standing.state == "waiting":
            self.notify("This cell has not started yet.")
        elif self.current:
            self.lab.watch_run(self.current.folder)
            self.app.switch_mode("watch")

    def action_mark(self) -> None:
        if self.current:
            self.lab.toggle_mark(self.current.folder)
            self._fill()
            self.table.action_cursor_down()

    def action_stop(self) -> None:
        if self.current:
            self.lab.stop(self.current.folder, then=self._pulse.now)

    def action_resume(self) -> None:
        if self.current:
            self.lab.watch_run(self.current.folder)
            self.lab.resume(self.current.folder, self.current.config, then=self._pulse.now)
