"""`tsbias report`: the diagnosis of runs."""

from collections.abc import Sequence
from pathlib import Path

import click
from rich.console import Console

from tsbias.cli.options import json_option, print_json
from tsbias.report import Case, describe, load_cases, render_cases

out_option = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Also write figures (PNG and PDF), CSV tables and one HTML page here.",
)


@click.command()
@click.argument("runs", nargs=-1, required=True, metavar="RUN...", type=click.Path(path_type=Path))
@out_option
@json_option
def command(runs: tuple[Path, ...], out: Path | None, as_json: bool) -> None:
    """Show the diagnosis of runs, or save it as figures and HTML.

    RUN is a run's folder, or a folder of runs. A finished run is diagnosed on its test part, and
    any other on its last probe.
    """
    cases, left_out = load_cases(runs)
    for reason in left_out:
        click.echo(f"Left out, as {reason}.", err=True)
    if as_json:
        print_json({"runs": [{"run": case.name, **describe(case)} for case in cases]})
    else:
        Console().print(render_cases(cases))
    save(cases, out)


def save(cases: Sequence[Case], out: Path | None) -> None:
    if out is not None:
        from tsbias.report.export import export

        click.echo(f"Wrote {export(cases, out)}, with figures/ and tables/ beside it.", err=True)
