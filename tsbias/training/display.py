"""A run's progress on stderr: a bar on a terminal, and plain lines in a log."""

import math
import time
from datetime import timedelta
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as Bar

from tsbias.runs import Epoch, Notice, Progress, RunWriter
from tsbias.runs.records import Event, StateChange

_LINE_SECONDS = 30.0
_LABELS = {"building": "Building kernels", "paused": "Paused", "testing": "Testing"}


class Display:
    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._bar = Bar(
            BarColumn(bar_width=16),
            TextColumn("{task.description}", markup=False),
            console=self._console,
            transient=True,
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task = self._bar.add_task("")
        self._introduced = False
        self._printed = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def show(self, writer: RunWriter, event: Event | None) -> None:
        """Show an event, or with None the run's new status."""
        try:
            match event:
                case None:
                    self._show_status(writer)
                case Notice():
                    self._print(event.message)
                case Epoch():
                    self._print(_epoch_line(writer, event))
                case StateChange(state="training") if not self._introduced:
                    self._introduced = True
                    self._print(_introduction(writer))
                case StateChange(state="building" | "paused") if not self._console.is_interactive:
                    self._print(_LABELS[event.state])
        except (OSError, SystemExit):
            # A closed terminal or pipe must not cost the run; rich exits on a broken pipe.
            writer.listener = None

    def _show_status(self, writer: RunWriter) -> None:
        status, plan = writer.status, writer.info.plan
        if status.state == "training" and status.progress and plan:
            done, total = status.step, plan.total_steps
            text = _progress_line(status.progress, total)
        elif status.state in _LABELS:
            done, total = status.done or (status.step, plan.total_steps if plan else 0)
            text = _LABELS[status.state] + (f" {done}/{total}" if status.done else "")
        else:
            return
        if self._console.is_interactive:
            self._bar.update(self._task, completed=done, total=total, description=text)
            self._bar.start()
            self._bar.refresh()
        elif time.monotonic() - self._printed >= _LINE_SECONDS:
            self._print(text)

    def _print(self, text: str) -> None:
        self._console.print(text, soft_wrap=True)
        self._printed = time.monotonic()


def _introduction(writer: RunWriter) -> str:
    config, plan, made = writer.info.config, writer.info.plan, writer.info.provenance
    assert config and plan and made
    verb = f"Resuming at step {writer.status.step:,}:" if writer.status.step else "Training"
    return (
        f"{verb} {config.model} ({made.parameters:,} parameters) on {writer.info.data['name']}, "
        f"{config.seq_len} to {config.pred_len} steps; {made.backend}, {made.precision}\n"
        f"Run folder: {writer.folder}"
    )


def _epoch_line(writer: RunWriter, epoch: Epoch) -> str:
    assert writer.info.plan
    return (
        f"Epoch {epoch.epoch}/{writer.info.plan.epochs}  step {epoch.step:,}  "
        f"training MSE {epoch.train_mse:#.4g}  validation MSE {epoch.val_mse:#.4g}  "
        f"{_clock(epoch.seconds)}{'  best' if epoch.best else ''}"
    )


def _progress_line(progress: Progress, total: int) -> str:
    under = "" if math.isnan(progress.under_bound) else f"  {progress.under_bound:.0%} under"
    return (
        f"{progress.step:,}/{total:,}  MSE {progress.mse:#.4g}{under}  "
        f"{progress.steps_per_second:.3g} steps/s  {_clock(progress.seconds_left)} left"
    )


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
