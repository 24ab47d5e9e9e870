"""The diagnosis: every figure that follows from a set of spectral sums."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tsbias.spectrum.bootstrap import Interval, interval, resampling, total_interval
from tsbias.spectrum.findings import Finding, Status, align, examine
from tsbias.spectrum.moments import TRUTH, Array, Moments, divide
from tsbias.spectrum.periods import find_peaks, octave_bands, period_label, range_label
from tsbias.spectrum.sums import SpectralSums
from tsbias.spectrum.thresholds import INVENTED, NEGLIGIBLE


class Split(NamedTuple):
    """The parts of the error, which add up to it."""

    level: float
    not_captured: float
    miscalibrated: float


@dataclass(frozen=True, kw_only=True, eq=False)
class Channel:
    """One channel, in its own units. The ratios are tapered, over all bins but the level."""

    name: str
    mse: float
    relative_error: float  # the MSE over the true variance
    split: Split
    energy_ratio: float
    amplitude_ratio: float
    coherence: float
    lag: float
    intervals: dict[str, Interval]
    raw: Moments  # per bin
    tapered: Moments


class Diagnosis:
    """Figures are worked out on first use, so making one for each probe of a run is cheap.

    Per bin, pooled over channels: `frequency`, `energy_ratio`, `amplitude_ratio`, `coherence`,
    `lag` and `error` are raw; `tapered` has the same figures free of a trend's leakage, and the
    two spectra. Ratios are NaN where the truth has no energy to speak of.
    """

    def __init__(
        self, sums: SpectralSums, step_seconds: float | None = None, names: Sequence[str] = ()
    ) -> None:
        self.sums = sums
        self.step_seconds = step_seconds
        self.names = tuple(names) or tuple(f"channel {n}" for n in range(sums.channels))
        self.frequency = np.fft.rfftfreq(sums.horizon)
        self.raw = _per_bin(sums.raw.sum(1, dtype=float))
        self.tapered = _per_bin(sums.tapered.sum(1, dtype=float))
        self.unscaled = _per_bin(sums.unscaled.astype(float))
        self.mse, self.mae, self.step_error = sums.mse, sums.mae, sums.step_error
        self.blocks: int = sums.raw.shape[1]

    @property
    def energy_ratio(self) -> Array:
        return self.raw.energy_ratio

    @property
    def amplitude_ratio(self) -> Array:
        return self.raw.amplitude_ratio

    @property
    def coherence(self) -> Array:
        return self.raw.coherence

    @property
    def lag(self) -> Array:
        """In steps, within half a period; positive is late."""
        return divide(-self.raw.phase, 2 * np.pi * self.frequency)

    @property
    def error(self) -> Array:
        """In the units given; adds up to the MSE."""
        return self.unscaled.error

    @cached_property
    def split(self) -> Split:
        """The MSE's parts, in the units given."""
        return _split(self.unscaled, self.sums.horizon)

    @cached_property
    def shares(self) -> Split:
        """The error's parts as shares of it, with each channel divided by its true deviation."""
        parts = _split(self.raw, self.sums.horizon)
        return Split(*divide(parts, sum(parts)).tolist())

    @cached_property
    def mse_interval(self) -> Interval:
        return total_interval(self.sums.block_error, (0, np.inf))

    @cached_property
    def bands(self) -> list[Finding]:
        """Octaves of period, longest first."""
        return [self.examine(bins) for bins in octave_bands(self.sums.horizon)]

    @cached_property
    def overall(self) -> Finding | None:
        """All bins but the level; a horizon of 1 has none."""
        return self.examine(slice(1, len(self.frequency))) if self.sums.horizon > 1 else None

    @cached_property
    def peaks(self) -> list[Finding]:
        """The known tones, or else the truth's strongest peaks; longest period first.

        They depend on the truth alone, so probes of the same windows have the same peaks.
        """
        sums = self.sums
        if len(sums.tone_frequencies):
            return [self._tone(int(index)) for index in np.argsort(sums.tone_frequencies)]
        return self._peaks_of(self.tapered.truth)

    @cached_property
    def invented_peaks(self) -> list[Finding]:
        """The forecast's peaks that hold far more energy than the truth has there."""
        return [
            peak
            for peak in self._peaks_of(self.tapered.forecast)
            if peak.status is Status.INVENTING and not peak.energy_ratio < INVENTED
        ]

    @cached_property
    def channels(self) -> list[Channel]:
        """Each channel; a probe's compact sums have the first few."""
        return [self.channel(index) for index in range(self.sums.channel_raw.shape[-1])]

    @property
    def verdict(self) -> list[str]:
        """A few plain sentences, largest cause first."""
        from tsbias.spectrum.sentences import verdict

        return verdict(self)

    def __str__(self) -> str:
        return "\n".join(self.verdict)

    def __repr__(self) -> str:
        shape = f"{self.sums.windows} × {self.sums.horizon} × {self.sums.channels}"
        return f"<Diagnosis of {shape}, MSE {self.mse:.4g}>"

    def error_share(self, bins: slice | list[int]) -> float:
        """These bins' share of the error, with each channel divided by its true deviation."""
        return float(divide(self.raw.error[bins].sum(), self.raw.error.sum()))

    def label(self, period: float) -> str:
        """A period in steps, as "24 h" where the step is known."""
        return period_label(period, self.step_seconds)

    def examine(self, bins: slice, label: str | None = None) -> Finding:
        """The finding for any range of bins but the level."""
        frequency = self.frequency[bins]
        return examine(
            self.sums.tapered[..., bins],
            frequency,
            label=label or range_label(1 / frequency[-1], 1 / frequency[0], self.step_seconds),
            bins=bins,
            total=float(self.tapered.truth[1:].sum()),
            horizon=self.sums.horizon,
        )

    def at_period(self, period: float) -> Finding:
        """The finding for the bins over which the taper spreads a period."""
        finding = self.examine(self._lobe(1 / period), self.label(period))
        return replace(finding, frequency=1 / period)

    def _lobe(self, frequency: float) -> slice:
        nearest = round(frequency * self.sums.horizon)
        return slice(max(nearest - 1, 1), min(nearest + 2, len(self.frequency)))

    def _peaks_of(self, energy: Array) -> list[Finding]:
        averaged = self.blocks * min(self.sums.channels, 4)  # channels are seldom independent
        found = find_peaks(
            energy, self.sums.horizon, averaged=averaged, step_seconds=self.step_seconds
        )
        return [
            replace(self.examine(peak.bins, self.label(peak.period)), frequency=peak.frequency)
            for peak in sorted(found, key=lambda peak: peak.frequency)
        ]

    def _tone(self, index: int) -> Finding:
        frequency = self.sums.tone_frequencies[index : index + 1]
        return examine(
            self.sums.tones[..., index : index + 1],
            frequency,
            label=self.label(1 / frequency[0]),
            bins=self._lobe(float(frequency[0])),
            total=float(self.raw.truth[1:].sum()),
            horizon=self.sums.horizon,
        )

    def channel(self, index: int) -> Channel:
        sums = self.sums
        raw = _per_bin(sums.channel_raw[..., index].astype(float))
        tapered = _per_bin(sums.channel_tapered[..., index].astype(float))
        blocks = sums.channel_blocks[..., index].astype(float)
        whole, resampled = Moments(blocks.sum(1)), Moments(blocks @ resampling(self.blocks).T)
        limits = {"amplitude_ratio": (0.0, np.inf), "coherence": (-1.0, 1.0)}
        _, lag, _ = align(Moments(tapered.values[:, 1:]), self.frequency[1:], sums.horizon)
        return Channel(
            name=self.names[index],
            mse=float(raw.error.sum()),
            relative_error=float(divide(raw.error.sum(), raw.truth.sum())),
            split=_split(raw, sums.horizon),
            energy_ratio=float(whole.energy_ratio),
            amplitude_ratio=float(whole.amplitude_ratio),
            coherence=float(whole.coherence),
            lag=lag,
            intervals={
                name: interval(getattr(whole, name), getattr(resampled, name), self.blocks, ends)
                for name, ends in limits.items()
            },
            raw=raw,
            tapered=tapered,
        )


def _per_bin(values: Array) -> Moments:
    return Moments(values, NEGLIGIBLE * float(values[TRUTH, 1:].sum()))


def _split(raw: Moments, horizon: int) -> Split:
    starts = [band.start for band in octave_bands(horizon)]
    bands = Moments(np.add.reduceat(raw.values, starts, axis=1) if starts else np.zeros(4))
    return Split(
        float(raw.error[0]), float(bands.not_captured.sum()), float(bands.miscalibrated.sum())
    )
