"""When to look at the run folders again."""

import time
from collections.abc import Callable

from textual.screen import Screen
from textual.timer import Timer

# Training uses every core, so each moment that the app spends drawing is taken from it.
_CPU_SHARE = 0.04
_LONGEST = 2.0


class Pulse:
    """Calls `beat` while `screen` shows. `beat` returns the least wait before the next call.

    The wait grows with the CPU time spent since the last call, unless it is 0.
    """

    def __init__(self, screen: Screen[None], beat: Callable[[], float]) -> None:
        self._screen, self._beat = screen, beat
        self._timer: Timer | None = None
        self._spent = time.process_time()

    def now(self) -> None:
        """Beat at once, and go on from there."""
        self._spent = time.process_time()
        self._tick()

    def _tick(self) -> None:
        if self._timer:
            self._timer.stop()
        if not self._screen.is_current:
            return
        before, self._spent = self._spent, time.process_time()
        wait = self._beat()
        thrift = min((self._spent - before) / _CPU_SHARE, _LONGEST) if wait else 0.01
        self._timer = self._screen.set_timer(max(wait, thrift), self._tick)
