"""Cells as actors of a Ray cluster. Each one's folder is mirrored here as it trains."""

import dataclasses
import logging
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from tsbias.config.data import kind_of
from tsbias.data.benchmarks import benchmark_file
from tsbias.errors import InputError, RunError
from tsbias.runs import RunWriter, jobs, requested
from tsbias.runs.folder import CONTROL, INFO, make_folder
from tsbias.runs.locks import hold
from tsbias.study.cells import Cell
from tsbias.study.local import Resources, wants_gpu
from tsbias.study.node import News, Packer, Worker, unpack

RETRIES = 3

_NEWS_SECONDS = 1.0
_UNPLACED = 16  # cells that wait for a node: enough for an autoscaler to see the demand
_KNOCK_SECONDS = 5


@dataclass(eq=False)
class _Attempt:
    cell: Cell
    losses: int  # of earlier workers
    actor: Any
    answer: Any  # to the call that is under way
    held: ExitStack | None = None  # the mirror's lock, from when the worker has a place


@contextmanager
def joined(address: str) -> Iterator[Any]:
    """Join a cluster that runs, and give the `ray` module."""
    try:
        ray = import_module("ray")
    except ImportError:
        raise InputError("--ray needs Ray: pip install ray") from None
    try:
        if address != "auto":
            # Ray itself would try a dead address for many minutes.
            parts = urlsplit(address if "//" in address else f"//{address}")
            if not (parts.hostname and parts.port):
                raise ValueError("an address is auto, HOST:PORT or ray://HOST:PORT")
            socket.create_connection((parts.hostname, parts.port), _KNOCK_SECONDS).close()
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, ValueError, ImportError) as error:
        raise InputError(f"cannot join Ray at {address}: {error}") from error
    with redirect_stdout(sys.stderr):  # where Ray prints its warnings
        try:
            yield ray
        finally:
            ray.shutdown()


class RayPool:
    def __init__(self, ray: Any, asked: Resources, say: Callable[[str], None]) -> None:
        self._ray, self._say, self._most = ray, say, asked.jobs
        nodes = [node["Resources"] for node in self._ray.nodes() if node["Alive"]]
        self._threads = asked.threads or 1
        has_gpus = any("GPU" in node for node in nodes)
        self._gpus = int(has_gpus) if asked.gpus is None else asked.gpus
        self._worker = self._ray.remote(Worker)
        self._attempts: list[_Attempt] = []
        self._ended: list[Cell] = []
        self._data: dict[str, Any] = {}
        self._stopping = False
        needs = f"{self._threads} CPU(s) and {self._gpus:g} GPU(s)"
        say(f"Ray has {len(nodes)} node(s), and each cell takes {needs}.")
        if not any(
            node.get("CPU", 0) >= self._threads and node.get("GPU", 0) >= self._gpus
            for node in nodes
        ):
            say("No node has that much: the cells wait until one joins.")

    @property
    def running(self) -> list[Cell]:
        return [attempt.cell for attempt in self._attempts] + self._ended

    def offer(self, cell: Cell) -> bool:
        unplaced = sum(attempt.held is None for attempt in self._attempts)
        if unplaced >= _UNPLACED or len(self._attempts) == self._most:
            return False
        self._request(cell, losses=0)
        return True

    def poll(self) -> list[Cell]:
        asked = {attempt.answer: attempt for attempt in self._attempts}
        answered, _ = self._ray.wait(list(asked), num_returns=len(asked) or 1, timeout=0)
        errors = self._ray.exceptions
        for attempt in (asked[answer] for answer in answered):
            try:
                self._advance(attempt, self._ray.get(attempt.answer))
            except (InputError, RunError, OSError, errors.RayTaskError) as error:
                self._end(attempt, str(getattr(error, "cause", error)))
            except errors.RayError as error:
                self._retry(attempt, error)
        ended, self._ended = self._ended, []
        return ended

    def stop(self) -> None:
        self._stopping = True
        for attempt in [attempt for attempt in self._attempts if attempt.held is None]:
            self._release(attempt)

    def _gpus_of(self, cell: Cell) -> float:
        return self._gpus if wants_gpu(cell) else 0

    def _request(self, cell: Cell, losses: int) -> None:
        actor = self._worker.options(num_cpus=self._threads, num_gpus=self._gpus_of(cell)).remote()
        self._attempts.append(_Attempt(cell, losses, actor, actor.ready.remote()))

    def _advance(self, attempt: _Attempt, news: News | None) -> None:
        cell, folder = attempt.cell, attempt.cell.folder
        if news is None:
            make_folder(folder)
            attempt.held = hold(folder)  # by which viewers know that the run lives
            (folder / CONTROL).unlink(missing_ok=True)
            data, saved = self._shared(cell.config.data), Packer(folder).changes()
            attempt.answer = attempt.actor.start.remote(
                cell.config, self._threads, self._gpus_of(cell), data, saved
            )
            return
        unpack(news.files, folder)
        if news.ended:
            self._end(attempt)
        else:
            request = "stop" if self._stopping else requested(folder)
            attempt.answer = attempt.actor.news.remote(request, _NEWS_SECONDS)

    def _shared(self, data: str) -> Any:
        """The data's file, put in the cluster's store once."""
        if kind_of(data) == "generator":
            return {}
        if data not in self._data:
            path = benchmark_file(data) if kind_of(data) == "benchmark" else Path(data)
            self._data[data] = self._ray.put({path.name: path.read_bytes()})
        return self._data[data]

    def _retry(self, attempt: _Attempt, error: Exception) -> None:
        if self._stopping or attempt.losses == RETRIES:
            self._end(attempt, f"its worker was lost {attempt.losses + 1} time(s): {error}")
        else:
            self._release(attempt)
            self._say(f"{attempt.cell.name} lost its worker, and goes on from its last checkpoint.")
            self._request(attempt.cell, attempt.losses + 1)

    def _end(self, attempt: _Attempt, problem: str = "") -> None:
        self._release(attempt)
        cell = attempt.cell
        self._ended.append(cell)
        if jobs.is_busy(cell.folder):
            self._say(f"{cell.name}: {problem}")
        elif (cell.folder / INFO).exists():
            with RunWriter.reopen(cell.folder) as writer:
                if config := writer.info.config:  # it names the node's copy of the data
                    writer.describe(config=dataclasses.replace(config, data=cell.config.data))
                if problem:
                    writer.enter("failed", problem)
        elif problem:
            with RunWriter.create(cell.folder, cell.config) as writer:
                writer.enter("failed", problem)

    def _release(self, attempt: _Attempt) -> None:
        self._attempts.remove(attempt)
        self._ray.kill(attempt.actor)
        if attempt.held:
            attempt.held.close()
