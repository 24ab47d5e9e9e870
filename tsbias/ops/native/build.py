"""Finds the binary for a recipe: the one installed with the package, a cached one, or a new one."""

import dataclasses
import importlib.util
import json
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType

from tsbias.errors import RunError
from tsbias.ops.native.recipe import Recipe

Progress = Callable[[int, int], None]  # files compiled, files in all

_POLL_SECONDS = 0.5


def cache_folder() -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("TORCH_EXTENSIONS_DIR") or caches).absolute() / "tsbias" / "kernels"


def load_binary(recipe: Recipe, progress: Progress | None = None) -> ModuleType:
    """Import the recipe's module, building it first if need be. A RunError says why not."""
    name = recipe.name
    try:
        path = Path(__file__).with_name(name + sysconfig.get_config_var("EXT_SUFFIX"))
        if not path.exists():
            path = cache_folder() / f"{name}.so"
        if not path.exists():
            _build_once(recipe, path, progress)
    except OSError as error:
        raise RunError(f"{error}. Set TORCH_EXTENSIONS_DIR to a folder you can write") from error
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    try:
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    except ImportError as error:
        raise RunError(f"{error}. Delete {path} to have it built again") from error
    return module


def _build_once(recipe: Recipe, binary: Path, progress: Progress | None) -> None:
    """Build `binary`, or wait for the process that is already building it.

    The system frees the lock when its holder dies, and each attempt works in a new folder, so a
    killed build leaves nothing that the next one could wait for or trust.
    """
    from filelock import FileLock, Timeout

    compiler = (os.environ.get("CXX") or "c++").split()[0]
    if not shutil.which(compiler):
        raise RunError(
            f"there is no C++ compiler ({compiler} was not found). Install one, with "
            "`apt install g++` or `xcode-select --install`, or name it in CXX"
        )
    binary.parent.mkdir(parents=True, exist_ok=True)
    attempts = f"{binary.stem}-*"
    lock = FileLock(binary.with_suffix(".lock"))
    with _progress_display(recipe, progress) as show:

        def report() -> None:
            done = len(list(binary.parent.glob(f"{attempts}/*.o")))
            show(min(done, len(recipe.sources)), len(recipe.sources))

        while not lock.is_locked:
            try:
                lock.acquire(timeout=_POLL_SECONDS)
            except Timeout:
                report()
        try:
            for abandoned in binary.parent.glob(attempts):
                shutil.rmtree(abandoned, ignore_errors=True)
            if not binary.exists():
                _compile(recipe, binary, report)
        finally:
            lock.release()
        show(len(recipe.sources), len(recipe.sources))


def _compile(recipe: Recipe, binary: Path, report: Callable[[], None]) -> None:
    log = binary.with_suffix(".log")
    command = [sys.executable, "-m", "tsbias.ops.native.compiler"]
    with (
        tempfile.TemporaryDirectory(
            prefix=f"{binary.stem}-", dir=binary.parent, ignore_cleanup_errors=True
        ) as folder,
        log.open("wb") as output,
    ):
        child = subprocess.Popen(
            [*command, json.dumps(dataclasses.asdict(recipe))],
            cwd=folder,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            while child.poll() is None:
                report()
                with suppress(subprocess.TimeoutExpired):
                    child.wait(_POLL_SECONDS)
        finally:
            if child.poll() is None:
                os.killpg(child.pid, signal.SIGTERM)
                child.wait()
        if child.returncode:
            raise RunError(
                "the build failed. It needs GCC 11 or Clang 14 or later, and Python's headers "
                f"(python3-dev); the compiler's output is in {log}"
            )
        (Path(folder) / binary.name).replace(binary)
    log.unlink()


@contextmanager
def _progress_display(recipe: Recipe, progress: Progress | None) -> Iterator[Progress]:
    """The caller's display; else a bar on a terminal, or plain lines in a log."""
    title = f"Building the {recipe.kind.upper()} kernels, once"
    if progress is None and sys.stderr.isatty():
        import rich.console
        import rich.progress

        columns = (rich.progress.BarColumn(), rich.progress.MofNCompleteColumn())
        console = rich.console.Console(stderr=True)
        with rich.progress.Progress(
            title, *columns, rich.progress.TimeElapsedColumn(), console=console
        ) as bar:
            task = bar.add_task(title)
            yield lambda done, total: bar.update(task, completed=done, total=total)
        return
    shown = -1

    def show_changes(done: int, total: int) -> None:
        nonlocal shown
        if progress:
            progress(done, total)
        elif done > shown:
            print(f"{title}: {done} of {total} files", file=sys.stderr, flush=True)
        shown = max(shown, done)

    yield show_changes
