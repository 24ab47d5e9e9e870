"""`tsbias train`."""

from functools import partial
from pathlib import Path

import click

from tsbias.cli.options import given, json_option, setting_options
from tsbias.cli.results import attend
from tsbias.config import Config, resolve, settings_of
from tsbias.errors import InputError


@click.command()
@click.argument("data")
@setting_options(setting for setting in settings_of(Config).values() if setting.name != "data")
@click.option("--out", type=click.Path(path_type=Path), help="The run folder; new under runs/.")
@click.option("--tui", is_flag=True, help="Watch the run in the app.")
@json_option
def command(out: Path | None, tui: bool, as_json: bool, **flags: object) -> None:
    """Train a forecaster on DATA: a file, a generator (lpf, hpf, epf) or a benchmark (etth1, ...).

    Ctrl-C saves and stops; `tsbias resume` goes on from there.
    """
    if tui:
        if as_json:
            raise InputError("--json has no effect with --tui")
        from tsbias.cli.watch import train_in_app

        train_in_app(given(flags), out)
        return
    config = resolve(**given(flags))
    from tsbias.training.launch import start

    attend(partial(start, config, out), as_json)
