"""The files that the app writes of runs, each by a command.

In a process of their own, matplotlib and torch neither slow the keys nor stay in memory.
"""

import hashlib
import subprocess
from collections.abc import Sequence
from pathlib import Path

from tsbias.errors import RunError
from tsbias.runs import DEFAULT_ROOT
from tsbias.runs.folder import make_folder, replacing
from tsbias.runs.jobs import TSBIAS, error_in


def _report(folders: Sequence[Path]) -> str:
    return _run("report", *map(str, folders), f"--out={_home(folders)}")[1]


def _forecast(folders: Sequence[Path]) -> str:
    (table, notes), path = _run("predict", str(folders[0])), _home(folders) / "forecast.csv"
    make_folder(path.parent)
    with replacing(path) as file:
        file.write(table)
    return f"Wrote {path}.\n{notes}".strip()


def _home(folders: Sequence[Path]) -> Path:
    """A digest tells apart what the name does not, so that no other runs' files are replaced."""
    name = folders[0].name + (f"-and-{len(folders) - 1}-more" if len(folders) > 1 else "")
    if list(folders) != [(DEFAULT_ROOT / name).resolve()]:
        name += "-" + hashlib.sha256(b"\0".join(map(bytes, folders))).hexdigest()[:6]
    return Path("reports", name)


def _run(*arguments: str) -> tuple[bytes, str]:
    """What the command prints, and what it says."""
    done = subprocess.run([*TSBIAS, *arguments], stdin=subprocess.DEVNULL, capture_output=True)
    said = done.stderr.decode(errors="replace").strip()
    if done.returncode:
        raise RunError(error_in(said))
    return done.stdout, said


# Each takes the runs' folders, and says what it wrote.
EXPORTS = {"report": _report, "forecast": _forecast}
