"""The runs there are, each as one row of a list."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from tsbias.config import Config
from tsbias.runs import summarize
from tsbias.runs.folder import STATUS
from tsbias.runs.jobs import LOCK
from tsbias.runs.locks import has_writer
from tsbias.study.cells import plain_name
from tsbias.study.manifest import MANIFEST, Manifest
from tsbias.tui import jobs
from tsbias.tui.draft import command_line

_BAR = 12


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

    @classmethod
    def waiting(cls, folder: Path, config: Config) -> "Entry":
        """A study's cell whose turn has not come."""
        standing = jobs.Standing("waiting")
        return cls(folder, plain_name(folder), standing, config, 0.0, 0, math.nan, math.nan)

    @property
    def command(self) -> str:
        return command_line(self.config) if self.config else ""

    def matches(self, words: Iterable[str]) -> bool:
        config = self.config
        chosen = f"{config.model} {self.command.removeprefix('tsbias train')}" if config else ""
        text = f"{self.name} {self.standing.state} {chosen}".lower()
        return all(word.lower() in text for word in words)


class Catalogue:
    """The runs under a folder, or the cells of the study in it.

    It reads a run again only while it is live, or when its folder has changed.
    """

    def __init__(self, root: Path) -> None:
        self._root = root
        self._known: dict[Path, tuple[object, Entry]] = {}
        self._study: Manifest | None = None
        self._study_stamp = 0.0

    def entries(self, others: Iterable[Path] = ()) -> list[Entry]:
        if (written := modified(self._root / MANIFEST)) != self._study_stamp:
            self._study, self._study_stamp = Manifest.read(self._root), written
        cells = self._study.cells if self._study else {}
        known: dict[Path, tuple[object, Entry]] = {}
        for folder in {*(cells or jobs.find_jobs(self._root)), *others}:
            stamp = modified(folder / STATUS), modified(folder / LOCK), modified(folder)
            old_stamp, entry = self._known.get(folder, (None, None))
            if entry is None or stamp != old_stamp or entry.standing.live:
                entry = self._read(folder, cells.get(folder))
            known[folder] = stamp, entry
        self._known = known
        return [entry for _, entry in known.values()]

    def _read(self, folder: Path, cell: Config | None) -> Entry:
        if cell and not folder.exists():
            return Entry.waiting(folder, cell)
        under = self._root in folder.parents
        name = str(folder.relative_to(self._root)) if under else folder.name
        return Entry.read(folder, plain_name(folder) if cell else name)

    def progress(self) -> str:
        """How far the study had come at the last `entries`; empty where there is none."""
        if not (self._study and (cells := self._study.cells)):
            return ""
        standings = [self._known[folder][1].standing for folder in cells]
        counts = Counter("running" if item.live else item.state for item in standings)
        done = counts.pop("finished", 0)
        filled = _BAR * done // len(cells)
        bar = "█" * filled + "░" * (_BAR - filled)
        words = [f"{done:,} of {len(cells):,} finished", *(f"{n:,} {s}" for s, n in counts.items())]
        idle = " (not running)" if counts and not has_writer(self._root) else ""
        return f"{self._study.name}{idle} {bar} {', '.join(words)}"


def modified(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:
        return 0.0
