"""Choose data and a model, look at the data, and start or queue runs."""

from collections.abc import Iterable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, HorizontalGroup, Vertical
from textual.content import Content
from textual.widgets import Button

from tsbias.config import flag
from tsbias.tui.draft import Draft, command_line
from tsbias.tui.plots.frame import Frame
from tsbias.tui.screens.page import Page
from tsbias.tui.widgets.form import DataField, SettingsForm
from tsbias.tui.widgets.line import Line
from tsbias.tui.widgets.preview import Preview


class LaunchPage(Page):
    PAGE = "new"
    HELP = (
        "Choose data and a model, and start training. Arrows or tab move between the fields, "
        "and enter opens a list. A field left alone shows its default, dimmed."
    )
    AUTO_FOCUS = "Select"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "start", "Start", tooltip="Start now, and watch"),
        Binding("ctrl+t", "queue", "Queue", tooltip="Start when the other runs have ended"),
        Binding("ctrl+o", "browse", "Open file", tooltip="Choose a file of your own"),
        Binding("ctrl+y", "copy", "Copy command", tooltip="Copy the equivalent command"),
        Binding("full_stop", "column(1)", "Preview the next column", show=False),
        Binding("comma", "column(-1)", "Preview the previous column", show=False),
        Binding("escape", "leave_field", "Leave a text field", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.form, self.preview = SettingsForm(), Preview()

    def body(self) -> ComposeResult:
        with Horizontal():
            with Vertical(id="settings", classes="box") as settings:
                settings.border_title = "Settings"
                yield self.form
                yield Line(id="about")
            yield self.preview
        with HorizontalGroup(id="launcher", classes="box") as launcher:
            launcher.border_title = "Command"
            yield Line(id="command")
            yield Button("Start", "primary", action="screen.start", compact=True)
            yield Button("Queue", action="screen.queue", compact=True)

    def widget_keys(self) -> Iterable[BindingType]:
        return Frame.BINDINGS

    def on_settings_form_changed(self, event: SettingsForm.Changed) -> None:
        self.preview.follow(event.drafts[0].config)
        fault = _fault(event.drafts)
        text = Content.styled(fault, "$text-error") if fault else _commands(event.drafts)
        self.put("#command", text)

    def on_settings_form_explain(self, event: SettingsForm.Explain) -> None:
        self.put("#about", event.about)

    def _ready(self) -> bool:
        self.preview.follow(self.form.drafts[0].config)  # The file may have been mended.
        if fault := _fault(self.form.drafts) or self.preview.problem:
            self.notify(fault, title="Cannot start", severity="error", markup=False)
        return not fault

    # Over a slow link keys come in bursts, and these would overtake a choice made just before.
    def action_start(self) -> None:
        self.call_after_refresh(self._start)

    def action_queue(self) -> None:
        self.call_after_refresh(self._queue)

    def _start(self) -> None:
        if self._ready() and self.lab.launch([draft.config for draft in self.form.drafts]):
            self.app.switch_mode("watch")

    def _queue(self) -> None:
        configs = [draft.config for draft in self.form.drafts]
        if self._ready() and (folders := self.lab.launch(configs, queue=True)):
            names = "\n".join(folder.name for folder in folders)
            self.notify(names, title="Queued; w watches, r lists", markup=False)

    def action_browse(self) -> None:
        self.query_one(DataField).browse()

    def action_copy(self) -> None:
        if fault := _fault(self.form.drafts):
            return self.notify(fault, title="Nothing copied", severity="error", markup=False)
        self.app.copy_to_clipboard(_commands(self.form.drafts))
        return self.notify("Copied the command.")

    def action_column(self, by: int) -> None:
        self.preview.next_column(by)

    def action_leave_field(self) -> None:
        self.query_one("#launcher Button").focus()


def _fault(drafts: list[Draft]) -> str:
    errors = (f"{flag(name)} {error}" for draft in drafts for name, error in draft.errors.items())
    return next(errors, "")


def _commands(drafts: list[Draft]) -> str:
    return "\n".join(command_line(draft.config) for draft in drafts)
