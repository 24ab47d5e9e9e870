"""`tsbias doctor`."""

import dataclasses

import click

from tsbias.cli.options import json_option, print_json
from tsbias.errors import RunError


@click.command("doctor")
@json_option
def command(as_json: bool) -> None:
    """Show versions and each op's backend; build the kernels and check them against PyTorch."""
    from tsbias.ops.health import check_ops, environment

    facts, checks = environment(), check_ops()
    if as_json:
        print_json({**facts, "ops": [dataclasses.asdict(check) for check in checks]})
    else:
        for name, fact in facts.items():
            click.echo(f"{name:<8}{fact}")
        click.echo(f"\n{'device':<8}{'op':<22}{'backend':<13}why")
        previous = None
        for check in checks:
            repeated = check.backend == "torch" and check.reason == previous
            reason, previous = "as above" if repeated else check.reason, check.reason
            click.echo(f"{check.device:<8}{check.op:<22}{check.backend:<13}{reason}")
    if not all(check.sound for check in checks):
        raise RunError("a kernel does not work here; set TSBIAS_BACKEND=torch to avoid it")
