"""Cells as processes of this machine, each with its share of the cores and GPUs."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from tsbias.errors import InputError
from tsbias.runs import jobs, steer
from tsbias.study.cells import Cell
from tsbias.study.child import VISIBLE_GPUS, start_cell
from tsbias.study.cost import memory_of
from tsbias.training.factories import STUDY_HOME

_MEMORY_SHARE = 0.8


@dataclass(frozen=True)
class Resources:
    """What the user asked for; None leaves it to the pool."""

    jobs: int | None = None  # cells at once
    threads: int | None = None  # for each cell
    gpus: float | None = None  # for each cell: 0, 1 or a share of one


@dataclass(frozen=True)
class Layout:
    jobs: int
    threads: int
    gpus: tuple[str, ...]  # dealt out to the jobs in turn
    hide_gpus: bool = False

    def __str__(self) -> str:
        on = f", on {len(self.gpus)} GPU(s)" if self.gpus else ""
        return f"{self.jobs} at a time with {self.threads} thread(s) each{on}"


def wants_gpu(cell: Cell) -> bool:
    return cell.config.device in ("auto", "cuda")


def lay_out(cells: Sequence[Cell], asked: Resources) -> Layout:
    """As many cells at once as the cores, the GPUs and the memory allow.

    Cells side by side use cores better than threads within a cell do.
    """
    cores = _cores()
    gpus = _gpus() if asked.gpus != 0 and any(map(wants_gpu, cells)) else ()
    if asked.gpus and not gpus:
        raise InputError(f"--gpus is {asked.gpus:g}, but no cell can have a GPU here")
    room = cores // (asked.threads or 1)
    if gpus:
        room = min(room, len(gpus) * int(1 / (asked.gpus or 1)))
    else:
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") * _MEMORY_SHARE
        room = min(room, int(memory // max(memory_of(cell.config) for cell in cells)))
    count = max(1, min(asked.jobs or room, len(cells)))
    return Layout(count, asked.threads or max(1, cores // count), gpus, asked.gpus == 0)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _gpus() -> tuple[str, ...]:
    """The GPUs that a cell's torch would find, as CUDA_VISIBLE_DEVICES names them."""
    if not shutil.which("nvidia-smi"):
        return ()
    question = [sys.executable, "-c", "import torch; print(torch.cuda.device_count())"]
    count = int(subprocess.run(question, capture_output=True, check=False).stdout or 0)
    visible = os.environ.get(VISIBLE_GPUS)
    return tuple(visible.split(",")[:count] if visible else map(str, range(count)))


class LocalPool:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        # By slot. A cell with no process outlived an earlier study, and is waited for.
        self._slots: dict[int, tuple[Cell, jobs.Process | None]] = {}

    @property
    def running(self) -> list[Cell]:
        return [cell for cell, _ in self._slots.values()]

    def offer(self, cell: Cell) -> bool:
        free = [slot for slot in range(self._layout.jobs) if slot not in self._slots]
        if free and jobs.is_busy(cell.folder):
            self._slots[free[0]] = cell, None
        elif free:
            gpus = self._layout.gpus
            share = gpus[free[0] % len(gpus)] if gpus else ""
            confined = wants_gpu(cell) and (share or self._layout.hide_gpus)
            env = {STUDY_HOME: str(cell.home)} | ({VISIBLE_GPUS: share} if confined else {})
            process = start_cell(cell.config, cell.folder, self._layout.threads, env)
            self._slots[free[0]] = cell, process
        return bool(free)

    def poll(self) -> list[Cell]:
        ended = [
            slot
            for slot, (cell, process) in self._slots.items()
            if (process.poll() is not None if process else not jobs.is_busy(cell.folder))
        ]
        return [self._slots.pop(slot)[0] for slot in ended]

    def stop(self) -> None:
        for cell, process in self._slots.values():
            if process:
                process.terminate()
            else:
                steer(cell.folder, "stop")
