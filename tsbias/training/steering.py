"""What can pause or stop a run: a signal, or a viewer's request in the folder."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

from tsbias.runs import RunWriter, requested

_POLL_SECONDS = 0.1
_IMPATIENT_SECONDS = 1.0


class Stopped(KeyboardInterrupt):
    """The run was asked to stop, and is at a point where its state is whole."""


class Steering:
    """As a context, it catches Ctrl-C, SIGTERM and SIGHUP, and then puts the handlers back."""

    def __init__(self) -> None:
        self.signal: int | None = None
        self.paused_seconds = 0.0
        self._signalled = 0.0
        self._polled = 0.0
        self._deferring = False
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            numbers = [signal.SIGINT, signal.SIGTERM]
            if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as under nohup
                numbers.append(signal.SIGHUP)
            # A handler that Python did not install could not be put back.
            ours = [number for number in numbers if signal.getsignal(number) is not None]
            self._handlers = {number: signal.signal(number, self._handle) for number in ours}
        return self

    def __exit__(self, *error: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    @contextmanager
    def deferred(self) -> Iterator[None]:
        """Inside, a signal waits for the next `check`; a second Ctrl-C does not."""
        self._deferring = True
        try:
            yield
        finally:
            self._deferring = False

    def check(self, writer: RunWriter) -> None:
        """Wait while the run is paused, and raise `Stopped` if it is to stop."""
        now = time.monotonic()
        if self.signal is None and now - self._polled < _POLL_SECONDS:
            return
        self._polled = now
        if requested(writer.folder) == "pause":
            state = writer.status.state
            writer.enter("paused")
            while requested(writer.folder) == "pause" and self.signal is None:
                time.sleep(_POLL_SECONDS)
            self.paused_seconds += time.monotonic() - now
            writer.enter(state)
        if self.signal is not None or requested(writer.folder) == "stop":
            raise Stopped

    def _handle(self, number: int, frame: object) -> None:
        now = time.monotonic()
        if self.signal is None:
            self.signal, self._signalled = number, now
            if not self._deferring:
                raise KeyboardInterrupt
        elif number == signal.SIGINT and now - self._signalled > _IMPATIENT_SECONDS:
            raise KeyboardInterrupt
