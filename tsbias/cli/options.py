"""Flags that commands share, and the flags that derive from the settings."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import click

from tsbias.config import Setting, flag

Function = TypeVar("Function", bound=Callable[..., Any])

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


def setting_options(settings: Iterable[Setting]) -> Callable[[Function], Function]:
    """Give a command one flag per setting. `given` picks out those that the user typed."""

    def decorate(function: Function) -> Function:
        for setting in reversed(list(settings)):
            function = _option(setting)(function)
        return function

    return decorate


def given(flags: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in flags.items() if value is not None}


def print_json(result: Mapping[str, object]) -> None:
    from tsbias.runs.records import to_json

    click.echo(to_json(result).decode(), nl=False)


def _option(setting: Setting) -> Callable[[Function], Function]:
    name = flag(setting.name)
    if setting.kind is bool:
        return click.option(f"{name}/--no-{name[2:]}", default=None, help=setting.help)
    metavar = "|".join(setting.choices) or {int: "N", float: "X"}.get(setting.kind, "TEXT")
    return click.option(name, metavar=metavar + (",…" if setting.many else ""), help=setting.help)
