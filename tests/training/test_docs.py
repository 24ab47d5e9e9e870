import re
from pathlib import Path

import pytest

from tsbias.runs import find_runs, read_status

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.slow
def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for page in ("ops.md", "models.md", "python.md", "run-folder.md"):
        for code in re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL):
            exec(code, names)
    assert [read_status(run).state for run in find_runs()] == ["finished"] * 3
    assert len(names["forecast"]) == 24
