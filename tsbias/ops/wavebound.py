"""WaveBound's loss: each element's error is held near that of an averaged network."""

import math
from typing import Any

import torch
from torch import Tensor

from tsbias.ops import checks
from tsbias.ops.native import New, kernel, like, serves
from tsbias.ops.precision import widened


def wavebound_loss(pred: Tensor, ema_pred: Tensor, target: Tensor, epsilon: float = 0.01) -> Tensor:
    """The mean of |R - R* + epsilon|, a scalar in float32 or better.

    R is the squared error of `pred`, averaged over the batch only, and R* that of `ema_pred`.
    All three tensors are [B, ...]. The bound R* passes no gradient.
    """
    return loss_and_sides(pred, ema_pred, target, epsilon)[0]


def loss_and_sides(
    pred: Tensor, ema_pred: Tensor, target: Tensor, epsilon: float
) -> tuple[Tensor, Tensor]:
    """The loss, and for each element a value that is negative where it is under its bound."""
    checks.check_floats(pred=pred, ema_pred=ema_pred, target=target)
    if pred.dim() == 0 or pred.numel() == 0:
        raise ValueError(f"pred must have shape [B, ...] and not be empty, got {list(pred.shape)}")
    for name, tensor in (("ema_pred", ema_pred), ("target", target)):
        if tensor.shape != pred.shape:
            checks.check_shape(name, tensor, *pred.shape)
    if not -math.inf < epsilon < math.inf:
        raise ValueError(f"epsilon must be a finite number, got {epsilon}")
    if serves("wavebound", pred):
        loss, sides = wavebound_forward(pred, ema_pred, target, float(epsilon))
        return loss, sides
    risk = (widened(pred) - widened(target)).square().mean(0)
    with torch.no_grad():
        bound = (widened(ema_pred) - widened(target)).square().mean(0)
    excess = risk - bound + epsilon
    return excess.abs().mean(), excess.detach().flatten()


@kernel(
    "(Tensor pred, Tensor ema_pred, Tensor target, float epsilon) -> (Tensor loss, Tensor side)"
)
def wavebound_forward(new: New, pred: Tensor, *_: object) -> tuple[Tensor, Tensor]:
    return new((), torch.float32), new((math.prod(pred.shape[1:]),), torch.float32)


@kernel("(Tensor pred, Tensor target, Tensor side, Tensor grad) -> Tensor")
def wavebound_backward(new: New, pred: Tensor, *_: Tensor) -> Tensor:
    return like(new, pred)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(inputs[0], inputs[2], output[1])
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)


def _backward(ctx: Any, grad: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
    if grad is None:
        return None, None, None, None
    grad_pred = wavebound_backward(*ctx.saved_tensors, grad)
    return grad_pred, None, -grad_pred if ctx.needs_input_grad[2] else None, None


wavebound_forward.differentiate(_save, _backward)
