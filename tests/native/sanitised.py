"""A pytest plugin: the CPU kernels are those in TSBIAS_SANITISED_BINARY."""

import os
from pathlib import Path

import pytest

from tsbias.ops.native.build import import_binary
from tsbias.ops.native.loader import Binary, use_binary


@pytest.fixture(autouse=True, scope="session")
def sanitised_kernels():
    with use_binary("cpu", Binary(import_binary(Path(os.environ["TSBIAS_SANITISED_BINARY"])))):
        yield
