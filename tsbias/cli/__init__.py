"""The command line: each command turns flags into a config, calls one function, and prints."""

import io
import sys
from importlib import import_module
from typing import Any

import click

from tsbias import __version__
from tsbias.errors import InputError, RunError

# A command's module loads only when it is called, so that help is instant.
_COMMANDS = {
    "demo": "Watch a forecaster learn two tones at different speeds.",
    "train": "Train a forecaster on a file, a generator or a benchmark.",
    "resume": "Continue a stopped or killed run.",
    "watch": "Open the app on live or finished runs.",
    "evaluate": "Score and diagnose a run on the test part.",
    "predict": "Forecast past the end of the data, as CSV.",
    "analyze": "Diagnose any tool's saved forecasts.",
    "report": "Show the diagnosis of runs, or save it as figures and HTML.",
    "study": "Run a grid of runs, and make its tables and figures.",
    "inspect": "Show how a file is read, and its main periods.",
    "doctor": "Build the kernels and check them against their fallbacks.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = import_module(f"tsbias.cli.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (InputError, RunError) as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(2 if isinstance(error, InputError) else 1)
        except KeyboardInterrupt:
            ctx.exit(130)


@click.group(
    cls=_Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="tsbias")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Train long-horizon forecasters and see their spectral bias. With no command, open the app."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # for charts and names, whatever the locale
    if ctx.invoked_subcommand is None:
        from tsbias.cli.watch import open_app

        open_app()
