"""Times the sides in turn, and prints a Markdown table for each suite."""

import importlib.util
import multiprocessing
import statistics
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor

import click

from benchmarks.speed import worker
from benchmarks.speed.cases import SIDES, SUITES, Case
from tsbias.ops import backend, native_bf16
from tsbias.ops.health import environment

_MEMORY_SIDES = ("trainer", "trainer-bf16", "tsbias", "peer", "fallback", "compiled")


class Bench:
    def __init__(self, device: str, rounds: int) -> None:
        self.device, self.rounds = device, rounds
        self.workers: dict[str, ProcessPoolExecutor] = {}

    def close(self) -> None:
        while self.workers:
            self.workers.popitem()[1].shutdown()

    def times(self, case: Case, names: Iterable[str]) -> dict[str, list[float]]:
        """Each side's time in each round."""
        ready = [name for name in names if self._prepare(case, name)]
        times: dict[str, list[float]] = {name: [] for name in ready}
        for _ in range(self.rounds):
            for name in ready:
                times[name].append(self.workers[name].submit(worker.measure).result())
        return times

    def peak(self, name: str) -> float:
        return self.workers[name].submit(worker.peak_bytes).result() / 1e9

    def _prepare(self, case: Case, name: str) -> bool:
        if name not in self.workers:
            self.workers[name] = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        try:
            return (
                self.workers[name].submit(worker.prepare, case, SIDES[name], self.device).result()
            )
        except RuntimeError as error:
            click.echo(f"{name} failed on {case.label}: {str(error).splitlines()[0]}", err=True)
            self.workers.pop(name).shutdown()
            return False


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _ratio(times: dict[str, list[float]], over: str, under: str) -> str:
    if over not in times or under not in times:
        return ""
    ratios = [a / b for a, b in zip(times[over], times[under], strict=True)]
    low, middle, high = (f(ratios) for f in (min, statistics.median, max))
    return (
        f"{middle:.1f} ({low:.1f}–{high:.1f})"
        if middle >= 2
        else f"{middle:.2f} ({low:.2f}–{high:.2f})"
    )


def _row(*cells: str) -> str:
    return "| " + " | ".join(cells) + " |"


def _header(*cells: str) -> str:
    return "\n" + _row(*cells) + "\n" + _row(*["---"] * len(cells))


def run_suite(name: str, bench: Bench, only: str, skipped: set[str]) -> None:
    suite = SUITES[name]
    wanted = dict.fromkeys(side for pair in suite.ratios for side in reversed(pair))
    sides = [side for side in wanted if side not in skipped]
    ratios = [pair for pair in suite.ratios if skipped.isdisjoint(pair)]
    weighed = [side for side in _MEMORY_SIDES if side in sides] if name == "steps" else []
    click.echo(_header(name, f"{sides[0]}, ms", *(f"{a} ÷ {b}" for a, b in ratios)))
    memory = []
    for case in (case for case in suite.cases if only in case.label):
        times = bench.times(case, sides)
        label = f"{case.label}, {case.job}" if name == "wide" else case.label
        milliseconds = _figure(1e3 * statistics.median(times[sides[0]]))
        click.echo(_row(label, milliseconds, *(_ratio(times, *pair) for pair in ratios)))
        if weighed:
            peaks = (f"{bench.peak(side):.2f}" if side in times else "" for side in weighed)
            memory.append(_row(label, *peaks))
            bench.close()  # a process remembers its peak
    if memory:
        click.echo("\n".join([_header("peak memory, GB", *weighed), *memory]))


@click.command()
@click.argument("suites", nargs=-1, type=click.Choice(list(SUITES)))
@click.option("--device", default="cpu", show_default=True)
@click.option("--rounds", default=5, show_default=True, type=click.IntRange(1))
@click.option("--only", default="", help="Only the cases whose label holds this text.")
@click.option("--skip", multiple=True, type=click.Choice(list(SIDES)), help="Leave out a side.")
def main(
    suites: tuple[str, ...], device: str, rounds: int, only: str, skip: tuple[str, ...]
) -> None:
    """Time SUITES, or all of them. A ratio is the median over rounds, with its range."""
    skipped = set(skip)
    if importlib.util.find_spec("neuralforecast") is None:
        click.echo("The peer is absent, so it is left out. To add it: pip install -e '.[bench]'")
        skipped |= {name for name, side in SIDES.items() if side.code == "peer"}
    if not native_bf16(device):  # where it is emulated, one step can take minutes
        skipped |= {name for name, side in SIDES.items() if side.bf16}
    click.echo("; ".join([*(f"{k} {v}" for k, v in environment().items()), backend(device)]))
    bench = Bench(device, rounds)
    for name in suites or SUITES:
        run_suite(name, bench, only, skipped)
        bench.close()


if __name__ == "__main__":
    main()
