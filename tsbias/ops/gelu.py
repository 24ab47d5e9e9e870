"""The back half of a feed-forward block: bias, exact GELU and dropout, fused, then a linear map."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional

from tsbias.ops.dropout import draw_seed
from tsbias.ops.linear import product
from tsbias.ops.native import New, kernel, like, nothing, serves
from tsbias.ops.precision import lowered


def gelu_then_linear(hidden: Tensor, bias: Tensor | None, rate: float, weight: Tensor) -> Tensor:
    """dropout(GELU(hidden + bias)) · weightᵀ."""
    if not serves("gelu", hidden):
        hidden = hidden if bias is None else hidden + bias.to(hidden.dtype)
        return functional.linear(functional.dropout(functional.gelu(hidden), rate), weight)
    seed = draw_seed(rate, hidden.device)
    function: Any = _GeluThenLinear
    out = function.apply(hidden.flatten(0, -2), bias, rate, seed, lowered(weight))
    return torch.unflatten(out, 0, hidden.shape[:-1])


class _GeluThenLinear(torch.autograd.Function):
    """The activation is a model's largest tensor, so backward computes it again."""

    @staticmethod
    def forward(
        ctx: Any, hidden: Tensor, bias: Tensor | None, rate: float, seed: Tensor | None,
        weight: Tensor,
    ) -> Tensor:  # fmt: skip
        ctx.save_for_backward(hidden, bias, seed, weight)
        ctx.rate = rate
        return product(gelu_forward(hidden, bias, rate, seed), weight.T)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        hidden, bias, seed, weight = ctx.saved_tensors
        grad_weight = product(grad.T, gelu_forward(hidden, bias, ctx.rate, seed))
        grad_hidden, grad_bias = gelu_backward(product(grad, weight), hidden, bias, ctx.rate, seed)
        return grad_hidden, None if bias is None else grad_bias, None, None, grad_weight


@kernel("(Tensor hidden, Tensor? bias, float rate, Tensor? seed) -> Tensor")
def gelu_forward(new: New, hidden: Tensor, *_: object) -> Tensor:
    return like(new, hidden)


@kernel("(Tensor grad, Tensor hidden, Tensor? bias, float rate, Tensor? seed) -> (Tensor, Tensor)")
def gelu_backward(
    new: New, grad: Tensor, hidden: Tensor, bias: Tensor | None, *_: object
) -> tuple[Tensor, Tensor]:
    return like(new, hidden), nothing(new) if bias is None else like(new, bias)
