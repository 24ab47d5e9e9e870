"""One tile of windows to its sums. Tiles are small enough to stay in the processor's cache."""

from dataclasses import dataclass

import numpy as np

from tsbias.spectrum.moments import Array

# The mean square of the Hann taper, times 4 because `_taper` leaves out a factor of 1/2.
TAPER_POWER = 3 / 2

_WIDE = 16  # channels from which a tile is left as it lies in memory
_SINGLE_RANGE = 1e10  # beyond it, or its inverse, squares need double precision


@dataclass(frozen=True, kw_only=True, eq=False)
class TileSums:
    """Moments are summed over the windows, of transforms divided by the horizon."""

    raw: Array  # [4, channels, bins], with nothing in bin 0
    tapered: Array
    tones: Array  # [4, channels, tones]
    step_error: Array  # [horizon]
    step_count: Array
    absolute_error: float
    # [windows, channels], over the values scored.
    counts: Array
    first: Array  # the first true value
    level: Array  # the true mean, less that value
    miss: Array  # the mean error


def tone_fit(tones: Array, horizon: int) -> Array:
    """[horizon, 2·tones]: a window times this is each tone's complex amplitude, over √2."""
    angles = 2 * np.pi * np.arange(horizon)[:, None] * tones
    waves = np.stack([np.cos(angles), -np.sin(angles)], -1).reshape(horizon, -1)
    design = np.column_stack([waves, np.ones(horizon)])
    return np.asarray(np.linalg.pinv(design)[:-1].T / np.sqrt(2))


def tile_sums(pred: Array, true: Array, observed: Array | None, fit: Array) -> TileSums:
    """For [windows, horizon, channels]; `fit` is from `tone_fit`."""
    windows, horizon, channels = true.shape
    dtype = np.result_type(pred, true, np.float32)
    size = np.abs(np.nan_to_num([true[:, 0], pred[:, 0]]).astype(float)).max((0, 1))
    if ((size > _SINGLE_RANGE) | ((size > 0) & (size < 1 / _SINGLE_RANGE))).any():
        dtype = np.dtype(float)
    if channels >= _WIDE:
        pair = np.empty((2, windows, horizon, channels), dtype).swapaxes(2, 3)
    else:
        pair = np.empty((2, windows, channels, horizon), dtype)
    truth, error = pair
    truth[...], error[...] = true.swapaxes(1, 2), pred.swapaxes(1, 2)
    error -= truth

    step_error = _step_squares(error)
    counts, step_count = np.full((windows, channels), horizon), np.full(horizon, windows * channels)
    first = truth[..., 0].copy()
    unscored = None if observed is None or observed.all() else np.logical_not(observed)
    if np.isnan(step_error).any():
        unscored = np.isnan(true) if unscored is None else unscored | np.isnan(true)
    if unscored is not None:
        # Holes are few, and by index they cost far less than a mask does.
        window, step, channel = np.unravel_index(np.flatnonzero(unscored), true.shape)
        holes = np.s_[:, window, channel, step]
        pair[holes] = 0
        np.subtract.at(counts, (window, channel), 1)
        np.subtract.at(step_count, step, 1)
        late = np.nonzero(unscored[:, 0])
        first[late] = truth[*late, unscored[late[0], :, late[1]].argmin(-1)]
        step_error = _step_squares(error)
    absolute_error = float(np.abs(error).sum())

    # Measuring from a true value keeps a large offset out of the transform and the squares.
    truth -= first[..., None]
    means: Array | float = 0.0
    if unscored is not None:
        # A hole takes its window's mean on both sides, which keeps the ratios and the MSE exact.
        pair[holes] = 0
        means = centre = (np.einsum("swct->swc", pair) / np.maximum(counts, 1)).astype(dtype)
        pair -= centre[..., None]
        pair[holes] = 0
    spectra = np.empty((2, windows, channels, horizon // 2 + 1), np.result_type(dtype, 1j))
    np.fft.rfft(pair, norm="forward", out=spectra)
    level, miss = spectra[..., 0].real.astype(float) + means
    spectra[..., 0] = 0
    return TileSums(
        raw=_moments(spectra),
        tapered=_moments(_taper(spectra, horizon)),
        tones=_moments((pair @ fit).view(complex)) if fit.size else np.zeros((4, channels, 0)),
        step_error=step_error,
        step_count=step_count,
        absolute_error=absolute_error,
        counts=counts,
        first=first,
        level=level,
        miss=miss,
    )


def _step_squares(error: Array) -> Array:
    return np.asarray(np.einsum("wct,wct->t", error, error))


def _taper(spectra: Array, horizon: int) -> Array:
    """Twice the transform under a Hann taper, which is three taps along the bins."""
    if horizon == 1:
        return spectra
    tapered = np.empty_like(spectra)
    flat = spectra.reshape(-1)
    np.add(flat[:-2], flat[2:], out=tapered.reshape(-1)[1:-1])
    # The neighbours past each end are mirror images.
    tapered[..., 0] = 2 * spectra[..., 1].real
    tapered[..., -1] = spectra[..., -2] + spectra[..., -1 if horizon % 2 else -2].conj()
    parts = tapered.view(spectra.real.dtype)
    parts *= -0.5
    tapered += spectra
    return tapered


def _moments(spectra: Array) -> Array:
    """[4, channels, n] from the transforms of truth and error, [2, windows, channels, n]."""
    _, windows, channels, count = spectra.shape
    # Real and imaginary parts alternate. Whole rows of them keep NumPy on its vector loops.
    truth, error = spectra.view(spectra.real.dtype).reshape(2, windows, -1)
    moments = np.empty((4, channels * count), truth.dtype)
    for moment, side in zip(moments, (truth + error, truth, error), strict=False):
        squares = _dot(side, side)
        np.add(squares[::2], squares[1::2], out=moment)
    ahead, behind = _dot(error[:, 1:], truth[:, :-1]), _dot(error[:, :-1], truth[:, 1:])
    np.subtract(ahead[::2], behind[::2], out=moments[3])
    return moments.reshape(4, channels, count)


def _dot(left: Array, right: Array) -> Array:
    return np.asarray(np.einsum("wk,wk->k", left, right))
