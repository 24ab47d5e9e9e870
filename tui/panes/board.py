"""Lays the panes out for the room there is, and redraws only those that show and have changed."""

from textual import events
from textual.app import ComposeResult
from textual.containers import Container

from tsbias.tui.panes.bound import BoundPane, has_bound
from tsbias.tui.panes.forecast import ForecastPane
from tsbias.tui.panes.heat import HeatPane
from tsbias.tui.panes.loss import LossPane
from tsbias.tui.panes.ratio import RatioPane
from tsbias.tui.panes.scene import Scene
from tsbias.tui.panes.spectrum import SpectrumPane
from tsbias.tui.panes.verdict import VerdictPane

Pane = SpectrumPane | RatioPane | ForecastPane | LossPane | HeatPane | VerdictPane | BoundPane

# A page is rows of panes, each with its width in sixths.
Layout = list[dict[str, int]]
_ROOMY = (110, 30)
_CRAMPED = (60, 12)


def pages(width: int, height: int, bound: bool) -> list[Layout]:
    top = {"spectrum": 3, "ratio": 3}
    if width >= _ROOMY[0] and height >= _ROOMY[1]:
        last = {"loss": 2, "bound": 2, "verdict": 2} if bound else {"loss": 3, "verdict": 3}
        return [[top, {"forecast": 3, "heat": 3}, last]]
    second = {"heat": 3, "bound": 3} if bound else {"heat": 6}
    both = [[top, {"forecast": 3, "loss": 3}], [second, {"verdict": 6}]]
    if width >= _CRAMPED[0] and height >= _CRAMPED[1]:
        return both
    return [[{name: 6}] for page in both for row in page for name in row]


class Board(Container):
    BLANK = True  # the panes cover it

    def __init__(self) -> None:
        super().__init__()
        self.panes: list[Pane] = [
            SpectrumPane(), RatioPane(), ForecastPane(), HeatPane(), LossPane(), BoundPane(),
            VerdictPane(),
        ]  # fmt: skip
        for pane in self.panes:
            pane.display = False
        self.current = self.panes[0]
        self.maximised = False
        self._scene: Scene | None = None
        self._drawn: dict[Pane, object] = {}
        self._page: Layout = []

    def compose(self) -> ComposeResult:
        yield from self.panes

    def _pages(self) -> list[Layout]:
        return pages(*self.size, bound=bool(self._scene and has_bound(self._scene.feed)))

    def _order(self) -> list[Pane]:
        by_name = {pane.id: pane for pane in self.panes}
        return [by_name[name] for page in self._pages() for row in page for name in row]

    @property
    def paged(self) -> bool:
        return self.maximised or len(self._pages()) > 1

    def present(self, scene: Scene) -> None:
        self._scene = scene
        self._arrange()

    def _arrange(self) -> None:
        if not self._scene or not self.size.area:
            return
        if self.current not in self._order():
            self.current = self.panes[0]
        name = str(self.current.id)
        page = next(page for page in self._pages() if any(name in row for row in page))
        page = [{name: 6}] if self.maximised else page
        if page != self._page:
            self._page, self.styles.grid_size_rows = page, len(page)
            spans = {name: span for row in page for name, span in row.items()}
            for pane in self.panes:
                pane.display = pane.id in spans
                pane.styles.column_span = spans.get(str(pane.id), 1)
            self.screen.set_focus(self.current)
        for pane in self.panes:
            if pane.display and (inputs := pane.inputs(self._scene)) != self._drawn.get(pane):
                self._drawn[pane] = inputs
                pane.present(self._scene)

    def _go_to(self, pane: Pane) -> None:
        self.current = pane
        self._arrange()
        self.screen.set_focus(pane)

    def next_pane(self, by: int) -> None:
        order = self._order()
        self._go_to(order[(order.index(self.current) + by) % len(order)])

    def next_page(self) -> None:
        if self.maximised:
            return self.next_pane(1)
        layouts = self._pages()
        first_row = layouts[(layouts.index(self._page) + 1) % len(layouts)][0]
        return self._go_to(next(pane for pane in self.panes if pane.id in first_row))

    def maximise(self, wanted: bool) -> None:
        self.maximised = wanted
        self._arrange()

    def on_resize(self) -> None:
        self._arrange()
        self.refresh_bindings()  # the panes may now need a second page, or no longer

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        self.current = next((p for p in self.panes if p is self.screen.focused), self.current)

    def on_click(self, event: events.Click) -> None:
        if event.chain == 2:
            self.maximise(not self.maximised)
