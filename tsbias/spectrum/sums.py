"""The spectral sums of a set of windows: what run folders store, and all that a diagnosis needs."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from tsbias.errors import InputError
from tsbias.spectrum.moments import ERROR, Array

FORMAT = 1
COMPACT_CHANNELS = 8


@dataclass(frozen=True, kw_only=True, eq=False)
class SpectralSums:
    """Moments of forecast and truth, as parts of the mean square.

    The axis of length 4 is that of `moments.Moments`. Pooled arrays average the channels, each
    divided by its true deviation, and their B blocks of consecutive windows add up to the whole.
    Raw bin 0 holds the windows' means, less the channel's true mean.

    These names and shapes are stored in run folders: add fields, and never change one.
    """

    horizon: int
    windows: int
    channels: int
    scored: int  # the target values that were not masked
    mae: float
    raw: Array  # [4, B, bins], pooled
    tapered: Array  # [4, B, bins], pooled; each window less its mean, under a Hann taper
    tones: Array  # [4, B, tones], pooled; from a joint least-squares fit
    tone_frequencies: Array  # [tones], cycles per step
    level_bias: Array  # [B], pooled: the mean of forecast less truth
    unscaled: Array  # [4, bins], raw and averaged over channels in the units given
    block_error: Array  # [B], adds up to the MSE
    step_error: Array  # [horizon], the MSE at each step
    # In each channel's own units. The compact form has the first few channels only.
    channel_raw: Array  # [4, bins, channels]
    channel_tapered: Array  # [4, bins, channels]
    channel_blocks: Array  # [4, B, channels], tapered, over all bins but the level

    @property
    def mse(self) -> float:
        return float(self.unscaled[ERROR].sum())

    @property
    def missing(self) -> int:
        return self.windows * self.horizon * self.channels - self.scored

    def compact(self) -> Self:
        """The form for probes: single precision, and detail for the first channels only."""
        kept = {
            name: value[..., :COMPACT_CHANNELS] if name.startswith("channel_") else value
            for name, value in vars(self).items()
            if isinstance(value, np.ndarray) and value.ndim > 1
        }
        with np.errstate(over="ignore"):
            single: dict[str, Any] = {name: part.astype(np.float32) for name, part in kept.items()}
        return replace(self, **single)

    def to_arrays(self, prefix: str = "") -> dict[str, Array]:
        """Plain arrays for `numpy.savez`; a prefix lets several sums share one file."""
        stored = {"format": FORMAT, **vars(self)}
        return {prefix + name: np.asarray(value) for name, value in stored.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], prefix: str = "") -> Self:
        """The inverse of `to_arrays`. Other keys are ignored."""
        if int(arrays[prefix + "format"]) > FORMAT:
            raise InputError("these spectra were written by a newer tsbias; upgrade to read them")
        stored: dict[str, Any] = {field.name: arrays[prefix + field.name] for field in fields(cls)}
        return cls(**{name: part if part.ndim else part.item() for name, part in stored.items()})
