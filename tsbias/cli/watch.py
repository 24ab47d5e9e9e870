"""`tsbias watch`, and the other ways into the app."""

import gc
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from tsbias.config import resolve
from tsbias.errors import InputError, RunError


@click.command()
@click.argument("runs", nargs=-1, metavar="[RUN]...", type=click.Path(path_type=Path))
def command(runs: tuple[Path, ...]) -> None:
    """Open the app on live or finished runs.

    RUN is a run's folder, or a study's or any folder of runs, which is then listed. With none,
    the runs that are live under runs/ are opened, or else that folder is listed.
    """
    for run in runs:
        if not run.is_dir():
            raise InputError(f"{run} is not a run: there is no such folder")
    _need_terminal("`tsbias report RUN` prints a run's diagnosis without one")
    from tsbias.runs import DEFAULT_ROOT
    from tsbias.runs.jobs import is_busy
    from tsbias.study.manifest import MANIFEST
    from tsbias.tui.jobs import find_jobs

    found = [folder for run in runs for folder in find_jobs(run) or [run]]
    if not runs:
        live = [folder for folder in find_jobs(DEFAULT_ROOT) if is_busy(folder)]
        run_app(live, page="watch" if live else "runs")
    elif len(runs) == 1 and (runs[0] / MANIFEST).exists():
        run_app([], root=runs[0], page="runs")
    elif len(runs) == 1 and found != list(runs):
        run_app([folder for folder in found if is_busy(folder)], root=runs[0], page="runs")
    else:
        run_app(found)


def open_app() -> None:
    _need_terminal("`tsbias --help` lists the commands that do not")
    run_app([])


def train_in_app(settings: Mapping[str, object], out: Path | None) -> None:
    """Start a run that outlives the terminal, and watch it."""
    config = resolve(**settings)
    _need_terminal("leave out --tui to train without one")
    from tsbias.runs import fresh_folder, refuse_taken
    from tsbias.tui import jobs

    if out is not None:
        refuse_taken(out)
    folder = out or fresh_folder(config)
    jobs.start(config, folder)
    run_app([folder])


def has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty() and sys.stderr.isatty()


def _need_terminal(advice: str) -> None:
    if not has_terminal():
        raise InputError(f"the app needs a terminal; {advice}")


def run_app(
    opened: Sequence[Path], *, root: Path | None = None, page: str = "", demo: bool = False
) -> None:
    # Textual makes thousands of objects for each frame, and Python would sweep after every 700.
    gc.set_threshold(10_000, 2, 10)
    from tsbias.runs import DEFAULT_ROOT
    from tsbias.runs.jobs import is_busy
    from tsbias.tui.app import Laboratory
    from tsbias.tui.jobs import shown

    app = Laboratory(opened, root=root or DEFAULT_ROOT, page=page, demo=demo)
    gc.freeze()
    app.run()
    if app.return_code:
        raise RunError("the app failed; training, if there is any, goes on")
    if not app.stopped_training:
        going = [shown(folder) for folder in app.opened if folder != app.demo and is_busy(folder)]
        if going:
            click.echo(f"Still running. To watch again: tsbias watch {shlex.join(going)}", err=True)
