"""The global random streams: torch's, and NumPy's and Python's, which users' models may draw on."""

import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor


def get_streams(device: torch.device) -> dict[str, Tensor]:
    _, keys, *place = np.random.get_state()  # noqa: NPY002
    streams = {
        "cpu": torch.get_rng_state(),
        "numpy": torch.from_numpy(np.concatenate([keys, place], dtype=np.float64)),
        "python": torch.from_numpy(np.array(random.getstate()[1], dtype=np.int64)),
    }
    if device.type != "cpu":
        streams[device.type] = torch.get_device_module(device).get_rng_state(device)
    return streams


def set_streams(streams: Mapping[str, Tensor], device: torch.device) -> None:
    torch.set_rng_state(streams["cpu"])
    *keys, position, has_gauss, gauss = streams["numpy"].tolist()
    np.random.set_state(  # noqa: NPY002
        ("MT19937", np.array(keys, dtype=np.uint32), int(position), int(has_gauss), gauss)
    )
    random.setstate((3, tuple(streams["python"].tolist()), None))
    if device.type != "cpu" and device.type in streams:
        torch.get_device_module(device).set_rng_state(streams[device.type], device)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Draw from `seed` inside; afterwards every stream is as it was."""
    streams, python = get_streams(device), random.getstate()
    torch.default_generator.manual_seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    random.seed(seed)
    if device.type != "cpu":
        fresh = torch.Generator(device).manual_seed(seed).get_state()
        torch.get_device_module(device).set_rng_state(fresh, device)
    try:
        yield
    finally:
        set_streams(streams, device)
        random.setstate(python)
