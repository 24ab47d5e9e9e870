"""Builds the CUDA kernels' own source for the host, with the stand-in in emulator/."""

import os
import shutil
import subprocess
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch

from tsbias.ops.native.recipe import SOURCE_ROOT, include_dirs

EMULATOR = Path(__file__).with_name("emulator")
_NAME = "_emulated"
# A misaligned wide load faults on a GPU, and an index can leave an array but not its struct.
_SANITIZERS = "-fsanitize=address,alignment,bounds-strict,signed-integer-overflow,shift"
_COMPILE = ["g++", "-std=c++20", "-fPIC", "-fvisibility=hidden", f"-I{EMULATOR}", "-c"]
_KERNEL = ["-O1", "-g1", "-fno-strict-aliasing", _SANITIZERS, "-fno-sanitize-recover=all"]


def sanitizer_environment():
    """Python is not built with AddressSanitizer, so its runtime is loaded first."""
    libraries = (
        subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    )
    options = "detect_leaks=0:detect_stack_use_after_return=0:malloc_context_size=0"
    return {"LD_PRELOAD": " ".join(libraries), "ASAN_OPTIONS": options}


def build(folder):
    """Compile everything into `folder`, and return the binary."""
    torch_folder = Path(torch.__file__).parent
    headers = [*include_dirs(), torch_folder / "include", sysconfig.get_path("include")]
    binding = [
        *(f"-I{path}" for path in headers),
        f"-I{torch_folder}/include/torch/csrc/api/include",
        f"-DTORCH_EXTENSION_NAME={_NAME}",
        "-DTSBIAS_CUDA",
        "-Wno-subobject-linkage",
        # As one file with device.cpp, so that torch's headers are read once.
        *("-include", SOURCE_ROOT / "bindings.cpp"),
    ]
    jobs = [
        (EMULATOR / "device.cpp", binding),
        (EMULATOR / "runtime.cpp", ["-O2"]),
        *((path, [*_KERNEL, f"-I{SOURCE_ROOT}"]) for path in (SOURCE_ROOT / "cuda").glob("*.cu")),
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda job: _compile(*job, folder), jobs))
    return _link(folder)


def build_with_faults(sound, folder, faults):
    """The binary `sound` again, but for each fault's kernel file, which is built with the fault."""
    for path in sound.parent.glob("*.o"):
        shutil.copy(path, folder)
    for fault in faults:
        sources = shutil.copytree(SOURCE_ROOT / "cuda", folder / fault.kernel)
        text = (sources / fault.file).read_text()
        assert text.count(fault.right) == 1, f"{fault.file} no longer has {fault.right!r}"
        (sources / fault.file).write_text(text.replace(fault.right, fault.wrong))
        # Without weak symbols, the linker cannot swap in the sound copy of an inline function.
        flags = [*_KERNEL, f"-I{SOURCE_ROOT}", "-fno-weak", "-w"]
        _compile(sources / fault.kernel, flags, folder)
    return _link(folder)


def _compile(source, flags, folder):
    command = [*_COMPILE, *flags, "-x", "c++", source, "-o", folder / f"{source.stem}.o"]
    subprocess.run(command, check=True)


def _link(folder):
    binary = folder / f"{_NAME}.so"
    libraries = [f"-L{Path(torch.__file__).parent}/lib", "-lc10", "-ltorch_cpu", "-ltorch_python"]
    command = ["g++", "-shared", _SANITIZERS, *folder.glob("*.o"), *libraries, "-o", binary]
    subprocess.run(command, check=True)
    return binary
