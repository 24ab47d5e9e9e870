"""A remedy that needs no training: one complex gain per band, fitted on validation forecasts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tsbias.errors import InputError
from tsbias.spectrum.bootstrap import resampling, standard_error
from tsbias.spectrum.moments import TRUTH, Array, Moments
from tsbias.spectrum.periods import octave_bands
from tsbias.spectrum.sums import SpectralSums
from tsbias.spectrum.thresholds import NEGLIGIBLE


@dataclass(frozen=True, eq=False)
class Calibration:
    horizon: int
    gains: Array  # complex, one per bin; the level's is 1

    def apply(self, pred: Array) -> Array:
        """Calibrate forecasts of shape [windows, horizon] or [windows, horizon, channels]."""
        if pred.ndim < 2 or pred.shape[1] != self.horizon:
            raise InputError(f"expected forecasts of horizon {self.horizon}, got {pred.shape}")
        change = (self.gains - 1).reshape(-1, *[1] * (pred.ndim - 2))
        correction = np.fft.irfft(np.fft.rfft(pred, axis=1) * change, self.horizon, axis=1)
        return np.asarray(pred + correction, np.result_type(pred, np.float32))

    def to_json(self) -> dict[str, Any]:
        real, imag = self.gains.real.tolist(), self.gains.imag.tolist()
        return {"horizon": self.horizon, "real": real, "imag": imag}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(stored["horizon"], np.array(stored["real"]) + 1j * np.array(stored["imag"]))


def fit_calibration(sums: SpectralSums) -> Calibration:
    """Each band's least-squares gain, shrunk toward 1 by the share of it that may be chance."""
    blocks = sums.raw.astype(float)
    count = blocks.shape[1]
    floor = NEGLIGIBLE * float(blocks[TRUTH, :, 1:].sum())
    gains = np.ones(sums.horizon // 2 + 1, complex)
    for band in octave_bands(sums.horizon):
        parts = blocks[..., band].sum(-1)
        change = complex(_gain(Moments(parts.sum(1)), floor)) - 1
        resampled = _gain(Moments(parts @ resampling(count).T), floor)
        chance = sum(standard_error(part, count) ** 2 for part in (resampled.real, resampled.imag))
        if abs(change) > 0:
            # One block says nothing about chance: go half way.
            change *= max(0, 1 - chance / abs(change) ** 2) if count > 1 else 0.5
        # Pooling lets a channel that hardly moves outvote those that make the MSE.
        best = complex(_gain(Moments(sums.unscaled[:, band].sum(-1, dtype=float)), 0))
        if abs(1 + change - best) < abs(1 - best):
            gains[band] += change
    return Calibration(sums.horizon, gains)


def _gain(moments: Moments, floor: float) -> Array:
    usable = moments.forecast > floor
    return np.where(usable, moments.cross.conj() / np.where(usable, moments.forecast, 1), 1)
