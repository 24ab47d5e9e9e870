"""The app: its four pages, the runs that are open, and what happens to them on quitting."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import ClassVar
from weakref import WeakValueDictionary

from rich.text import Text
from textual import work
from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.screen import Screen

from tsbias.config import Config
from tsbias.errors import InputError, RunError
from tsbias.runs import DEFAULT_ROOT, fresh_folder
from tsbias.runs.jobs import is_busy
from tsbias.tui import jobs
from tsbias.tui.catalogue import Entry
from tsbias.tui.exports import EXPORTS
from tsbias.tui.feed import Feed
from tsbias.tui.screens.compare import ComparePage
from tsbias.tui.screens.dialogues import Question, Sheet
from tsbias.tui.screens.launch import LaunchPage
from tsbias.tui.screens.page import Page
from tsbias.tui.screens.runs import RunsPage
from tsbias.tui.screens.watch import WatchPage
from tsbias.tui.themes import DARK, LIGHT, MARKERS

_AHEAD_SECONDS = 1


class Laboratory(App[None]):
    TITLE = "tsbias"
    CSS_PATH = "app.tcss"
    MODES: ClassVar = {page.PAGE: page for page in (LaunchPage, WatchPage, RunsPage, ComparePage)}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("n", "page('new')", "New run", show=False),
        Binding("w", "page('watch')", "Watch the open run", show=False),
        Binding("r", "page('runs')", "List the runs", show=False),
        Binding("c", "page('compare')", "Compare runs", show=False),
        Binding("t", "switch_theme", "Light or dark theme", show=False),
        Binding("ctrl+p", "command_palette", "Search the commands", show=False, priority=True),
        Binding("question_mark,f1", "help", "Help"),
        Binding("q", "quit", "Quit"),
        Binding("ctrl+q", "quit", "Quit", show=False, priority=True, system=True),
        Binding("ctrl+c", "quit", "Quit", show=False, system=True),
    ]

    def __init__(
        self, opened: Sequence[Path] = (), *, root: Path = DEFAULT_ROOT, page: str = "",
        demo: bool = False,
    ) -> None:  # fmt: skip
        """Start on the first of `opened`. With `demo`, that run is paced, and not asked about."""
        super().__init__()
        self.root = root.resolve()
        self.opened = list(dict.fromkeys(folder.resolve() for folder in opened))
        self.watched = self.opened[0] if opened else None
        self.demo = self.watched if demo else None
        self.marked: list[Path] = []
        self.stopped_training = False
        self._feeds = WeakValueDictionary[Path, Feed]()
        self._under_way: list[object] = []
        self._first_page = page or ("watch" if opened else "new")
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        self.theme = DARK.name
        self.animation_level = "none"

    def on_mount(self) -> None:
        self.switch_mode(self._first_page)
        self.set_timer(_AHEAD_SECONDS, self._build_ahead)

    @work(group="building")
    async def _build_ahead(self) -> None:
        """The other pages, while the first is being read: built on a key, each takes 0.15 s."""
        for name in self.MODES:
            if self.is_running:  # and is not closing its pages
                await self._init_mode(name)
            await asyncio.sleep(_AHEAD_SECONDS / 4)

    def delay_update(self, delay: float = 0.05) -> None:
        """Textual blanks each change of page for 50 ms, which is half of what a key may take."""

    def feed(self, folder: Path) -> Feed:
        """The pages share a run's feed, so that it is read once."""
        return self._feeds.setdefault(folder, Feed(folder))

    def watch_run(self, folder: Path) -> None:
        if folder not in self.opened:
            self.opened.append(folder)
        self.watched = folder

    def toggle_mark(self, folder: Path) -> None:
        if folder in self.marked:
            self.marked.remove(folder)
        elif len(self.marked) < len(MARKERS):
            self.marked.append(folder)
        else:
            self.notify(f"At most {len(MARKERS)} runs can be told apart.", severity="warning")

    def launch(self, configs: Sequence[Config], *, queue: bool = False) -> list[Path]:
        """Start runs one after another; with `queue`, also after those that are busy now."""
        others = {*jobs.find_jobs(self.root), *self.opened} if queue else ()
        busy, folders = [folder for folder in others if is_busy(folder)], list[Path]()
        try:
            for config in configs:
                folder = fresh_folder(config, self.root)
                jobs.start(config, folder, after=[*busy, *folders])
                folders.append(folder)
        except (InputError, RunError) as error:
            self.notify(str(error), title="Cannot start", severity="error", markup=False)
        self.opened += folders
        if folders and not (busy and self.watched in busy):
            self.watched = folders[0]
        return folders

    def stop(self, folder: Path, *, then: Callable[[], None]) -> None:
        def forget_if_cancelled() -> None:
            if not folder.exists():  # A run that leaves the queue leaves no folder.
                self.opened = [other for other in self.opened if other != folder]
                self.marked = [other for other in self.marked if other != folder]
                if self.watched == folder:
                    self.watched = self.opened[-1] if self.opened else None
            then()

        self.attempt(jobs.stop, folder, then=forget_if_cancelled)

    def resume(self, folder: Path, config: Config | None, *, then: Callable[[], None]) -> None:
        if command := jobs.resume_by_hand(folder, config):
            self.copy_to_clipboard(command)
            why = "This model is code of your own, and opening a run never runs code. If you trust"
            self.push_screen(Sheet("Resume", Text(f"{why} it, run:"), Text(command, "bold")))
        else:
            self.attempt(jobs.resume, folder, then=then)

    @work(group="steering")
    async def attempt(
        self, deed: Callable[..., object], *arguments: object, then: Callable[[], None]
    ) -> None:
        """Do something to a run folder, off the thread that answers keys, and only once."""
        if (deed, arguments) in self._under_way:
            return
        self._under_way.append((deed, arguments))
        try:
            await asyncio.to_thread(deed, *arguments)
        except (InputError, RunError) as error:
            self.notify(str(error), severity="error", markup=False)
        self._under_way.remove((deed, arguments))
        then()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action not in ("page", "help", "export") or isinstance(self.screen, Page)

    def get_system_commands(self, screen: Screen[object]) -> Iterable[SystemCommand]:
        """Every key that works on this screen, by its meaning."""
        named: dict[str, SystemCommand] = {}
        for node, binding, enabled, _ in screen.active_bindings.values():
            meaning = binding.tooltip or binding.description
            if enabled and meaning and (node in (self, screen) or node.HELP):
                key = f"Key: {self.get_key_display(binding)}"
                act = partial(self.run_action, binding.action, node)
                named.setdefault(meaning, SystemCommand(meaning, key, act))
        yield from named.values()
        yield SystemCommand("Choose a theme", "From all of Textual's", self.action_change_theme)
        yield SystemCommand("Save a screenshot", "As SVG", self.action_screenshot)

    def action_page(self, name: str) -> None:
        self.switch_mode(name)

    def action_switch_theme(self) -> None:
        self.theme = LIGHT.name if self.current_theme.dark else DARK.name

    def action_help(self) -> None:
        if isinstance(self.screen, Page):
            self.push_screen(self.screen.help_sheet())

    def action_export(self, what: str = "report") -> None:
        if isinstance(self.screen, Page) and (folders := self.screen.folders()):
            self.notify(f"Making the {what}.")
            self._export(what, list(folders))

    @work(group="export")
    async def _export(self, what: str, folders: list[Path]) -> None:
        try:
            news = await asyncio.to_thread(EXPORTS[what], folders)
        except (InputError, RunError) as error:
            self.notify(str(error), title=f"No {what}", severity="error", timeout=12, markup=False)
        else:
            self.notify(news, title=what.capitalize(), timeout=12, markup=False)

    async def action_quit(self) -> None:
        if isinstance(self.screen, Question):
            return
        entries = [Entry.read(folder, "") for folder in self.opened if folder != self.demo]
        live = [entry for entry in entries if jobs.can_stop(entry.standing, entry.config)]
        if not live:
            self.exit()
            return
        queued = sum(entry.standing.state == "queued" for entry in live)
        going = len(live) - queued
        text = f"{going} {'run is' if going == 1 else 'runs are'} under way"
        text += f", and {queued} queued. The queue also goes on without the app." if queued else "."
        if any(entry.standing.state == "paused" for entry in live):
            text += " A paused run stays paused."
        answers = [
            ("l", "Leave training running; tsbias watch attaches again"),
            ("s", "Save and stop" + ", and empty the queue" * bool(queued)),
        ]
        self.push_screen(Question("Quit", text, answers), partial(self._leave, live))

    def _leave(self, live: list[Entry], answer: str | None) -> None:
        if answer == "l":
            self.exit()
        elif answer == "s":
            self.stopped_training = True
            self.attempt(_stop_all, [entry.folder for entry in live], then=self.exit)


def _stop_all(folders: list[Path]) -> None:
    # The last in the queue first, or it would start as the one before it stopped.
    for folder in reversed(folders):
        jobs.stop(folder)
