import dataclasses
import json
import math
import shutil
import subprocess
import sys

import pytest

from tsbias.config import Config, resolve
from tsbias.errors import InputError, RunError
from tsbias.runs import (
    Epoch,
    Notice,
    Progress,
    RunReader,
    RunWriter,
    find_runs,
    fresh_folder,
    read_info,
    read_status,
    requested,
    steer,
    summarize,
)
from tsbias.runs.folder import replacing


@pytest.fixture
def writer(tmp_path):
    with RunWriter.create(tmp_path / "run", resolve(data="lpf", moving_avg="3,8")) as writer:
        yield writer


def epoch(number):
    figures = dict.fromkeys(("train_mse", "val_mse", "val_mae", "val_loss", "seconds"), 1.0)
    return Epoch(step=10 * number, epoch=number, best=True, **figures)


def edit_info(folder, change):
    stored = json.loads((folder / "run.json").read_text())
    change(stored)
    (folder / "run.json").write_text(json.dumps(stored))


def test_a_reader_follows_a_live_run(writer):
    reader = RunReader(writer.folder)
    assert reader.poll()
    assert (reader.info.config, reader.status.state) == (writer.info.config, "starting")
    assert not reader.poll()
    writer.enter("training")
    writer.log(epoch(1))
    assert reader.poll()
    assert (reader.epochs, reader.status.state) == ([epoch(1)], "training")


def test_figures_that_are_not_finite_are_stored_as_null(writer):
    writer.progress(Progress(step=1, loss=math.inf, mse=math.nan, seconds=1.0))
    for name in ("events.jsonl", "status.json"):
        for line in (writer.folder / name).read_text().splitlines():
            json.loads(line, parse_constant=pytest.fail)
    assert math.isnan(RunReader.whole(writer.folder).progress[0].loss)


def test_a_torn_line_waits_for_its_end_and_strange_lines_are_passed_over(writer):
    reader = RunReader(writer.folder)
    with (writer.folder / "events.jsonl").open("ab", buffering=0) as log:
        log.write(b'\0\0\n[1]\n{"event": "later"}\n{"event": "notice", "step": 1, "mess')
        reader.poll()
        assert reader.notices == []
        log.write(b'age": "hi", "later": 2}\n')
    reader.poll()
    assert reader.notices == [Notice(step=1, message="hi")]


def test_a_long_log_is_read_in_bounded_pieces(writer):
    line = b'{"event": "notice", "step": 1, "message": "x"}\n'
    (writer.folder / "events.jsonl").write_bytes(line * 20_000)
    reader = RunReader(writer.folder)
    reader.poll()
    assert reader.behind and 0 < len(reader.notices) < 10_000
    assert len(RunReader.whole(writer.folder).notices) == 20_000


def test_the_log_of_a_long_run_stays_short_and_keeps_the_mean(writer, monkeypatch):
    monkeypatch.setattr(writer, "update", lambda **fields: None)
    for step in range(1, 20_001):
        writer.progress(Progress(step=step, loss=float(step % 7), seconds=step / 4))
    writer.mark()
    events = RunReader.whole(writer.folder).progress
    assert len(events) < 2500
    starts = [0, *(event.step for event in events)]
    total = sum(e.loss * (e.step - start) for e, start in zip(events, starts, strict=False))
    assert total == pytest.approx(sum(step % 7 for step in range(1, 20_001)))


def test_a_reader_starts_again_when_the_log_is_rewound(writer):
    writer.log(epoch(1))
    mark = writer.mark()
    writer.log(epoch(2))
    reader = RunReader.whole(writer.folder)
    writer.rewind(step=10, mark=mark, best=None)
    redone = dataclasses.replace(epoch(2), seconds=2.0)
    writer.log(redone)
    writer.log(epoch(3))
    reader.poll()
    assert (reader.epochs, reader.generation) == ([epoch(1), redone, epoch(3)], 1)


def test_a_reader_outlives_its_folder(writer):
    writer.log(epoch(1))
    reader = RunReader.whole(writer.folder)
    shutil.rmtree(writer.folder)
    assert reader.poll()
    assert (reader.info, reader.epochs) == (None, [])
    assert "no such folder" in reader.problem


