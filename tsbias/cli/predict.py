"""`tsbias predict`."""

from pathlib import Path

import click

from tsbias.cli.results import calibrate_option, device_option, factory_option, run_argument
from tsbias.text import for_spreadsheet


@click.command()
@run_argument
@click.argument("data", required=False)
@calibrate_option
@factory_option
@device_option
def command(
    run: Path, data: str | None, calibrate: bool, model: str | None, device: str | None
) -> None:
    """Forecast past the end of DATA, or of the data of RUN, as CSV in the columns' own units.

    DATA needs the run's columns, in any order, and at least one input window of rows.
    """
    from tsbias.training import load

    forecast = load(run, model=model, device=device).predict(data, calibrate=calibrate)
    for note in forecast.attrs["notes"]:
        click.echo(note, err=True)
    forecast = forecast.rename(columns=for_spreadsheet)
    forecast.index.name = for_spreadsheet(str(forecast.index.name))
    click.echo(forecast.to_csv(lineterminator="\n"), nl=False)
