"""What a user meets when CUDA kernels cannot be built, or fail their check."""

import json
import logging

import pytest
import torch

from tsbias import ops
from tsbias.errors import RunError
from tsbias.ops import health
from tsbias.ops.native import loader, serves
from tsbias.ops.native.build import find_binary
from tsbias.ops.native.recipe import cpu_recipe, cuda_recipe
from tsbias.ops.native.toolkit import cuda_home
from tsbias.ops.native.trust import record_path, verdicts


@pytest.fixture
def gpus(monkeypatch, tmp_path):
    """Has torch report GPUs of these capabilities, on a machine that has built nothing."""
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(tmp_path))
    monkeypatch.delenv("TORCH_CUDA_ARCH_LIST", raising=False)
    monkeypatch.setattr(loader, "_binaries", {})
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)

    def report(*capabilities):
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
        monkeypatch.setattr(torch.cuda, "get_device_capability", capabilities.__getitem__)

    return report


def test_without_nvcc_the_fallbacks_run_after_one_notice(gpus, monkeypatch, tmp_path, caplog):
    gpus((9, 0))
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    with ops.use_backend("auto"), caplog.at_level(logging.WARNING, "tsbias"):
        assert [ops.backend("cuda"), ops.backend("cuda:0")] == ["torch", "torch"]
    (notice,) = caplog.messages
    assert "no CUDA compiler" in notice and "Install the CUDA 13 toolkit" in notice
    with ops.use_backend("native"), pytest.raises(RunError, match="no CUDA compiler"):
        ops.backend("cuda")


def test_an_old_gpu_is_named(gpus):
    gpus((6, 1))
    assert "need compute capability 7.5, and a GPU has 6.1" in loader.binary_for("cuda").problem


def test_each_kind_of_gpu_has_its_own_binary(gpus):
    gpus((9, 0), (7, 5), (9, 0))
    mixed = cuda_recipe()
    gpus((7, 5))
    assert mixed.architectures == ("7.5", "9.0")
    assert mixed.name != cuda_recipe().name


def test_nvcc_is_found_behind_a_wrapper_and_must_suit_torch(gpus, monkeypatch, tmp_path):
    wrapper = tmp_path / "bin" / "nvcc"
    wrapper.parent.mkdir()
    plan = "#$ _HERE_=/toolkit/bin\n#$ gcc -D__CUDACC_VER_MAJOR__=13 -E"
    wrapper.write_text(f"#!/bin/sh\necho '{plan}' >&2\n")
    wrapper.chmod(0o755)
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    assert str(cuda_home()) == "/toolkit"
    monkeypatch.setattr(torch.version, "cuda", "12.8")
    with pytest.raises(LookupError, match="is of CUDA 13, and torch of CUDA 12"):
        cuda_home()


def test_an_op_that_failed_is_reported_and_falls_back(monkeypatch, tmp_path):
    path = find_binary(cpu_recipe())
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(tmp_path))
    record = record_path(path, "card")
    record.parent.mkdir(parents=True)
    failed = {"kernels": ["dft", "mix_modes"], "failure": "crashed"}
    record.write_text(json.dumps({"fourier_block": failed}))
    binary = loader.checked_binary(path, "cpu", "card", lambda: None)
    assert "fourier_block crashed" in binary.problem and str(record) in binary.problem
    with loader.use_binary("cpu", binary), ops.use_backend("auto"):
        assert not serves("dft", torch.ones(1)) and serves("wavebound", torch.ones(1))
        rows = {row.op: row for row in health.check_ops() if row.device == "cpu"}
        with ops.use_backend("native"), pytest.raises(RunError, match="fourier_block crashed"):
            ops.backend("cpu")
    assert rows["fourier_block"].backend == "torch"
    assert rows["fourier_block"].reason == "withdrawn: fourier_block crashed"
    assert rows["wavebound_loss"].backend == "native-cpu"


def test_a_check_that_cannot_start_trusts_nothing_and_is_not_remembered(tmp_path):
    record = tmp_path / "record.json"
    with pytest.raises(RunError, match="could not be checked"):
        verdicts(find_binary(cpu_recipe()), "cuda:99", record, lambda: None)
    assert not record.exists()
