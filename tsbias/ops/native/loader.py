"""Decides, per device and op, between the kernel and its fallback."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType

import torch

from tsbias.errors import InputError, RunError
from tsbias.ops.native.build import Progress, find_binary, import_binary
from tsbias.ops.native.recipe import cpu_recipe, cuda_recipe
from tsbias.ops.native.trust import record_path, verdicts

_CHOICES = ("auto", "native", "torch")
_KERNEL_DTYPES = (torch.float32, torch.bfloat16, torch.float16)


@dataclass(frozen=True)
class Binary:
    """The kernels for one kind of device, and why any are missing."""

    module: ModuleType | None = None
    problem: str = ""
    withdrawn: Mapping[str, str] = field(default_factory=dict)  # why, by the kernel's name


_NO_KERNELS = Binary()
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


@contextmanager
def use_binary(device_type: str, binary: Binary) -> Iterator[None]:
    """Inside a `with` block, serve a kind of device from this binary, checked or not."""
    before = _binaries.get(device_type)
    _binaries[device_type] = binary
    try:
        yield
    finally:
        del _binaries[device_type]
        if before is not None:
            _binaries[device_type] = before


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
    return f"native-{device_type}" if _chosen(device_type, progress).module else "torch"


is_tracing: Callable[[], bool] = torch.jit.is_tracing  # type: ignore[attr-defined]


def serves(op: str, tensor: torch.Tensor) -> bool:
    """Whether a kernel takes `op` for this tensor. float64 and empty tensors take the fallback."""
    if is_tracing():  # it cannot record a kernel
        return False
    fits = tensor.dtype in _KERNEL_DTYPES and tensor.numel() > 0 and not tensor.is_meta
    return fits and _has_kernel(op, tensor.device.type)


def _has_kernel(op: str, device_type: str) -> bool:
    binary = _chosen(device_type)
    return binary.module is not None and op in binary.module.ops and op not in binary.withdrawn


# What torch.compiler.assume_constant_result does, less its second of imports.
_has_kernel._dynamo_marked_constant = True  # type: ignore[attr-defined]


def _chosen(device_type: str, progress: Progress | None = None) -> Binary:
    choice = backend_choice()
    if choice == "torch":
        return _NO_KERNELS
    binary = binary_for(device_type, progress)
    if binary.problem and choice == "native":
        raise RunError(f"TSBIAS_BACKEND is native, but {binary.problem}.")
    return binary


def _load(device_type: str, progress: Progress | None) -> Binary:
    try:
        if device_type == "cpu":
            return Binary(import_binary(find_binary(cpu_recipe(), progress)))
        if device_type == "cuda":
            return _load_cuda(progress)
    except RunError as error:
        return Binary(problem=str(error))
    return Binary(problem=f"there are no kernels for {device_type} devices")


def _load_cuda(progress: Progress | None) -> Binary:
    if not torch.cuda.is_available():
        raise RunError("torch finds no CUDA GPU here")
    try:
        recipe = cuda_recipe()
    except LookupError as error:
        raise RunError(str(error)) from error
    path, files = find_binary(recipe, progress), len(recipe.sources)

    def tick() -> None:
        if progress:
            progress(files, files)

    device = f"cuda:{torch.cuda.current_device()}"
    return checked_binary(path, device, torch.cuda.get_device_name(), tick)


def checked_binary(path: Path, device: str, hardware: str, tick: Callable[[], None]) -> Binary:
    """The binary, less the kernels of any op that has failed its trial on this hardware."""
    record = record_path(path, hardware)
    outcome = verdicts(path, device, record, tick)
    reasons = {op: f"{op} {said['failure']}" for op, said in outcome.items() if said["failure"]}
    withdrawn = {kernel: reasons[op] for op in reasons for kernel in outcome[op]["kernels"]}
    if not withdrawn:
        return Binary(import_binary(path))
    problem = (
        f"some kernels failed their check on this {hardware}, and only the others are used: "
        f"{'; '.join(reasons.values())}. Delete {record} to have them checked again"
    )
    return Binary(import_binary(path), problem, withdrawn)


def empty_cache() -> None:
    """Return to the system the memory that the CPU kernels keep for their next results."""
    if module := _binaries.get("cpu", _NO_KERNELS).module:
        module.empty_cache()


def pool_all_tensors() -> None:
    """If the CPU kernels are loaded, have all of torch's CPU tensors share their memory."""
    if module := _binaries.get("cpu", _NO_KERNELS).module:
        module.pool_all_tensors()
