"""The device, the precision, and what fits in memory."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from tsbias import models, ops
from tsbias.config import Config, SettingError, flag
from tsbias.config.model import FASTER_IN_BF16
from tsbias.config.training import AVERAGED
from tsbias.errors import InputError, RunError


def pick_device(name: str) -> torch.device:
    counts = {"cuda": torch.cuda.device_count(), "mps": int(torch.mps.is_available()), "cpu": 1}
    if name == "auto":
        name = next(kind for kind, count in counts.items() if count)
    kind, _, index = name.partition(":")
    if int(index or 0) >= counts[kind]:
        found = f"{counts[kind] or 'no'} {kind.upper()} device(s)"
        raise SettingError("device", f"is {name}, but torch finds {found} here")
    return torch.device(name)


def pick_precision(config: Config, device: torch.device) -> str:
    if config.precision != "auto":
        return config.precision
    return "bf16" if config.model in FASTER_IN_BF16 and ops.native_bf16(device) else "fp32"


def refuse_too_large(config: Config, channels: int, batch: int, device: torch.device) -> None:
    """Refuse, before it is built, a model that needs more memory than the device has at all.

    The estimate is a lower bound, so nothing that would fit is refused.
    """
    weights, values = models.footprint(config, channels)
    values = batch * (values + (config.seq_len + 3 * config.pred_len) * channels)
    # Each weight has a gradient, Adam's two moments, and perhaps an average.
    needed = 4 * (values + weights * (4 + (config.regularizer in AVERAGED)))
    if device.type == "cuda":
        memory = torch.cuda.get_device_properties(device).total_memory
    else:
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if needed > memory:
        causes = ("d_model", "d_ff") if 4 * weights > values else ("batch_size",)
        cure = " or ".join(
            [*(flag(name) for name in causes if not config.unmet(name)), "the lengths"]
        )
        raise InputError(
            f"this model needs over {needed / 1e9:,.0f} GB to train, and the {device.type} has "
            f"{memory / 1e9:,.0f} GB; lower {cure}"
        )


@contextmanager
def naming_memory(batch_size: int) -> Iterator[None]:
    """Turn running out of memory into a message that names a smaller setting."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # Only CUDA's failure has a type of its own.
        said = any(words in str(error) for words in ("can't allocate memory", "out of memory"))
        if not said and not isinstance(error, MemoryError | torch.OutOfMemoryError):
            raise
        smaller = f"--batch-size {batch_size // 2}" if batch_size > 1 else "a smaller --d-model"
        raise RunError(f"out of memory; try {smaller}") from error
