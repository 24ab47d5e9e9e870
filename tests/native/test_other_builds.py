"""The op tests again, on each lower CPU tier and under AddressSanitizer."""

import dataclasses
import sys

import pytest
import torch

from tests.cuda.emulated import sanitizer_environment
from tests.native.helpers import python, succeeded
from tsbias.ops.native.build import find_binary
from tsbias.ops.native.recipe import cpu_recipe

pytestmark = pytest.mark.slow

TIERS = ["DEFAULT", "AVX2", "AVX512"]
OP_TESTS = [
    *("-m", "pytest", "-q", "-p", "no:cacheprovider", "tests/ops", "tests/models/test_golden.py"),
    *("--ignore", "tests/ops/test_torch_features.py"),
]


@pytest.mark.parametrize("tier", TIERS[:-1])
def test_a_lower_tier(tier):
    if torch.backends.cpu.get_cpu_capability() not in TIERS[TIERS.index(tier) + 1 :]:
        pytest.skip(f"{tier} is not below this machine's own tier")
    chosen = {"ATEN_CPU_CAPABILITY": tier.lower(), "TSBIAS_BACKEND": "native"}
    # torch's libraries ask the processor themselves, and refuse some calls on an older one.
    chosen |= {"ONEDNN_MAX_CPU_ISA": "AVX2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}
    assert f"{tier}," in succeeded(python("-m", "tsbias", "doctor", **chosen)).stdout
    succeeded(python(*OP_TESTS, "--deselect", "tests/ops/test_errors.py", **chosen))


@pytest.mark.skipif(sys.platform != "linux", reason="it preloads GCC's runtime")
def test_address_sanitizer_finds_nothing_but_a_planted_overrun(monkeypatch):
    recipe, environment = cpu_recipe(), sanitizer_environment()
    flags = {"cflags": (*recipe.cflags, "-O1", "-fsanitize=address")}
    with monkeypatch.context() as patch:  # a build ends by loading its binary
        for name, value in environment.items():
            patch.setenv(name, value)
        binary = find_binary(dataclasses.replace(recipe, **flags))
    # The sanitised build has no pool, which would hide an overrun.
    plugin = ("-p", "tests.native.sanitised", "-k", "not freed_memory_is_used_again")
    succeeded(python(*OP_TESTS, *plugin, TSBIAS_SANITISED_BINARY=str(binary), **environment))

    overrun = (
        "import torch; from tsbias.ops.native.build import *\n"
        f"import_binary(Path({str(binary)!r})).apply_dropout(torch.ones(9, 64), 0, None, "
        "torch.ones(8, 64))"
    )
    assert "heap-buffer-overflow" in python("-c", overrun, **environment).stderr
