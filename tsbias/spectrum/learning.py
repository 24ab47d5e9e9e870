"""Probes over training: the heat map, each peak's track, and the order in which they are learnt."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tsbias.spectrum.diagnosis import Diagnosis
from tsbias.spectrum.moments import TRUTH, Array, Moments
from tsbias.spectrum.sums import SpectralSums
from tsbias.spectrum.thresholds import LEARNT, NEGLIGIBLE


@dataclass(frozen=True, eq=False)
class Track:
    """One tone or peak, with a value per probe."""

    label: str
    frequency: float
    share: float  # of the true energy
    energy_ratio: Array
    relative_error: Array
    learnt_at: int | None  # the step from which the relative error stays low


@dataclass(frozen=True, eq=False)
class History:
    steps: Array
    frequency: Array
    heat: Moments  # tapered, [probes, bins]: .relative_error or .energy_ratio is the heat map
    tracks: list[Track]  # longest period first

    @property
    def order(self) -> list[Track]:
        """The tracks in the order learnt; those not learnt come last."""
        return sorted(self.tracks, key=lambda t: np.inf if t.learnt_at is None else t.learnt_at)


def history(
    steps: Sequence[int], probes: Sequence[SpectralSums], step_seconds: float | None = None
) -> History:
    """Follow the last probe's peaks through all the probes, of which there is at least one."""
    last = Diagnosis(probes[-1], step_seconds)
    tapered = np.stack([probe.tapered.sum(1, dtype=float) for probe in probes], 1)
    floor = NEGLIGIBLE * tapered[TRUTH, :, 1:].sum(-1)
    tones = np.argsort(last.sums.tone_frequencies)
    tracks = []
    for index, peak in enumerate(last.peaks):
        if len(tones):
            values = np.stack([p.tones[..., tones[index]].sum(1, dtype=float) for p in probes], 1)
        else:
            values = tapered[..., peak.bins].sum(-1)
        moments = Moments(values, floor)
        ratio, error = moments.energy_ratio, moments.relative_error
        settled = 1 + max(np.flatnonzero(~(error < LEARNT)), default=-1)
        learnt_at = int(steps[settled]) if settled < len(steps) else None
        tracks.append(Track(peak.label, peak.frequency, peak.share, ratio, error, learnt_at))
    return History(np.asarray(steps), last.frequency, Moments(tapered, floor[:, None]), tracks)
