"""`tsbias inspect`."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

from tsbias.cli.options import given, json_option, print_json, setting_options
from tsbias.config import DataConfig, parse_settings, settings_of

if TYPE_CHECKING:
    from rich.table import Table

_SHOWN_COLUMNS = 30


@click.command()
@click.argument("data")
@setting_options(setting for name, setting in settings_of(DataConfig).items() if name != "data")
@json_option
def command(as_json: bool, **flags: object) -> None:
    """Show how DATA is read, what was repaired or left out, its main periods, and lengths to suit.

    DATA is a file, a generator or a benchmark. The flags are those of `tsbias train`.
    """
    chosen = parse_settings(DataConfig, given(flags))
    config = DataConfig(**chosen)
    config.refuse_idle(chosen)
    from tsbias.data import load_series
    from tsbias.data.survey import survey

    facts = survey(load_series(config), config)
    if as_json:
        print_json(facts)
        return
    from rich.console import Console

    console = Console(markup=False, highlight=False, emoji=False)
    console.print(_overview(facts), "", _columns(facts))
    if facts["notes"]:
        console.print("", _labelled([("•", note) for note in facts["notes"]]))


def _labelled(rows: list[tuple[str, str]]) -> "Table":
    from rich.table import Column, Table

    table = Table.grid(Column(style="bold"), Column(overflow="fold"), padding=(0, 2))
    for row in rows:
        table.add_row(*row)
    return table


def _overview(facts: Mapping[str, Any]) -> "Table":
    time = "no time stamps"
    if facts["start"]:
        span = f"{facts['start']} to {facts['end']}".replace("T", " ")
        time = f"{span}, in {facts['time_column']!r}"
    train, validation, test = facts["borders"]
    parts = f"{train:,} training, {validation - train:,} validation, {test - validation:,} test"
    periods = [
        peak["label"] + (f" ({peak['steps']:.4g} steps)" if facts["step"] else "")
        + f", {peak['share']:.1%} of the energy"
        for peak in facts["periods"]
    ]  # fmt: skip
    lengths = "too few rows to train on"
    if suited := facts["lengths"]:
        windows = " / ".join(f"{count:,}" for count in suited["windows"])
        flags = f"--seq-len {suited['seq_len']} --pred-len {suited['pred_len']}"
        lengths = f"{flags} would suit ({windows} windows)"
    return _labelled(
        [
            ("Data", f"{facts['name']} ({facts['kind']})"),
            ("Rows", f"{facts['rows']:,}: {parts}"),
            ("Time", time),
            *([("Step", facts["step"])] if facts["step"] else []),
            ("Periods", "\n".join(periods) or "none stands out"),
            ("Lengths", lengths),
        ]
    )


def _columns(facts: Mapping[str, Any]) -> "Table":
    from rich.table import Column, Table

    figures = ("mean", "std", "min", "max")
    headings = (Column(name, justify="right", no_wrap=True) for name in (*figures, "filled"))
    table = Table(Column("Column", overflow="fold"), *headings, box=None, pad_edge=False)
    names, targets = facts["columns"], facts["targets"]
    for name in names[:_SHOWN_COLUMNS]:
        label = f"{name} (target)" if name in targets and len(targets) < len(names) else name
        cells = (_figure(facts[figure][name], facts["std"][name]) for figure in figures)
        table.add_row(label, *cells, f"{facts['missing'][name]:,}")
    if len(names) > _SHOWN_COLUMNS:
        table.add_row(f"and {len(names) - _SHOWN_COLUMNS:,} more")
    return table


def _figure(value: float, deviation: float) -> str:
    """Six digits, or enough to show a small variation on a large level."""
    digits = 3 + math.ceil(math.log10(max(abs(value) / deviation, 1))) if deviation else 0
    return f"{value:.{min(max(digits, 6), 15)}g}"
