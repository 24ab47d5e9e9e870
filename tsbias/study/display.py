"""A study in the terminal: the list of its cells, and its progress."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

from tsbias.report.records import Record
from tsbias.runs import read_status, summarize
from tsbias.study.cells import Cell, label
from tsbias.study.cost import estimate, measured_pace
from tsbias.study.execution import standing
from tsbias.study.local import Layout
from tsbias.text import duration, printable


def dry_run(cells: Sequence[Cell], layout: Layout) -> tuple[list[Record], float, str]:
    """A record for each cell, the seconds that they take in all, and a sentence on that."""
    estimates = estimate(cells)
    pace = measured_pace(cells, estimates)
    slots, records = [0.0] * layout.jobs, list[Record]()
    for item in estimates:
        seconds = item.seconds_left(layout.threads, pace or 1)
        slots[slots.index(min(slots))] += seconds
        records.append(
            {
                "planned_steps": item.steps,
                "estimated_seconds": math.nan if item.problem else seconds,
                "problem": item.problem,
            }
        )
    left = sum(item.status.state != "finished" for item in estimates)
    sentence = f"{left:,} of {len(cells):,} cells to run, {layout}"
    if not any(slots):
        return records, 0, f"{sentence}."
    sentence += f": about {duration(max(slots))}"
    if unknown := sum(bool(item.problem) for item in estimates):
        sentence += f" for all but {unknown:,} of them"
    basis = "the pace of the finished cells" if pace else "the models' sizes on CPU cores, roughly"
    return records, max(slots), f"{sentence}, going by {basis}. Early stopping shortens it."


class Display:
    """A line for each cell that ends; on a terminal, also a bar for each that runs."""

    def __init__(self, total: int, done: int) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=20),
            TextColumn("{task.fields[note]}", markup=False),
            TimeElapsedColumn(),
            console=self._console,
            transient=True,
            disable=not self._console.is_interactive,
            refresh_per_second=2,
        )
        self._total, self._done = total, done
        self._whole = self._bars.add_task("cells", total=total, note="")
        self._tasks: dict[Cell, TaskID] = {}

    def __enter__(self) -> Self:
        if not self._bars.disable:
            self._bars.start()
        return self

    def __exit__(self, *error: object) -> None:
        if not self._bars.disable:
            self._bars.stop()

    def say(self, message: str) -> None:
        # A closed terminal or pipe must not cost the study; rich exits on a broken pipe.
        with suppress(OSError, SystemExit):
            self._console.print(printable(message), soft_wrap=True)

    def ended(self, cell: Cell) -> None:
        state, message = standing(cell)
        if state == "finished":
            message = f"test MSE {read_status(cell.folder).test['model'].mse:#.4g}"
        self._done += 1
        outcome = ": ".join(filter(None, [state, message]))
        self.say(f"[{self._done}/{self._total}] {label(cell.place) or cell.name}  {outcome}")

    def tick(self, running: Sequence[Cell]) -> None:
        if self._bars.disable:
            return
        self._bars.update(self._whole, completed=self._done, note=f"{self._done}/{self._total}")
        live = {cell: s for cell in running if (s := summarize(cell.folder)).status.live}
        for cell in self._tasks.keys() - live.keys():
            self._bars.remove_task(self._tasks.pop(cell))
        for cell, summary in live.items():
            if cell not in self._tasks:
                self._tasks[cell] = self._bars.add_task(printable(label(cell.place)), note="")
            status, plan = summary.status, summary.info and summary.info.plan
            note = f"step {status.step:,}" if status.state == "training" else status.state
            total = plan.total_steps + 1 if plan else None
            self._bars.update(self._tasks[cell], completed=status.step, total=total, note=note)
