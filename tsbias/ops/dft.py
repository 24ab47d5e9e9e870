"""The real Fourier transform over time at chosen modes only, and its inverse.

A spectrum is real, [B, M, 2, D], with the real part first, and never below float32.
"""

import math
from typing import Any

import torch
from torch import Tensor

from tsbias.ops.native import New, kernel, serves
from tsbias.ops.precision import full_precision, widened


def dft(x: Tensor, modes: Tensor) -> Tensor:
    """[B, L, D] -> [B, M, 2, D]: the unnormalised rFFT at `modes`."""
    if serves("dft", x):
        spectrum: Tensor = to_spectrum(x, modes, False)
        return spectrum
    with full_precision(x):
        x = widened(x)
        return torch.unflatten(_basis(modes, x.shape[1], x.dtype).flatten(0, 1) @ x, 1, (-1, 2))


def inverse_dft(spectrum: Tensor, modes: Tensor, length: int, dtype: torch.dtype) -> Tensor:
    """[B, M, 2, D] -> [B, length, D]: the inverse rFFT of a spectrum that is zero elsewhere."""
    if serves("dft", spectrum):
        x: Tensor = from_spectrum(spectrum, modes, length, True, dtype)
        return x
    with full_precision(spectrum):
        spectrum = widened(spectrum)
        # Each mode but zero and Nyquist also stands for its mirror image.
        copies = torch.where(2 * modes % length == 0, 1, 2)
        basis = _basis(modes, length, spectrum.dtype) * copies[:, None, None] / length
        return (basis.flatten(0, 1).T @ spectrum.flatten(1, 2)).to(dtype)


def _basis(modes: Tensor, length: int, dtype: torch.dtype) -> Tensor:
    """[M, 2, L]. Whole turns are removed in integers, so a long series loses no precision."""
    phase = modes[:, None] * torch.arange(length, device=modes.device) % length
    angle = phase.to(dtype) * (2 * math.pi / length)
    sine = torch.where(2 * phase % length == 0, 0, angle.sin())
    return torch.stack([angle.cos(), -sine], 1)


# The two kernels are each other's transpose. `normalise` applies the inverse's 1/L and 2/L.
@kernel("(Tensor x, Tensor modes, bool normalise) -> Tensor")
def to_spectrum(new: New, x: Tensor, modes: Tensor, normalise: bool) -> Tensor:
    return new((x.shape[0], modes.shape[0], 2, x.shape[2]), torch.float32)


@kernel(
    "(Tensor spectrum, Tensor modes, SymInt length, bool normalise, ScalarType dtype) -> Tensor"
)
def from_spectrum(
    new: New, spectrum: Tensor, modes: Tensor, length: int, normalise: bool, dtype: torch.dtype
) -> Tensor:
    return new((spectrum.shape[0], length, spectrum.shape[3]), dtype)


def _save_to(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, modes, normalise = inputs
    ctx.save_for_backward(modes)
    ctx.options = x.shape[1], normalise, x.dtype


def _backward_to(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    return from_spectrum(grad, *ctx.saved_tensors, *ctx.options), None, None


def _save_from(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(inputs[1])
    ctx.normalise = inputs[3]


def _backward_from(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    return to_spectrum(grad, *ctx.saved_tensors, ctx.normalise), None, None, None, None


to_spectrum.differentiate(_save_to, _backward_to)
from_spectrum.differentiate(_save_from, _backward_from)
