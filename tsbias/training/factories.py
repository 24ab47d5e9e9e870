"""The user's own model: `module:factory`."""

import functools
import importlib.util
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

from tsbias.config import MODELS, Config
from tsbias.errors import InputError

Factory = Callable[..., Any]

# The variable by which a study tells its cells the folder of its file.
STUDY_HOME = "TSBIAS_STUDY_HOME"


def name_of(model: str | Factory) -> str:
    if isinstance(model, str):
        return model
    if hasattr(model, "state_dict") and not isinstance(model, type):
        raise InputError(
            f"model is a {type(model).__name__} that is already built; give its class, or a "
            "function that builds it from channels, seq_len and pred_len"
        )
    named = model if hasattr(model, "__qualname__") else type(model)
    return f"{named.__module__}:{named.__qualname__}"


def find_factory(config: Config, named: str | Factory | None) -> Factory | None:
    """The factory that the user `named`; None for a built-in model.

    `config` may come from someone else's run folder, so the name in it is never imported.
    """
    if config.model in MODELS:
        if named not in (None, config.model):
            raise InputError(f"this run's model is {config.model}, so --model has no effect")
        return None
    if named is None:
        raise InputError(
            f"this run's model is code of your own, {config.model!r}, and opening a run never "
            "runs code; if you trust it, name it with --model (in Python, model=)"
        )
    if not isinstance(named, str):
        return named
    module, _, attribute = named.partition(":")
    with _searching(os.environ.get(STUDY_HOME)), users_code(f"cannot import {named}"):
        found: Any = importlib.import_module(module)
        factory: Factory = functools.reduce(getattr, attribute.split("."), found)
        return factory


def find_module(named: str, home: Path) -> ModuleSpec | None:
    """The module that a study in `home` would take `module:factory` from. Nothing is imported."""
    top, *inner = named.partition(":")[0].split(".")
    with _searching(str(home)):
        try:
            spec = importlib.util.find_spec(top)
        except ValueError:
            return None
        # Given a dotted name, find_spec would import the packages above the module.
        for name in inner:
            spec = spec and PathFinder.find_spec(name, [*(spec.submodule_search_locations or ())])
    return spec


@contextmanager
def _searching(home: str | None) -> Iterator[None]:
    """Look in `home`, then in the working folder, as `python -m` does and a command does not."""
    folders = [*filter(None, [home]), str(Path.cwd())]
    sys.path[:0] = folders
    try:
        yield
    finally:
        for folder in folders:
            sys.path.remove(folder)


@contextmanager
def users_code(what: str) -> Iterator[None]:
    """Turn an error in the user's code into a message that says where it arose."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        homes = Path(__file__).parents[1], sys.prefix, sys.base_prefix
        ours = ("<frozen", *(f"{home}/" for home in homes))
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if not frame.filename.startswith(ours)]
        place = f" ({theirs[-1].filename}, line {theirs[-1].lineno})" if theirs else ""
        raise InputError(f"{what}: {type(error).__name__}: {error}{place}") from error
