"""Reads a run folder, live or finished. Nothing here writes, or runs what a folder names."""

import dataclasses
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from tsbias.config import Config, settings_of
from tsbias.errors import InputError
from tsbias.runs import folder as files
from tsbias.runs.locks import has_writer
from tsbias.runs.records import (
    FORMAT,
    Epoch,
    Event,
    Notice,
    Probed,
    Progress,
    RunInfo,
    Scores,
    Status,
    decode_event,
    decode_info,
    decode_scores,
    decode_status,
)
from tsbias.runs.spectra import Probe, load_probe, load_test_sums
from tsbias.spectrum import SpectralSums

Record = TypeVar("Record")

_CHUNK = 1 << 18


def read_info(folder: Path, *, strict: bool = False) -> RunInfo:
    """What a run is. A folder with no run, a damaged one or a newer one is an `InputError`.

    Viewers pass over the settings of a later release. To run the model, read it `strict`.
    """
    if not (folder / files.INFO).is_file():
        raise InputError(_not_a_run(folder))

    def decode(stored: Mapping[str, Any]) -> RunInfo:
        if stored["format"] > FORMAT:
            raise InputError(
                f"it has format {stored['format']}, from a newer tsbias, and this one reads up to "
                f"format {FORMAT}; upgrade tsbias"
            )
        unknown = sorted((stored.get("config") or {}).keys() - settings_of(Config).keys())
        if strict and unknown:
            raise InputError(f"{', '.join(unknown)} is a setting of a newer tsbias; upgrade tsbias")
        return decode_info(stored)

    return read_json(folder / files.INFO, decode)


def read_status(folder: Path) -> Status:
    """Where a run stands. One that says that it is live but has no writer is `crashed`."""
    # Looking before and after, a writer that starts or ends meanwhile is not taken for dead.
    alive = has_writer(folder)
    path, damage = folder / files.STATUS, ""
    try:
        status = read_json(path, decode_status)
    except InputError as error:
        status = Status()
        with suppress(OSError):
            status, damage = Status(updated=path.stat().st_mtime), str(error)
    if status.live and not alive and not has_writer(folder):
        message = damage or f"the process ended without a word while {status.state}"
        return dataclasses.replace(status, state="crashed", message=message, done=None)
    return status


def read_scores(folder: Path) -> dict[str, Scores]:
    """The test scores by name, with those of each column; empty until the run finishes."""
    path = folder / files.SCORES
    return read_json(path, decode_scores) if path.exists() else {}


def read_json(path: Path, decode: Callable[[Mapping[str, Any]], Record]) -> Record:
    try:
        return decode(json.loads(path.read_bytes()))
    except (InputError, OSError) as error:
        raise InputError(f"cannot read {path}: {error}") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged: {type(error).__name__}: {error}") from error


@dataclass(frozen=True)
class Summary:
    path: Path
    info: RunInfo | None  # None if it cannot be read; the status then says why
    status: Status


def summarize(folder: Path) -> Summary:
    """A run at a glance, from two small files. It raises nothing."""
    try:
        return Summary(folder, read_info(folder), read_status(folder))
    except InputError as error:
        return Summary(folder, None, Status(state="failed", message=str(error)))


class RunReader:
    """Follows a run folder: each `poll` takes in what is new.

    The folder may be empty, half written or gone; `info` is then None and `problem` says why.
    """

    def __init__(self, folder: Path | str) -> None:
        self.path = Path(folder)
        self.info: RunInfo | None = None
        self.problem = ""
        self.status = Status()
        self.behind = False  # more of the log waits for the next poll
        self.generation = 0  # rises when the lists start again, as after a resume
        self._info_stamp: object = None
        self._forget()

    def _forget(self) -> None:
        self.progress: list[Progress] = []
        self.epochs: list[Epoch] = []
        self.probes: list[Probed] = []
        self.notices: list[Notice] = []
        self._offset = 0
        self._tail = b""  # the last bytes read, by which a rewound log is noticed

    @classmethod
    def whole(cls, folder: Path | str) -> "RunReader":
        """All that a run holds now. A folder that cannot be read is an `InputError`."""
        reader = cls(folder)
        while reader.poll() and reader.behind:
            pass
        if reader.info is None:
            raise InputError(reader.problem)
        return reader

    def poll(self) -> bool:
        """Read a bounded piece of what is new, and say whether anything changed."""
        before = (self._info_stamp, self.problem, self.generation, self._offset, repr(self.status))
        self._poll_info()
        self.status = read_status(self.path) if self.info else Status()
        self._poll_log()
        after = (self._info_stamp, self.problem, self.generation, self._offset, repr(self.status))
        return before != after

    def probe(self, step: int) -> Probe:
        """Load the probe at `step`, one of those in `probes`."""
        return load_probe(self.path, step)

    def test_sums(self) -> dict[str, SpectralSums]:
        """The test part's sums, by the names of `status.test`; empty until the run finishes."""
        return load_test_sums(self.path)

    def _poll_info(self) -> None:
        try:
            stat = (self.path / files.INFO).stat()
            stamp: object = (stat.st_ino, stat.st_mtime_ns, stat.st_size)
        except OSError:
            stamp = None
        if stamp is None or stamp != self._info_stamp:
            self._info_stamp = stamp
            try:
                self.info, self.problem = read_info(self.path), ""
            except InputError as error:
                self.info, self.problem = None, str(error)

    def _poll_log(self) -> None:
        try:
            with (self.path / files.EVENTS).open("rb") as log:
                log.seek(self._offset - len(self._tail))
                tail, chunk = log.read(len(self._tail)), log.read(_CHUNK)
        except OSError:
            tail = chunk = b""
        if tail != self._tail:
            self.generation += 1
            self._forget()
            return self._poll_log()
        self.behind = len(chunk) == _CHUNK
        # A torn last line waits for its end; one longer than a chunk is no event, and is skipped.
        whole = chunk[: chunk.rfind(b"\n") + 1] or (chunk if self.behind else b"")
        self._offset += len(whole)
        self._tail = (self._tail + whole)[-1024:]
        for line in whole.splitlines():
            self._take(decode_event(line))
        return None

    def _take(self, event: Event | None) -> None:
        match event:
            case Progress():
                self.progress.append(event)
            case Epoch():
                self.epochs.append(event)
            case Probed():
                self.probes.append(event)
            case Notice():
                self.notices.append(event)


def _not_a_run(path: Path) -> str:
    if path.is_file():
        return f"{path} is a file, and a run is the folder that `tsbias train` writes"
    if inside := files.find_runs(path):
        return f"{path} is a folder of runs; name one of them, such as {inside[-1]}"
    cause = f"it has no {files.INFO}" if path.is_dir() else "there is no such folder"
    return f"{path} holds no run: {cause}"
