import numpy as np
import pytest

import tsbias
from tests.manual.examples import PAGES, blocks, run
from tsbias.runs import find_runs, read_status

IN_TURN = ("ops.md", "models.md", "python.md", "run-folder.md")


def test_no_page_is_left_out():
    tested = {*IN_TURN, "diagnosis.md", "integrations.md"}
    assert {page.name for page in PAGES if blocks(page, "python")} == tested


@pytest.mark.slow
def test_the_examples_run():
    names = {}
    for code in (code for page in IN_TURN for code in blocks(page, "python")):
        names = run(code, **names)
    assert [read_status(folder).state for folder in find_runs()] == ["finished"] * 3
    assert len(names["forecast"]) == 24


def test_a_calibration_mends_a_forecast_of_half_the_size(capsys):
    true = np.sin(np.pi / 6 * (np.arange(400)[:, None] + np.arange(48)))
    forecasts = dict.fromkeys(["pred", "val_pred", "test_pred"], true / 2)
    code = "".join(blocks("diagnosis.md", "python"))
    names = run(code, tsbias=tsbias, true=true, val_true=true, **forecasts)
    assert "over-smoothed" in capsys.readouterr().out
    np.testing.assert_allclose(names["better"], true, atol=1e-6)
