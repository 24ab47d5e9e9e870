"""A Transformer's residual step: dropout, the sum and the layer norm, in one pass."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from tsbias.ops.dropout import draw_seed
from tsbias.ops.native import New, kernel, like, serves


def add_and_norm(
    x: Tensor, branch: Tensor, weight: Tensor, bias: Tensor, eps: float, rate: float
) -> Tensor:
    """LayerNorm(x + dropout(branch)) over the last axis of [B, L, D]."""
    if not serves("norm", x):
        total = x + functional.dropout(branch, rate)
        return functional.layer_norm(total, weight.shape, weight, bias, eps)
    out: Tensor = norm_forward(x, branch, weight, bias, eps, rate, draw_seed(rate, x.device))[0]
    return out


@kernel(
    "(Tensor x, Tensor branch, Tensor weight, Tensor bias, float eps, float rate, Tensor? seed)"
    " -> (Tensor out, Tensor normed, Tensor inverse_deviation)"
)
def norm_forward(new: New, x: Tensor, branch: Tensor, *_: object) -> tuple[Tensor, Tensor, Tensor]:
    return like(new, x), like(new, branch), new(x.shape[:2], torch.float32)


@kernel(
    "(Tensor grad, Tensor normed, Tensor inverse_deviation, Tensor weight, Tensor? seed,"
    " float rate) -> (Tensor grad_x, Tensor grad_branch, Tensor grad_weight, Tensor grad_bias)"
)
def norm_backward(
    new: New, grad: Tensor, normed: Tensor, inverse_deviation: Tensor, weight: Tensor, *_: object
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    return like(new, grad), like(new, normed), like(new, weight), like(new, weight)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor, Tensor]) -> None:
    _, _, weight, _, _, ctx.rate, seed = inputs
    ctx.save_for_backward(*output[1:], weight, seed)
    ctx.mark_non_differentiable(*output[1:])
    ctx.set_materialize_grads(False)


def _backward(ctx: Any, grad: Tensor, *_: None) -> tuple[Tensor | None, ...]:
    return *norm_backward(grad, *ctx.saved_tensors, ctx.rate), None, None, None


norm_forward.differentiate(_save, _backward)
