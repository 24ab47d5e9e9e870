"""Runs as detached processes.

A job holds a lock in its folder from the moment it is launched, which tells one that is waiting or
starting from one that died.
"""

import fcntl
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from tsbias.config import Config
from tsbias.config.run import to_flags
from tsbias.errors import InputError
from tsbias.runs.folder import writing
from tsbias.runs.locks import has_writer, is_held
from tsbias.runs.records import Status

LOCK = "job.lock"  # it holds the time of the launch
LOG = "output.log"
TSBIAS = (sys.executable, "-m", "tsbias")

Process = subprocess.Popen[bytes]

_PROMPT = "\n$ "  # begins each launch's part of the log
_LOG_TAIL = 4000
_EXIT_SECONDS = 20


def train_command(config: Config, folder: Path) -> list[str]:
    return [*TSBIAS, "train", *to_flags(config), f"--out={folder}"]


def launch(command: Sequence[str], folder: Path, env: Mapping[str, str] | None = None) -> Process:
    """Run `command` for `folder`, out of the terminal's reach. `env` adds to the environment."""
    with writing(folder), (folder / LOCK).open("a") as lock:
        if has_writer(folder) or not _take(lock):
            raise InputError(f"a process is still at work in {folder}")
        lock.truncate(0)
        print(time.time(), file=lock, flush=True)
        with (folder / LOG).open("a", errors="replace") as log:
            print(f"{_PROMPT}{shlex.join(command)}", file=log, flush=True)
            return subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={**os.environ, **(env or {})},
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )


def _take(lock: IO[str]) -> bool:
    """Take a job's lock. A run that has just stopped holds it for a moment more, as it exits."""
    deadline = time.monotonic() + _EXIT_SECONDS
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        time.sleep(0.05)
    return False


def is_busy(folder: Path) -> bool:
    return is_held(folder / LOCK) or has_writer(folder)


def has_spoken(folder: Path, status: Status) -> bool:
    """Whether `status` is the word of the latest launch, or the run was not launched here."""
    try:
        return status.updated >= float((folder / LOCK).read_text())
    except (OSError, ValueError):
        return True


def last_words(folder: Path) -> str:
    """The error that the run's process printed, or else its last line."""
    try:
        with (folder / LOG).open("rb") as log:
            log.seek(max(log.seek(0, 2) - _LOG_TAIL, 0))
            tail = log.read().decode(errors="replace")
    except OSError:
        return ""
    return error_in(tail.rpartition(_PROMPT)[2].partition("\n")[2])


def cause_of(folder: Path, status: Status) -> str:
    """The status's message; of a crashed run, with what its process last printed."""
    words = last_words(folder) if status.state == "crashed" else ""
    return f"{status.message}; its last output was: {words}" if words else status.message


def error_in(output: str) -> str:
    _, found, error = f"\n{output}".rpartition("\nError: ")
    return error.strip() if found else output.strip().rpartition("\n")[2]
