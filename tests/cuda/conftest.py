import ctypes
import os
from pathlib import Path

import pytest
import torch

from tsbias.ops import use_backend
from tsbias.ops.native.build import find_binary, import_binary
from tsbias.ops.native.loader import Binary, use_binary
from tsbias.ops.native.recipe import cuda_recipe

EMULATED = os.environ.get("TSBIAS_EMULATED_BINARY")  # test_emulated.py sets it for its children


@pytest.fixture(scope="session")
def cuda_kernels():
    """All the kernels, also any that the check on first use would withdraw."""
    if not EMULATED and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    return Binary(import_binary(Path(EMULATED) if EMULATED else find_binary(cuda_recipe())))


@pytest.fixture
def gpu(cuda_kernels):
    with use_binary("cuda", cuda_kernels), use_backend("native"):
        yield "cuda"


@pytest.fixture(params=["forwards", "backwards"] if EMULATED else ["gpu"])
def device(request, cuda_kernels):
    """Where the CUDA kernels run: on a GPU, or on the host, with the threads in each order."""
    if request.param == "gpu":
        yield request.getfixturevalue("gpu")
        return
    ctypes.CDLL(EMULATED).run_backwards(request.param == "backwards")
    with use_binary("cpu", cuda_kernels), use_backend("native"):
        yield "cpu"
