"""Starts runs now or in turn, stops and resumes them, and says where each stands.

A queued run is a sleeping process of its own (`waiter`), so the queue outlives the app.
"""

import json
import shlex
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tsbias.config import MODELS, Config, resolve
from tsbias.config.run import changed, to_flags
from tsbias.errors import InputError
from tsbias.runs import Status, find_runs, read_status, steer
from tsbias.runs.folder import INFO, writing
from tsbias.runs.jobs import (
    LOCK,
    LOG,
    TSBIAS,
    Process,
    cause_of,
    has_spoken,
    is_busy,
    last_words,
    launch,
    train_command,
)
from tsbias.runs.locks import has_writer
from tsbias.runs.records import LIVE_STATES

TICKET = "queued.json"
BROKEN = ("failed", "crashed", "missing")


@dataclass(frozen=True)
class Standing:
    """A run's state; or `queued`; or `missing`, for a folder that holds no readable run."""

    state: str
    message: str = ""

    @property
    def live(self) -> bool:
        return self.state in ("queued", *LIVE_STATES)


@dataclass(frozen=True)
class Ticket:
    config: Config
    after: list[Path]  # the runs that go first

    def write(self, folder: Path) -> None:
        after = [str(earlier.resolve()) for earlier in self.after]
        (folder / TICKET).write_text(json.dumps({"settings": changed(self.config), "after": after}))

    @classmethod
    def read(cls, folder: Path) -> "Ticket | None":
        try:
            stored = json.loads((folder / TICKET).read_bytes())
            return cls(resolve(**stored["settings"]), [Path(path) for path in stored["after"]])
        except (OSError, ValueError, TypeError, KeyError):
            return None


def can_stop(standing: Standing, config: Config | None) -> bool:
    """A user's own loop has no config, and takes no orders."""
    return standing.live and (config is not None or standing.state in ("queued", "starting"))


def can_resume(standing: Standing, config: Config | None) -> bool:
    return config is not None and standing.state in ("stopped", "crashed", "failed")


def resume_by_hand(folder: Path, config: Config | None) -> str:
    """The command that resumes a model of the user's own: a folder's word never imports code."""
    if config is None or config.model in MODELS or not (folder / INFO).exists():
        return ""
    return shlex.join(["tsbias", "resume", shown(folder), "--model", config.model])


def start(config: Config, folder: Path, after: Sequence[Path] = ()) -> Process:
    """Train in `folder`, as soon as none of the runs in `after` is busy."""
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        if not after:
            return launch(train_command(config, folder), folder)
        Ticket(config, list(after)).write(folder)
    return launch([sys.executable, "-m", "tsbias.tui.waiter", str(folder.resolve())], folder)


def resume(folder: Path) -> Process:
    """Continue a run, or start one whose place in the queue was lost, as in a restart."""
    if (ticket := Ticket.read(folder)) and not is_busy(folder):
        if ticket.config.model not in MODELS:
            command = shlex.join(["tsbias", "train", *to_flags(ticket.config)])
            raise InputError(f"opening a run never runs code. If you trust it, run: {command}")
        (folder / TICKET).unlink()
        return start(ticket.config, folder)
    return launch([*TSBIAS, "resume", str(folder.resolve())], folder)


def stop(folder: Path) -> None:
    """Take a run out of the queue, or have it save and stop. Waits for one that cannot hear yet."""
    try:
        # Whoever removes the ticket decides: the waiter starts the run, and we cancel it.
        (folder / TICKET).unlink()
    except FileNotFoundError:
        while is_busy(folder) and not has_spoken(folder, read_status(folder)):
            time.sleep(0.05)
        if has_writer(folder):
            steer(folder, "stop")
    else:
        with suppress(OSError):
            (folder / LOCK).unlink()
            (folder / LOG).unlink()
            folder.rmdir()


def shown(folder: Path) -> str:
    """The folder as the user would type it."""
    here = Path.cwd()
    return str(folder.relative_to(here) if here in folder.parents else folder)


def find_jobs(root: Path) -> list[Path]:
    """The runs under `root`, with those that were launched but have written nothing yet."""
    return sorted({*find_runs(root), *(lock.parent for lock in root.glob(f"*/{LOCK}"))})


def standing(folder: Path, status: Status, problem: str = "") -> Standing:
    """Where a run stands. `problem` is why its folder cannot be read, if it cannot."""
    if not has_spoken(folder, status):
        queued = (folder / TICKET).exists()
        if is_busy(folder):
            return Standing("queued" if queued else "starting")
        if queued:
            return Standing("stopped", "it lost its place in the queue before it began")
        if not (problem and (folder / INFO).exists()):
            return Standing("failed", last_words(folder) or "the process ended as it began")
    if problem:
        return Standing("missing", problem)
    return Standing(status.state, cause_of(folder, status))
