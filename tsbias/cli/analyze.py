"""`tsbias analyze`: the diagnosis of any tool's saved forecasts."""

from pathlib import Path
from typing import Any

import click
from rich.console import Console

from tsbias.cli.options import given, json_option, print_json, setting_options
from tsbias.cli.report import out_option, save
from tsbias.config.data import DataConfig
from tsbias.config.fields import flag, parse_settings, settings_of
from tsbias.errors import InputError
from tsbias.report import Case, describe, render_cases
from tsbias.runs import find_runs
from tsbias.spectrum import analyze

_READING = ("missing", "date_order", "decimal", "sheet", "encoding")


@click.command()
@click.argument("pred", type=click.Path(exists=True, path_type=Path))
@click.argument("true", type=click.Path(exists=True, path_type=Path), required=False)
@click.option("--step", metavar="TIME", help="Time between values, such as 1h, 15min or 1d.")
@click.option("--names", metavar="A,B,…", help="Names of the channels.")
@click.option(
    "--period",
    "periods",
    type=click.FloatRange(2, min_open=True),
    metavar="STEPS",
    multiple=True,
    help="A known period to measure exactly, in place of the strongest peaks; may be repeated.",
)
@click.option(
    "--stride",
    type=click.IntRange(1),
    metavar="N",
    help="Steps between windows; by default, read from how they overlap.",
)
@click.option(
    "--model", "models", metavar="COLUMN", multiple=True, help="Only this column of a table."
)
@setting_options(settings_of(DataConfig)[name] for name in _READING)
@out_option
@json_option
def command(
    pred: Path,
    true: Path | None,
    step: str | None,
    names: str | None,
    periods: tuple[float, ...],
    stride: int | None,
    models: tuple[str, ...],
    out: Path | None,
    as_json: bool,
    **flags: object,
) -> None:
    """Diagnose any tool's saved forecasts.

    \b
    tsbias analyze pred.npy true.npy   arrays of [windows, horizon(, channels)]
    tsbias analyze results/my_run      a folder that holds those two files
    tsbias analyze cv.csv              a table: unique_id, ds, cutoff, y, a column per model
    """
    options: dict[str, Any] = {
        "step": step,
        "names": [name.strip() for name in names.split(",")] if names else (),
        "tones": [1 / period for period in periods],
        "stride": stride,
    }
    reading: dict[str, Any] = parse_settings(DataConfig, given(flags))
    if true is None and pred.is_dir():
        if not (pred / "pred.npy").exists() and find_runs(pred):
            raise InputError(f"{pred} holds no pred.npy; for runs, use: tsbias report {pred}")
        pred, true = pred / "pred.npy", pred / "true.npy"
    if true is None:
        if pred.suffix == ".npy":
            raise InputError(f"give the true values too: tsbias analyze {pred} TRUE.npy")
        cases = _table_cases(DataConfig(data=str(pred.absolute()), **reading), models, options)
    elif idle := [*reading, *(["model"] if models else [])]:
        raise InputError(f"{flag(idle[0])} is for a table, and these are arrays")
    else:
        cases = [Case(str(pred), analyze(pred, true, **options))]

    if not as_json:
        Console().print(render_cases(cases))
    elif true is None:
        print_json({"models": {case.name: describe(case) for case in cases}})
    else:
        print_json(describe(cases[0]))
    save(cases, out)


def _table_cases(
    source: DataConfig, models: tuple[str, ...], options: dict[str, Any]
) -> list[Case]:
    from tsbias.data.reading import read_table
    from tsbias.spectrum.long_table import LongTable

    frame = read_table(source)
    try:
        table = LongTable(frame)
        for name in table.columns:
            if not models and name not in table.models:
                click.echo(f"Left out the column {name!r}, which holds no numbers.", err=True)
        chosen = dict.fromkeys(models or table.models or [None])
        return [Case(str(model), analyze(table, model, **options)) for model in chosen]
    except InputError as error:
        raise InputError(f"{source.data}: {error}") from error
