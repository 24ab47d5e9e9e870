"""Writes a run folder."""

import dataclasses
import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import numpy as np

from tsbias.config import Config
from tsbias.errors import InputError, RunError
from tsbias.runs import folder as files
from tsbias.runs import locks
from tsbias.runs.reader import read_info, read_status
from tsbias.runs.records import (
    FORMAT,
    Epoch,
    Event,
    Progress,
    RunInfo,
    Scores,
    State,
    StateChange,
    Status,
    encode_event,
    to_json,
)
from tsbias.runs.spectra import save_test_sums
from tsbias.spectrum import SpectralSums

# A progress event covers at least this share of the time so far, so the log grows with the
# logarithm of a run's length: about 4,000 of them in a week.
_PROGRESS_SHARE = 1 / 500

# Told of each event, and with None of each new status.
Listener = Callable[["RunWriter", Event | None], None]


class RunWriter:
    """The one writer of a run folder. As a context, it records the error that ends the run."""

    def __init__(self, folder: Path) -> None:
        """Take the folder's lock. Use `create` or `reopen`."""
        self.folder = folder
        with files.writing(folder):
            self._held = locks.hold(folder)
            (folder / files.CONTROL).unlink(missing_ok=True)
        self.info = RunInfo(created=time.time())
        self.status = Status()
        self.listener: Listener | None = None
        self._unlogged: list[Progress] = []
        self._logged = Progress(step=0, loss=0.0, seconds=0.0)

    @classmethod
    def create(cls, folder: Path, config: Config | None = None) -> Self:
        """Begin a run in `folder`. One that failed before it had any result may be replaced."""
        refuse_taken(folder)
        files.make_folder(folder)
        writer = cls(folder)
        try:
            refuse_taken(folder)
            writer.describe(config=config)
            writer.rewind(step=0, mark=0, best=None)
            writer.enter("starting")
        except BaseException:
            writer.close()
            raise
        return writer

    @classmethod
    def reopen(cls, folder: Path) -> Self:
        """Become the writer of a run that exists."""
        info = read_info(folder)
        for name in (files.EVENTS, files.PROBES):
            if (folder / name).is_symlink():
                raise InputError(f"{folder / name} is a link, and a run writes only in its folder")
        writer = cls(folder)
        writer.info, writer.status = info, read_status(folder)
        return writer

    def describe(self, **fields: Any) -> None:
        """Set fields of `RunInfo`."""
        self.info = dataclasses.replace(self.info, **fields)
        with files.replacing(self.folder / files.INFO) as file:
            file.write(to_json({"format": FORMAT, **vars(self.info)}))

    def update(self, **fields: Any) -> None:
        """Set fields of `Status`."""
        self.status = dataclasses.replace(self.status, updated=time.time(), **fields)
        with files.replacing(self.folder / files.STATUS, durable=not self.status.live) as file:
            file.write(to_json(vars(self.status)))
        if self.listener:
            self.listener(self, None)

    def enter(self, state: State, message: str = "") -> None:
        self.log(StateChange(step=self.status.step, state=state, message=message, time=time.time()))
        self.update(state=state, message=message, done=None)

    def log(self, event: Event) -> None:
        path = self.folder / files.EVENTS
        with files.writing(path), path.open("ab") as log:
            log.write(encode_event(event))
        if self.listener:
            self.listener(self, event)

    def progress(self, progress: Progress) -> None:
        """Show `progress` at once in the status; in the log, merge it with others close in time."""
        self.update(step=progress.step, progress=progress)
        self._unlogged.append(progress)
        if progress.seconds - self._logged.seconds >= progress.seconds * _PROGRESS_SHARE:
            self._log_progress()

    def _log_progress(self) -> None:
        if not self._unlogged:
            return
        steps = np.diff([self._logged.step, *(item.step for item in self._unlogged)]).clip(1)
        means: dict[str, Any] = {
            name: float(np.average([vars(item)[name] for item in self._unlogged], weights=steps))
            for name in ("loss", "mse", "under_bound")
        }
        self._logged = dataclasses.replace(self._unlogged[-1], **means)
        self._unlogged = []
        self.log(self._logged)

    def save_test(self, scores: Mapping[str, Scores], sums: Mapping[str, SpectralSums]) -> None:
        save_test_sums(self.folder, sums)
        with files.replacing(self.folder / files.SCORES) as file:
            file.write(to_json(scores))
        brief = {
            name: Scores(mse=s.mse, mae=s.mae, windows=s.windows) for name, s in scores.items()
        }
        self.update(test=brief)

    def mark(self) -> int:
        """The place in the log that a checkpoint saved now belongs to."""
        self._log_progress()
        path = self.folder / files.EVENTS
        with files.writing(path), path.open("ab") as log:
            os.fsync(log.fileno())
            return log.tell()

    def rewind(self, *, step: int, mark: int, best: Epoch | None) -> None:
        """Forget what came after a checkpoint, for it is about to be done again."""
        path = self.folder / files.EVENTS
        with files.writing(path):
            with path.open("a+b") as log:
                log.seek(0)
                log.truncate(log.read(mark).rfind(b"\n") + 1)
            for probe in (self.folder / files.PROBES).glob("*.npz"):
                if probe.stem.isdecimal() and (int(probe.stem) > step or not mark):
                    probe.unlink()
        self._unlogged = []
        self._logged = Progress(step=step, loss=0.0, seconds=0.0)
        self.update(step=step, progress=None, best=best)

    def close(self) -> None:
        self._held.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        # On a full disk this too may fail; the first error is the one to raise.
        with self._held, suppress(RunError):
            if isinstance(error, KeyboardInterrupt):
                self.enter("stopped", "interrupted")
            elif isinstance(error, InputError | RunError):
                self.enter("failed", str(error))
            elif error is not None:
                self.enter("failed", f"{type(error).__name__}: {error}")


def refuse_taken(folder: Path) -> None:
    """Refuse a folder in which a new run would overwrite or hide something."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and a run needs a folder")
    if (folder / files.INFO).exists():
        # A SpectrumLogger's run has no settings, and cannot be resumed.
        other_way = ", or resume it" if read_info(folder).config else ""
        if files.holds_results(folder):
            raise InputError(f"{folder} already holds a run; choose another folder{other_way}")
        return
    for name in (*files.RESULTS, files.STATUS, files.EVENTS, files.CONTROL):
        if (folder / name).exists():
            raise InputError(f"{folder} holds {name}, which a run would overwrite")
    # The search for runs stops at a run, so those under it would drop out of every list.
    if inside := files.find_runs(folder):
        raise InputError(
            f"{folder} holds other runs, such as {inside[0]}; "
            f"name a folder for this run alone, such as {folder / 'NAME'}"
        )
