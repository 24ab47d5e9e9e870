"""Small dialogues: a question with a few answers, and a page to read."""

from collections.abc import Sequence
from typing import ClassVar

from rich.console import RenderableType
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import OptionList, Static
from textual.widgets.option_list import Option


class Question(ModalScreen[str | None]):
    """Each answer is a key and its meaning; the result is the key, or None."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "Cancel")]

    def __init__(self, heading: str, text: str, answers: Sequence[tuple[str, str]]) -> None:
        super().__init__()
        self._heading, self._text, self._answers = heading, text, dict(answers)

    def compose(self) -> ComposeResult:
        options = [
            Option(Content.assemble((f" {key}  ", "bold"), meaning), id=key)
            for key, meaning in self._answers.items()
        ]
        with Vertical(classes="dialogue") as box:
            box.border_title, box.border_subtitle = self._heading, "esc cancels"
            yield Static(self._text, markup=False)
            yield OptionList(*options, compact=True)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(event.option_id)

    def on_key(self, event: events.Key) -> None:
        if event.key in self._answers:
            event.stop()
            self.dismiss(event.key)


class Sheet(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,q,question_mark,i", "dismiss", "Close")
    ]

    def __init__(self, heading: str, *parts: RenderableType) -> None:
        super().__init__()
        self._heading, self._parts = heading, parts

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialogue") as box:
            box.border_title, box.border_subtitle = Content(self._heading), "esc closes"
            yield from (Static(part, markup=False) for part in self._parts)
