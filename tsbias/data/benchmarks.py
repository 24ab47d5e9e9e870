"""Find or download the file of a named benchmark."""

import hashlib
import os
import sys
from importlib.util import find_spec
from pathlib import Path

from tsbias.config.data import BENCHMARKS
from tsbias.errors import InputError, RunError

SOURCE = (
    "https://huggingface.co/datasets/thuml/Time-Series-Library/resolve/"
    "2b66e59ee19dac8f6f19fb5d4997f289fdfea357/"
)


def benchmark_file(name: str) -> Path:
    """The published file, checked: from the folder TSBIAS_DATA, else from the cache."""
    path = _in_folder(name)
    if path is None:
        return _download(name)
    with path.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != BENCHMARKS[name].sha256:
            raise InputError(
                f"{path} is not the published {name}: its SHA-256 differs. "
                "Give its path to read it as a file of your own."
            )
    return path


def is_at_hand(name: str) -> bool:
    """Whether the benchmark can be read without a download."""
    return _in_folder(name.lower()) is not None or _cached(name.lower()).is_file()


def _in_folder(name: str) -> Path | None:
    folder, path = os.environ.get("TSBIAS_DATA"), Path(BENCHMARKS[name].path)
    places = [Path(folder, place).expanduser() for place in (path.name, path)] if folder else []
    return next(filter(Path.is_file, places), None)


def _cached(name: str) -> Path:
    import pooch

    return Path(pooch.os_cache("tsbias"), "data", Path(BENCHMARKS[name].path).name)


def _download(name: str) -> Path:
    import pooch

    url, path = SOURCE + BENCHMARKS[name].path, _cached(name)
    bar = sys.stderr.isatty() and find_spec("tqdm") is not None
    try:
        pooch.retrieve(url, BENCHMARKS[name].sha256, path.name, path.parent, progressbar=bar)
    except (OSError, ValueError) as error:
        raise RunError(
            f"could not download {name} from {url}: {error}\n"
            f"Put {path.name} in a folder, and name that folder in TSBIAS_DATA."
        ) from error
    return path
