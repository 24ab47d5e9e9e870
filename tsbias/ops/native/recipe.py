"""The one description of a binary's sources and flags, for setup.py and for first use alike.

setup.py runs this file by its path, so it imports nothing from the package.
"""

import hashlib
import platform
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

import torch

_PACKAGE = Path(__file__).resolve().parents[2]
# A wheel holds the sources inside the package; a checkout has them beside it.
SOURCE_ROOT = _PACKAGE / "csrc" if (_PACKAGE / "csrc").is_dir() else _PACKAGE.parent / "csrc"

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
    ldflags: tuple[str, ...]

    @property
    def name(self) -> str:
        """The module's name. It holds a key of all that the binary depends on."""
        machine = (sysconfig.get_config_var("EXT_SUFFIX"), platform.machine(), platform.libc_ver())
        flags = (self.cflags, self.ldflags)
        key = hashlib.sha256(
            repr((torch.__version__, torch.version.git_version, machine, flags)).encode()
        )
        for path in (*self.sources, *sorted(SOURCE_ROOT.rglob("*.h"))):
            key.update(Path(path).read_bytes())
        return f"_{self.kind}_{key.hexdigest()[:16]}"


def cpu_recipe() -> Recipe:
    """The CPU kernels, for the vector instructions that torch itself uses on this machine."""
    tier = torch.backends.cpu.get_cpu_capability()
    tier = tier if tier in _TIER_FLAGS else "DEFAULT"
    cflags = ["-std=c++20", "-O3", "-g0", "-fvisibility=hidden", "-Wno-psabi"]
    cflags += ["-ffp-contract=fast", "-fno-math-errno"]
    cflags += [f"-DCPU_CAPABILITY={tier}", f"-DCPU_CAPABILITY_{tier}", *_TIER_FLAGS.get(tier, ())]
    ldflags = []
    # Without OpenMP, at::parallel_for compiles to a serial loop.
    if torch.backends.openmp.is_available():
        if sys.platform == "darwin":
            cflags += ["-Xpreprocessor", "-fopenmp"]
            ldflags += ["-undefined", "dynamic_lookup"]
        else:
            cflags += ["-fopenmp"]
            ldflags += ["-fopenmp"]
    sources = [SOURCE_ROOT / "bindings.cpp", *sorted((SOURCE_ROOT / "cpu").glob("*.cpp"))]
    return Recipe("cpu", tuple(map(str, sources)), tuple(cflags), tuple(ldflags))


def include_dirs() -> list[str]:
    """Our headers, and pybind11's where torch does not ship the ones it was built with."""
    if (Path(torch.__file__).parent / "include" / "pybind11").is_dir():
        return [str(SOURCE_ROOT)]
    import pybind11

    return [str(SOURCE_ROOT), pybind11.get_include()]
