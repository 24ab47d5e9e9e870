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
    benchmark = BENCHMARKS[name]
    folder = os.environ.get("TSBIAS_DATA")
    for place in (Path(benchmark.path).name, benchmark.path) if folder else ():
        path = Path(folder or "", place).expanduser()
        if path.is_file():
            with path.open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() == benchmark.sha256:
                    return path
            raise InputError(
                f"{path} is not the published {name}: its SHA-256 differs. "
                "Give its path to read it as a file of your own."
            )
    return _download(name)


def _download(name: str) -> Path:
    import pooch

    benchmark = BENCHMARKS[name]
    url, file_name = SOURCE + benchmark.path, Path(benchmark.path).name
    cache = pooch.os_cache("tsbias") / "data"
    bar = sys.stderr.isatty() and find_spec("tqdm") is not None
    try:
        return Path(pooch.retrieve(url, benchmark.sha256, file_name, cache, progressbar=bar))
    except (OSError, ValueError) as error:
        raise RunError(
            f"could not download {name} from {url}: {error}\n"
            f"Put {file_name} in a folder, and name that folder in TSBIAS_DATA."
        ) from error
