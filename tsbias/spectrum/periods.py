"""Periods: their labels, the octave bands, and the peaks of a spectrum."""

import math
import re
from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from tsbias.errors import InputError
from tsbias.spectrum.moments import Array
from tsbias.spectrum.thresholds import MAX_PEAKS, PEAK_PROMINENCE, PEAK_SHARE

_HOUR, _DAY, _YEAR = 3600.0, 86400.0, 365.25 * 86400
# Each unit, with the least period that is given in it.
_UNITS = (
    ("y", _YEAR, 0.98 * _YEAR),
    ("d", _DAY, 2 * _DAY),
    ("h", _HOUR, _HOUR),
    ("min", 60.0, 60.0),
    ("s", 1.0, 1.0),
    ("ms", 1e-3, 0.0),
)

_FEW_BINS = 8  # up to this bin, a peak has too few neighbours for their median to mean much

# In order of preference.
_ROUND_SECONDS = (
    *(_DAY, 7 * _DAY, _YEAR, _HOUR, 60, 6 * _HOUR, 30 * _DAY, 900, 10),
    *(_YEAR / 4, 4 * _YEAR, 4 * _DAY, 2 * _HOUR, 300),
)
_STEP_UNITS = {
    "ms|millisecond": 1e-3,
    "s|sec|second": 1.0,
    "min|minute": 60.0,
    "h|hr|hour": _HOUR,
    "d|day": _DAY,
    "w|week": 7 * _DAY,
    "mo|month": _YEAR / 12,
    "q|quarter": _YEAR / 4,
    "y|year": _YEAR,
}


def parse_step(step: str | float | timedelta | np.timedelta64) -> float:
    """Seconds, from "15min", "1 hour", "D", a timedelta, or a number of seconds."""
    seconds = math.nan
    if isinstance(step, timedelta | np.timedelta64):
        seconds = float(step / np.timedelta64(1, "s"))
    elif not isinstance(step, str):
        seconds = float(step)
    elif step.strip() != "MS":  # a month to pandas, and never a millisecond
        for names, size in _STEP_UNITS.items():
            if match := re.fullmatch(rf"\s*(\d*\.?\d+)?\s*({names})s?\s*", step.lower()):
                seconds = float(match[1] or 1) * size
    if not 0 < seconds < math.inf:
        raise InputError(f"the step must be a time such as 15min, 1h, 1d or 1mo, got {step!r}")
    return seconds


def period_label(period: float, step_seconds: float | None = None, digits: int = 3) -> str:
    """A period in steps as "24 h" or "7 d", or as "12.6 steps" when the step is not known."""
    if math.isinf(period):
        return "level"
    if not step_seconds:
        return f"{_figure(period, digits)} step{'' if period == 1 else 's'}"
    seconds = period * step_seconds
    if step_seconds >= 28 * _DAY and seconds < 2 * _YEAR:
        return f"{_figure(seconds * 12 / _YEAR, digits)} mo"
    name, size = next((name, size) for name, size, least in _UNITS if seconds >= least)
    return f"{_figure(seconds / size, digits)} {name}"


def range_label(shortest: float, longest: float, step_seconds: float | None = None) -> str:
    """A range of periods, as "12–24 h"."""
    low, high = (period_label(period, step_seconds, 2) for period in (shortest, longest))
    if low == high:
        return low
    figure, unit = low.split()
    return f"{figure}–{high}" if high.endswith(f" {unit}") else f"{low}–{high}"


def round_periods(horizon: int, step_seconds: float | None) -> list[float]:
    """About four periods for the ticks of an axis, in steps, longest first."""
    if step_seconds and step_seconds >= 1:
        periods = [seconds / step_seconds for seconds in _ROUND_SECONDS]
    else:
        periods = [float(first * 10**power) for first in (1, 3, 2, 5) for power in range(6)]
    apart = max(1.9, (horizon / 2) ** 0.2)
    chosen: list[float] = []
    for period in (*periods, float(horizon), 2.0):
        free = all(max(period / other, other / period) >= apart for other in chosen)
        if free and 2 <= period <= horizon:
            chosen.append(period)
    return sorted(chosen, reverse=True)


