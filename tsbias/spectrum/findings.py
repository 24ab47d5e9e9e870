"""The figures, intervals and status of one band, peak or channel."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from tsbias.spectrum import thresholds
from tsbias.spectrum.bootstrap import Interval, interval, resampling
from tsbias.spectrum.moments import Array, Moments, divide
from tsbias.spectrum.periods import octave_bands

_ALWAYS_NEAR = 6  # steps; a longer shift is near only within half a period


class Status(StrEnum):
    LEARNT = "learnt"
    DAMPED = "damped to skill"
    OVER_SMOOTHED = "over-smoothed"
    INVENTING = "inventing energy"
    EARLY = "early"
    LATE = "late"
    TOO_LITTLE = "too little energy"
    UNSURE = "unsure"


@dataclass(frozen=True, kw_only=True, eq=False)
class Finding:
    """Tapered figures, or a known tone's. An undefined one is NaN."""

    label: str
    frequency: float  # cycles per step; for a band, the mean under the true energy
    bins: slice
    moments: Moments
    share: float  # of the true energy outside the level
    energy_ratio: float
    amplitude_ratio: float
    coherence: float
    relative_error: float
    lag: float  # in steps; positive is late; NaN where no shift gives the forecast skill
    intervals: dict[str, Interval]  # by the name of the figure
    leaning: Status  # what the figures alone say
    status: Status  # the same if the intervals bear it out, else unsure

    @property
    def period(self) -> float:
        return 1 / self.frequency

    @property
    def judged(self) -> bool:
        """Whether there is enough true energy for its ratios to mean much."""
        return self.share > thresholds.TOO_LITTLE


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

    shift, lag, aligned = align(Moments(by_bin, floor), frequency, horizon)
    omega, cross = 2 * np.pi * frequency, Moments(by_bin_resampled).cross
    gains = _coherence(cross * np.exp(1j * omega * shift), resampled) - resampled.coherence
    timing = interval(aligned - figures["coherence"], gains, count)
    intervals["lag"] = interval(lag, _lag(cross, omega, horizon, lag), count)
    intervals["gap"] = interval(
        figures["amplitude_ratio"] - figures["coherence"],
        resampled.amplitude_ratio - resampled.coherence,
        count,
    )
    surplus = interval(
        float(whole.forecast - whole.truth), resampled.forecast - resampled.truth, count
    )
    leaning = _leaning(whole, total, shift, aligned)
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
        moments=whole,
        share=float(divide(whole.truth, total)),
        lag=lag,
        intervals=intervals,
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


def align(by_bin: Moments, frequency: Array, horizon: int) -> tuple[float, float, float]:
    """The shift that gives the best coherence, the lag near it, and that coherence.

    The two differ a little: the taper spreads a tone over three bins, all with one phase.
    """
    whole = Moments(by_bin.values.sum(-1), by_bin.floor)
    if np.isnan(whole.coherence):
        return np.nan, np.nan, np.nan
    cross, omega = by_bin.cross, 2 * np.pi * frequency
    if len(omega) == 1:
        shift = float(-np.angle(cross[0]) / omega[0])
    else:
        fine = 16 * horizon
        padded = np.zeros(fine // 2 + 1, complex)
        padded[np.rint(frequency * horizon).astype(int)] = cross
        shifts = np.fft.fftfreq(fine, 1 / horizon)
        fit = np.fft.irfft(padded, fine)
        # A periodic forecast lines up once in each period: take the nearest summit.
        summits = (fit >= np.roll(fit, 1)) & (fit >= np.roll(fit, -1))
        half_period = 0.5 * whole.truth / (by_bin.truth @ frequency)
        allowed = np.abs(shifts) <= max(half_period, _ALWAYS_NEAR)
        if len(omega) > 3:  # the three bins of one peak cannot vouch for a long shift
            allowed |= _coherence(fit[:, None] * fine / 2, whole) >= thresholds.FAR_SKILLED
        scores = (summits & allowed) * fit * (1 - np.abs(shifts) / horizon)
        shift = float(shifts[np.argmax(scores)])
    aligned = float(_coherence(cross * np.exp(1j * omega * shift), whole))
    lag = float(_lag(cross, omega, horizon, shift)) if aligned >= thresholds.SKILLED else np.nan
    return shift, lag, aligned


def _coherence(cross: Array, whole: Moments) -> Array:
    return divide(cross.real.sum(-1), np.sqrt(whole.forecast) * np.sqrt(whole.truth))


def _lag(cross: Array, omega: Array, horizon: int, near: float) -> Array:
    """The lag that brings the summed phase to zero, by one Newton step.

    Faster bands tell the time more finely, and weigh more; within a band, bins weigh the same.
    """
    starts = [band.start for band in octave_bands(horizon)]
    weights = 2.0 ** np.searchsorted(starts, omega * horizon / (2 * np.pi) + 0.5)
    turned = cross * np.exp(1j * omega * near) * weights
    return near - divide(turned.imag.sum(-1), turned.real @ omega)


def _leaning(whole: Moments, total: float, shift: float, aligned: float) -> Status:
    if not np.isfinite(whole.values).all():
        return Status.UNSURE
    if whole.truth <= thresholds.TOO_LITTLE * total:
        invented = whole.forecast > max(
            thresholds.TOO_LITTLE * total, thresholds.INVENTED * float(whole.truth)
        )
        return Status.INVENTING if invented else Status.TOO_LITTLE
    if aligned >= thresholds.SKILLED and aligned - whole.coherence > thresholds.WELL_APART:
        return Status.LATE if shift > 0 else Status.EARLY
    gap = whole.amplitude_ratio - whole.coherence
    if abs(gap) > thresholds.WELL_APART:
        return Status.INVENTING if gap > 0 else Status.OVER_SMOOTHED
    return Status.LEARNT if whole.relative_error < thresholds.LEARNT else Status.DAMPED
