import pytest

from tests.training.helpers import fit, table


@pytest.fixture(autouse=True)
def untuned_allocator(monkeypatch):
    """Commands that run inside pytest leave its process as it is."""
    monkeypatch.setattr("tsbias.training.allocator.keep_freed_memory", lambda: None)


@pytest.fixture(scope="session")
def csv(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "table.csv"
    table().to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def trained(csv, tmp_path_factory):
    """A finished FEDformer run on `csv`. Tests that change it work on a copy."""
    return fit(csv, tmp_path_factory.mktemp("trained") / "run")
