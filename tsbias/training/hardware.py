"""The device, the precision, and what fits in memory."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from tsbias import ops
from tsbias.config import MODELS, Config, SettingError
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
    # Only our own models are known to keep their transforms and last projection in float32.
    safe = config.model in MODELS and not config.unmet("precision")
    return "bf16" if safe and ops.native_bf16(device) else "fp32"


def refuse_too_large(config: Config, channels: int, batch: int, device: torch.device) -> None:
    """Refuse, before it is built, a model that needs more memory than the device has at all.

    The estimate is a lower bound, so nothing that would fit is refused.
    """
    values = batch * (config.seq_len + 3 * config.pred_len) * channels
    weights = 0
    if not config.unmet("d_model"):
        width, layers = config.d_model, config.e_layers + config.d_layers
        weights = 2 * layers * width * (width + config.d_ff)
        steps = config.seq_len + config.d_layers * config.pred_len
        values += batch * steps * (4 * width + config.d_ff) // 2
    # Each weight has a gradient, Adam's two moments, and perhaps an average.
    needed = 4 * (values + weights * (4 + (config.regularizer in AVERAGED)))
    if device.type == "cuda":
        memory = torch.cuda.get_device_properties(device).total_memory
    else:
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if needed > memory:
        cure = "--d-model and --d-ff" if 4 * weights > values else "--batch-size or the lengths"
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
