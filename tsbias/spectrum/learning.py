"""Probes over training: the heat map, each peak's track, and the order in which they are learnt."""

from dataclasses import dataclass

import numpy as np

from tsbias.spectrum.diagnosis import Diagnosis
from tsbias.spectrum.findings import Finding
from tsbias.spectrum.moments import TRUTH, Array, Moments
from tsbias.spectrum.sums import SpectralSums
from tsbias.spectrum.thresholds import FAINT_BIN, LEARNT, NEGLIGIBLE


@dataclass(frozen=True, eq=False)
class Track:
    """One tone or peak, with a value per probe."""

    label: str
    frequency: float
    share: float  # of the true energy
    energy_ratio: Array
    relative_error: Array
    learnt_at: int | None  # the step from which the relative error stays low


class History:
    """Takes probes one at a time, keeps a few values per bin of each, and follows the first one's
    tones or peaks. If it has too few windows to show any, the series' `main_period` is followed."""

    def __init__(self, step_seconds: float | None = None, main_period: int | None = None) -> None:
        self.steps: list[int] = []
        self.frequency: Array = np.zeros(0)
        self._step_seconds, self.main_period = step_seconds, main_period
        self._peaks: list[Finding] = []
        self._tapered: list[Array] = []  # [4, bins] for each probe
        self._tracked: list[Array] = []  # [4, peaks]

    def add(self, step: int, sums: SpectralSums) -> None:
        if not self.steps:
            first = Diagnosis(sums, self._step_seconds)
            self.frequency, self._peaks = first.frequency, first.peaks
            if not self._peaks and self.main_period and 2 * self.main_period <= sums.horizon:
                self._peaks = [first.at_period(self.main_period)]
        tapered = sums.tapered.sum(1, dtype=float)
        if len(sums.tone_frequencies):
            tracked = sums.tones.sum(1, dtype=float)[:, np.argsort(sums.tone_frequencies)]
        else:
            tracked = np.array([tapered[:, peak.bins].sum(1) for peak in self._peaks]).T
        self.steps.append(step)
        self._tapered.append(tapered)
        self._tracked.append(tracked)

    def until(self, count: int) -> "History":
        """The history as it stood after `count` probes."""
        earlier = History(self._step_seconds, self.main_period)
        earlier.frequency, earlier._peaks = self.frequency, self._peaks
        earlier.steps = self.steps[:count]
        earlier._tapered, earlier._tracked = self._tapered[:count], self._tracked[:count]
        return earlier

    @property
    def heat(self) -> Moments:
        """Tapered, [probes, bins]: its `relative_error` or `energy_ratio` is the heat map."""
        values = np.stack(self._tapered, 1) if self.steps else np.zeros((4, 0, 0))
        total = values[TRUTH, :, 1:].sum(-1, keepdims=True)
        return Moments(values, FAINT_BIN * total / max(len(self.frequency) - 1, 1))

    @property
    def tracks(self) -> list[Track]:
        """Longest period first."""
        if not (self.steps and self._peaks):
            return []
        floor = NEGLIGIBLE * self._tapered[0][TRUTH, 1:].sum()
        moments = Moments(np.stack(self._tracked, 1), floor)
        ratios, errors = moments.energy_ratio.T, moments.relative_error.T
        return [
            Track(peak.label, peak.frequency, peak.share, ratio, error, self._learnt_at(error))
            for peak, ratio, error in zip(self._peaks, ratios, errors, strict=True)
        ]

    @property
    def order(self) -> list[Track]:
        """The tracks in the order learnt; those not learnt come last."""
        return sorted(self.tracks, key=lambda t: np.inf if t.learnt_at is None else t.learnt_at)

    def _learnt_at(self, error: Array) -> int | None:
        settled = 1 + int(max(np.flatnonzero(~(error < LEARNT)), default=-1))
        return self.steps[settled] if settled < len(self.steps) else None
