"""FEDformer's Fourier block: a learnt complex matrix for each kept mode and head."""

import torch
from torch import Tensor

from tsbias.ops import checks
from tsbias.ops.checks import Indices
from tsbias.ops.dft import dft, inverse_dft
from tsbias.ops.native import New, kernel, like, serves
from tsbias.ops.precision import full_precision, widened


def fourier_block(
    x: Tensor, weight: Tensor, modes: Indices, *, out_modes: Indices | None = None
) -> Tensor:
    """Transform over time, multiply each of `modes` by its matrix, and transform back.

    Args:
        x: [B, L, H, E]. The result is [B, L, H, E_out].
        weight: [M, H, E, E_out, 2], real and imaginary parts. It may be float32 where x is half.
        modes: the M rFFT bins that are read.
        out_modes: the M distinct bins that are written; `modes` if not given.
    """
    checks.check_floats(x=x)
    checks.check_shape("x", x, "B", "L", "H", "E")
    length = x.shape[1]
    modes = checked_modes("modes", modes, x, distinct=out_modes is None)
    if out_modes is None:
        out_modes = modes
    else:
        out_modes = checked_modes("out_modes", out_modes, x, distinct=True, count=len(modes))
    check_weight(weight, x, len(modes))
    mixed = mix_modes(dft(x.flatten(2), modes), weight)
    return torch.unflatten(inverse_dft(mixed, out_modes, length, x.dtype), 2, (x.shape[2], -1))


def checked_modes(
    name: str, modes: Indices, x: Tensor, *, distinct: bool, count: int | str = "M"
) -> Tensor:
    bins = x.shape[1] // 2 + 1
    return checks.checked_indices(name, modes, (count,), bins, x.device, distinct=distinct)


def check_weight(weight: Tensor, x: Tensor, modes: int) -> None:
    checks.check_floats(weight=weight)
    if weight.dtype not in (x.dtype, torch.promote_types(x.dtype, torch.float32)):
        raise TypeError(f"weight must be {x.dtype} like the input, got {weight.dtype}")
    if weight.device != x.device:
        raise ValueError(f"weight must be on {x.device} like the input, got {weight.device}")
    checks.check_shape("weight", weight, modes, *x.shape[2:], "E_out", 2)


def mix_modes(spectrum: Tensor, weight: Tensor) -> Tensor:
    """[B, M, 2, H·E] times [M, H, E, E_out, 2], as complex numbers -> [B, M, 2, H·E_out]."""
    if serves("mix_modes", spectrum):
        mixed: Tensor = mix_modes_forward(spectrum, weight.flatten(3))
        return mixed
    with full_precision(spectrum):
        heads = torch.unflatten(widened(spectrum), 3, (weight.shape[1], -1))
        return complex_einsum("bmhe,mheo->bmho", heads.unbind(2), widened(weight).unbind(4))


def complex_einsum(equation: str, left: tuple[Tensor, ...], right: tuple[Tensor, ...]) -> Tensor:
    """The product of two (real, imaginary) pairs, as a spectrum with its last two axes joined."""
    (a, b), (c, d) = left, right
    real = torch.einsum(equation, a, c) - torch.einsum(equation, b, d)
    imaginary = torch.einsum(equation, a, d) + torch.einsum(equation, b, c)
    return torch.stack([real, imaginary], 2).flatten(3)


@kernel("(Tensor spectrum, Tensor weight) -> Tensor")
def mix_modes_forward(new: New, spectrum: Tensor, weight: Tensor) -> Tensor:
    return new((*spectrum.shape[:3], weight.shape[1] * weight.shape[3] // 2), torch.float32)


@kernel("(Tensor grad, Tensor spectrum, Tensor weight) -> (Tensor, Tensor)")
def mix_modes_backward(
    new: New, grad: Tensor, spectrum: Tensor, weight: Tensor
) -> tuple[Tensor, Tensor]:
    return like(new, spectrum), like(new, weight)


mix_modes_forward.differentiate(
    lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
    lambda ctx, grad: mix_modes_backward(grad, *ctx.saved_tensors),
)
