"""The four second moments of a forecast and its truth, and the figures that follow from them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tsbias.spectrum.thresholds import FLAT

Array = NDArray[Any]

# With X and Y the transforms of forecast and truth: |X|², |Y|², |X − Y|² and Im X·conj(Y).
# The error is kept in place of Re X·conj(Y), so a small one is not lost in a difference.
FORECAST, TRUTH, ERROR, QUADRATURE = range(4)


def divide(top: ArrayLike, bottom: ArrayLike, floor: ArrayLike = 0.0) -> Array:
    """top / bottom, and NaN where bottom is not above the floor."""
    defined = np.greater(bottom, floor)
    with np.errstate(invalid="ignore", over="ignore"):
        return np.where(defined, np.divide(top, np.where(defined, bottom, 1.0)), np.nan)


def bin_weights(horizon: int) -> Array:
    """The weights that make the energies of a real transform's bins add up to the mean square."""
    weights = np.full(horizon // 2 + 1, 2 / horizon**2)
    weights[0] /= 2
    if horizon % 2 == 0:
        weights[-1] /= 2
    return weights


@dataclass(frozen=True)
class Moments:
    """Figures of any shape, from `values` of shape [4, ...].

    Ratios are NaN where the true energy is not above `floor`.
    """

    values: Array
    floor: float | Array = 0.0

    @property
    def forecast(self) -> Array:
        return np.asarray(self.values[FORECAST])

    @property
    def truth(self) -> Array:
        return np.asarray(self.values[TRUTH])

    @property
    def error(self) -> Array:
        return np.asarray(self.values[ERROR])

    @property
    def cross(self) -> Array:
        """S = mean X·conj(Y); 0 where either side is flat."""
        cross = (self.forecast + self.truth - self.error) / 2 + 1j * self.values[QUADRATURE]
        flat = np.minimum(self.forecast, self.truth) <= FLAT * (self.forecast + self.truth)
        return np.where(flat, 0, cross)

    @property
    def energy_ratio(self) -> Array:
        return divide(self.forecast, self.truth, self.floor)

    @property
    def amplitude_ratio(self) -> Array:
        return np.asarray(np.sqrt(self.energy_ratio))

    @property
    def relative_error(self) -> Array:
        return divide(self.error, self.truth, self.floor)

    @property
    def coherence(self) -> Array:
        scale = np.sqrt(self.forecast) * np.sqrt(self.truth)
        coherence = np.clip(self.cross.real / np.where(scale > 0, scale, 1), -1, 1)
        return np.where(self.truth > self.floor, coherence, np.nan)

    @property
    def phase(self) -> Array:
        """In radians; negative where the forecast is late."""
        cross = self.cross
        return np.where((self.truth > self.floor) & (cross != 0), np.angle(cross), np.nan)

    @property
    def miscalibrated(self) -> Array:
        """The error that goes if the forecast is scaled by ρ/a."""
        surplus = self.forecast - self.cross.real
        part = surplus * (surplus / np.where(self.forecast > 0, self.forecast, 1))
        return np.asarray(np.minimum(part, self.error))

    @property
    def not_captured(self) -> Array:
        """The error that no scaling removes."""
        return np.asarray(self.error - self.miscalibrated)
