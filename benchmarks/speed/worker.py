"""The process of one side. It holds one workload at a time, and times it when asked."""

import logging
import resource
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import torch

from benchmarks.speed import models, ops
from benchmarks.speed.cases import Case, Side
from tsbias.ops import backend, use_backend
from tsbias.training.allocator import keep_freed_memory, share_kernel_memory

_ROUND_SECONDS = 0.1  # a quick workload is repeated for this long


@dataclass
class _Prepared:
    work: Callable[[], object]
    side: Side
    device: torch.device
    scale: float = 1
    repeats: int = 1

    def seconds(self) -> float:
        with use_backend(self.side.backend):
            self._wait()
            began = time.perf_counter()
            for _ in range(self.repeats):
                self.work()
            self._wait()
        return (time.perf_counter() - began) / self.repeats

    def _wait(self) -> None:
        if self.device.type != "cpu":
            torch.accelerator.synchronize()


_current: list[_Prepared] = []


def prepare(case: Case, side: Side, device_name: str) -> bool:
    """Build and warm up the workload. False if the side has none for this case."""
    warnings.simplefilter("ignore")
    logging.disable(logging.INFO)
    _current.clear()
    torch.manual_seed(0)
    if side.tuned_allocator:
        keep_freed_memory()
    if side.compiled:
        torch.compiler.reset()
    device = torch.device(device_name)
    if side.code == "trainer":
        backend(device)
        share_kernel_memory()
    with device, use_backend(side.backend):
        work = ops.workload(case, side) if case.job == "op" else models.workload(case, side)
    if work is None:
        return False
    prepared = _Prepared(work, side, device)
    if side.code == "limit" and case.job != "op":
        prepared.scale = models.products_at_the_limit(case)
    if prepared.seconds() < 1 or side.code != "peer":
        prepared.repeats = max(1, round(_ROUND_SECONDS / prepared.seconds()))
    _current.append(prepared)
    return True


def measure() -> float:
    return _current[0].seconds() * _current[0].scale


def peak_bytes() -> int:
    """The most memory that this process, or its tensors on a GPU, ever took."""
    if _current[0].device.type == "cuda":
        return torch.cuda.max_memory_allocated()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
