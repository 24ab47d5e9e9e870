"""A cell on a node of a cluster. Its data and its folder travel as bytes, so no disk is shared."""

import dataclasses
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tsbias.config import Config
from tsbias.config.data import kind_of
from tsbias.runs import folder as files
from tsbias.runs import jobs, requested, steer
from tsbias.runs.control import Request
from tsbias.study.child import VISIBLE_GPUS, start_cell

Files = dict[str, bytes]  # by their path within a folder

# A run goes on while it is read, so each file is read before those that it vouches for.
_ORDER = (
    files.STATUS, files.LAST, files.BEST, files.CALIBRATION, files.TEST, files.SCORES,
    files.EVENTS, f"{files.PROBES}/[0-9]*.npz", files.INFO, jobs.LOG,
)  # fmt: skip

# If its input ends with no word, the worker has died, and nobody else would end the run.
# It goes into the background, since a dying Ray worker may kill its own children.
_GUARD = 'exec 3<&0; { read word <&3 || kill -KILL "$1"; rm -rf "$2"; } &'


class Packer:
    """Gives the files of a run folder that have changed since it was last asked."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._seen: dict[Path, object] = {}

    def changes(self) -> Files:
        changed = {}
        for path in (path for pattern in _ORDER for path in self._folder.glob(pattern)):
            with suppress(FileNotFoundError):  # a resumed run drops its latest probes
                stat = path.stat()
                stamp = stat.st_ino, stat.st_mtime_ns, stat.st_size
                if self._seen.get(path) != stamp:
                    changed[str(path.relative_to(self._folder))] = path.read_bytes()
                    self._seen[path] = stamp
        return changed


def unpack(packed: Mapping[str, bytes], folder: Path) -> None:
    """Write in the reverse of the order read, so that the folder is sound at every moment."""
    for name, content in reversed(list(packed.items())):
        files.make_folder((folder / name).parent)
        with files.replacing(folder / name) as file:
            file.write(content)


@dataclass(frozen=True)
class News:
    files: Files
    ended: bool


class Worker:
    """Runs one cell in a scratch folder. Ray holds the cell's resources for as long as it lives."""

    def ready(self) -> None:
        """Returns once the worker has a place on a node."""

    def start(self, config: Config, threads: int, gpus: float, data: Files, saved: Files) -> News:
        home = Path(tempfile.mkdtemp(prefix="tsbias-"))
        self._folder = home / "run"
        self._packer = Packer(self._folder)
        unpack(data, home / "data")
        unpack(saved, self._folder)
        self._packer.changes()
        if kind_of(config.data) == "file":
            config = dataclasses.replace(config, data=str(home / "data" / Path(config.data).name))
        # Ray names the GPUs of a worker that holds any.
        env = {"TSBIAS_DATA": str(home / "data")} | ({} if gpus else {VISIBLE_GPUS: ""})
        self._process = start_cell(config, self._folder, threads, env)
        self._guard = subprocess.Popen(
            ["sh", "-c", _GUARD, "guard", str(self._process.pid), str(home)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,  # which closes when it has tidied up
            start_new_session=True,
        )
        return News({}, ended=False)

    def news(self, request: Request, seconds: float) -> News:
        """Pass on a request, and wait up to `seconds` for the run to end."""
        if request == "stop":
            self._process.terminate()
        elif request != requested(self._folder):
            steer(self._folder, request)
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
        news = News(self._packer.changes(), ended=self._process.returncode is not None)
        if news.ended:
            self._guard.communicate(b"ended\n")
        return news
