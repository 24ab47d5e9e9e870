"""Runs one of the package's modules in a child process, which cannot take the caller with it."""

import math
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

_POLL_SECONDS = 0.5


def run_child(
    module: str, arguments: Sequence[str], log: Path, tick: Callable[[], None], *,
    folder: str, environment: dict[str, str] | None = None,
    seconds: float = math.inf,
) -> bool:  # fmt: skip
    """Whether it succeeded within `seconds`. Meanwhile `tick` is called, and may raise."""
    path = os.pathsep.join(map(os.path.abspath, sys.path))
    deadline = time.monotonic() + seconds
    with log.open("wb") as output:
        child = subprocess.Popen(
            [sys.executable, "-m", module, *arguments],
            cwd=folder,
            env={**os.environ, "PYTHONPATH": path, **(environment or {})},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        while child.poll() is None and time.monotonic() < deadline:
            tick()
            with suppress(subprocess.TimeoutExpired):
                child.wait(_POLL_SECONDS)
    finally:
        if child.poll() is None:
            os.killpg(child.pid, signal.SIGTERM)
            child.wait()
    return child.returncode == 0


@contextmanager
def alone(path: Path, tick: Callable[[], None]) -> Iterator[None]:
    """Be the only process at work on `path`. The system frees the lock if its holder dies."""
    from filelock import FileLock, Timeout

    lock = FileLock(path.with_suffix(".lock"))
    while not lock.is_locked:
        try:
            lock.acquire(timeout=_POLL_SECONDS)
        except Timeout:
            tick()
    try:
        yield
    finally:
        lock.release()
