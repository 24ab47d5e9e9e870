"""Linear maps. On the CPU, narrow ones take our kernel and wide ones torch's fastest library."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from tsbias.ops.native import New, kernel, serves
from tsbias.ops.precision import full_precision, lowered

# Under this many multiplications, the gain is less than the cost of the call.
_LARGE = 2**21


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`torch.nn.functional.linear`."""
    x, weight = lowered(x), lowered(weight)
    sound = x.dtype == weight.dtype and x.shape[-1] == weight.shape[1]
    if not (sound and _goes_native(x, weight.shape[0])):
        return functional.linear(x, weight, bias)
    out: Tensor = matrix_product(x.flatten(0, -2), weight.T, bias)
    return torch.unflatten(out, 0, x.shape[:-1])


def product(left: Tensor, right: Tensor) -> Tensor:
    """The product of two matrices of one type."""
    if _goes_native(left, right.shape[1]):
        out: Tensor = matrix_product(left, right, None)
        return out
    with full_precision(left):
        return left @ right


def _goes_native(left: Tensor, columns: int) -> bool:
    return left.dim() > 1 and left.numel() * columns >= _LARGE and serves("linear", left)


@kernel("(Tensor left, Tensor right, Tensor? bias) -> Tensor")
def matrix_product(new: New, left: Tensor, right: Tensor, bias: Tensor | None) -> Tensor:
    return new((left.shape[0], right.shape[1]), left.dtype)


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    left, right = ctx.saved_tensors
    wanted = ctx.needs_input_grad
    return (
        matrix_product(grad, right.T, None) if wanted[0] else None,
        # `right` is a transposed weight; this gives its gradient the weight's own layout.
        matrix_product(grad.T, left, None).T if wanted[1] else None,
        grad.sum(0) if wanted[2] else None,
    )


matrix_product.differentiate(
    lambda ctx, inputs, output: ctx.save_for_backward(*inputs[:2]), _backward
)
