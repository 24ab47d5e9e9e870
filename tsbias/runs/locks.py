"""One writer at a time, and how viewers know that it lives.

A writer holds two file locks, which the system frees however it dies. `writer.lock` keeps other
writers out. Viewers try only `alive.lock`, so that looking at a run can never turn a writer away.
"""

import fcntl
from contextlib import ExitStack
from pathlib import Path

from tsbias.errors import InputError

_WRITER = "writer.lock"
_ALIVE = "alive.lock"


def hold(folder: Path) -> ExitStack:
    """Become the writer of `folder`, until the result is closed."""
    with ExitStack() as held:
        try:
            writer = held.enter_context((folder / _WRITER).open("ab"))
            fcntl.flock(writer, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another process is writing the run in {folder}") from None
        fcntl.flock(held.enter_context((folder / _ALIVE).open("ab")), fcntl.LOCK_EX)
        return held.pop_all()


def has_writer(folder: Path) -> bool:
    return is_held(folder / _ALIVE)


def is_held(lock_file: Path) -> bool:
    try:
        with lock_file.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
