"""From a study's grid to its cells: the settings of each run, and the folder that holds it."""

import hashlib
import itertools
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tsbias.config import MODELS, Config, resolve, settings_of
from tsbias.config.data import kind_of
from tsbias.config.run import defaults
from tsbias.errors import InputError
from tsbias.study.spec import ARM, SEED, Spec, Values, matches
from tsbias.training.factories import find_module

CELLS = "cells"
MAX_CELLS = 10_000

_DIGITS = 10
_PLAIN_AXES = ("data", "model", "variant", "regularizer", "loss", "preset", ARM)


@dataclass(frozen=True, eq=False)
class Cell:
    place: Values  # its value on each axis that has an effect on it
    config: Config
    folder: Path  # cells with the same settings share one
    home: Path  # the folder of the study's file, where its model may be

    @property
    def values(self) -> Values:
        return vars(self.config) | self.place

    @property
    def name(self) -> str:
        return self.folder.name


def expand(spec: Spec, folder: Path) -> list[Cell]:
    """The cells, seed by seed, so that a study cut short still has whole tables."""
    count = sum(math.prod(map(len, grid.values())) for grid in spec.grids)
    if count > MAX_CELLS:
        raise InputError(f"a study has at most {MAX_CELLS:,} cells, and this one has {count:,}")
    folders = _Folders(folder / CELLS, spec.home)
    cells: dict[object, Cell] = {}
    used: set[str] = set()
    unused: dict[str, Config] = {}
    for point in _points(spec):
        given = _settings(spec, point)
        try:
            whole = Config(**defaults(given) | given)
            config = resolve(**{name: given[name] for name in given if not whole.unmet(name)})
        except InputError as error:
            raise InputError(f"in the cell {label(point)}: {error}") from error
        used.update(name for name in given if not whole.unmet(name))
        unused.update(dict.fromkeys(given.keys() - used, whole))
        values = {name: v for name, v in vars(config).items() if not config.unmet(name)} | {
            ARM: point.get(ARM)
        }
        place = {axis: values[axis] for axis in spec.axes if axis in values}
        if matches({k: v for k, v in spec.only.items() if k in values}, values):
            cell = Cell(place, config, folders.find(place, config), spec.home)
            cells.setdefault((*place.items(), cell.folder), cell)
    for name in sorted(unused.keys() - used - spec.excused):
        unused[name].refuse_idle([name])
    if not cells:
        raise InputError("--only leaves no cell")
    seeds = list(dict.fromkeys(cell.config.seed for cell in cells.values()))
    return sorted(cells.values(), key=lambda cell: seeds.index(cell.config.seed))


def distinct(cells: Iterable[Cell]) -> list[Cell]:
    """One cell for each run."""
    first: dict[Path, Cell] = {}
    for cell in cells:
        first.setdefault(cell.folder, cell)
    return list(first.values())


def plain_name(folder: Path) -> str:
    """A cell's folder, without the digest."""
    return folder.name[: -_DIGITS - 1]


def text(axis: str, value: Any) -> str:
    """An axis's value, as tables show it."""
    return str(value) if axis == ARM else settings_of(Config)[axis].format(value)


def label(place: Mapping[str, Any]) -> str:
    """Names stand alone, and numbers follow their axis: `ili, informer, pred_len 24`."""
    words = {axis: text(axis, value) for axis, value in place.items()}
    return ", ".join(
        (Path(word).name if axis in _PLAIN_AXES else f"{axis} {word}")
        for axis, word in words.items()
    )


def _points(spec: Spec) -> Iterator[Values]:
    for grid in spec.grids:
        for values in itertools.product(*grid.values()):
            yield dict(zip(grid, values, strict=True))


def _settings(spec: Spec, point: Values) -> Values:
    """Later layers win: the settings, the arm, the rules in order, the grid, the command line."""
    fixed = {axis: value for axis, value in point.items() if axis != ARM} | spec.overrides
    given = spec.settings | spec.arms.get(point.get(ARM, ""), {}) | fixed
    values = defaults(given) | given | point
    for match, settings in spec.rules:
        if matches(match, values):
            given |= settings
    return given | fixed


class _Folders:
    """A folder's name ends in a digest of its settings, data and model, by which a rerun finds it.

    So a changed study never takes an older run for its own, and never overwrites one.
    """

    def __init__(self, home: Path, study_home: Path) -> None:
        self._home, self._study_home = home, study_home
        self._known = {folder.name[-_DIGITS:]: folder for folder in sorted(home.glob("*"))}
        self._contents: dict[str, str] = {}

    def find(self, place: Values, config: Config) -> Path:
        # Declared defaults are left out, so that a later release's new settings change no digest.
        settings = {
            name: value
            for name, value in vars(config).items()
            if value != settings_of(Config)[name].default and not config.unmet(name)
        }
        if config.model == "autoformer":
            settings.pop("variant", None)  # its two variants are one network
        if kind_of(config.data) == "file":
            settings["data"] = self._content(config.data)
        else:
            settings["data"] = config.data
        module = None if config.model in MODELS else find_module(config.model, self._study_home)
        if module and module.origin:
            settings["source"] = self._content(module.origin)
        digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:_DIGITS]
        seed_last = dict(sorted(place.items(), key=lambda item: item[0] == SEED))
        words = re.findall(r"[\w.]+", label(seed_last).replace("seed ", "seed"), re.ASCII)
        name = f"{'-'.join(words).lstrip('.')[:120] or 'cell'}-{digest}"
        return self._known.setdefault(digest, self._home / name)

    def _content(self, path: str) -> str:
        """A file counts by what it holds, wherever it is. A missing one fails its cells."""
        if path not in self._contents:
            try:
                with Path(path).open("rb") as file:
                    self._contents[path] = hashlib.file_digest(file, "sha256").hexdigest()
            except OSError:
                return path
        return self._contents[path]
