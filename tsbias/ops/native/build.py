"""Finds the binary for a recipe: the one installed with the package, a cached one, or a new one."""

import dataclasses
import importlib.util
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from types import ModuleType

from tsbias.errors import RunError
from tsbias.ops.native.child import alone, run_child
from tsbias.ops.native.recipe import Recipe
from tsbias.ops.native.toolkit import cuda_home

Progress = Callable[[int, int], None]  # files compiled, files in all


def cache_folder() -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("TORCH_EXTENSIONS_DIR") or caches).absolute() / "tsbias" / "kernels"


def find_binary(recipe: Recipe, progress: Progress | None = None) -> Path:
    """The recipe's binary, which is built first if need be. A RunError says why there is none."""
    name = recipe.name
    try:
        path = Path(__file__).with_name(name + EXTENSION_SUFFIXES[0])
        if not path.exists():
            path = cache_folder() / f"{name}.so"
        if not path.exists():
            _build_once(recipe, path, progress)
    except OSError as error:
        raise RunError(f"{error}. Set TORCH_EXTENSIONS_DIR to a folder you can write") from error
    return path


def import_binary(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(path.name.partition(".")[0], path)
    assert spec and spec.loader
    try:
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    except ImportError as error:
        raise RunError(f"{error}. Delete {path} to have it built again") from error
    return module


def _build_once(recipe: Recipe, binary: Path, progress: Progress | None) -> None:
    """Build `binary`, or wait for the process that is already building it.

    Each attempt works in a new folder, so a killed build leaves nothing for the next to trust.
    """
    compiler = (os.environ.get("CXX") or "c++").split()[0]
    if not shutil.which(compiler):
        raise RunError(
            f"there is no C++ compiler ({compiler} was not found). Install one, with "
            "`apt install g++` or `xcode-select --install`, or name it in CXX"
        )
    environment = _cuda_environment(recipe) if recipe.architectures else {}
    binary.parent.mkdir(parents=True, exist_ok=True)
    attempts = f"{binary.stem}-*"
    with _progress_display(recipe, progress) as show:

        def report() -> None:
            done = len(list(binary.parent.glob(f"{attempts}/*.o")))
            show(min(done, len(recipe.sources)), len(recipe.sources))

        with alone(binary, report):
            for abandoned in binary.parent.glob(attempts):
                shutil.rmtree(abandoned, ignore_errors=True)
            if not binary.exists():
                _compile(recipe, binary, environment, report)
        show(len(recipe.sources), len(recipe.sources))


def _cuda_environment(recipe: Recipe) -> dict[str, str]:
    try:
        home = cuda_home()
    except LookupError as error:
        raise RunError(str(error)) from error
    return {"CUDA_HOME": str(home), "TORCH_CUDA_ARCH_LIST": ";".join(recipe.architectures)}


def _compile(
    recipe: Recipe, binary: Path, environment: dict[str, str], report: Callable[[], None]
) -> None:
    log = binary.with_suffix(".log")
    arguments = [json.dumps(dataclasses.asdict(recipe)), binary.stem]
    with tempfile.TemporaryDirectory(
        prefix=f"{binary.stem}-", dir=binary.parent, ignore_cleanup_errors=True
    ) as folder:
        module = "tsbias.ops.native.compiler"
        if not run_child(module, arguments, log, report, folder=folder, environment=environment):
            raise RunError(
                "the build failed. It needs GCC or Clang with C++20, and Python's headers "
                f"(python3-dev); the compiler's output is in {log}"
            )
        (Path(folder) / binary.name).replace(binary)
    if not recipe.architectures:  # nvcc's log is its report on each kernel's registers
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
