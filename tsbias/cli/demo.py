"""`tsbias demo`."""

from functools import partial

import click

from tsbias.cli.watch import has_terminal, run_app
from tsbias.config import resolve
from tsbias.tui.demo import SETTINGS, demo_run, tell
from tsbias.tui.draft import command_line


@click.command()
@click.option("--plain", is_flag=True, help="Tell the story in lines, as without a terminal.")
def command(plain: bool) -> None:
    """Watch a forecaster learn two tones at different speeds.

    It needs no file and no network, and leaves nothing behind.
    """
    remark = partial(click.echo, err=True)
    with demo_run() as folder:
        if has_terminal() and not plain:
            run_app([folder], demo=True)
        else:
            tell(folder, click.echo, remark)
    remark(f"To keep such a run, or to change it:\n  {command_line(resolve(**SETTINGS))}")
