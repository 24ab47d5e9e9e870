import shutil
import signal
import time
from pathlib import Path

import pytest

from tests.study.helpers import (
    EPOCHS,
    TINY,
    TWINS,
    has_checkpoint,
    plan,
    put_brake_on,
    result,
    start,
    wait_for,
)
from tsbias.runs import RunReader, read_info, read_status, steer
from tsbias.runs.jobs import is_busy
from tsbias.study.execution import standing
from tsbias.study.groups import choose, group_cells
from tsbias.study.local import Layout, LocalPool


def test_a_model_that_takes_no_steps_can_be_chosen(tmp_path):
    text = 'choose = ["model"]\ngrid.model = ["dlinear", "ridge", "repeat"]'
    spec, cells = plan(tmp_path, f"{text}\n{TINY}max_steps = 1")
    assert result(start(tmp_path))[0] == 0
    assert [group.place for group in choose(spec, group_cells(spec, cells))] == [{"model": "ridge"}]


def test_a_failure_stops_no_other_cell_and_a_rerun_skips_the_finished(tmp_path):
    _, (bad, good) = plan(tmp_path, f"grid.seq_len = [900, 24]\n{TINY}epochs = 1")
    code, runs, messages = result(start(tmp_path, "--jobs=1", "--threads=1"))
    assert (code, [run["status"] for run in runs]) == (1, ["failed", "finished"])
    assert runs[1]["steps"] == 12 and runs[1]["test"]["windows"] == 120 - 12 + 1
    assert f"{bad.name}: failed" in messages and "rows" in runs[0]["message"]
    assert read_info(good.folder).provenance.threads == 1
    assert "0 of 1" in (tmp_path / "out/tables/scores.md").read_text()

    written = read_status(good.folder).updated
    assert result(start(tmp_path, "--only=seq_len=24"))[:2] == (0, runs[1:])
    assert read_status(good.folder).updated == written


def test_a_model_beside_the_file_is_found_first(tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    Path("net.py").write_text("1 / 0")
    shutil.copy(Path(__file__).with_name("braked.py"), tmp_path / "net.py")
    monkeypatch.setenv("TEST_BRAKE", "none")
    _, (cell,) = plan(tmp_path, f'grid.model = "net:Model"\n{TINY}epochs = 1')
    pool = LocalPool(Layout(1, 1, ()))
    pool.offer(cell)
    while not pool.poll():
        time.sleep(0.05)
    assert standing(cell) == ("finished", "")


@pytest.mark.slow
def test_a_stopped_or_killed_study_goes_on_to_the_same_scores(tmp_path, monkeypatch):
    for name, value in put_brake_on(tmp_path).items():
        monkeypatch.setenv(name, value)
    _, (first, unbroken) = plan(tmp_path, TWINS)
    study = start(tmp_path, "--jobs=1", "--threads=1")
    wait_for(lambda: has_checkpoint(first), study)
    steer(first.folder, "pause")
    assert "already running" in start(tmp_path).communicate()[1]
    study.send_signal(signal.SIGINT)
    code, runs, _ = result(study)
    assert (code, [run["status"] for run in runs]) == (130, ["stopped", "waiting"])
    assert not is_busy(first.folder)

    # A killed study leaves its cell at work, and the next one waits for that.
    study = start(tmp_path, "--jobs=1", "--threads=1")
    wait_for(lambda: read_status(first.folder).state == "training", study)
    steer(first.folder, "pause")
    study.kill()
    study.communicate()
    study = start(tmp_path, "--jobs=2", "--threads=1")
    wait_for(lambda: has_checkpoint(unbroken), study)
    (tmp_path / "brake").unlink()
    steer(first.folder, "continue")
    code, runs, _ = result(study)
    assert code == 0 and runs[0]["test"] == runs[1]["test"]
    assert [epoch.epoch for epoch in RunReader.whole(first.folder).epochs] == list(
        range(1, EPOCHS + 1)
    )
