"""Series decomposition: a moving average, and what is left."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from tsbias.ops import checks
from tsbias.ops.dropout import draw_seed
from tsbias.ops.native import New, kernel, like, nothing, serves
from tsbias.ops.precision import widened


def series_decomposition(x: Tensor, window: int) -> tuple[Tensor, Tensor]:
    """Split x, [B, L, C], into (seasonal, trend).

    The trend at t is the mean of the `window` steps from t - window // 2 on, with the first and
    the last step repeated past the ends.
    """
    checks.check_floats(x=x)
    checks.check_shape("x", x, "B", "L", "C")
    checks.check_count("window", window)
    return add_and_decompose(x, None, int(window), 0.0)


def add_and_decompose(
    x: Tensor, branch: Tensor | None, window: int, rate: float, *, want_trend: bool = True
) -> tuple[Tensor, Tensor]:
    """Decompose x + dropout(branch). A trend that is not wanted may come back empty."""
    if serves("decomposition", x):
        seed = draw_seed(rate, x.device)
        parts: tuple[Tensor, Tensor] = decompose_forward(x, branch, window, rate, seed, want_trend)
        return parts
    total = widened(x) if branch is None else widened(x) + functional.dropout(branch, rate)
    trend = _moving_average(total, window)
    return (total - trend).to(x.dtype), trend.to(x.dtype)


def _moving_average(x: Tensor, window: int) -> Tensor:
    # Past L steps to a side, a window gains only more copies of the end value.
    before, after = window // 2, (window - 1) // 2
    left, right = min(before, x.shape[1]), min(after, x.shape[1])
    first, last = x[:, :1], x[:, -1:]
    padded = torch.cat([first.expand(-1, left, -1), x, last.expand(-1, right, -1)], 1)
    # Time is the height of a channels-last image, which pooling runs on without a copy.
    image, span = padded[:, :, None].permute(0, 3, 1, 2), left + right + 1
    mean = functional.avg_pool2d(image, (span, 1), stride=1).permute(0, 2, 3, 1)[:, :, 0]
    if span == window:
        return mean
    return (span * mean + (before - left) * first + (after - right) * last) / window


@kernel(
    "(Tensor x, Tensor? branch, SymInt window, float rate, Tensor? seed, bool want_trend)"
    " -> (Tensor seasonal, Tensor trend)"
)
def decompose_forward(new: New, x: Tensor, *options: object) -> tuple[Tensor, Tensor]:
    return like(new, x), like(new, x) if options[-1] else nothing(new)


@kernel(
    "(Tensor grad_seasonal, Tensor? grad_trend, SymInt window, float rate, Tensor? seed,"
    " ScalarType? branch_dtype) -> (Tensor grad_x, Tensor grad_branch)"
)
def decompose_backward(new: New, grad: Tensor, *options: Any) -> tuple[Tensor, Tensor]:
    branch_dtype = options[-1]
    return like(new, grad), nothing(new) if branch_dtype is None else new(grad.shape, branch_dtype)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    _, branch, ctx.window, ctx.rate, seed, ctx.want_trend = inputs
    ctx.branch_dtype = None if branch is None else branch.dtype
    ctx.save_for_backward(seed)


def _backward(ctx: Any, grad_seasonal: Tensor, grad_trend: Tensor) -> tuple[Tensor | None, ...]:
    grad_x, grad_branch = decompose_backward(
        grad_seasonal,
        grad_trend if ctx.want_trend else None,
        ctx.window,
        ctx.rate,
        *ctx.saved_tensors,
        ctx.branch_dtype,
    )
    return grad_x, None if ctx.branch_dtype is None else grad_branch, None, None, None, None


decompose_forward.differentiate(_save, _backward)
