"""The real CUDA build, which needs nvcc and a CUDA build of torch but no GPU."""

import re

import pytest
import torch

from tsbias.ops.native.build import find_binary, import_binary
from tsbias.ops.native.recipe import SOURCE_ROOT, cuda_recipe

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(torch.version.cuda is None, reason="torch is not built for CUDA"),
]


@pytest.fixture(scope="module")
def binary(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TORCH_CUDA_ARCH_LIST", "7.5;9.0")
        patch.setenv("TORCH_EXTENSIONS_DIR", str(tmp_path_factory.mktemp("cache")))
        return find_binary(cuda_recipe())


def test_it_loads_with_every_kernel(binary):
    module = import_binary(binary)
    declared = re.findall(r"^void (\w+)\(", (SOURCE_ROOT / "kernels.h").read_text(), re.MULTILINE)
    assert declared and all(callable(getattr(module, name)) for name in declared)
    assert "probsparse" in module.ops


def test_no_kernel_spills_registers(binary):
    report = binary.with_suffix(".log").read_text()
    pattern = r"entry function '(\w+)' for '(\w+)'.*?(\d+) bytes spill stores"
    entries = re.findall(pattern, report, re.DOTALL)
    kernels = sum(path.read_text().count("__global__") for path in SOURCE_ROOT.glob("cuda/*.cu"))
    assert sorted(target for _, target, _ in entries) == ["sm_75"] * kernels + ["sm_90"] * kernels
    assert [entry for entry in entries if entry[2] != "0"] == []
    assert "warning" not in report
