"""What the four main screens share: the bar of tabs, the footer, and their help."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, cast

from rich.table import Table
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.color import Color
from textual.containers import HorizontalGroup
from textual.content import Content
from textual.reactive import Reactive
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Static

from tsbias.tui.plots.frame import Frame
from tsbias.tui.pulse import settle
from tsbias.tui.screens.dialogues import Sheet
from tsbias.tui.widgets.footer import Footer
from tsbias.tui.widgets.line import Line

if TYPE_CHECKING:
    from tsbias.tui.app import Laboratory

PAGES = ("new", "watch", "runs", "compare")
WIDE = 130


class Tab(Static):
    ALLOW_SELECT = False

    def __init__(self, page: str, current: bool) -> None:
        label = Content.assemble((page[0].upper(), "underline"), page[1:])
        super().__init__(label, classes="current" if current else "")
        self._page = page

    def on_click(self) -> None:
        self.app.switch_mode(self._page)


class Page(Screen[None]):
    PAGE: ClassVar[str]
    HELP: ClassVar[str]
    HORIZONTAL_BREAKPOINTS = [(0, "-tiny"), (60, "-narrow"), (WIDE, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-low"), (16, "-short"), (36, "-tall")]  # noqa: RUF012
    # As Screen's, but a move of the focus does not repaint every widget on the page.
    focused: Reactive[Widget | None] = Reactive(None, repaint=False)

    def __init__(self) -> None:
        super().__init__()
        self._theme = self.app.theme
        # A new page takes the current styles; Textual would parse them all again for it.
        self._css_update_count = self.app._css_update_count
        # Left to the first resize, these would have the page styled and laid out twice.
        breakpoints = self.HORIZONTAL_BREAKPOINTS, self.VERTICAL_BREAKPOINTS
        for room, steps in zip(self.app.size, breakpoints, strict=True):
            self.add_class(max(step for step in steps or () if step[0] <= room)[1], update=False)

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._follow_theme())
        settle(self)

    def _follow_theme(self) -> None:
        if self.is_current and self._theme != self.app.theme:
            self._theme = self.app.theme
            self.recolour()

    def recolour(self) -> None:
        """Draw anew what holds plain colours of the theme."""
        for frame in self.query(Frame):
            frame.redraw()

    @property
    def lab(self) -> "Laboratory":
        return cast("Laboratory", self.app)

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with HorizontalGroup(id="tabs"):
            yield Static("tsbias", id="brand")
            yield from (Tab(page, page == self.PAGE) for page in PAGES)
            yield Line(id="subject")
        yield from self.body()
        yield Footer()

    def on_screen_resume(self, event: events.ScreenResume) -> None:
        # Restyling is a third of a change of page, and a change of theme does it anyway.
        event.refresh_styles = False
        self._follow_theme()

    def put(self, selector: str, text: Content | str) -> None:
        self.query_one(selector, Line).say(text)

    def colour(self, name: str) -> str:
        """One of the theme's colours, for Rich."""
        return Color.parse(self.app.theme_variables[name]).rich_color.name

    def folders(self) -> list[Path]:
        """The runs that this page is about."""
        return []

    def help_sheet(self) -> Sheet:
        parts: list[Text | Table] = [Text(self.HELP)]
        if (focused := self.focused) and focused.HELP:
            parts.append(Text(focused.HELP))
        own = [*vars(type(self)).get("BINDINGS", ()), *self.widget_keys()]
        parts += [self._keys(self.PAGE.title(), own), self._keys("Anywhere", self.app.BINDINGS)]
        return Sheet("Help", *parts)

    def widget_keys(self) -> Iterable[BindingType]:
        """Keys of the page's widgets that belong in its help."""
        return ()

    def _keys(self, heading: str, bindings: Iterable[BindingType]) -> Table:
        table = Table(heading, "", box=None, padding=(0, 1, 0, 0), header_style="bold")
        table.columns[0].min_width = 12
        for binding in bindings:
            if isinstance(binding, Binding) and not binding.system:
                first = next(iter(Binding.make_bindings([binding])))
                key = Text(self.app.get_key_display(first), style=self.colour("primary"))
                table.add_row(key, Text(binding.tooltip or binding.description))
        return table
