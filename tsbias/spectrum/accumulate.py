"""Streaming: batches of forecasts in, spectral sums out, in memory that does not grow with them."""

from collections.abc import Sequence

import numpy as np

from tsbias.errors import InputError
from tsbias.spectrum.moments import ERROR, FORECAST, QUADRATURE, TRUTH, Array, bin_weights, divide
from tsbias.spectrum.sums import SpectralSums

_MAX_BLOCKS, _MIN_BLOCKS = 32, 8
_BLOCK_BYTES = 160e6  # wide, long forecasts get fewer blocks, down to the minimum
_TILE = 1 << 16  # values transformed at once: the working set stays in the processor's cache
_HANN_POWER = 3 / 8


class SpectralAccumulator:
    """Takes the windows in time order, in batches of any size.

    `windows` is how many will come, and `stride` the steps between their starts; together they set
    the bootstrap's blocks, which are at least as far apart as disjoint windows. `tones` are known
    frequencies, in cycles per step.
    """

    def __init__(
        self,
        *,
        windows: int,
        horizon: int,
        channels: int,
        stride: float = 1,
        tones: Sequence[float] = (),
    ) -> None:
        self._windows, self._horizon, self._channels = windows, horizon, channels
        self._tones = np.asarray(tones, float)
        if not ((self._tones > 0) & (self._tones < 0.5)).all():
            raise InputError(f"tones must lie between 0 and 0.5 cycles per step, got {tones}")
        if not stride >= 0:
            raise InputError(f"the stride cannot be negative, got {stride}")
        self._fit = _tone_fit(self._tones, horizon)
        bins = horizon // 2 + 1
        disjoint = min(windows, int((windows - 1) * stride / horizon) + 1)
        affordable = max(_MIN_BLOCKS, int(_BLOCK_BYTES / (64 * bins * channels)))
        blocks = min(disjoint, _MAX_BLOCKS, affordable)
        self._block_ends = np.arange(1, blocks + 1) * windows // blocks
        self._seen = 0
        self._origin = np.zeros(channels)
        self._raw = np.zeros((4, blocks, channels, bins))
        self._tapered = np.zeros((4, blocks, channels, bins))
        self._fitted = np.zeros((4, blocks, channels, len(self._tones)))
        # Sums over scored values of 1, m, d, m², d², m·d: m the true mean of the window, less the
        # origin, and d its mean error.
        self._levels = np.zeros((6, blocks, channels))
        self._step_error = np.zeros(horizon)
        self._step_count = np.zeros(horizon)
        self._absolute = 0.0

    def add(self, pred: Array, true: Array, observed: Array | None = None) -> None:
        """Add [batch, horizon, channels]. Where `observed` is False, neither side is looked at."""
        shape = (len(true), self._horizon, self._channels)
        for array in (pred, true, true if observed is None else observed):
            if array.shape != shape:
                raise InputError(f"expected a batch of shape {shape}, got {array.shape}")
        if self._seen + len(true) > self._windows:
            raise InputError(f"expected {self._windows} windows, got {self._seen + len(true)}")
        depth = max(8, _TILE // (self._horizon * self._channels))
        start = 0
        while start < len(true):
            block = int(np.searchsorted(self._block_ends, self._seen, side="right"))
            count = min(depth, len(true) - start, int(self._block_ends[block]) - self._seen)
            width = max(1, _TILE // (self._horizon * count))
            for first in range(0, self._channels, width):
                columns = slice(first, first + width)
                tile = np.s_[start : start + count, :, columns]
                mask = None if observed is None or observed[tile].all() else observed[tile]
                with np.errstate(invalid="ignore", over="ignore"):
                    self._add_tile(pred[tile], true[tile], mask, block, columns)
            start += count
            self._seen += count

    def _add_tile(
        self, pred: Array, true: Array, mask: Array | None, block: int, columns: slice
    ) -> None:
        pred, true = pred.transpose(0, 2, 1), true.transpose(0, 2, 1)
        pair = np.empty((2, *true.shape), np.result_type(pred, true, np.float32))
        truth, error = pair
        truth[...], error[...] = true, pred
        error -= truth
        counts = np.full(true.shape[:2], float(self._horizon))
        if mask is None:
            first = truth[..., :1].copy()
            self._step_count += counts.size
        else:
            mask = mask.transpose(0, 2, 1).astype(bool)
            counts = mask.sum(-1, dtype=float)
            first = np.take_along_axis(truth, mask.argmax(-1)[..., None], -1)
            first[counts == 0] = 0
            self._step_count += mask.sum((0, 1))
        # Measuring from a true value keeps a large offset out of the transform and the squares.
        truth -= first
        if mask is not None:
            pair[:, ~mask] = 0
        self._step_error += np.einsum("wct,wct->t", error, error)
        self._absolute += float(np.abs(error).sum())

        means = pair.sum(-1) / np.maximum(counts, 1)
        if mask is not None:
            # Holes take the window's mean on both sides, which keeps ratios and the MSE exact.
            pair -= (means[..., None] * mask).astype(pair.dtype)
        self._add_levels(first[..., 0], means, counts, block, columns)

        spectra = np.fft.rfft(pair, norm="forward")
        spectra[..., 0] = 0
        _add_moments(self._raw[:, block, columns], spectra)
        _add_moments(self._tapered[:, block, columns], _taper(spectra, self._horizon))
        if len(self._tones):
            _add_moments(self._fitted[:, block, columns], (pair @ self._fit).view(complex))

    def _add_levels(
        self, first: Array, means: Array, counts: Array, block: int, columns: slice
    ) -> None:
        origin = self._origin[columns]
        unset = self._levels[0, :, columns].sum(0) == 0
        origin[unset] = np.take_along_axis(first, (counts > 0).argmax(0)[None], 0)[0, unset]
        level, miss = (first - origin) + means[0], means[1]
        terms = np.stack([np.ones_like(miss), level, miss, level**2, miss**2, level * miss])
        self._levels[:, block, columns] += (terms * counts).sum(1)

    def result(self) -> SpectralSums:
        if self._seen != self._windows:
            raise InputError(f"expected {self._windows} windows, got {self._seen}")
        with np.errstate(invalid="ignore", over="ignore"):
            return self._result()

    def _result(self) -> SpectralSums:
        horizon = self._horizon
        count, level, miss, level2, miss2, mixed = self._levels
        scored = count.sum(0)
        if not scored.any():
            raise InputError("there is no true value to score the forecasts against")
        centre = level.sum(0) / np.maximum(scored, 1)
        spread = np.maximum(level2 - 2 * centre * level + centre**2 * count, 0)
        self._raw[TRUTH, ..., 0] = spread / horizon
        self._raw[ERROR, ..., 0] = miss2 / horizon
        swing = spread + miss2 + 2 * (mixed - centre * miss)
        self._raw[FORECAST, ..., 0] = np.maximum(swing, 0) / horizon

        # The transform is already divided by the horizon.
        weights = bin_weights(horizon) * horizon**2
        per_window = horizon / np.maximum(scored, 1)
        channel_raw = self._raw.sum(1) * weights * per_window[:, None]
        variance = channel_raw[TRUTH].sum(-1)
        # A constant channel has no deviation to divide by: it counts in the error, not in ratios.
        precision = np.nan_to_num(divide(1, variance)) if variance.any() else np.ones_like(variance)
        pool = precision / max(np.count_nonzero(precision), 1) * per_window
        tapered_weights = weights / _HANN_POWER / 4
        channel_tapered = self._tapered.sum(1) * tapered_weights * per_window[:, None]
        return SpectralSums(
            horizon=horizon,
            windows=self._windows,
            channels=self._channels,
            scored=int(scored.sum()),
            mae=float(self._absolute / scored.sum()),
            raw=pool @ self._raw * weights,
            tapered=pool @ self._tapered * tapered_weights,
            tones=pool @ self._fitted,
            tone_frequencies=self._tones,
            level_bias=miss @ (pool * np.sqrt(np.where(variance > 0, variance, 1))) / horizon,
            unscaled=scored / scored.sum() @ channel_raw,
            block_error=(self._raw[ERROR] @ weights).sum(-1) * horizon / scored.sum(),
            step_error=divide(self._step_error, self._step_count),
            channel_raw=channel_raw.transpose(0, 2, 1),
            channel_tapered=channel_tapered.transpose(0, 2, 1),
            channel_blocks=self._tapered[..., 1:] @ tapered_weights[1:] * per_window,
        )


def _tone_fit(tones: Array, horizon: int) -> Array:
    """[horizon, 2·tones]: a window times this is each tone's complex amplitude, over √2."""
    angles = 2 * np.pi * np.arange(horizon)[:, None] * tones
    waves = np.stack([np.cos(angles), -np.sin(angles)], -1).reshape(horizon, -1)
    design = np.column_stack([waves, np.ones(horizon)])
    return np.asarray(np.linalg.pinv(design)[:-1].T / np.sqrt(2))


def _taper(spectra: Array, horizon: int) -> Array:
    """Twice the transform under a Hann taper, which is three taps along the bins."""
    tapered = np.empty_like(spectra)
    flat, out = spectra.reshape(-1), tapered.reshape(-1)
    np.add(flat[:-2], flat[2:], out=out[1:-1])
    # The neighbours past each end are mirror images.
    if horizon > 1:
        tapered[..., 0] = 2 * spectra[..., 1].real
        beyond = spectra[..., -1] if horizon % 2 else spectra[..., -2]
        tapered[..., -1] = spectra[..., -2] + beyond.conj()
    else:
        tapered[...] = 0
    parts = tapered.view(spectra.real.dtype)
    parts *= -0.5
    tapered += spectra
    return tapered


def _add_moments(total: Array, spectra: Array) -> None:
    """Add the moments of the transforms of truth and error, [2, windows, channels, n]."""
    truth, error = spectra
    for moment, spectrum in ((FORECAST, truth + error), (TRUTH, truth), (ERROR, error)):
        parts = spectrum.view(spectra.real.dtype)
        squares = np.einsum("wck,wck->ck", parts, parts)
        total[moment] += squares[:, ::2] + squares[:, 1::2]
    total[QUADRATURE] += (error * truth.conj()).sum(0).imag
