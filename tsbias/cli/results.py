"""What `train`, `resume`, `evaluate` and `predict` share: their options, and how results look."""

import shlex
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tsbias.cli.options import print_json
from tsbias.config.model import UNTRAINED
from tsbias.text import printable

if TYPE_CHECKING:
    from tsbias.runs import Scores, Summary
    from tsbias.training.launch import Outcome

run_argument = click.argument("run", type=click.Path(path_type=Path))
factory_option = click.option(
    "--model", metavar="MODULE:FACTORY", help="Your own model's factory: a run never imports it."
)
device_option = click.option("--device", metavar="TEXT", help="auto, cpu, cuda, cuda:N or mps.")
data_option = click.option("--data", metavar="FILE", help="Where the run's data is, if it moved.")
calibrate_option = click.option(
    "--calibrate", is_flag=True, help="Apply the gain per band that was fitted on validation data."
)

_COLUMNS_SHOWN = 8


def attend(launcher: Callable[..., "Outcome"], as_json: bool) -> None:
    """Follow a run to its end, print how it went, and exit accordingly."""
    from tsbias.runs import read_scores, summarize
    from tsbias.training.allocator import keep_freed_memory
    from tsbias.training.display import Display

    keep_freed_memory()
    with Display() as display:
        outcome = launcher(listener=display.show)
    summary = summarize(outcome.folder)
    status, scores = summary.status, read_scores(outcome.folder)
    if as_json:
        print_json(run_record(summary, scores))
    if outcome.error is not None:
        raise outcome.error
    folder = shlex.quote(str(outcome.folder))
    if status.state != "finished":
        hint = f"Stopped at step {status.step:,}. To go on: tsbias resume {folder}"
        click.echo(hint, err=True)
        raise KeyboardInterrupt
    if not as_json:
        if status.message:
            click.echo(f"Training {status.message}.", err=True)
        print_scores(summary, scores)
        click.echo(f"For the diagnosis: tsbias report {folder}", err=True)


def run_record(summary: "Summary", scores: Mapping[str, "Scores"]) -> dict[str, Any]:
    info, status = summary.info, summary.status
    made = info and info.provenance
    named = {name: _score_record(summary, item) for name, item in scores.items()}
    return {
        "run": str(summary.path.absolute()),
        "status": status.state,
        "message": status.message,
        "backend": made and made.backend,
        "precision": made and made.precision,
        "steps": status.step,
        "best": status.best and vars(status.best),
        "test": named.pop("model", None),
        "references": named,
        "notes": info.data.get("notes", []) if info else [],
    }


def _score_record(summary: "Summary", scores: "Scores") -> dict[str, Any]:
    names = summary.info.channels if summary.info else ()
    in_units = zip(names, scores.mse_in_units, scores.mae_in_units, strict=False)
    return {
        "mse": scores.mse,
        "mae": scores.mae,
        "windows": scores.windows,
        "in_units": {name: {"mse": mse, "mae": mae} for name, mse, mae in in_units},
    }


def print_scores(summary: "Summary", scores: Mapping[str, "Scores"]) -> None:
    model = scores["model"]
    click.echo(f"{f'Test, {model.windows:,} windows':<24}{'MSE':>10}{'MAE':>10}  (scaled)")
    for name, item in scores.items():
        click.echo(f"  {name:<22}{item.mse:>#10.4g}{item.mae:>#10.4g}")
    print_in_units(summary, scores)
    simple = {name: item.mse for name, item in scores.items() if "calibrated" not in name}
    best = min(simple, key=simple.__getitem__)
    if simple[best] < model.mse:
        offer = f" --model {best} forecasts with it." if best in UNTRAINED else ""
        click.echo(f"\nOn the test part, {best} has a lower MSE than the model.{offer}")


def print_in_units(summary: "Summary", scores: Mapping[str, "Scores"]) -> None:
    names = summary.info.channels if summary.info else ()
    shown = [name for name in ("model", "ridge", "repeat") if name in scores]
    click.echo(f"\n{'MAE in own units':<24}" + "".join(f"{name:>10}" for name in shown))
    for index, column in enumerate(names[:_COLUMNS_SHOWN]):
        errors = "".join(f"{scores[name].mae_in_units[index]:>10.4g}" for name in shown)
        click.echo(f"  {printable(column):<22.22}{errors}")
    if len(names) > _COLUMNS_SHOWN:
        click.echo(f"  and {len(names) - _COLUMNS_SHOWN:,} more columns, which --json lists")
