"""`tsbias evaluate`."""

import dataclasses
from pathlib import Path

import click

from tsbias.cli import results
from tsbias.cli.options import json_option, print_json


@click.command()
@results.run_argument
@click.option("--batch-size", type=int, metavar="N", help="Windows at a time; no score changes.")
@click.option(
    "--save",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Write pred.npy and true.npy there, in scaled units.",
)
@results.calibrate_option
@results.data_option
@results.factory_option
@results.device_option
@json_option
def command(
    run: Path,
    batch_size: int | None,
    save: Path | None,
    calibrate: bool,
    data: str | None,
    model: str | None,
    device: str | None,
    as_json: bool,
) -> None:
    """Score the best model of RUN on every test window, beside the references, and diagnose it."""
    from rich.console import Console

    from tsbias.report import Case, describe, load_case, render_cases
    from tsbias.runs import RunReader, summarize
    from tsbias.training import load
    from tsbias.training.allocator import keep_freed_memory

    keep_freed_memory()
    opened = load(run, model=model, device=device)
    evaluation = opened.evaluate(data, batch_size=batch_size, calibrate=calibrate, save=save)
    references = dict(evaluation.diagnoses)
    case = Case(
        opened.path.name, references.pop("model"), references,
        about=f"{opened.config.model} on {opened.info.data['name']}, test part",
    )  # fmt: skip
    if RunReader.whole(run).probes:
        stored = load_case(run)
        case = dataclasses.replace(case, history=stored.history, run=stored.run)
    summary = summarize(run)
    if as_json:
        record = results.run_record(summary, evaluation.scores)
        print_json(record | {"backend": evaluation.backend, "diagnosis": describe(case)})
    else:
        results.print_scores(summary, evaluation.scores)
        Console().print("", render_cases([case]))
