import json

import numpy as np
import pytest
from click.testing import CliRunner

from tests.data.helpers import saved, table
from tsbias.cli import main


def inspect(*words):
    return CliRunner().invoke(main, ["inspect", *map(str, words)])


def test_json(tmp_path):
    frame = table(2000)
    frame["load"] = 100 + 10 * np.sin(2 * np.pi * frame.index / 24)
    frame.loc[7, "load"] = np.nan
    facts = json.loads(inspect(saved(tmp_path, frame), "--json", "--target", "load").stdout)
    assert (facts["rows"], facts["columns"], facts["time_column"]) == (
        2000,
        ["load", "temp"],
        "when",
    )
    assert (facts["start"], facts["end"]) == ("2024-01-10T00:00:00", "2024-04-02T07:00:00")
    assert facts["mean"] == pytest.approx(frame[["load", "temp"]].mean().to_dict())
    assert facts["missing"] == {"load": 1, "temp": 0}
    assert len(facts["notes"]) == 1
    assert facts["periods"][0]["label"] == "24 h"
    assert facts["lengths"] == {"seq_len": 96, "pred_len": 96, "windows": [1209, 105, 305]}


@pytest.mark.parametrize("rows", [1, 2, 3, 5, 12, 100])
def test_any_number_of_rows(tmp_path, rows):
    result = inspect(saved(tmp_path, table(rows)[["load"]]))
    assert result.exit_code == 0
    assert ("would suit" in result.stdout) == (rows >= 5)


def test_names_stay_text(tmp_path):
    frame = table().rename(columns={"load": "[/red] :x:", "temp": "a\x1b[2Jb"})
    result = CliRunner().invoke(main, ["inspect", str(saved(tmp_path, frame))], color=True)
    assert "[/red] :x:" in result.stdout
    assert "\x1b[2J" not in result.stdout


def test_bad_input_is_a_message_and_exit_2():
    result = inspect("epf", "--missing", "-9999")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "--missing has no effect" in result.stderr


@pytest.mark.parametrize(("months", "horizon"), [(48, 2), (60, 3)])
def test_the_input_suggested_for_a_few_years_of_months_holds_a_year(tmp_path, months, horizon):
    frame = table(months, "MS")[["when"]].assign(load=np.sin(2 * np.pi * np.arange(months) / 12))
    lengths = json.loads(inspect(saved(tmp_path, frame), "--json").stdout)["lengths"]
    assert (lengths["seq_len"], lengths["pred_len"]) == (12, horizon)


def test_small_variation_on_a_large_level_is_shown(tmp_path):
    frame = table(100).assign(load=1e9 + np.arange(100) / 4, temp=0.1)
    assert "1000000024.75" in inspect(saved(tmp_path, frame)).stdout
