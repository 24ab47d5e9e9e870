"""Decides, per device and op, between the kernel and its fallback."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import ModuleType

import torch

from tsbias.errors import InputError, RunError
from tsbias.ops.native.build import Progress, load_binary
from tsbias.ops.native.recipe import cpu_recipe

_CHOICES = ("auto", "native", "torch")
_KERNEL_DTYPES = (torch.float32, torch.bfloat16, torch.float16)


@dataclass(frozen=True)
class Binary:
    """The kernels for one kind of device, or why there are none."""

    module: ModuleType | None = None
    problem: str = ""


_binaries: dict[str, Binary] = {}
_forced: list[str] = []


@contextmanager
def use_backend(choice: str) -> Iterator[None]:
    """Stand in for TSBIAS_BACKEND (`auto`, `native` or `torch`) inside a `with` block."""
    _forced.append(choice)
    try:
        yield
    finally:
        _forced.pop()


def backend_choice() -> str:
    choice = _forced[-1] if _forced else os.environ.get("TSBIAS_BACKEND") or "auto"
    if choice not in _CHOICES:
        raise InputError(f"TSBIAS_BACKEND must be one of {', '.join(_CHOICES)}, got {choice!r}")
    return choice


def binary_for(device_type: str, progress: Progress | None = None) -> Binary:
    """Load the device's kernels, once per process; their absence gets one notice."""
    if device_type not in _binaries:
        _binaries[device_type] = binary = _load(device_type, progress)
        if binary.problem and backend_choice() == "auto":
            notice = "tsbias is using its slower PyTorch fallbacks: %s."
            logging.getLogger("tsbias").warning(notice, binary.problem)
    return _binaries[device_type]


def backend(device: torch.device | str = "cpu", progress: Progress | None = None) -> str:
    """`native-cpu`, `native-cuda` or `torch`. The first call builds the kernels if need be."""
    device_type = torch.device(device).type
    return f"native-{device_type}" if _chosen_module(device_type, progress) else "torch"


def serves(op: str, tensor: torch.Tensor) -> bool:
    """Whether a kernel takes `op` for this tensor. float64 and empty tensors take the fallback."""
    fits = tensor.dtype in _KERNEL_DTYPES and tensor.numel() > 0 and not tensor.is_meta
    return fits and _has_kernel(op, tensor.device.type)


def _has_kernel(op: str, device_type: str) -> bool:
    module = _chosen_module(device_type)
    return module is not None and op in module.ops


# What torch.compiler.assume_constant_result does, less its second of imports.
_has_kernel._dynamo_marked_constant = True  # type: ignore[attr-defined]


def _chosen_module(device_type: str, progress: Progress | None = None) -> ModuleType | None:
    choice = backend_choice()
    if choice == "torch":
        return None
    binary = binary_for(device_type, progress)
    if binary.module is None and choice == "native":
        raise RunError(f"TSBIAS_BACKEND is native, but {binary.problem}.")
    return binary.module


def _load(device_type: str, progress: Progress | None) -> Binary:
    if device_type != "cpu":
        return Binary(problem=f"there are no kernels for {device_type} devices")
    try:
        return Binary(load_binary(cpu_recipe(), progress))
    except RunError as error:
        return Binary(problem=str(error))


def empty_cache() -> None:
    """Return to the system the memory that the CPU kernels keep for their next results."""
    if module := _binaries.get("cpu", Binary()).module:
        module.empty_cache()
