"""The first-use build, on a module that compiles in a moment."""

import dataclasses
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from tests.native.helpers import ROOT, python, succeeded
from tsbias import RunError
from tsbias.ops.health import check_ops
from tsbias.ops.native.build import cache_folder, find_binary, import_binary
from tsbias.ops.native.loader import binary_for
from tsbias.ops.native.recipe import Recipe, cpu_recipe

SOURCE = """
#include <Python.h>
#define PASTE(a, b) a##b
#define INIT(name) PASTE(PyInit_, name)
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "tiny", "it works"};
PyMODINIT_FUNC INIT(TORCH_EXTENSION_NAME)() { return PyModule_Create(&definition); }
"""


@pytest.fixture
def recipe(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(tmp_path / "a cache"))
    (tmp_path / "tiny.cpp").write_text(SOURCE)
    return Recipe("cpu", (str(tmp_path / "tiny.cpp"),), ())


def watched_compiler(folder, monkeypatch):
    """A compiler that logs each compilation, and holds it while `folder/hold` exists."""
    script = folder / "g++"
    script.write_text(
        f'#!/bin/sh\ncase " $* " in *" -c "*) echo >> {folder}/calls\n'
        f'while [ -e {folder}/hold ]; do sleep 0.1; done;; esac\nexec c++ "$@"\n'
    )
    script.chmod(0o755)
    monkeypatch.setenv("CXX", str(script))
    return folder / "calls"


def test_two_builds_at_once_compile_once_and_both_show_progress(recipe, tmp_path, monkeypatch):
    calls, seen = watched_compiler(tmp_path, monkeypatch), ([], [])
    with ThreadPoolExecutor() as pool:
        paths = set(pool.map(lambda log: find_binary(recipe, lambda *n: log.append(n)), seen))
    assert import_binary(*paths).__doc__ == "it works"
    assert calls.read_text() == "\n"
    assert [(log[0], log[-1]) for log in seen] == [((0, 1), (1, 1))] * 2


def test_a_killed_build_does_not_hold_up_the_next(recipe, tmp_path, monkeypatch):
    calls, hold = watched_compiler(tmp_path, monkeypatch), tmp_path / "hold"
    hold.touch()
    code = f"from tsbias.ops.native.build import *; find_binary({recipe!r})"
    with subprocess.Popen([sys.executable, "-c", code], cwd=ROOT) as first:
        while not calls.exists():
            assert first.poll() is None
            time.sleep(0.05)
        first.kill()
    try:
        monkeypatch.delenv("CXX")
        assert import_binary(find_binary(recipe)).__doc__ == "it works"
    finally:
        hold.unlink()
    assert not [path for path in cache_folder().iterdir() if path.is_dir()]


def test_a_failed_build_points_to_the_compilers_output(recipe, tmp_path):
    (tmp_path / "tiny.cpp").write_text("#error a planted fault\n")
    with pytest.raises(RunError, match="the build failed") as failure:
        find_binary(recipe)
    (log,) = cache_folder().glob("*.log")
    assert str(log) in str(failure.value)
    assert "a planted fault" in log.read_text()


def test_a_damaged_binary_is_named(recipe):
    cache_folder().mkdir(parents=True)
    (cache_folder() / f"{recipe.name}.so").write_text("not a library")
    with pytest.raises(RunError, match=r"Delete .* to have it built again"):
        import_binary(find_binary(recipe))


def test_the_key_follows_sources_flags_torch_and_processor(recipe, tmp_path, monkeypatch):
    names = [recipe.name, dataclasses.replace(recipe, cflags=("-O1",)).name]
    (tmp_path / "tiny.cpp").write_text(SOURCE + "\n")
    names.append(recipe.name)
    monkeypatch.setattr(torch, "__version__", "9.9")
    names.append(recipe.name)
    for tier in ("DEFAULT", "AVX2", "AVX512"):
        monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda tier=tier: tier)
        names.append(cpu_recipe().name)
    assert len(set(names)) == len(names)


def test_doctor_finds_each_kernel_sound():
    report = json.loads(succeeded(python("-m", "tsbias", "doctor", "--json")).stdout)
    on_cpu = [op for op in report["ops"] if op["device"] == "cpu"]
    assert len(on_cpu) >= 6
    assert all(op["backend"] == "native-cpu" and op["sound"] for op in on_cpu)


def test_doctor_names_a_kernel_that_raises_and_checks_the_others(monkeypatch):
    def refuse(*_):
        raise RuntimeError("not on this processor\nframe #0")

    monkeypatch.setattr(binary_for("cpu").module, "matrix_product", refuse)
    checks = {check.op: check for check in check_ops() if check.device == "cpu"}
    assert checks["linear"].reason == "WRONG: it raised not on this processor"
    assert not checks["linear"].sound
    assert checks["wavebound_loss"].sound


@pytest.mark.skipif(
    any((ROOT / "tsbias/ops/native").glob("*.so")), reason="the kernels were built at install"
)
class TestWithNoCompiler:
    def train(self, folder, **environment):
        flags = "--d-model 8 --d-ff 8 --seq-len 12 --pred-len 12 --max-steps 3 --device cpu --json"
        arguments = ["-m", "tsbias", "train", "epf", *flags.split(), "--out", folder / "run"]
        cache = os.fspath(folder / "cache")
        return python(*arguments, CXX="no-such-c++", TORCH_EXTENSIONS_DIR=cache, **environment)

    def test_training_runs_after_one_notice(self, tmp_path):
        result = succeeded(self.train(tmp_path))
        assert json.loads(result.stdout)["backend"] == "torch"
        assert result.stderr.count("no C++ compiler") == 1

    def test_insisting_on_the_kernels_is_an_error(self, tmp_path):
        result = self.train(tmp_path, TSBIAS_BACKEND="native")
        assert result.returncode == 1
        assert "no C++ compiler" in result.stderr
        assert "Traceback" not in result.stderr
