"""Starts runs as detached processes, now or in turn, and says where each stands.

A job holds a lock in its folder from the moment it is launched, which tells one that is waiting or
starting from one that died. A queued job is a sleeping process of its own (`waiter`), so the queue
outlives the app.
"""

import fcntl
import json
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tsbias.config import Config, resolve
from tsbias.config.run import changed, to_flags
from tsbias.errors import InputError
from tsbias.runs import Status, find_runs, is_held, read_status, steer
from tsbias.runs.folder import INFO, writing
from tsbias.runs.locks import has_writer
from tsbias.runs.records import LIVE_STATES

LOCK = "job.lock"  # it holds the time of the launch
LOG = "output.log"
TICKET = "queued.json"
TSBIAS = (sys.executable, "-m", "tsbias")

BROKEN = ("failed", "crashed", "missing")

Process = subprocess.Popen[bytes]

_LOG_TAIL = 4000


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


def train_command(config: Config, folder: Path) -> list[str]:
    return [*TSBIAS, "train", *to_flags(config), f"--out={folder}"]


def start(config: Config, folder: Path, after: Sequence[Path] = ()) -> Process:
    """Train in `folder`, as soon as none of the runs in `after` is busy."""
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        if not after:
            return _launch(train_command(config, folder), folder)
        Ticket(config, list(after)).write(folder)
    return _launch([sys.executable, "-m", "tsbias.tui.waiter", str(folder.resolve())], folder)


def resume(folder: Path) -> Process:
    """Continue a run, or start one whose place in the queue was lost, as in a restart."""
    if (ticket := Ticket.read(folder)) and not is_busy(folder):
        (folder / TICKET).unlink()
        return start(ticket.config, folder)
    return _launch([*TSBIAS, "resume", str(folder.resolve())], folder)


def stop(folder: Path) -> None:
    """Take a run out of the queue, or have it save and stop. Waits for one that cannot hear yet."""
    try:
        # Whoever removes the ticket decides: the waiter starts the run, and we cancel it.
        (folder / TICKET).unlink()
    except FileNotFoundError:
        while is_busy(folder) and not _has_spoken(folder, read_status(folder)):
            time.sleep(0.05)
        if has_writer(folder):
            steer(folder, "stop")
    else:
        with suppress(OSError):
            (folder / LOCK).unlink()
            (folder / LOG).unlink()
            folder.rmdir()


def _launch(command: Sequence[str], folder: Path) -> Process:
    if is_busy(folder):
        raise InputError(f"a process is still at work in {folder}")
    with writing(folder), (folder / LOCK).open("w") as lock, (folder / LOG).open("wb") as log:
        fcntl.flock(lock, fcntl.LOCK_EX)
        print(time.time(), file=lock, flush=True)
        return subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[lock.fileno()],
            start_new_session=True,
        )


def shown(folder: Path) -> str:
    """The folder as the user would type it."""
    here = Path.cwd()
    return str(folder.relative_to(here) if here in folder.parents else folder)


def is_busy(folder: Path) -> bool:
    return is_held(folder / LOCK) or has_writer(folder)


def find_jobs(root: Path) -> list[Path]:
    """The runs under `root`, with those that were launched but have written nothing yet."""
    return sorted({*find_runs(root), *(lock.parent for lock in root.glob(f"*/{LOCK}"))})


def _has_spoken(folder: Path, status: Status) -> bool:
    """Whether `status` is the word of the latest launch, or the run was not launched here."""
    try:
        return status.updated >= float((folder / LOCK).read_text())
    except (OSError, ValueError):
        return True


def standing(folder: Path, status: Status, problem: str = "") -> Standing:
    """Where a run stands. `problem` is why its folder cannot be read, if it cannot."""
    if not _has_spoken(folder, status):
        queued = (folder / TICKET).exists()
        if is_busy(folder):
            return Standing("queued" if queued else "starting")
        if queued:
            return Standing("stopped", "it lost its place in the queue before it began")
        if not (problem and (folder / INFO).exists()):
            return Standing("failed", last_words(folder) or "the process ended as it began")
    if problem:
        return Standing("missing", problem)
    if status.state == "crashed" and (words := last_words(folder)):
        return Standing("crashed", f"{status.message}; its last output was: {words}")
    return Standing(status.state, status.message)


def last_words(folder: Path) -> str:
    """The error that the run's process printed, or else its last line."""
    try:
        with (folder / LOG).open("rb") as log:
            log.seek(max(log.seek(0, 2) - _LOG_TAIL, 0))
            return error_in(log.read().decode(errors="replace"))
    except OSError:
        return ""


def error_in(output: str) -> str:
    _, found, error = f"\n{output}".rpartition("\nError: ")
    return error.strip() if found else output.strip().rpartition("\n")[2]
