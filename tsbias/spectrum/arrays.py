"""Forecasts as users hold them, to arrays of [windows, horizon, channels]."""

import mmap
import os
from typing import Any

import numpy as np

from tsbias.errors import InputError
from tsbias.spectrum.moments import Array


def as_windows(values: Any, name: str) -> Array:
    """From an array, a tensor, nested lists or the path of a .npy file, which stays on disk."""
    if isinstance(values, str | os.PathLike):
        name = os.fspath(values)
        values = _map_file(name)
    elif hasattr(values, "detach"):
        values = values.detach().cpu()
        # NumPy has no bfloat16.
        values = (values if values.element_size() >= 4 else values.float()).numpy()
    elif isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(float), np.nan)
    try:
        array = np.asarray(values)
        array = array.astype(float) if array.dtype == object else array
    except (ValueError, TypeError) as error:
        raise InputError(f"{name} is not an array of numbers: {error}") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, got {array.dtype}")
    if array.ndim not in (2, 3) or not array.size:
        hint = "; for one window, add an axis in front" if array.ndim == 1 and array.size else ""
        raise InputError(
            f"{name} must be [windows, horizon] or [windows, horizon, channels], "
            f"got shape {array.shape}{hint}"
        )
    return array if array.ndim == 3 else array[..., None]


def _map_file(path: str) -> Array:
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, EOFError) as error:
        cause = error if path.endswith(".npy") else "write the array with numpy.save"
        raise InputError(f"{path} is not a whole .npy file of numbers: {cause}") from error


def release_pages(array: Array) -> None:
    """Let go of what was read of a mapped file, which otherwise counts as the process's memory."""
    owner: Any = array
    while isinstance(owner, np.ndarray):
        # Changes to a copy-on-write map would be lost.
        if getattr(owner, "mode", None) == "c":
            return
        mapped, owner = isinstance(owner, np.memmap), owner.base
        if mapped and isinstance(owner, mmap.mmap) and hasattr(owner, "madvise"):
            owner.madvise(mmap.MADV_DONTNEED)


def find_stride(true: Array) -> int:
    """The steps between windows, from how they overlap; the horizon if they do not."""
    windows, horizon, channels = true.shape
    strides = []
    for index in np.unique(np.linspace(0, windows - 2, 7 if windows > 1 else 0).astype(int)):
        pair = true[index : index + 2, :, :: -(-channels // 8)].astype(float)
        pair[~np.isfinite(pair)] = np.nan
        tolerance = 1e-4 * (np.fmax.reduce(pair, (0, 1)) - np.fmin.reduce(pair, (0, 1)))
        # Windows may run forward or backward in time.
        strides.append(min(_overlap(pair[n], pair[1 - n], tolerance) for n in (0, 1)))
    return int(np.median(strides)) if strides else horizon


def _overlap(first: Array, second: Array, tolerance: Array) -> int:
    possible = ~(np.abs(first[1:] - second[0]) > tolerance).any(1)
    for shift in np.flatnonzero(possible) + 1:
        if not (np.abs(first[shift:] - second[:-shift]) > tolerance).any():
            return int(shift)
    return len(first)
