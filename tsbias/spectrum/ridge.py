"""The ridge reference: what a linear map from input to horizon can do on the same data."""

from dataclasses import dataclass

import numpy as np

from tsbias.spectrum.moments import Array

# Per training example, for series of unit deviation.
_PENALTIES = np.logspace(-6, 2, 17)
_CHANNELS_AT_ONCE = 64
_CLEARLY_LESS = 0.8


@dataclass(frozen=True, eq=False)
class Ridge:
    weights: Array  # [seq_len, pred_len], shared by the channels
    penalty: float
    validation_mse: float


def fit_ridge(
    values: Array, train_starts: Array, validation_starts: Array, *, seq_len: int, pred_len: int,
    follow_level: bool = False,
) -> Ridge:  # fmt: skip
    """Fit on scaled `values`, [rows, channels]. A start is the row of a window's first input.

    The penalty pulls toward forecasting the input's mean, and is chosen on the validation windows.
    With `follow_level`, raising an input raises its forecast by just as much, unless validation
    shows clearly that the series returns to its mean.
    """
    train, validation = (
        _window_gram(values, np.asarray(starts), seq_len + pred_len)
        for starts in (train_starts, validation_starts)
    )
    plain = _solve(train, validation, seq_len, level_free=False)
    if not follow_level:
        return plain
    following = _solve(train, validation, seq_len, level_free=True)
    return plain if plain.validation_mse < _CLEARLY_LESS * following.validation_mse else following


def _solve(train: Array, validation: Array, seq_len: int, *, level_free: bool) -> Ridge:
    past, future, pred_len = slice(seq_len), slice(seq_len, None), len(train) - seq_len
    prior = np.full((seq_len, pred_len), 1 / seq_len)
    gram, residual = train[past, past], train[past, future] - train[past, past] @ prior
    if level_free:  # as if each input had its mean taken out
        gram, residual = gram - gram.mean(0), residual - residual.mean(0)
        gram -= gram.mean(1, keepdims=True)
    spectrum, basis = np.linalg.eigh(gram)
    residual = basis.T @ residual

    def fitted(penalty: float) -> Ridge:
        weights = prior + basis @ (residual / (np.maximum(spectrum, 0) + penalty)[:, None])
        change = validation[past, past] @ weights - 2 * validation[past, future]
        error = np.vdot(weights, change) + np.trace(validation[future, future])
        return Ridge(weights, float(penalty), float(error / pred_len))

    return min(map(fitted, _PENALTIES), key=lambda ridge: ridge.validation_mse)


def _window_gram(values: Array, starts: Array, length: int) -> Array:
    """The mean of z·zᵀ over windows and channels, without forming the windows.

    The first row is a correlation. Each later row differs from the one above only by the windows
    at the ends of each unbroken run of starts.
    """
    values = values[starts.min() : starts.max() + length]
    chosen = np.zeros(len(values))
    chosen[starts - starts.min()] = 1
    steps = -np.diff(chosen, prepend=0)
    size = 1 << len(values).bit_length()
    gram = np.zeros((length, length))
    for first in range(0, values.shape[1], _CHANNELS_AT_ONCE):
        part = np.nan_to_num(values[:, first : first + _CHANNELS_AT_ONCE].astype(float))
        product = np.fft.rfft(part.T, size) * np.fft.rfft(part.T * chosen, size).conj()
        gram[0] += np.fft.irfft(product.sum(0), size)[:length]
        edges = np.flatnonzero(steps)
        for some in np.array_split(edges, 1 + len(edges) * part.shape[1] // 4096):
            ends = part[np.arange(length - 1)[:, None] + some]
            signed = ends * steps[some, None]
            gram[1:, 1:] += signed.reshape(length - 1, -1) @ ends.reshape(length - 1, -1).T
    gram[:, 0] = gram[0]
    for row in range(1, length):
        gram[row, 1:] += gram[row - 1, :-1]
    return np.asarray(gram / (chosen.sum() * values.shape[1]))
