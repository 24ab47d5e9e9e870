"""The settings form. Its fields, help and errors all come from the one config."""

from dataclasses import dataclass
from typing import ClassVar

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalGroup, VerticalScroll
from textual.content import Content
from textual.message import Message
from textual.widgets import Button, Input, Label, OptionList, Select

from tsbias.config import (
    MODELS,
    Config,
    DataConfig,
    ModelConfig,
    Setting,
    TrainingConfig,
    flag,
    settings_of,
)
from tsbias.config.data import BENCHMARKS, GENERATORS
from tsbias.tui.draft import BATCHES, Draft
from tsbias.tui.pulse import settle
from tsbias.tui.screens.picker import FilePicker
from tsbias.tui.themes import MUTED
from tsbias.tui.widgets.line import Line

_MAIN = ("model", "variant", "loss", "regularizer", "preset")
_ADVANCED = {"Model": ModelConfig, "Training": TrainingConfig, "Data": DataConfig}
_OTHER = "\0other"  # the choice that asks for a value which is not on the list
_OWN_MODEL = "your own…"


class Field(VerticalGroup):
    """A name, a control, and the error beneath them."""

    def __init__(self, key: str, about: str) -> None:
        super().__init__(id=f"field-{key}")
        self.key, self.about = key, about
        self._error = Line(classes="error")

    def controls(self) -> ComposeResult:
        raise NotImplementedError

    @property
    def text(self) -> str:
        """What the user has chosen or typed; nothing if the field is left alone."""
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        yield from self.controls()
        yield self._error

    def render(self) -> Content:
        # The name lies in its control's margin. Every key pays for each widget in the form.
        style = "bold $text-primary" if self.has_focus_within else MUTED
        return Content.styled(self.key.replace("_", " "), style)

    def follow(self, draft: Draft) -> None:
        self._error.say(draft.errors.get(self.key, ""))
        if self.key in draft.errors and self.has_focus_within:
            self.call_after_refresh(self.scroll_visible, animate=False)

    def on_descendant_focus(self) -> None:
        self.refresh()

    def on_descendant_blur(self) -> None:
        self.refresh()


class SettingField(Field):
    """Left alone, it shows the default that the other settings imply."""

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting.name, f"{flag(setting.name)}  {setting.help}")
        self.setting = setting
        self._choices = ("true", "false") if setting.kind is bool else setting.choices
        self._control: Select[str] | Input = (
            Select(((choice, choice) for choice in self._choices), compact=True)
            if self._choices
            else Input(compact=True, validate_on=())
        )

    def controls(self) -> ComposeResult:
        yield self._control

    def follow(self, draft: Draft) -> None:
        super().follow(draft)
        self.display = not draft.config.unmet(self.key)
        value = getattr(draft.config, self.key)
        default = "auto" if value in (None, ()) else self.setting.format(value)
        if isinstance(self._control, Input):
            self._control.placeholder = default
        elif self._control.is_blank():
            self._control.prompt = default

    @property
    def text(self) -> str:
        return value if isinstance(value := self._control.value, str) else ""


class ModelField(Field):
    def __init__(self) -> None:
        super().__init__("model", f"--model  {settings_of(Config)['model'].help}")
        options = [*((name, name) for name in MODELS), (_OWN_MODEL, _OTHER)]
        self._select = Select(options, value=Config.model, allow_blank=False, compact=True)
        self._factory = Input(placeholder="module:factory", compact=True)

    def controls(self) -> ComposeResult:
        yield from (self._select, self._factory)

    @property
    def text(self) -> str:
        if self._select.value == _OTHER:
            return self._factory.value or _OWN_MODEL
        return self._select.selection or ""

    def follow(self, draft: Draft) -> None:
        super().follow(draft)
        self._factory.display = self._select.value == _OTHER


