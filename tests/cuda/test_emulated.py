"""Runs test_kernels.py on the host under AddressSanitizer, and shows that faults fail it."""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.cuda import emulated
from tsbias.ops.native.trust import verdicts

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="the emulator needs Linux and GCC"),
]


class Fault(NamedTuple):
    kernel: str  # the source file that is built with it
    file: str
    right: str
    wrong: str
    test: str
    symptom: str


FAULTS = {
    "removed barrier": Fault(
        "mix_modes.cu", "product.cuh", "__syncthreads();  // the panels have been read", "",
        "random_shapes and fourier_block", "AssertionError",
    ),
    "index off by one": Fault(
        "wavebound.cu", "matrix.cuh", "column + 4 <= columns", "column + 3 <= columns",
        "random_shapes and wavebound", "AddressSanitizer",
    ),
}  # fmt: skip


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return emulated.build(tmp_path_factory.mktemp("sound"))


@pytest.fixture(scope="module")
def faulty(sound, tmp_path_factory):
    return emulated.build_with_faults(sound, tmp_path_factory.mktemp("faulty"), FAULTS.values())


def run_kernel_tests(binary, *options):
    # AddressSanitizer writes to the descriptor, so only Python's own output is captured.
    command = [sys.executable, "-m", "pytest", "-qx", "--capture=sys", "-p", "no:cacheprovider"]
    environment = {"TSBIAS_EMULATED_BINARY": str(binary), **emulated.sanitizer_environment()}
    return subprocess.run(
        [*command, Path(__file__).with_name("test_kernels.py"), *options],
        env=os.environ | environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
    )  # fmt: skip


def test_the_kernels_pass(sound):
    result = run_kernel_tests(sound)
    assert result.returncode == 0, result.stdout
    assert "skipped" not in result.stdout


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_a_fault_is_caught(faulty, fault):
    result = run_kernel_tests(faulty, "-k", fault.test)
    assert result.returncode != 0
    assert fault.symptom in result.stdout, result.stdout


def test_the_check_on_first_use_fails_just_the_faulty_ops(faulty, tmp_path, monkeypatch):
    for name, value in emulated.sanitizer_environment().items():
        monkeypatch.setenv(name, value)
    outcome = verdicts(faulty, "cpu", tmp_path / "record.json", lambda: None)
    failures = {op: verdict["failure"] for op, verdict in outcome.items() if verdict["failure"]}
    assert failures.keys() == {"fourier_block", "wavebound_loss"}
    assert failures["fourier_block"].startswith("differs from the fallback")
    assert failures["wavebound_loss"].startswith("crashed")
    assert len(outcome) == 9  # also those after the crash
