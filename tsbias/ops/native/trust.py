"""Has a new CUDA binary checked once on each kind of GPU, before this process runs any of it.

A kernel that faults spoils CUDA for its whole process, so the trials run in a child, and a new
child takes over from one that died.
"""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import TypedDict

from tsbias.errors import RunError
from tsbias.ops.native.build import cache_folder
from tsbias.ops.native.child import alone, run_child

_CHILD_SECONDS = 180  # a kernel that never ends counts as a crash


class Verdict(TypedDict):
    kernels: list[str]
    failure: str  # empty if the op passed


def record_path(binary: Path, hardware: str) -> Path:
    digest = hashlib.sha256(hardware.encode()).hexdigest()[:8]
    return cache_folder() / f"{binary.name.partition('.')[0]}_on_{digest}.json"


def verdicts(
    binary: Path, device: str, record: Path, tick: Callable[[], None]
) -> dict[str, Verdict]:
    """Each op's verdict, from `record`, which is made first if need be."""
    try:
        if not record.exists():
            record.parent.mkdir(parents=True, exist_ok=True)
            with alone(record, tick):
                if not record.exists():
                    _run_trials(binary, device, record, tick)
        return read_verdicts(record)
    except (OSError, ValueError) as error:
        raise RunError(f"the kernels' check cannot be kept in {record}: {error}") from error


def read_verdicts(path: Path) -> dict[str, Verdict]:
    found: dict[str, Verdict] = json.loads(path.read_bytes())
    return found


def _run_trials(binary: Path, device: str, record: Path, tick: Callable[[], None]) -> None:
    draft, log = record.with_suffix(".draft"), record.with_suffix(".log")
    draft.write_text("{}")
    arguments, tried = [str(binary), device, str(draft)], 0
    module, folder = "tsbias.ops.selfcheck", str(record.parent)
    while not run_child(module, arguments, log, tick, folder=folder, seconds=_CHILD_SECONDS):
        before, tried = tried, len(read_verdicts(draft))
        if tried == before:  # no kernel is to blame, so the next process tries again
            raise RunError(f"the kernels could not be checked on this GPU; {log} says why")
    draft.replace(record)
