import os
from pathlib import Path

import pytest

# Tests run side by side and start trainers; threads that outnumber the cores wait on each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes():
    """Build the kernels first, so that no test waits for them against a time limit."""
    from tsbias.ops import backend

    backend()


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
