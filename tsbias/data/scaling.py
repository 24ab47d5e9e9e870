"""Standardise each column by its training rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from tsbias.data.series import Floats, Series

# A deviation this small beside the mean is the rounding of a constant.
_ROUNDING = 4 * np.finfo(np.float64).eps


@dataclass(frozen=True, eq=False)
class Scaler:
    """Works in float64, so that a small variation on a large level survives."""

    mean: Floats  # [C]
    scale: Floats  # [C]; the population deviation

    @classmethod
    def fit(cls, series: Series, rows: int, *later: int) -> Self:
        """Fit to the observed values of the first `rows` rows.

        A column that is constant there takes its scale from its moves up to the first of the
        `later` rows by which it has moved, or else from its size. Until then it is 0 at any scale,
        so nothing leaks back; and left in its own units, it could drown the other columns.
        """
        values, observed = series.values[:rows], series.observed[:rows]
        counted = observed | ~observed.any(axis=0)
        # Taken from the first row, a constant column is exactly zero however long it is.
        centred = values - values[0]
        mean = values[0] + centred.mean(axis=0, where=counted)
        scale, size = centred.std(axis=0, where=counted), np.abs(mean)
        for end in later:
            flat = scale <= _ROUNDING * size
            scale[flat] = np.sqrt(np.mean((series.values[rows:end, flat] - mean[flat]) ** 2, 0))
        return cls(mean, np.where(scale > _ROUNDING * size, scale, np.where(size, size, 1.0)))

    def transform(self, values: ArrayLike) -> Floats:
        """[..., C] in the user's units to scaled units."""
        return (np.asarray(values, np.float64) - self.mean) / self.scale

    def inverse(self, scaled: ArrayLike) -> Floats:
        """[..., C] in scaled units to the user's units."""
        return np.asarray(scaled, np.float64) * self.scale + self.mean

    def select(self, columns: Sequence[int]) -> Self:
        """The scaler of some columns, such as a series' targets."""
        return type(self)(self.mean[list(columns)], self.scale[list(columns)])

    def to_json(self) -> dict[str, list[float]]:
        return {"mean": self.mean.tolist(), "scale": self.scale.tolist()}

    @classmethod
    def from_json(cls, saved: Mapping[str, Sequence[float]]) -> Self:
        return cls(np.array(saved["mean"], np.float64), np.array(saved["scale"], np.float64))
