"""The spectrum and the main periods of a plain series."""

from dataclasses import dataclass

import numpy as np

from tsbias.spectrum.accumulate import SpectralAccumulator
from tsbias.spectrum.moments import TRUTH, Array
from tsbias.spectrum.periods import Peak, find_peaks

_MAX_SEGMENT, _MAX_CHANNELS, _MAX_SEGMENTS = 4096, 32, 64
_MAX_HARMONIC = 8
_NEARLY = 0.95  # as good as the best, so that the shorter of two such periods is taken


@dataclass(frozen=True, eq=False)
class SeriesSpectrum:
    frequency: Array  # cycles per step, from 0
    energy: Array  # tapered, and pooled over channels of unit deviation
    peaks: list[Peak]  # strongest first

    def main_period(self, longest: int) -> int | None:
        """The whole number of steps, up to `longest`, after which the peaks best come round again.

        That is seldom the strongest peak: a shop's week has more energy at a third of a week.
        """
        periods, shares = np.reshape([(p.period, p.share) for p in self.peaks], (-1, 2)).T
        lags = np.unique(np.outer(np.arange(1, _MAX_HARMONIC + 1), periods).round())
        lags = lags[lags <= longest]
        likeness = np.cos(2 * np.pi * lags[:, None] / periods) @ shares
        best = likeness.max(initial=0)
        return int(lags[likeness >= _NEARLY * best][0]) if best else None


def series_spectrum(values: Array, step_seconds: float | None = None) -> SeriesSpectrum:
    """Welch's estimate for [rows] or [rows, channels]; NaN is a hole.

    Very long or wide series are sampled evenly, so it takes well under a second.
    """
    values = values.reshape(len(values), -1)
    values = values[:, :: -(-values.shape[1] // _MAX_CHANNELS)]
    rows, channels = values.shape
    length = min(max(rows // 3, min(rows, 64)), _MAX_SEGMENT)
    count = min(2 * (rows - length) // length + 1, _MAX_SEGMENTS)
    starts = np.linspace(0, rows - length, count).astype(int)
    segments = values[starts[:, None] + np.arange(length)]
    accumulator = SpectralAccumulator(windows=count, horizon=length, channels=channels, stride=0)
    accumulator.add(segments, segments, np.isfinite(segments))
    energy = accumulator.result().tapered[TRUTH].sum(0)
    peaks = find_peaks(energy, length, averaged=count, step_seconds=step_seconds)
    return SeriesSpectrum(np.fft.rfftfreq(length), energy, peaks)