def test_a_killed_writer_is_crashed_and_frees_the_run(tmp_path):
    code = (
        "import sys, pathlib; from tsbias.runs import RunWriter;"
        "writer = RunWriter.create(pathlib.Path(sys.argv[1])); print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, tmp_path], **pipes) as child:
        child.stdout.readline()
        assert read_status(tmp_path).state == "starting"
        with pytest.raises(InputError, match="another process is writing"):
            RunWriter.reopen(tmp_path)
        child.kill()
    assert read_status(tmp_path).state == "crashed"
    RunWriter.reopen(tmp_path).close()


def test_a_copy_of_a_live_run_is_not_live(writer, tmp_path):
    copy = shutil.copytree(writer.folder, tmp_path / "copy")
    assert (read_status(copy).state, read_status(writer.folder).state) == ("crashed", "starting")


def test_the_error_that_ends_a_run_is_in_its_folder(tmp_path):
    with pytest.raises(ZeroDivisionError), RunWriter.create(tmp_path):
        raise ZeroDivisionError("oops")
    status = read_status(tmp_path)
    assert (status.state, status.message) == ("failed", "ZeroDivisionError: oops")


def test_only_a_run_without_results_is_replaced(tmp_path):
    RunWriter.create(tmp_path, resolve(seed=1)).close()
    RunWriter.create(tmp_path, resolve(seed=2)).close()
    (tmp_path / "last.safetensors").touch()
    with pytest.raises(InputError, match="already holds a run"):
        RunWriter.create(tmp_path, resolve(seed=3))
    assert read_info(tmp_path).config.seed == 2


@pytest.mark.parametrize("name", ["run.json", "status.json", "best.safetensors"])
def test_another_programs_files_are_not_overwritten(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match=name):
        RunWriter.create(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["{}"]


def test_runs_started_in_one_second_get_their_own_folders(tmp_path):
    config = resolve(data="../[a] b.csv", model="mine:factory")
    folders = [fresh_folder(config, tmp_path) for _ in range(3)]
    assert sorted(folders) == sorted(tmp_path.iterdir())
    for folder in folders:
        RunWriter.create(folder).close()
    assert sorted(find_runs(tmp_path.parent / tmp_path.name)) == sorted(folders)


def test_a_failed_write_is_named_and_leaves_the_old_file(tmp_path):
    path = tmp_path / "last"
    path.write_text("old")
    with pytest.raises(RunError, match="last: No space left"), replacing(path) as file:
        file.write(b"new")
        raise OSError(28, "No space left on device")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_newer_format_is_named(writer):
    edit_info(writer.folder, lambda stored: stored.update(format=99))
    with pytest.raises(InputError, match=r"format 99.*upgrade"):
        read_info(writer.folder)
    assert "format 99" in summarize(writer.folder).status.message


def test_a_setting_that_a_run_lacks_takes_its_declared_default(writer):
    edit_info(writer.folder, lambda stored: stored["config"].pop("schedule"))
    assert read_info(writer.folder, strict=True).config.schedule == Config().schedule


def test_a_later_setting_can_be_viewed_but_not_run(writer):
    edit_info(writer.folder, lambda stored: stored["config"].update(later=1))
    assert read_info(writer.folder).config == writer.info.config
    with pytest.raises(InputError, match="later is a setting of a newer"):
        read_info(writer.folder, strict=True)


@pytest.mark.parametrize("text", ["", "[]", '{"format": 1}', '{"format": "x"}', "\udcff"])
def test_a_damaged_description_is_named(writer, text):
    (writer.folder / "run.json").write_text(text, errors="surrogateescape")
    assert "run.json is damaged" in summarize(writer.folder).status.message


def test_a_request_does_not_outlive_its_writer(writer):
    steer(writer.folder, "stop")
    assert requested(writer.folder) == "stop"
    writer.close()
    with RunWriter.reopen(writer.folder):
        assert requested(writer.folder) == "continue"


def test_a_folder_of_runs_does_not_become_a_run_that_hides_them(tmp_path):
    RunWriter.create(tmp_path / "first").close()
    with pytest.raises(InputError, match=r"holds other runs, such as .*first"):
        RunWriter.create(tmp_path)
    assert find_runs(tmp_path) == [tmp_path / "first"]


def test_what_is_named_in_place_of_a_run_is_told_apart(tmp_path):
    RunWriter.create(tmp_path / "runs" / "first").close()
    (tmp_path / "sales.csv").touch()
    (tmp_path / "empty").mkdir()
    causes = {"runs": "name one .*first", "sales.csv": "is a file", "empty": "has no run.json"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            read_info(tmp_path / name)
