"""Which floating-point type each computation takes."""

import functools
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor


def autocasting(tensor: Tensor) -> bool:
    return not tensor.is_meta and torch.is_autocast_enabled(tensor.device.type)


def full_precision(tensor: Tensor) -> AbstractContextManager[object]:
    """A context in which autocast is off on the tensor's device."""
    if autocasting(tensor):
        return torch.autocast(tensor.device.type, enabled=False)
    return nullcontext()


def widened(tensor: Tensor) -> Tensor:
    """The tensor in float32, or in float64 if it is that already."""
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def lowered(tensor: Tensor) -> Tensor:
    """The tensor as a matrix product takes it: in autocast's type, where autocast is on."""
    if autocasting(tensor) and tensor.dtype != torch.float64:
        return tensor.to(torch.get_autocast_dtype(tensor.device.type))
    return tensor


@functools.cache
def native_bf16(device: torch.device | str) -> bool:
    """Whether the hardware multiplies bf16 matrices itself, which beats fp32."""
    device = torch.device(device)
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return (
        device.type == "cpu"
        and torch.backends.mkldnn.is_available()
        and torch.backends.cpu.get_cpu_capability() == "AVX512"
        and torch.cpu._is_avx512_bf16_supported()
    )
