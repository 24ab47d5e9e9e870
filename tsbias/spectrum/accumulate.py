"""Streaming: batches of forecasts in, spectral sums out, in memory that does not grow with them."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import numpy as np

from tsbias.errors import InputError
from tsbias.spectrum.moments import ERROR, FORECAST, TRUTH, Array, bin_weights, divide
from tsbias.spectrum.sums import SpectralSums
from tsbias.spectrum.transform import TAPER_POWER, TileSums, tile_sums, tone_fit

_MAX_BLOCKS, _MIN_BLOCKS = 32, 8
_BLOCK_BYTES = 160e6  # wide, long forecasts get fewer blocks, down to the minimum
_TILE = 1 << 17  # values transformed at once, but no fewer windows or channels than:
_TILE_DEPTH, _TILE_WIDTH = 8, 48
_MAX_THREADS = 8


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
        if horizon <= 2 * len(self._tones):
            self._tones = self._tones[:0]  # too few values to fit them
        self._fit = tone_fit(self._tones, horizon)
        bins = horizon // 2 + 1
        disjoint = min(windows, int((windows - 1) * stride / horizon) + 1)
        affordable = max(_MIN_BLOCKS, int(_BLOCK_BYTES / (64 * bins * channels)))
        blocks = min(disjoint, _MAX_BLOCKS, affordable)
        self._block_ends = np.arange(1, blocks + 1) * windows // blocks
        self._seen = 0
        self._origin = np.full(channels, np.nan)  # the first true value of each
        self._raw = np.zeros((4, blocks, channels, bins))
        self._tapered = np.zeros((4, blocks, channels, bins))
        self._fitted = np.zeros((4, blocks, channels, len(self._tones)))
        # Sums over scored values of 1, m, d, m², d², m·d: m the true mean of the window, less the
        # origin, and d its mean error.
        self._levels = np.zeros((6, blocks, channels))
        self._step_error = np.zeros(horizon)
        self._step_count = np.zeros(horizon)
        self._absolute_error = 0.0

    @property
    def finite(self) -> bool:
        """Whether every value scored so far was finite."""
        return bool(np.isfinite(self._absolute_error))

    def add(self, pred: Array, true: Array, observed: Array | None = None) -> None:
        """Add [batch, horizon, channels].

        Where `observed` is false or the truth is NaN, neither side is looked at.
        """
        shape = (len(true), self._horizon, self._channels)
        for array in (pred, true, true if observed is None else observed):
            if array.shape != shape:
                raise InputError(f"expected a batch of shape {shape}, got {array.shape}")
        if self._seen + len(true) > self._windows:
            raise InputError(f"expected {self._windows} windows, got {self._seen + len(true)}")
        depth = max(_TILE_DEPTH, _TILE // (self._horizon * self._channels))
        width = max(_TILE_WIDTH, _TILE // (self._horizon * max(1, min(depth, len(true)))))

        def add_columns(first: int) -> list[tuple[Array, Array, float]]:
            totals = []
            columns = slice(first, first + width)
            for block, rows in self._stretches(len(true), depth):
                tile = np.s_[rows, :, columns]
                mask = None if observed is None else observed[tile]
                with np.errstate(invalid="ignore", over="ignore"):
                    sums = tile_sums(pred[tile], true[tile], mask, self._fit)
                    self._add_tile(sums, block, columns)
                totals.append((sums.step_error, sums.step_count, sums.absolute_error))
            return totals

        # Threads take channels apart, so they share no sum, and their number changes no result.
        firsts = range(0, self._channels, width)
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
            results = pool.map(add_columns, firsts) if len(firsts) > 1 else [add_columns(0)]
            for step_error, step_count, absolute_error in chain.from_iterable(results):
                self._step_error += step_error
                self._step_count += step_count
                self._absolute_error += absolute_error
        self._seen += len(true)

    def _stretches(self, count: int, depth: int) -> Iterator[tuple[int, slice]]:
        """The next windows, at most `depth` at a time, each stretch within one block."""
        start = 0
        while start < count:
            block = int(np.searchsorted(self._block_ends, self._seen + start, side="right"))
            stop = min(start + depth, count, int(self._block_ends[block]) - self._seen)
            yield block, slice(start, stop)
            start = stop

    def _add_tile(self, tile: TileSums, block: int, columns: slice) -> None:
        self._raw[:, block, columns] += tile.raw
        self._tapered[:, block, columns] += tile.tapered
        self._fitted[:, block, columns] += tile.tones
        origin = self._origin[columns]
        if (unset := np.isnan(origin) & tile.counts.any(0)).any():
            origin[unset] = tile.first[(tile.counts > 0).argmax(0), np.arange(len(origin))][unset]
        level, miss = np.where(tile.counts, tile.first - origin + tile.level, 0), tile.miss
        terms = np.stack([np.ones_like(miss), level, miss, level**2, miss**2, level * miss])
        self._levels[:, block, columns] += (terms * tile.counts).sum(1)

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
        tapered_weights = weights / TAPER_POWER
        channel_tapered = self._tapered.sum(1) * tapered_weights * per_window[:, None]
        return SpectralSums(
            horizon=horizon,
            windows=self._windows,
            channels=self._channels,
            scored=int(scored.sum()),
            mae=float(self._absolute_error / scored.sum()),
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
