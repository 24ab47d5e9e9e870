"""The dialogue that chooses a data file."""

from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import DirectoryTree, Input, Static

from tsbias.config.data import FILE_SUFFIXES

_HINT = "enter opens · backspace goes up · tab types a path · esc cancels"


class _Tree(DirectoryTree):
    ICON_NODE, ICON_NODE_EXPANDED, ICON_FILE = "▸ ", "▾ ", "  "

    def filter_paths(self, paths: Iterable[Path]) -> Iterable[Path]:
        visible = (path for path in paths if not path.name.startswith((".", "__")))
        return [p for p in visible if p.suffix.lower() in FILE_SUFFIXES or self._safe_is_dir(p)]


class FilePicker(ModalScreen[str | None]):
    AUTO_FOCUS = "_Tree"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss", "Cancel"),
        Binding("backspace", "up", "Parent folder"),
    ]

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialogue") as box:
            box.border_title = "Open a file"
            yield Input(placeholder=str(Path.cwd()), compact=True)
            yield _Tree(Path.cwd())
            yield Static(_HINT, classes="hint", markup=False)

    def action_up(self) -> None:
        self._enter(Path(self.query_one(_Tree).path).parent)

    def _enter(self, folder: Path) -> None:
        tree, box = self.query_one(_Tree), self.query_one(Input)
        tree.path, box.placeholder, box.value = folder, str(folder), ""
        tree.focus()

    def on_directory_tree_file_selected(self, event: DirectoryTree.FileSelected) -> None:
        self._choose(event.path)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        try:
            # Terminals quote a path that is dropped on them.
            path = self.query_one(_Tree).path / Path(event.value.strip().strip("'\"")).expanduser()
            path.stat()
        except (OSError, RuntimeError, ValueError):
            self.query_one(".hint", Static).update(f"There is no file {event.value}")
            return
        if path.is_dir():
            self._enter(path.resolve())
        else:
            self._choose(path)

    def _choose(self, path: Path) -> None:
        # The "./" keeps a file named like a benchmark, or like a flag, a file.
        inside = path.is_relative_to(Path.cwd())
        self.dismiss(f"./{path.relative_to(Path.cwd())}" if inside else str(path))
