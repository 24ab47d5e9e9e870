"""The keys that work now, along the bottom."""

from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.screen import Screen
from textual.style import Style
from textual.widget import Widget


class Footer(Widget):
    """One widget: Textual's has one for each key, and lays the page out anew as they change."""

    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self._keys: list[Binding] = []

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, self._follow)

    def _follow(self, screen: Screen[object]) -> None:
        by_action: dict[str, Binding] = {}
        for key in screen.active_bindings.values():
            if key.binding.show and key.enabled:
                by_action.setdefault(key.binding.action, key.binding)
        if (keys := list(by_action.values())) != self._keys:
            self._keys = keys
            self.refresh()

    def render(self) -> Content:
        labels = [
            Content.assemble(
                (self.app.get_key_display(key), "bold $footer-key-foreground"),
                f" {key.description}",
            ).stylize(Style.from_meta({"key": key.key}))
            for key in self._keys
        ]
        fits = sum(label.cell_length + 2 for label in labels) <= self.size.width + 2
        return Content("  " if fits else " ").join(labels)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if key := event.style.meta.get("key"):
            self.app.simulate_key(key)
