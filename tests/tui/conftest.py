import time

import pytest

from tsbias.runs.jobs import LOCK, is_busy
from tsbias.tui import jobs


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty current folder. Runs started in it build no kernels, and end with the test."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TSBIAS_BACKEND", "torch")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.delenv("NO_COLOR", raising=False)
    yield tmp_path.resolve()
    launched = sorted((lock.parent for lock in tmp_path.rglob(LOCK)), reverse=True)
    for folder in launched:
        jobs.stop(folder)
    deadline = time.monotonic() + 60
    while any(map(is_busy, launched)):
        assert time.monotonic() < deadline, "a run did not stop"
        time.sleep(0.05)
