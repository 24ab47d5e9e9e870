"""The one description of a binary's sources and flags, for setup.py and for first use alike.

setup.py runs this file by its path, so it imports nothing from the package.
"""

import hashlib
import os
import platform
from dataclasses import dataclass
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import torch

_PACKAGE = Path(__file__).resolve().parents[2]
# A wheel holds the sources inside the package; a checkout has them beside it.
SOURCE_ROOT = _PACKAGE / "csrc" if (_PACKAGE / "csrc").is_dir() else _PACKAGE.parent / "csrc"

_OLDEST_GPU = (7, 5)
_AVX2 = ("-mavx2", "-mfma", "-mf16c")
_TIER_FLAGS = {
    "AVX2": _AVX2,
    "AVX512": (*_AVX2, "-mavx512f", "-mavx512bw", "-mavx512vl", "-mavx512dq"),
}


@dataclass(frozen=True)
class Recipe:
    kind: str
    sources: tuple[str, ...]
    cflags: tuple[str, ...]
    nvcc_flags: tuple[str, ...] = ()
    architectures: tuple[str, ...] = ()  # as in TORCH_CUDA_ARCH_LIST

    @property
    def name(self) -> str:
        """The module's name. It holds a key of all that the binary depends on."""
        machine = (EXTENSION_SUFFIXES[0], platform.machine(), platform.libc_ver())
        flags = (self.cflags, *self.nvcc_flags, *self.architectures)
        key = hashlib.sha256(
            repr((torch.__version__, torch.version.git_version, machine, flags)).encode()
        )
        headers = [*SOURCE_ROOT.glob("*.h"), *(SOURCE_ROOT / self.kind).glob("*.*h")]
        for path in (*map(Path, self.sources), *sorted(headers)):
            key.update(path.read_bytes())
        return f"_{self.kind}_{key.hexdigest()[:16]}"


def cpu_recipe() -> Recipe:
    """The CPU kernels, for the vector instructions that torch itself uses on this machine."""
    tier = torch.backends.cpu.get_cpu_capability()
    tier = tier if tier in _TIER_FLAGS else "DEFAULT"
    cflags = ["-std=c++20", "-O3", "-g0", "-fvisibility=hidden", "-Wno-psabi"]
    cflags += ["-ffp-contract=fast", "-fno-math-errno"]
    cflags += [f"-DCPU_CAPABILITY={tier}", f"-DCPU_CAPABILITY_{tier}", *_TIER_FLAGS.get(tier, ())]
    sources = [SOURCE_ROOT / "bindings.cpp", *sorted((SOURCE_ROOT / "cpu").glob("*.cpp"))]
    return Recipe("cpu", tuple(map(str, sources)), tuple(cflags))


def cuda_recipe() -> Recipe:
    """The CUDA kernels, for the GPUs in TORCH_CUDA_ARCH_LIST, or else for those that are here.

    A LookupError says why there can be none.
    """
    if torch.version.cuda is None:
        raise LookupError("this torch is not built for NVIDIA GPUs")
    present = {torch.cuda.get_device_capability(n) for n in range(torch.cuda.device_count())}
    if present and min(present) < _OLDEST_GPU:
        found = "{}.{}".format(*min(present))
        raise LookupError(f"the CUDA kernels need compute capability 7.5, and a GPU has {found}")
    named = os.environ.get("TORCH_CUDA_ARCH_LIST", "").replace(";", " ").split()
    architectures = named or [f"{major}.{minor}" for major, minor in sorted(present)]
    if not architectures:
        raise LookupError("there is no GPU, and TORCH_CUDA_ARCH_LIST names none")
    folder = SOURCE_ROOT / "cuda"
    sources = [SOURCE_ROOT / "bindings.cpp", folder / "device.cpp", *sorted(folder.glob("*.cu"))]
    cflags = ("-std=c++20", "-O1", "-g0", "-fvisibility=hidden", "-DTSBIAS_CUDA")
    nvcc_flags = ("-std=c++20", "-O3", "-Xcompiler=-fvisibility=hidden", "-Xptxas=-v")
    return Recipe("cuda", tuple(map(str, sources)), cflags, nvcc_flags, tuple(architectures))


def include_dirs() -> list[str]:
    """Our headers, and pybind11's where torch does not ship the ones it was built with."""
    if (Path(torch.__file__).parent / "include" / "pybind11").is_dir():
        return [str(SOURCE_ROOT)]
    import pybind11

    return [str(SOURCE_ROOT), pybind11.get_include()]
