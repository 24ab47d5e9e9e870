"""The runs there are, each as one row of a list."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from tsbias.config import Config
from tsbias.runs import summarize
from tsbias.runs.folder import STATUS
from tsbias.runs.jobs import LOCK
from tsbias.tui import jobs
from tsbias.tui.draft import command_line


@dataclass(frozen=True)
class Entry:
    folder: Path
    name: str
    standing: jobs.Standing
    config: Config | None
    created: float
    step: int
    validation: float  # the best MSE
    test: float

    @classmethod
    def read(cls, folder: Path, name: str) -> "Entry":
        summary = summarize(folder)
        info, status = summary.info, summary.status
        ticket = None if info else jobs.Ticket.read(folder)
        return cls(
            folder,
            name,
            jobs.standing(folder, status, "" if info else status.message),
            info.config if info else ticket.config if ticket else None,
            info.created if info else modified(folder),
            status.step,
            status.best.val_mse if status.best else math.nan,
            status.test["model"].mse if "model" in status.test else math.nan,
        )

    @property
    def command(self) -> str:
        return command_line(self.config) if self.config else ""

    def matches(self, words: Iterable[str]) -> bool:
        config = self.config
        chosen = f"{config.model} {self.command.removeprefix('tsbias train')}" if config else ""
        text = f"{self.name} {self.standing.state} {chosen}".lower()
        return all(word.lower() in text for word in words)


class Catalogue:
    """Reads a run again only while it is live, or when its folder has changed."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._known: dict[Path, tuple[object, Entry]] = {}

    def entries(self, others: Iterable[Path] = ()) -> list[Entry]:
        known: dict[Path, tuple[object, Entry]] = {}
        for folder in {*jobs.find_jobs(self._root), *others}:
            stamp = modified(folder / STATUS), modified(folder / LOCK), modified(folder)
            old_stamp, entry = self._known.get(folder, (None, None))
            if entry is None or stamp != old_stamp or entry.standing.live:
                under = self._root in folder.parents
                name = str(folder.relative_to(self._root)) if under else folder.name
                entry = Entry.read(folder, name)
            known[folder] = stamp, entry
        self._known = known
        return [entry for _, entry in known.values()]


def modified(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:
        return 0.0
