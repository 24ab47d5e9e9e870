"""The figures, intervals and status of one band, peak or channel."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from tsbias.spectrum import thresholds
from tsbias.spectrum.bootstrap import Interval, interval, resampling
from tsbias.spectrum.moments import Array, Moments, divide


class Status(StrEnum):
    LEARNT = "learnt"
    DAMPED = "damped to skill"
    OVER_SMOOTHED = "over-smoothed"
    INVENTING = "inventing energy"
    EARLY = "early"
    LATE = "late"
    TOO_LITTLE = "too little energy"
    UNSURE = "unsure"


@dataclass(frozen=True, kw_only=True)
class Finding:
    """Tapered figures, or a known tone's. An undefined one is NaN."""

    label: str
    frequency: float  # cycles per step; for a band, the mean under the true energy
    bins: slice
    share: float  # of the true energy outside the level
    forecast_share: float  # the forecast's energy, over that same true energy
    energy_ratio: float
    amplitude_ratio: float
    coherence: float
    relative_error: float
    lag: float  # in steps; positive is late
    aligned_coherence: float  # the coherence once the lag is undone
    intervals: dict[str, Interval]  # by the name of the figure
    leaning: Status  # what the figures alone say
    status: Status  # the same if the intervals bear it out, else unsure

    @property
    def period(self) -> float:
        return 1 / self.frequency


def examine(
    blocks: Array, frequency: Array, *, label: str, bins: slice, total: float, horizon: int
) -> Finding:
    """Judge moments [4, blocks, n] at n frequencies; `total` is all true energy but the level."""
    count = blocks.shape[1]
    blocks = blocks.astype(float)
    floor = thresholds.NEGLIGIBLE * total
    by_bin, by_bin_resampled = blocks.sum(1), resampling(count) @ blocks
    whole, resampled = Moments(by_bin.sum(-1), floor), Moments(by_bin_resampled.sum(-1), floor)
    figures = {name: float(getattr(whole, name)) for name in _LIMITS}
    intervals = {
        name: interval(figures[name], getattr(resampled, name), count, limits)
        for name, limits in _LIMITS.items()
    }

    cross = Moments(by_bin).cross
    lag = best_lag(cross, frequency, horizon) if np.isfinite(whole.phase) else np.nan
    turn = np.exp(2j * np.pi * frequency * np.nan_to_num(lag))
    turned = Moments(by_bin_resampled).cross * turn
    aligned = float(_aligned(cross * turn, whole))
    timing = interval(
        aligned - figures["coherence"], _aligned(turned, resampled) - resampled.coherence, count
    )
    # Each resample's own lag is one Newton step from the estimate.
    omega = 2 * np.pi * frequency
    intervals["lag"] = interval(
        lag, lag - divide(turned.imag @ omega, turned.real @ omega**2), count
    )
    intervals["gap"] = interval(
        figures["amplitude_ratio"] - figures["coherence"],
        resampled.amplitude_ratio - resampled.coherence,
        count,
    )
    surplus = interval(
        float(whole.forecast - whole.truth), resampled.forecast - resampled.truth, count
    )
    leaning = _leaning(whole, total, lag, aligned)
    faint = whole.truth <= thresholds.TOO_LITTLE * total
    supported = {
        Status.INVENTING: (surplus if faint else intervals["gap"]).low > 0,
        Status.OVER_SMOOTHED: intervals["gap"].high < 0,
        Status.EARLY: timing.low > 0,
        Status.LATE: timing.low > 0,
        Status.LEARNT: intervals["relative_error"].high < 1,
        Status.TOO_LITTLE: True,
    }.get(leaning, count > 1)

    truth = Moments(by_bin).truth
    centre = truth @ frequency / truth.sum() if truth.sum() > floor else frequency.mean()
    return Finding(
        label=label,
        frequency=float(centre),
        bins=bins,
        share=float(divide(whole.truth, total)),
        forecast_share=float(divide(whole.forecast, total)),
        lag=lag if aligned >= thresholds.SKILLED else np.nan,
        aligned_coherence=aligned,
        intervals=intervals if aligned >= thresholds.SKILLED else {**intervals, "lag": Interval()},
        leaning=leaning,
        status=leaning if supported else Status.UNSURE,
        **figures,
    )


_LIMITS = {
    "energy_ratio": (0.0, np.inf),
    "amplitude_ratio": (0.0, np.inf),
    "coherence": (-1.0, 1.0),
    "relative_error": (0.0, np.inf),
}


def _aligned(turned: Array, moments: Moments) -> Array:
    scale = np.sqrt(moments.forecast) * np.sqrt(moments.truth)
    return np.asarray(np.minimum(divide(turned.real.sum(-1), scale), 1))


def best_lag(cross: Array, frequency: Array, horizon: int) -> float:
    """The delay, in steps, whose undoing lines the forecast up best with the truth."""
    omega = 2 * np.pi * frequency
    if len(omega) == 1:
        return float(-np.angle(cross[0]) / omega[0]) + 0.0
    fine = 8 * horizon
    padded = np.zeros(fine // 2 + 1, complex)
    padded[np.rint(frequency * horizon).astype(int)] = cross
    lags = np.fft.fftfreq(fine, 1 / horizon)
    # A periodic forecast lines up once in each period: take the nearest.
    lag = lags[np.argmax(np.fft.irfft(padded, fine) * (1 - np.abs(lags) / horizon))]
    for _ in range(3):
        turned = cross * np.exp(1j * omega * lag)
        lag -= np.clip(np.nan_to_num(divide(turned.imag @ omega, turned.real @ omega**2)), -1, 1)
    return float(lag)


def _leaning(whole: Moments, total: float, lag: float, aligned: float) -> Status:
    if not np.isfinite(whole.values).all():
        return Status.UNSURE
    if whole.truth <= thresholds.TOO_LITTLE * total:
        invented = whole.forecast > thresholds.INVENTED * total
        return Status.INVENTING if invented else Status.TOO_LITTLE
    if aligned >= thresholds.SKILLED and aligned - whole.coherence > thresholds.WELL_APART:
        return Status.LATE if lag > 0 else Status.EARLY
    gap = whole.amplitude_ratio - whole.coherence
    if abs(gap) > thresholds.WELL_APART:
        return Status.INVENTING if gap > 0 else Status.OVER_SMOOTHED
    return Status.LEARNT if whole.relative_error < thresholds.LEARNT else Status.DAMPED
