"""When to look at the run folders again, and when to draw what was found."""

import gc
import time
from collections.abc import Callable

from textual.screen import Screen
from textual.timer import Timer
from textual.widget import Widget

# Training uses every core, so each moment that the app spends drawing is taken from it.
_CPU_SHARE = 0.04
_LONGEST_SECONDS = 2.0
AT_ONCE = 0.01


def settle(widget: Widget) -> None:
    """Spare the garbage collector what has just been built to last: a sweep of it takes 0.2 s."""
    if not widget.app.is_headless:  # in which case the process is not the app's alone
        widget.call_after_refresh(gc.freeze)


class Pulse:
    """Calls `beat` while `screen` shows. `beat` returns the seconds until the next call."""

    def __init__(self, screen: Screen[None], beat: Callable[[], float]) -> None:
        self._screen, self._beat = screen, beat
        self._timer: Timer | None = None
        self._drawn = (-_LONGEST_SECONDS, 0.0)  # by the wall clock and by the CPU's

    def now(self) -> None:
        """Beat at once, and go on from there."""
        if self._timer:
            self._timer.stop()
        if self._screen.is_current:
            self._timer = self._screen.set_timer(self._beat(), self.now)

    def may_draw(self) -> bool:
        """Whether the app has rested long enough since this last said yes."""
        clocks = time.monotonic(), time.process_time()
        waited, spent = (now - then for now, then in zip(clocks, self._drawn, strict=True))
        if waited < min(spent / _CPU_SHARE, _LONGEST_SECONDS):
            return False
        self._drawn = clocks
        return True
