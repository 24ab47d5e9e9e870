import json
import logging
import shutil
import subprocess
import sys

import numpy as np
import pytest

from tests.training.helpers import LINEAR, cli, cli_json, flags, table
from tsbias.runs import RunReader, read_status


def test_train_resume_and_evaluate_print_one_result(csv, tmp_path):
    trained = cli_json("train", csv, *flags(), "--out", tmp_path)
    assert (trained["run"], trained["status"], trained["steps"]) == (str(tmp_path), "finished", 12)
    assert trained["backend"] in ("native-cpu", "torch")
    assert {"ridge", "repeat"} <= trained["references"].keys()
    assert cli_json("resume", tmp_path) == trained
    evaluated = cli_json("evaluate", tmp_path, "--save", tmp_path / "out", "--device", "cpu")
    assert evaluated.pop("diagnosis")["verdict"]
    assert evaluated == trained
    pred, true = (np.load(tmp_path / "out" / f"{name}.npy") for name in ("pred", "true"))
    assert pred.shape == (trained["test"]["windows"], 12, 3)
    assert np.mean((pred - true) ** 2) == pytest.approx(trained["test"]["mse"], rel=1e-5)


def test_results_go_to_stdout_and_progress_to_stderr_with_names_as_text(tmp_path):
    path = tmp_path / "[bold].csv"
    table(columns=["[/red]", "b"]).to_csv(path, index=False)
    result = cli("train", path, *flags(), "--out", tmp_path / "run")
    assert "Epoch 2/2" in result.stderr and "[bold].csv" in result.stderr
    assert "Epoch" not in result.stdout and "[/red]" in result.stdout
    assert "ridge has a lower MSE than the model" in result.stdout
    assert "[/red]" in cli("evaluate", tmp_path / "run").stdout


def test_a_folder_that_holds_a_run_is_not_overwritten(csv, trained, tmp_path):
    copy = shutil.copytree(trained.path, tmp_path / "copy")
    before = {path: path.read_bytes() for path in copy.rglob("*.*")}
    result = cli("train", csv, *flags(), "--out", copy)
    assert result.exit_code == 2 and "already holds a run" in result.stderr
    assert before == {path: path.read_bytes() for path in copy.rglob("*.*")}


@pytest.mark.parametrize(
    ("words", "cause"),
    [(["nowhere.csv"], "nowhere.csv"), (["epf", "--device", "cuda:99"], "cuda:99")],
)
def test_bad_input_exits_with_2_and_can_be_read_in_the_folder(tmp_path, words, cause):
    result = cli("train", *words, "--out", tmp_path)
    assert (result.exit_code, result.stdout) == (2, "") and cause in result.stderr
    status = read_status(tmp_path)
    assert status.state == "failed" and cause in status.message


def test_a_build_and_the_notice_of_a_fallback_reach_the_folder(tmp_path, monkeypatch):
    def failing_build(device, progress):
        progress(1, 4)
        status = read_status(tmp_path)
        assert (status.state, status.done) == ("building", (1, 4))
        logging.getLogger("tsbias").warning("no compiler")
        return "torch"

    monkeypatch.setattr("tsbias.ops.backend", failing_build)
    result = cli("train", "epf", "--model", "repeat", "--out", tmp_path)
    assert result.stderr.count("no compiler") == 1
    assert RunReader.whole(tmp_path).notices[0].message == "no compiler"


def test_a_diverged_run_exits_with_1_and_still_prints_strict_json(tmp_path):
    table().assign(a=lambda frame: frame["a"].where(frame.index != 150, 1e30)).to_csv(
        tmp_path / "spike.csv", index=False
    )
    words = flags(LINEAR)
    result = cli("train", tmp_path / "spike.csv", *words, "--out", tmp_path / "run", "--json")
    record = json.loads(result.stdout, parse_constant=pytest.fail)
    assert (result.exit_code, record["status"], record["test"]) == (1, "failed", None)


@pytest.mark.parametrize("command", ["resume", "evaluate", "predict"])
def test_a_folder_without_a_run_is_named(tmp_path, command):
    result = cli(command, tmp_path)
    assert result.exit_code == 2 and "holds no run" in result.stderr


def test_a_run_opens_its_folder_before_torch_and_never_loads_the_compiler(csv, tmp_path):
    code = (
        "import sys, tsbias.cli, tsbias.training; assert 'torch' not in sys.modules;"
        "tsbias.cli.main(standalone_mode=False); assert 'torch._dynamo' not in sys.modules"
    )
    words = ["train", csv, *flags(regularizer="wavebound"), "--out", tmp_path]
    result = subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert read_status(tmp_path).state == "finished"
