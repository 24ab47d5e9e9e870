"""What `tsbias doctor` reports: for each device, how each op runs, and why."""

import platform
from dataclasses import dataclass

import torch

from tsbias import __version__
from tsbias.ops.native.loader import backend, backend_choice, binary_for
from tsbias.ops.precision import native_bf16
from tsbias.ops.selfcheck import TRIALS, failure_from


@dataclass(frozen=True)
class OpHealth:
    device: str
    op: str
    backend: str
    reason: str
    sound: bool = True


def environment() -> dict[str, str]:
    bf16 = "native bf16" if native_bf16("cpu") else "no native bf16"
    tier, threads = torch.backends.cpu.get_cpu_capability(), torch.get_num_threads()
    facts = {
        "tsbias": __version__,
        "python": platform.python_version(),
        "torch": str(torch.__version__),
        "system": platform.platform(),
        "cpu": f"{tier}, {bf16}, threads: {threads}",
    }
    if torch.cuda.is_available():
        facts["gpu"] = f"{torch.cuda.get_device_name()}, CUDA {torch.version.cuda}"
    return facts


def check_ops() -> list[OpHealth]:
    """Build the kernels if need be, and compare each with its fallback."""
    present = {"cpu": True, "cuda": torch.cuda.is_available(), "mps": torch.mps.is_available()}
    return [_check(device, op) for device in present if present[device] for op in TRIALS]


def _check(device: str, op: str) -> OpHealth:
    if backend_choice() == "torch":
        return OpHealth(device, op, "torch", "TSBIAS_BACKEND is torch")
    binary, trial = binary_for(device), TRIALS[op]
    if backend(device) == "torch" or binary.module is None:
        return OpHealth(device, op, "torch", binary.problem)
    if not binary.module.ops.issuperset(trial.kernels):
        return OpHealth(device, op, "torch", "torch's own is used on this device")
    for kernel in binary.withdrawn.keys() & trial.kernels:
        return OpHealth(device, op, "torch", f"withdrawn: {binary.withdrawn[kernel]}")
    try:
        error, failure = trial.outcome(torch.device(device))
    except RuntimeError as raised:
        failure = failure_from(raised)
    verdict = f"WRONG: it {failure}" if failure else f"matches the fallback to {error:.0e}"
    return OpHealth(device, op, backend(device), verdict, not failure)
