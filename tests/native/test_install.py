"""The package as a stranger gets it: an sdist, built ahead of time, away from the checkout."""

import json
import shutil

import pytest

from tests.native.helpers import ROOT, python, succeeded

pytestmark = pytest.mark.slow


def backends(site, **environment):
    result = python("-m", "tsbias", "doctor", "--json", cwd=site, **environment)
    return {op["backend"] for op in json.loads(succeeded(result).stdout)["ops"][:6]}


def test_an_installed_sdist_runs_native_kernels(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    litter = shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__", "*.so")
    shutil.copytree(ROOT, source, ignore=litter)
    make_sdist = "import setuptools.build_meta as backend; backend.build_sdist('..')"
    succeeded(python("-c", make_sdist, cwd=source))
    (sdist,) = tmp_path.glob("*.tar.gz")
    offline = ["--no-build-isolation", "--no-deps", "--no-index", "--no-cache-dir"]
    succeeded(python("-m", "pip", "install", *offline, "--target", site, sdist, cwd=tmp_path))

    top_level = {path.name for path in site.iterdir() if path.suffix != ".dist-info"}
    assert top_level == {"bin", "tsbias"}
    for folder, home in (("tsbias", "tsbias"), ("tui", "tsbias/tui"), ("csrc", "tsbias/csrc")):
        for path in filter(lambda path: path.is_file(), (source / folder).rglob("*")):
            shipped = site / home / path.relative_to(source / folder)
            assert "__pycache__" in path.parts or shipped.read_bytes() == path.read_bytes()

    bare = {"CXX": "no-such-c++", "TORCH_EXTENSIONS_DIR": str(tmp_path / "cache")}
    assert backends(site, **bare) == {"native-cpu"}
    # As after an isolated build: no binary came with the package, so first use supplies one.
    for binary in site.glob("tsbias/ops/native/*.so"):
        binary.unlink()
    assert backends(site, **bare) == {"torch"}
    assert backends(site) == {"native-cpu"}
