"""The status line: state, a timeline to scrub along, and the figures of the moment."""

import math
from dataclasses import dataclass

from textual import events
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from tsbias.text import duration
from tsbias.tui.feed import Feed

_CHIP = 12
_FACTS = 84  # columns kept for the figures, where there is room
_STATES = {
    "queued": ("○", "secondary"),
    "waiting": ("○", "secondary"),
    "replay": ("▶", "primary"),
    "paused": ("‖", "warning"),
    "finished": ("✓", "success"),
    "stopped": ("■", "secondary"),
    "failed": ("✗", "error"),
    "crashed": ("✗", "error"),
    "missing": ("?", "error"),
}


def state_look(state: str) -> tuple[str, str]:
    """A state with its sign, and the name of its colour in the theme."""
    sign, colour = _STATES.get(state, ("●", "primary"))
    return f"{sign} {state}", colour


def facts(feed: Feed, until: float) -> list[str]:
    """What there is to say about a run, the most wanted first."""
    info, status, live = feed.reader.info, feed.reader.status, feed.standing.live
    if not info or feed.standing.state == "queued":
        return []
    if feed.standing.state == "building" and status.done:
        return [f"{status.done[0]} of {status.done[1]} files"]
    total = f"/{info.plan.total_steps:,}" if info.plan and live else ""
    found = [f"step {status.step:,}{total}"]
    if until < math.inf:
        found = [f"at {until:,.0f} of {status.step:,}"]
    elif "model" in status.test:
        found.append(f"test MSE {status.test['model'].mse:.4g}")
    if feed.standing.state == "training" and (progress := status.progress):
        if math.isfinite(progress.seconds_left):
            found.append(f"{duration(progress.seconds_left)} left")
        if math.isfinite(speed := progress.steps_per_second):
            found.append(f"{speed:.{0 if speed >= 10 else 1}f} steps/s")
    if info.provenance:
        found.append(f"{info.provenance.backend} {info.provenance.precision}")
    if info.plan and info.plan.total_steps and live:
        epoch = max(math.ceil(status.step / info.plan.steps_per_epoch), 1)
        found.append(f"epoch {epoch}/{info.plan.epochs}")
    return found


class StatusLine(Widget):
    ALLOW_SELECT = False

    @dataclass
    class Scrubbed(Message):
        step: float

    def __init__(self) -> None:
        super().__init__()
        self.state = ""
        self.facts: list[str] = []
        self._done = self._shown = 0.0  # shares of the timeline
        self._steps = 1

    def present(self, feed: Feed, until: float, playing: bool) -> None:
        info, status = feed.reader.info, feed.reader.status
        planned = info.plan.total_steps if info and info.plan else 0
        self._steps = max(status.step, 0 if status.state == "finished" else planned, 1)
        self._done = status.step / self._steps
        if status.state == "building" and status.done:
            self._done = status.done[0] / max(status.done[1], 1)
        self._shown = min(until / self._steps, self._done)
        self.state = "replay" if playing and status.state == "finished" else feed.standing.state
        self.facts = facts(feed, until)
        self.refresh()

    @property
    def _track(self) -> int:
        return max(self.size.width - _CHIP - _FACTS, self.size.width // 10)

    def render(self) -> Content:
        if not self.state:
            return Content()
        label, colour = state_look(self.state)
        shown, done = (round(share * (self._track - 1)) for share in (self._shown, self._done))
        line = Content.assemble(
            (f" {label}".ljust(_CHIP), f"bold $text-{colour}"),
            ("━" * shown + "●", f"${colour}"),
            ("━" * (done - shown), "$foreground 35%"),
            ("─" * (self._track - 1 - done), "$foreground 20%"),
        )
        for index, fact in enumerate(self.facts):
            part = Content.assemble((" · " if index else " ", "$foreground 35%"), fact)
            if line.cell_length + part.cell_length <= self.size.width:
                line += part
        return line

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self._scrub(event.x)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if event.button:
            self._scrub(event.x)

    def _scrub(self, column: int) -> None:
        if column < _CHIP + self._track:
            share = max(column - _CHIP, 0) / max(self._track - 1, 1)
            self.post_message(self.Scrubbed(share * self._steps))
