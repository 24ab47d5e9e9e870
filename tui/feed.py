"""Follows a run folder in bounded time and memory, and gives the run as it stood at any probe."""

import bisect
import math
import time
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from tsbias.config import Config
from tsbias.errors import InputError
from tsbias.runs import Epoch, Probe, Probed, Progress, RunReader
from tsbias.spectrum import Diagnosis, History, SpectralSums, Track
from tsbias.spectrum.moments import Array
from tsbias.tui import jobs

# Of a longer run, every second probe is kept, then every fourth, and so on.
MAX_PROBES = 512
_LOADING_SECONDS = 0.02


class Feed:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.reader = RunReader(folder)
        self.standing = jobs.Standing("starting")
        self.behind = True  # more is to be read: poll again soon
        self.version = 0  # goes up whenever there is news
        self._start_again(stride=1)

    @property
    def name(self) -> str:
        return self.folder.resolve().name

    @property
    def config(self) -> Config | None:
        if self.reader.info:
            return self.reader.info.config
        return ticket.config if (ticket := jobs.Ticket.read(self.folder)) else None

    @property
    def steps(self) -> list[int]:
        """Those of the probes that can be shown: the ones kept, and the last."""
        kept, last = self._history.steps, [probed.step for probed in self.reader.probes[-1:]]
        return kept if kept[-1:] >= last else kept + last

    def poll(self) -> None:
        """Take in a bounded part of what is new."""
        reader, before = self.reader, self.standing
        changed = reader.poll() or self.behind
        self.standing = jobs.standing(self.folder, reader.status, reader.problem)
        self.behind = reader.behind or not self._load_probes()
        self.version += changed or self.standing != before

    def catch_up(self) -> None:
        self.poll()
        while self.behind:
            self.poll()

    def _start_again(self, stride: int) -> None:
        info = self.reader.info
        self._history = (
            History(info.step_seconds, info.data.get("main_period")) if info else History()
        )
        self._by_channel: list[Array] = []  # `channel_tapered` of each probe in the history
        self._source = (self.reader.generation, stride, info.step_seconds if info else None)
        self._next = 0  # the index of the next probe to keep
        self._moment: Moment | None = None

    def _load_probes(self) -> bool:
        """Load for a moment; True if none is left."""
        probes, info = self.reader.probes, self.reader.info
        stride = 1 << (max(len(probes) - 1, 0) // MAX_PROBES).bit_length()
        if self._source != (self.reader.generation, stride, info.step_seconds if info else None):
            self._start_again(stride)
        deadline = time.monotonic() + _LOADING_SECONDS
        while self._next < len(probes) and time.monotonic() < deadline:
            if probe := self._probe(probes[self._next].step):
                self._history.add(probe.step, probe.sums)
                self._by_channel.append(probe.sums.channel_tapered)
            self._next += stride
        return self._next >= len(probes)

    def _probe(self, step: int) -> Probe | None:
        try:
            return self.reader.probe(step)
        except InputError:
            return None

    def moment(self, until: float = math.inf) -> "Moment | None":
        """The run at its last readable probe up to step `until`."""
        if self.behind:
            return self._moment
        if not (info := self.reader.info):
            return None
        for step in reversed(self.steps[: bisect.bisect_right(self.steps, until)]):
            if self._moment and self._moment.probe.step == step:
                return self._moment
            if probe := self._probe(step):
                history = self._history.until(bisect.bisect_left(self._history.steps, step))
                by_channel = [*self._by_channel[: len(history.steps)], probe.sums.channel_tapered]
                history.add(step, probe.sums)
                self._moment = Moment(probe, history, by_channel, info.step_seconds, info.channels)
                return self._moment
        return None

    def test_diagnoses(self) -> dict[str, Diagnosis]:
        """Of the model and its references on the test part, once the run has been scored."""
        if not (info := self.reader.info):
            return {}
        try:
            sums = self.reader.test_sums()
        except InputError:
            return {}
        return {name: Diagnosis(s, info.step_seconds, info.channels) for name, s in sums.items()}


@dataclass(frozen=True, eq=False)
class Moment:
    """One probe, and those before it."""

    probe: Probe
    history: History
    by_channel: list[Array]  # [4, bins, channels] for each step of the history
    step_seconds: float | None
    names: tuple[str, ...]

    @cached_property
    def diagnosis(self) -> Diagnosis:
        return Diagnosis(self.probe.sums, self.step_seconds, self.names)

    @cached_property
    def tracks(self) -> list[Track]:
        return self.history.tracks

    @property
    def has_tones(self) -> bool:
        return bool(len(self.probe.sums.tone_frequencies))

    @property
    def channels(self) -> tuple[str, ...]:
        """Those that the probe has in detail."""
        return self.diagnosis.names[: self.probe.samples.true.shape[-1]]

    def of_channel(self, channel: int) -> "Moment":
        """With the history of one channel, which follows that channel's own peaks."""
        sums, history = self.probe.sums, History(self.step_seconds, self.history.main_period)
        for step, tapered in zip(self.history.steps, self.by_channel, strict=True):
            sums = _with_spectrum(sums, tapered[..., channel])
            history.add(step, sums)
        return replace(self, probe=replace(self.probe, sums=sums), history=history)


def _with_spectrum(sums: SpectralSums, tapered: Array) -> SpectralSums:
    # A channel's spectrum is kept as one block, and without the fit of the tones.
    return replace(sums, tapered=tapered[:, None], tone_frequencies=np.zeros(0))


def up_to(events: list[Progress] | list[Epoch] | list[Probed], step: float) -> int:
    """How many of `events` had happened by `step`."""
    return bisect.bisect_right(events, step, key=lambda event: event.step)
