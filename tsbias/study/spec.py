"""A study's TOML file, read and checked."""

import difflib
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tsbias.config import Config, parse_settings, settings_of
from tsbias.config.data import kind_of
from tsbias.errors import InputError

ARM, SEED = "arm", "seed"
BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("builtin").glob("*.toml"))}

Values = dict[str, Any]  # by setting, or by `arm`
Choices = dict[str, list[Any]]

_KEYS = (
    "about", "settings", "grid", "arms", "when", "compare", "choose", "published", "claims",
)  # fmt: skip
_KINDS = {dict: "a table", list: "a list", str: "text", float: "a number"}
_FIGURES = ("mse", "mae", "within")


@dataclass(frozen=True)
class Published:
    match: Choices
    figures: dict[str, float]  # mse, and perhaps mae and within
    note: str


@dataclass(frozen=True)
class Comparison:
    axis: str
    pairs: list[tuple[Any, Any]]  # a value, and the one that it is set against
    chain: list[Any]  # values that each add one change to the one before


@dataclass(frozen=True, kw_only=True)
class Spec:
    name: str
    home: Path  # the folder of its file
    about: str
    settings: Values
    grids: list[Choices]
    arms: dict[str, Values]
    rules: list[tuple[Choices, Values]]  # settings for the cells that match
    overrides: Values
    only: Choices
    excused: set[str]  # settings that need have no effect on any cell
    comparison: Comparison | None
    choose: list[str]  # axes whose value is chosen on validation data
    published: list[Published]
    claims: bool

    @property
    def axes(self) -> list[str]:
        return list(dict.fromkeys(axis for grid in self.grids for axis in grid))


def matches(choices: Choices, values: Mapping[str, Any]) -> bool:
    return all(values.get(name) in allowed for name, allowed in choices.items())


def find_file(study: str) -> Path:
    if study in BUILT_IN:
        return BUILT_IN[study]
    if not (path := Path(study).expanduser()).is_file():
        raise InputError(f"{study} is neither a file nor a built-in study ({', '.join(BUILT_IN)})")
    return path


def read_spec(
    study: str,
    size: str | None = None,
    *,
    changes: Mapping[str, str] = {},
    only: Mapping[str, str] = {},
) -> Spec:
    """The study at one of its sizes, the first if none is given.

    `changes` replace axes or settings, and `only` picks cells; both are typed as on a command line.
    """
    path = find_file(study)
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
        sizes = _expect(document.pop("sizes", {}), dict, "sizes")
        size = size or next(iter(sizes), None)
        if size is not None:
            if size not in sizes:
                raise InputError(f"there is no size {size!r}; it has {', '.join(sizes) or 'none'}")
            document = _overlay(document, _expect(sizes[size], dict, f"sizes.{size}"))
        name = "-".join(filter(None, (path.stem, size)))
        return _Reader(document, path.parent).spec(name, changes, only)
    except (OSError, ValueError) as error:
        raise InputError(f"{study}: {error}") from error


def _overlay(base: Values, size: Values) -> Values:
    """A size adds to the settings, the arms and the rules, and replaces all else."""
    merged = base | size
    for key in ("settings", "arms"):
        merged[key] = _merged(base.get(key, {}), size.get(key, {}))
    merged["when"] = [*_tables(base, "when"), *_tables(size, "when")]
    return merged