class DataField(Field):
    def __init__(self) -> None:
        super().__init__("data", "Two tones, a benchmark, or a file of your own.")
        self._chosen = Config.data
        self._files: list[str] = []
        self._select = Select(self._options(), value=self._chosen, allow_blank=False, compact=True)

    def controls(self) -> ComposeResult:
        yield self._select

    @property
    def text(self) -> str:
        return self._chosen

    def _options(self) -> list[tuple[Content, str]]:
        named = GENERATORS | {name: benchmark.about for name, benchmark in BENCHMARKS.items()}
        return [
            (Content("open a file…"), _OTHER),
            *((Content(path.rpartition("/")[2]), path) for path in self._files),
            *((Content.assemble(f"{n:9}", (about, "dim")), n) for n, about in named.items()),
        ]

    def browse(self) -> None:
        self.app.push_screen(FilePicker(), self._picked)

    def _picked(self, path: str | None) -> None:
        if path and path not in self._files:
            self._files.append(path)
            with self._select.prevent(Select.Changed):
                self._select.set_options(self._options())
        self._select.value = path or self._chosen

    def on_select_changed(self, event: Select.Changed) -> None:
        if event.value == _OTHER:
            self.browse()
        else:
            self._chosen = str(event.value)


class BatchField(Field):
    def __init__(self) -> None:
        super().__init__("runs", "Launch one run, or a set that trains one after another.")
        self._select = Select(((name, name) for name in BATCHES), allow_blank=False, compact=True)

    def controls(self) -> ComposeResult:
        yield self._select

    @property
    def text(self) -> str:
        return self._select.selection or next(iter(BATCHES))


class SettingsForm(VerticalScroll, can_focus=False):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "move(1)", "Next field", show=False, priority=True),
        Binding("up", "move(-1)", "Previous field", show=False, priority=True),
    ]

    @dataclass
    class Changed(Message):
        drafts: list[Draft]  # one for each run to launch

    @dataclass
    class Explain(Message):
        about: str

    def __init__(self) -> None:
        super().__init__()
        self._texts: dict[str, str] = {}
        self._drafts: list[Draft] = []
        self._advanced = VerticalGroup(id="advanced")
        self._advanced.display = self._begun = False

    def compose(self) -> ComposeResult:
        yield DataField()
        yield ModelField()
        yield from (SettingField(settings_of(Config)[name]) for name in _MAIN[1:])
        yield BatchField()
        # Not a Collapsible, which restyles all that it holds whenever the focus moves.
        yield Button("▶ advanced", compact=True)
        yield self._advanced

    def on_mount(self) -> None:
        self._follow_edits()

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self._advanced.display = not self._advanced.display
        event.button.label = f"{'▼' if self._advanced.display else '▶'} advanced"
        if not self._begun:
            self._begun = True
            self._build_advanced()

    @work
    async def _build_advanced(self) -> None:
        """On first use, and one by one: there are some fifty fields, and keys must not wait."""
        for heading, group in _ADVANCED.items():
            await self._advanced.mount(Label(heading, classes="heading"))
            for setting in settings_of(group).values():
                if setting.name not in ("data", *_MAIN):
                    field = SettingField(setting)
                    field.display = False
                    await self._advanced.mount(field)
                    field.follow(self._draft({}))
        settle(self)

    def _read_fields(self) -> bool:
        """Whether any has changed. The one changed last comes last, and is blamed for a clash."""
        texts = {field.key: field.text for field in self.query(Field)}
        changed = {key: text for key, text in texts.items() if text != self._texts.get(key, "")}
        self._texts = {key: t for key, t in self._texts.items() if key not in changed} | changed
        return bool(changed)

    def _draft(self, changes: dict[str, str]) -> Draft:
        return Draft.check({key: t for key, t in self._texts.items() if key != "runs"} | changes)

    @property
    def drafts(self) -> list[Draft]:
        self._follow_edits()  # The news of the last edit may still be on its way.
        return self._drafts

    @on(Input.Changed)
    @on(Select.Changed)
    def _follow_edits(self) -> None:
        if not self._read_fields():
            return
        draft = self._draft({})
        for field in self.query(Field):
            field.follow(draft)
        drafts = map(self._draft, BATCHES[self._texts["runs"]])
        # A change that this model has no use for makes no second run.
        self._drafts = list({draft.config: draft for draft in drafts}.values())
        self.post_message(self.Changed(self._drafts))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action != "move" or not isinstance(self.screen.focused, OptionList)

    def action_move(self, by: int) -> None:
        (self.screen.focus_next if by > 0 else self.screen.focus_previous)("SettingsForm *")

    def on_descendant_focus(self) -> None:
        # Not the event's widget: under a held key, the events of deeper widgets arrive later.
        around = self.screen.focused.ancestors if self.screen.focused else []
        field = next((widget for widget in around if isinstance(widget, Field)), None)
        self.post_message(self.Explain(field.about if field else "Every other setting."))
