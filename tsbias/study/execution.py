"""Runs a study's cells on a pool of workers, until each has had its turn."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

from tsbias.errors import InputError
from tsbias.runs import jobs, read_status
from tsbias.runs.folder import INFO, make_folder, writing
from tsbias.runs.locks import has_writer, hold
from tsbias.study.cells import Cell, distinct
from tsbias.study.manifest import Manifest
from tsbias.training.steering import Steering

_POLL_SECONDS = 0.1


class Pool(Protocol):
    @property
    def running(self) -> Sequence[Cell]: ...

    def offer(self, cell: Cell) -> bool:
        """Start the cell if there is room for it, and say whether there was."""

    def poll(self) -> list[Cell]:
        """The cells that have ended since the last call, however they did."""

    def stop(self) -> None:
        """Ask every cell to save and stop."""


class Observer(Protocol):
    def say(self, message: str) -> None: ...

    def ended(self, cell: Cell) -> None: ...

    def tick(self, running: Sequence[Cell]) -> None: ...


def unfinished(cells: Sequence[Cell]) -> list[Cell]:
    return [cell for cell in distinct(cells) if read_status(cell.folder).state != "finished"]


def standing(cell: Cell) -> tuple[str, str]:
    """A cell's state and the reason for it. One that has not been tried is `waiting`."""
    status = read_status(cell.folder)
    if not ((cell.folder / INFO).exists() and jobs.has_spoken(cell.folder, status)):
        words = "" if jobs.is_busy(cell.folder) else jobs.last_words(cell.folder)
        return "failed" if words else "waiting", words
    return status.state, jobs.cause_of(cell.folder, status)


def execute(
    name: str,
    folder: Path,
    cells: Sequence[Cell],
    make_pool: Callable[[Sequence[Cell]], Pool],
    observer: Observer,
) -> bool:
    """Run the cells that have not finished. False if a signal stopped the study."""
    if has_writer(folder):
        raise InputError(f"a study is already running in {folder}")
    if (folder / INFO).exists():
        raise InputError(f"{folder} holds a run, and a study needs a folder of its own")
    make_folder(folder)
    with writing(folder):
        held = hold(folder)
    with held:
        Manifest(name, {cell.folder: cell.config for cell in cells}).write(folder)
        if not (waiting := deque(unfinished(cells))):
            return True
        pool = make_pool(waiting)
        with Steering() as steering, steering.deferred():
            try:
                while (waiting or pool.running) and steering.signal is None:
                    while waiting and steering.signal is None and pool.offer(waiting[0]):
                        waiting.popleft()
                    _attend(pool, observer)
            finally:
                if pool.running:
                    pool.stop()
                    observer.say("Saving and stopping the cells that are under way.")
                while pool.running:
                    _attend(pool, observer)
    return steering.signal is None


def _attend(pool: Pool, observer: Observer) -> None:
    time.sleep(_POLL_SECONDS)
    for cell in pool.poll():
        observer.ended(cell)
    observer.tick(pool.running)
