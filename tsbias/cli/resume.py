"""`tsbias resume`."""

from pathlib import Path

import click

from tsbias.cli.options import json_option
from tsbias.cli.results import attend, data_option, device_option, factory_option, run_argument


@click.command()
@run_argument
@data_option
@factory_option
@device_option
@json_option
def command(
    run: Path, data: str | None, model: str | None, device: str | None, as_json: bool
) -> None:
    """Continue a stopped or killed RUN from its last checkpoint."""
    from tsbias.training import load

    attend(load(run, model=model, device=device).launcher(data), as_json)
