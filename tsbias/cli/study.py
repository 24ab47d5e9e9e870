"""`tsbias study`."""

import shlex
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click
from rich.console import Console

from tsbias.cli.options import json_option, print_json
from tsbias.cli.results import run_record
from tsbias.errors import InputError, RunError
from tsbias.report.terminal import render_table
from tsbias.runs import DEFAULT_ROOT, read_scores, summarize
from tsbias.study.cells import Cell, distinct, expand
from tsbias.study.cluster import RayPool, joined
from tsbias.study.display import Display, dry_run
from tsbias.study.execution import Pool, execute, standing, unfinished
from tsbias.study.local import LocalPool, Resources, lay_out
from tsbias.study.output import Summary
from tsbias.study.scores import KEY
from tsbias.study.spec import BUILT_IN, find_file, read_spec
from tsbias.text import duration, printable

_COUNT = click.IntRange(1)
_ONLY_IN_FILES = ("criteria", "evidence")


def _assignments(ctx: object, option: object, typed: Sequence[str]) -> dict[str, str]:
    pairs = [text.partition("=") for text in typed]
    if not all(name and sign for name, sign, _ in pairs):
        raise click.BadParameter("write NAME=VALUE, such as seed=0,1")
    if len({name for name, _, _ in pairs}) < len(pairs):
        raise click.BadParameter("give each name once, with commas between its values")
    return {name.strip(): value for name, _, value in pairs}


@click.command(epilog=f"Built-in studies: {', '.join(BUILT_IN)}.")
@click.argument("study", metavar="NAME|FILE.toml")
@click.option("--size", metavar="NAME", help="One of the study's sizes: laptop (default) or paper.")
@click.option(
    "--set", "changes", metavar="NAME=VALUE,…", multiple=True, callback=_assignments,
    help="Change a setting in every cell, or the values of an axis.",
)  # fmt: skip
@click.option(
    "--only", metavar="NAME=VALUE,…", multiple=True, callback=_assignments,
    help="Take only the cells with one of these values.",
)  # fmt: skip
@click.option("--out", type=click.Path(path_type=Path), help="The study's folder; under runs/.")
@click.option("--jobs", type=_COUNT, metavar="N", help="Cells at once; as many as fit.")
@click.option("--threads", type=_COUNT, metavar="N", help="CPU cores for each cell.")
@click.option(
    "--gpus", type=click.FloatRange(0, 1), metavar="X",
    help="GPUs for each cell: 0, 1 or a share of one; 1 where there are any.",
)  # fmt: skip
@click.option("--ray", metavar="ADDRESS", help="Run on this Ray cluster: auto or HOST:PORT.")
@click.option("--dry-run", "dry", is_flag=True, help="List the cells, and estimate the time.")
@click.option("--no-train", is_flag=True, help="Only sum up the cells that have finished.")
@click.option("--show", is_flag=True, help="Print the study's TOML, to start your own from.")
@json_option
def command(
    study: str, size: str | None, changes: dict[str, str], only: dict[str, str], out: Path | None,
    ray: str | None, dry: bool, no_train: bool, show: bool, as_json: bool, **resources: Any,
) -> None:  # fmt: skip
    """Run a grid of runs, and make its tables and figures.

    Ctrl-C saves and stops every cell. The same command goes on from there: it skips the cells that
    have finished, and resumes the others.
    """
    if show:
        click.echo(find_file(study).read_bytes(), nl=False)
        return
    spec = read_spec(study, size, changes=changes, only=only)
    folder, asked = out or DEFAULT_ROOT / spec.name, Resources(**resources)
    cells = expand(spec, folder)
    if dry:
        if ray:
            raise InputError("--dry-run does not ask a cluster: give its size with --jobs instead")
        _list(distinct(cells), asked, as_json)
        return
    completed = no_train or _train(spec.name, folder, cells, asked, ray)
    left = unfinished(cells)
    summary = Summary(spec, cells) if completed and len(left) < len(distinct(cells)) else None
    if as_json:
        tables = {sheet.name: sheet.records for sheet in summary.sheets} if summary else {}
        runs = list(map(_record, cells))
        print_json({"study": str(folder.absolute()), "runs": runs, "tables": tables})
    if not completed:
        click.echo(f"Stopped with {len(left):,} cell(s) to go; the same command goes on.", err=True)
        raise KeyboardInterrupt
    if summary:
        if not as_json:
            _print(summary)
        click.echo(f"Wrote {summary.write(folder)}, with tables/ and figures/ beside it.", err=True)
    elif no_train:
        raise InputError(f"no cell of this study has finished in {folder}")
    if left and not no_train:
        causes = [f"  {cell.name}: {': '.join(filter(None, standing(cell)))}" for cell in left]
        heading = f"{len(left):,} cell(s) did not finish; the same command tries them again"
        raise RunError("\n".join(map(printable, [heading, *causes])))


def _train(
    name: str, folder: Path, cells: Sequence[Cell], asked: Resources, address: str | None
) -> bool:
    total = len(distinct(cells))
    done = total - len(unfinished(cells))

    def make_pool(waiting: Sequence[Cell]) -> Pool:
        pool: Pool
        if address:
            pool = RayPool(stack.enter_context(joined(address)), asked, display.say)
        else:
            pool = LocalPool(layout := lay_out(waiting, asked))
            display.say(f"Running {layout}.")
        display.say(f"To follow them in the app: tsbias watch {shlex.quote(str(folder))}")
        return pool

    with Display(total, done) as display, ExitStack() as stack:
        display.say(f"{name}: {total:,} cell(s), of which {done:,} have finished.")
        return execute(name, folder, cells, make_pool, display)


def _record(cell: Cell) -> dict[str, Any]:
    state, message = standing(cell)
    record = run_record(summarize(cell.folder), read_scores(cell.folder))
    return record | {"status": state, "message": message, "cell": cell.place}


def _list(cells: Sequence[Cell], asked: Resources, as_json: bool) -> None:
    plans, seconds, sentence = dry_run(cells, lay_out(unfinished(cells) or cells, asked))
    runs = [_record(cell) | plan for cell, plan in zip(cells, plans, strict=True)]
    if as_json:
        print_json({"runs": runs, "estimated_seconds": seconds})
        return
    width = max(len(cell.name) for cell in cells)
    for cell, run in zip(cells, runs, strict=True):
        cost = f"{run['planned_steps']:>7,} steps {duration(run['estimated_seconds']):>7}"
        click.echo(f"{cell.name:<{width}}  {run['status']:<8}  {run['problem'] or cost}")
    click.echo(sentence)


def _print(summary: Summary) -> None:
    console = Console()
    if not console.is_terminal:
        console.width = 200  # a file has no edge to fold at
    for sheet in summary.sheets:
        if sheet.name not in _ONLY_IN_FILES:
            console.print(render_table(sheet.table), "")
    console.print(KEY, style="dim", highlight=False)
