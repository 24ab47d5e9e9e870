"""Streaming spectral sums, and the diagnosis that follows from them. Needs NumPy only."""

from tsbias.spectrum.accumulate import SpectralAccumulator
from tsbias.spectrum.bootstrap import Interval
from tsbias.spectrum.diagnosis import Channel, Diagnosis, Split
from tsbias.spectrum.findings import Finding, Status
from tsbias.spectrum.moments import Moments
from tsbias.spectrum.periods import Peak, period_label
from tsbias.spectrum.series import SeriesSpectrum, series_spectrum
from tsbias.spectrum.sums import SpectralSums

__all__ = [
    "Channel",
    "Diagnosis",
    "Finding",
    "Interval",
    "Moments",
    "Peak",
    "SeriesSpectrum",
    "SpectralAccumulator",
    "SpectralSums",
    "Split",
    "Status",
    "period_label",
    "series_spectrum",
]