def _merged(base: Any, over: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    return base | {key: _merged(base.get(key), value) for key, value in over.items()}


def _expect(value: Any, kind: type, what: str) -> Any:
    if not isinstance(value, (int, float) if kind is float else kind):
        raise InputError(f"{what} must be {_KINDS[kind]}, got {value!r}")
    return value


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _tables(document: Values, key: str) -> list[Values]:
    return [_expect(table, dict, key) for table in _listed(document.get(key, []))]


def _refuse_unknown(table: Values, known: Collection[str], where: str) -> None:
    for key in (key for key in table if key not in known):
        if _name(key) in settings_of(Config):
            hint = "a setting belongs in a table of them, such as [settings] or [grid]"
        else:
            hint = f"it takes {', '.join(difflib.get_close_matches(key, known, 1) or known)}"
        raise InputError(f"{where} has no key {key!r}; {hint}")


def _name(key: str) -> str:
    return key.lstrip("-").replace("-", "_")


class _Reader:
    def __init__(self, document: Values, home: Path) -> None:
        _refuse_unknown(document, (*_KEYS, "sizes"), "a study")
        self._document, self._home = document, home
        arms = _expect(document.get("arms", {}), dict, "arms")
        self._arms = {name: self._values(arm, f"arms.{name}") for name, arm in arms.items()}

    def spec(self, name: str, changes: Mapping[str, str], only: Mapping[str, str]) -> Spec:
        document = self._document
        grids = [self._choices(grid) for grid in _tables(document, "grid") or [{}]]
        if self._arms:
            grids = [grid if ARM in grid else grid | {ARM: list(self._arms)} for grid in grids]
        overrides = {}
        typed = self._typed(changes)
        for key, values in typed.items():
            if len(values) > 1 or any(key in grid for grid in grids):
                grids = [grid | {key: values} for grid in grids]
            else:
                overrides[key] = values[0]
        axes = {axis for grid in grids for axis in grid} - {SEED}
        choose = [_name(str(key)) for key in _listed(document.get("choose", []))]
        comparison = self._comparison()
        for axis in {*choose, *([comparison.axis] if comparison else [])} - axes:
            raise InputError(f"{axis} cannot be chosen or compared: it must be an axis of the grid")
        if document.get("claims") not in (None, "spectral-bias"):
            raise InputError(f"claims can only be 'spectral-bias', got {document['claims']!r}")
        return Spec(
            name=name,
            home=self._home.absolute(),
            about=_expect(document.get("about", ""), str, "about"),
            settings=self._values(document.get("settings", {}), "settings"),
            grids=grids,
            arms=self._arms,
            rules=[self._rule(table) for table in _tables(document, "when")],
            overrides=overrides,
            only=self._typed(only),
            # Changed from the command line, a grid may lack the cells that a setting is for.
            excused=settings_of(Config).keys() - typed.keys() if typed else set(),
            comparison=comparison,
            choose=choose,
            published=[self._published(table) for table in _tables(document, "published")],
            claims="claims" in document,
        )

    def _value(self, name: str, value: Any, home: Path | None = None) -> Any:
        if name == ARM:
            if not isinstance(value, str) or value not in self._arms:
                raise InputError(f"there is no arm {value!r} in [arms]")
            return value
        value = parse_settings(Config, {name: value})[name]
        if name != "data":
            return value
        if kind_of(value) != "file":
            return value.lower()
        beside = (home or self._home) / Path(value).expanduser()
        return str((beside if beside.exists() else Path(value).expanduser()).absolute())

    def _values(self, table: Any, what: str) -> Values:
        values = {_name(key): value for key, value in _expect(table, dict, what).items()}
        for name, value in values.items():
            known = settings_of(Config).get(name)
            if name == ARM or (isinstance(value, list) and known and not known.many):
                raise InputError(f"{name} = {value!r} belongs under [grid], not under [{what}]")
        return {name: self._value(name, value) for name, value in values.items()}

    def _choices(self, table: Values, home: Path | None = None) -> Choices:
        choices = {}
        for key, values in table.items():
            if values == []:
                raise InputError(f"{key} needs at least one value")
            parsed = (self._value(_name(key), value, home) for value in _listed(values))
            choices[_name(key)] = list(dict.fromkeys(parsed))
        return choices

    def _typed(self, typed: Mapping[str, str]) -> Choices:
        """Commas part the values, but for a setting that is itself a list."""
        lists = {name for name, setting in settings_of(Config).items() if setting.many}
        table = {
            key: text if _name(key) in lists else [word.strip() for word in text.split(",")]
            for key, text in typed.items()
        }
        return self._choices(table, Path.cwd())

    def _rule(self, table: Values) -> tuple[Choices, Values]:
        _refuse_unknown(table, ("match", "set"), "[[when]]")
        match = self._choices(_expect(table.get("match"), dict, "when.match"))
        return match, self._values(table.get("set"), "when.set")

    def _comparison(self) -> Comparison | None:
        if "compare" not in self._document:
            return None
        table = _expect(self._document["compare"], dict, "compare")
        _refuse_unknown(table, ("axis", "pairs", "chain"), "[compare]")
        axis = _name(_expect(table.get("axis"), str, "compare.axis"))
        pairs = []
        for pair in _expect(table.get("pairs", []), list, "compare.pairs"):
            if not isinstance(pair, list) or len(pair) != 2:
                raise InputError(f"each of compare.pairs must list two values, got {pair!r}")
            pairs.append((self._value(axis, pair[0]), self._value(axis, pair[1])))
        chain = _expect(table.get("chain", []), list, "compare.chain")
        return Comparison(axis, pairs, [self._value(axis, value) for value in chain])

    def _published(self, table: Values) -> Published:
        figures = {k: _expect(table[k], float, f"published.{k}") for k in _FIGURES if k in table}
        if not figures.get("mse", 0) > 0:
            raise InputError(f"a published figure needs an mse above 0, got {table!r}")
        match = {key: value for key, value in table.items() if key not in (*_FIGURES, "note")}
        return Published(self._choices(match), figures, str(table.get("note", "")))
