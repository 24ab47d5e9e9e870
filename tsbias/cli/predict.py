"""`tsbias predict`."""

import re
from pathlib import Path

import click

from tsbias.cli.results import calibrate_option, device_option, factory_option, run_argument

# A name that a spreadsheet would run. One such as -10cm is harmless, and stays as it is.
_FORMULA = re.compile(r"\s*(=|[-+@].*(\w\(|[|!]))", re.DOTALL)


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
    forecast = forecast.rename(columns=_as_text).rename_axis(_as_text(str(forecast.index.name)))
    click.echo(forecast.to_csv(lineterminator="\n"), nl=False)


def _as_text(name: str) -> str:
    return f"'{name}" if _FORMULA.match(name) else name
