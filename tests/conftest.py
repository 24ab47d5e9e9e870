import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_dir():
    """The folder of benchmark files; a test that needs it is skipped where there is none."""
    folder = os.environ.get("TSBIAS_DATA")
    if not folder or not (Path(folder) / "ETTh1.csv").exists():
        pytest.skip("TSBIAS_DATA does not hold the benchmark files")
    return Path(folder).resolve()


@pytest.fixture(params=["native", "torch"])
def backend(request):
    """Runs a test on the kernels, and again on the fallbacks."""
    from tsbias.ops import use_backend

    with use_backend(request.param):
        yield request.param
