"""The files of a run folder: their names, how they are replaced, and where runs are found."""

import itertools
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from tsbias.config import Config
from tsbias.errors import InputError, RunError

DEFAULT_ROOT = Path("runs")

INFO = "run.json"
STATUS = "status.json"
EVENTS = "events.jsonl"
PROBES = "probes"
TEST = "test.npz"
SCORES = "scores.json"
CALIBRATION = "calibration.json"
BEST = "best.safetensors"
LAST = "last.safetensors"
CONTROL = "control"
RESULTS = (PROBES, TEST, SCORES, CALIBRATION, BEST, LAST)


def holds_results(folder: Path) -> bool:
    return any((folder / name).exists() for name in RESULTS)


def probe_file(folder: Path, step: int) -> Path:
    return folder / PROBES / f"{step:09d}.npz"


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Name the file and the cause, such as a full disk, when a write fails."""
    try:
        yield
    except OSError as error:
        raise RunError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is whole.

    If `durable`, it reaches the disk first, so that a power cut leaves the old file or the new.
    """
    partial = path.with_name(f".{path.name}.partial")
    with writing(path):
        try:
            # Made anew: in someone else's folder, what is there may be a link to a file of ours.
            partial.unlink(missing_ok=True)
            with partial.open("xb") as file:
                yield file
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def make_folder(folder: Path) -> None:
    """Make a folder that the user named, if it is not there."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}") from error


def fresh_folder(config: Config, root: Path = DEFAULT_ROOT) -> Path:
    """Make an empty folder for a new run, named for its time, data and model."""
    words = [time.strftime("%Y%m%d-%H%M%S"), Path(config.data).name.split(".")[0], config.model]
    if config.regularizer != "none":
        words.append(config.regularizer)
    name = re.sub(r"[^\w-]+", "-", "-".join(word[:40] for word in words))
    make_folder(root)
    with writing(root):
        for count in itertools.count(1):
            folder = root / (name if count == 1 else f"{name}-{count}")
            try:
                folder.mkdir()
                break
            except FileExistsError:
                continue
    return folder


def find_runs(root: Path = DEFAULT_ROOT, depth: int = 3) -> list[Path]:
    """The run folders at `root` or up to `depth` levels under it, by name."""
    try:
        if (root / INFO).is_file():
            return [root]
        with os.scandir(root) as entries:
            folders = sorted(entry.name for entry in entries if depth and entry.is_dir())
    except OSError:
        return []
    return [run for name in folders for run in find_runs(root / name, depth - 1)]
