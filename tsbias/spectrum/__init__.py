"""Streaming spectral sums, and the diagnosis that follows from them. Needs NumPy only."""

from tsbias.spectrum.accumulate import SpectralAccumulator
from tsbias.spectrum.analysis import analyze
from tsbias.spectrum.arrays import as_windows
from tsbias.spectrum.bootstrap import Interval
from tsbias.spectrum.calibration import Calibration, fit_calibration
from tsbias.spectrum.diagnosis import Channel, Diagnosis, Split
from tsbias.spectrum.findings import Finding, Status
from tsbias.spectrum.learning import History, Track
from tsbias.spectrum.moments import Moments
from tsbias.spectrum.periods import Peak, period_label
from tsbias.spectrum.ridge import Ridge, fit_ridge
from tsbias.spectrum.sentences import learning_order, verdict
from tsbias.spectrum.series import SeriesSpectrum, series_spectrum
from tsbias.spectrum.sums import SpectralSums

__all__ = [
    "Calibration",
    "Channel",
    "Diagnosis",
    "Finding",
    "History",
    "Interval",
    "Moments",
    "Peak",
    "Ridge",
    "SeriesSpectrum",
    "SpectralAccumulator",
    "SpectralSums",
    "Split",
    "Status",
    "Track",
    "analyze",
    "as_windows",
    "fit_calibration",
    "fit_ridge",
    "learning_order",
    "period_label",
    "series_spectrum",
    "verdict",
]
