"""Dropout whose mask is a hash of a seed and a position, so that backward can draw it again."""

from typing import Any

import torch
from torch import Tensor

from tsbias.ops.native import New, kernel, like, serves


def draw_seed(rate: float, device: torch.device) -> Tensor | None:
    """A mask's seed, from torch's generator. As a tensor, a CUDA graph draws it anew each time."""
    return torch.randint(2**62, (1,), device=device) if rate > 0 else None


def dropout(x: Tensor, rate: float) -> Tensor:
    if rate == 0 or not serves("dropout", x):
        return torch.nn.functional.dropout(x, rate)
    out: Tensor = apply_dropout(x.flatten(0, -2), rate, draw_seed(rate, x.device))
    return out.view(x.shape)


@kernel("(Tensor x, float rate, Tensor? seed) -> Tensor")
def apply_dropout(new: New, x: Tensor, *_: object) -> Tensor:
    return like(new, x)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    _, ctx.rate, seed = inputs
    ctx.save_for_backward(seed)


apply_dropout.differentiate(
    _save, lambda ctx, grad: (apply_dropout(grad, ctx.rate, *ctx.saved_tensors), None, None)
)