def _figure(value: float, digits: int) -> str:
    if value >= 10 ** (digits - 1):
        return f"{value:.0f}"
    return f"{value:.{digits if value >= 1 else 2}g}"


def octave_bands(horizon: int) -> list[slice]:
    """The bins of each band, longest periods first: bins 1–2, 3–5, 6–11, and so on.

    The usual horizons put their daily peak at or near a power of two, so those lie mid-band.
    """
    bins = horizon // 2 + 1
    starts = [first for n in range(bins.bit_length()) if (first := (3 << n) // 2) < bins]
    # A last octave that is less than a quarter full joins the one before.
    if len(starts) > 1 and bins - starts[-1] < starts[-1] / 4:
        starts.pop()
    return [slice(start, stop) for start, stop in zip(starts, [*starts[1:], bins], strict=False)]


@dataclass(frozen=True)
class Peak:
    frequency: float  # cycles per step
    share: float  # of the energy outside the level
    bins: slice

    @property
    def period(self) -> float:
        return 1 / self.frequency


def find_peaks(
    energy: Array,
    length: int,
    *,
    averaged: float,
    step_seconds: float | None = None,
) -> list[Peak]:
    """The strongest peaks of a tapered spectrum of windows of `length`, strongest first.

    `averaged` is the number of independent windows in it: the fewer, the higher its chance peaks.
    Bin 1 is never a peak, since a trend puts one there.
    """
    total = energy[1:].sum()
    if not 0 < total < np.inf:
        return []
    peaks: list[Peak] = []
    for top in 2 + np.argsort(-energy[2:], kind="stable"):
        bins = slice(int(top) - 1, min(int(top) + 2, len(energy)))
        share = float(energy[bins].sum() / total)
        if len(peaks) == MAX_PEAKS or 3 * energy[top] < PEAK_SHARE * total:
            break
        # A cycle whose strength varies has side peaks, which are no cycles of their own.
        apart = all(abs(bins.start - peak.bins.start) > 3 for peak in peaks)
        if share >= PEAK_SHARE and apart and _stands_out(energy, int(top), averaged):
            place = top + _offset(energy[bins])
            peaks.append(
                Peak(_rounded(float(place) / length, 0.15 / length, step_seconds), share, bins)
            )
    return sorted(peaks, key=lambda peak: -peak.share)


def _stands_out(energy: Array, top: int, averaged: float) -> bool:
    before, after = energy[max(1, top - 3) : top], energy[top + 1 : top + 4]
    if energy[top] <= before[-1] or (after[:1] > energy[top]).any():
        return False
    # Bin 2 has no valley before it, only the bin into which the taper leaks a quarter of it.
    left = before.min() if top > 2 else energy[1] - energy[2] / 4
    valley = max(left, after.min() if len(after) > 1 else 0)
    if top <= _FEW_BINS:
        return bool(energy[top] > (PEAK_PROMINENCE + 20 / averaged) * valley)
    reach = min(top // 2, 2 * _FEW_BINS)
    background = np.median(energy[top - reach : top + reach + 1])
    chance = PEAK_PROMINENCE + 30 / averaged
    return bool(energy[top] > max(PEAK_PROMINENCE * valley, chance * background))


def _offset(lobe: Array) -> float:
    """How far a tone lies from the middle of the three bins of its Hann lobe."""
    if len(lobe) < 3:
        return 0.0
    left, middle, right = np.sqrt(lobe)
    return float(2 * (right - left) / (left + 2 * middle + right))


def _rounded(frequency: float, tolerance: float, step_seconds: float | None) -> float:
    """A calendar's frequency, or else a whole period's, where one lies within the tolerance."""
    cycles = (_HOUR, _DAY, 7 * _DAY, _YEAR) if step_seconds else ()
    known = [n * (step_seconds or 0) / cycle for n in (1, 2, 3, 4) for cycle in cycles]
    whole = 1 / max(round(1 / frequency), 2)
    return next((f for f in (*known, whole) if abs(f - frequency) <= tolerance), frequency)
