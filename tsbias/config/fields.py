"""How a setting is declared, parsed and checked."""

import dataclasses
import difflib
import functools
import math
import numbers
import types
import typing
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from tsbias.errors import InputError

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_KIND_NAMES = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}


class SettingError(InputError):
    """A setting's value is wrong; `name` lets a form show the message beside its field."""

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(f"{flag(name)} {problem}")
        self.name = name
        self.problem = problem


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def setting(
    default: Any,
    help: str,
    *,
    low: float | None = None,
    high: float | None = None,
    only: Mapping[str, tuple[object, ...]] | None = None,
) -> Any:
    """Declare a setting. `only` maps other settings to the values with which it has an effect."""
    metadata = {"help": help, "low": low, "high": high, "only": only or {}}
    return dataclasses.field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Setting:
    """One declared setting, as flags, forms and keywords need it."""

    name: str
    kind: type  # int, float, bool or str; of one item where `many`
    many: bool  # a tuple, typed with commas between the items
    optional: bool
    choices: tuple[str, ...]
    default: Any
    help: str
    low: float | None
    high: float | None
    only: Mapping[str, tuple[object, ...]]

    def parse(self, value: object) -> Any:
        """Check `value`, given as itself or as typed text, and return it in its own type."""
        if value is None and self.optional:
            return None
        if not self.many:
            return self._parse_item(value)
        if isinstance(value, str):
            value = [item.strip() for item in value.split(",") if item.strip()]
        items = value if isinstance(value, Iterable) else [value]
        return tuple(self._parse_item(item) for item in items)

    def format(self, value: object) -> str:
        """The text that `parse` reads back as `value`."""
        if isinstance(value, tuple):
            return ",".join(map(str, value))
        return str(value).lower() if isinstance(value, bool) else str(value)

    def _parse_item(self, value: object) -> Any:
        item = self._convert(value)
        if item is None:
            raise SettingError(self.name, f"must be {_KIND_NAMES[self.kind]}, got {value!r}")
        if self.choices and item not in self.choices:
            choices = ", ".join(self.choices)
            raise SettingError(self.name, f"must be one of {choices}, got {value!r}")
        if self.low is not None and item < self.low:
            raise SettingError(self.name, f"must be at least {self.low:,}, got {item:,}")
        if self.high is not None and item > self.high:
            raise SettingError(self.name, f"must be at most {self.high:,}, got {item:,}")
        return item

    def _convert(self, value: Any) -> Any:
        if self.kind is bool:
            return _BOOLEANS.get(str(value).lower())
        if self.kind is str:
            return str(value) if isinstance(value, str | numbers.Real) else None
        accepted = numbers.Integral if self.kind is int else numbers.Real
        if isinstance(value, bool) or not isinstance(value, str | accepted):
            return None
        try:
            number = self.kind(value)
            return number if math.isfinite(number) else None
        except (ValueError, OverflowError):
            return None


def settings_of(group: type) -> dict[str, Setting]:
    """The settings that the dataclass `group` declares, by name, in order."""
    return _described(group)


@functools.cache
def _described(group: Any) -> dict[str, Setting]:
    return {field.name: _describe(field) for field in dataclasses.fields(group)}


def parse_settings(group: type, given: Mapping[str, object]) -> dict[str, Any]:
    """Parse each of `given`; a name that `group` lacks is an error."""
    known = settings_of(group)
    for name in given.keys() - known.keys():
        close = difflib.get_close_matches(name, known, n=1)
        hint = f"; did you mean {close[0]!r}?" if close else ""
        raise InputError(f"there is no setting {name!r}{hint}")
    return {name: known[name].parse(value) for name, value in given.items()}


def _describe(field: dataclasses.Field[Any]) -> Setting:
    kind: Any = field.type
    optional = typing.get_origin(kind) in (types.UnionType, typing.Union)
    if optional:
        kind = typing.get_args(kind)[0]
    many = typing.get_origin(kind) is tuple
    if many:
        kind = typing.get_args(kind)[0]
    choices = typing.get_args(kind) if typing.get_origin(kind) is Literal else ()
    return Setting(
        field.name, str if choices else kind, many, optional, choices, field.default,
        **field.metadata,
    )  # fmt: skip


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Base of every group of settings: an instance always holds checked values."""

    def __post_init__(self) -> None:
        for name, value in parse_settings(type(self), vars(self)).items():
            object.__setattr__(self, name, value)

    def unmet(self, name: str) -> str | None:
        """The setting whose value leaves `name` without effect, if there is one."""
        conditions = settings_of(type(self))[name].only.items()
        return next(
            (other for other, values in conditions if vars(self)[other] not in values), None
        )

    def refuse_idle(self, given: Iterable[str]) -> None:
        """Refuse any of the named settings that would have no effect."""
        for name in given:
            if other := self.unmet(name):
                wanted = " or ".join(map(str, settings_of(type(self))[name].only[other]))
                cause = f"{flag(other)} {vars(self)[other]}"
                raise SettingError(name, f"has no effect with {cause}; it is for {wanted}")
