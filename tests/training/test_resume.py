import errno
import itertools
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

import tsbias
from tests.training.helpers import LINEAR, cli, cli_json, ending, fit, flags, results, table
from tsbias.runs import RunWriter, read_status, steer
from tsbias.training import loop
from tsbias.training.learner import Learner
from tsbias.training.session import Session
from tsbias.training.steering import Stopped


class Killed(BaseException):
    pass


@pytest.fixture
def stopped(csv, tmp_path):
    """A run that was stopped in its second epoch, on its own copy of the data."""
    data = shutil.copy(csv, tmp_path / "data.csv")
    with ending(Session, "check", 10, Stopped):
        run = fit(data, tmp_path / "run")
    assert (run.status.state, run.status.step) == ("stopped", 8)
    return run


@pytest.mark.parametrize("model", ["informer", "autoformer", "fedformer"])
def test_a_run_stopped_at_every_chance_ends_with_the_same_bits(tmp_path, model):
    settings = {"regularizer": "wavebound", "probes_per_epoch": 2, "batch_size": 32}
    unbroken = fit(table(), tmp_path / "unbroken", model, **settings)
    with ending(Session, "check", 1, Stopped):
        run = fit(table(), tmp_path / "broken", model, **settings)
    # Validation begins again on resuming, so it takes more checks to get past it.
    for call in itertools.cycle([2, 3, 5, 7]):
        with ending(Session, "check", call, Stopped):
            if run.resume(quiet=True).status.state == "finished":
                break
    assert results(run.path) == results(unbroken.path)


def test_a_run_killed_at_any_write_ends_with_the_same_bits(tmp_path, monkeypatch):
    # With no learning, the second epoch is no better than the first.
    settings = {"probes_per_epoch": 2, "epochs": 9, "patience": 2, "lr": 0, "batch_size": 32}
    monkeypatch.setattr(loop, "REPORT_SECONDS", 0)
    expected = results(fit("epf", tmp_path / "unbroken", LINEAR, points=200, **settings).path)
    assert "stopped early" in expected["state"][2]
    for call in itertools.count(3):
        try:
            with ending(os, "replace", call, Killed):
                fit("epf", tmp_path / str(call), LINEAR, points=200, **settings)
            break
        except Killed:
            tsbias.load(tmp_path / str(call), model=LINEAR).resume(quiet=True)
        assert results(tmp_path / str(call)) == expected, call
    assert call > 20


def test_last_is_saved_by_the_clock(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "SAVE_SECONDS", 0)
    with pytest.raises(Killed), ending(Learner, "step", 4, Killed):
        fit(table(), tmp_path)
    with ending(Session, "check", 1, Stopped):
        assert tsbias.load(tmp_path).resume(table(), quiet=True).status.step == 3


def test_ctrl_c_in_fit_saves_and_then_reaches_the_caller(tmp_path, monkeypatch):
    step = Learner.step
    monkeypatch.setattr(Learner, "step", lambda *a: (signal.raise_signal(signal.SIGINT), step(*a)))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            fit(table(), tmp_path)
    finally:
        signal.signal(signal.SIGINT, previous)
    run = tsbias.load(tmp_path)
    assert (run.status.state, run.status.step, len(run.predict(table()))) == ("stopped", 1, 12)


def test_changed_data_is_named_and_the_moved_original_is_accepted(stopped, trained, tmp_path):
    data = tmp_path / "data.csv"
    data.rename(tmp_path / "moved.csv")
    assert "name it with --data" in cli("resume", stopped.path).stderr
    table().assign(b=table()["a"]).to_csv(data, index=False)
    for command in ("resume", "evaluate"):
        result = cli(command, stopped.path)
        assert result.exit_code == 2 and "data.csv has changed" in result.stderr
    cli_json("resume", stopped.path, "--data", tmp_path / "moved.csv")
    assert results(stopped.path) == results(trained.path)


def test_resuming_never_writes_through_a_link(stopped, tmp_path):
    outside = tmp_path / "notes.txt"
    outside.write_text("mine")
    log = stopped.path / "events.jsonl"
    log.rename(tmp_path / "log")
    log.symlink_to(outside)
    assert "is a link" in cli("resume", stopped.path).stderr
    (tmp_path / "log").replace(log)
    (stopped.path / ".status.json.partial").symlink_to(outside)
    assert cli_json("resume", stopped.path)["status"] == "finished"
    assert outside.read_text() == "mine"


def test_a_second_writer_is_refused(stopped):
    with RunWriter.reopen(stopped.path):
        result = cli("resume", stopped.path)
    assert result.exit_code == 2 and "another process" in result.stderr
    assert stopped.status.state == "stopped"


def test_a_full_disk_is_named_and_the_last_good_state_survives(stopped, trained):
    def no_room_for_large_files(descriptor):
        if os.fstat(descriptor).st_size > 30_000:
            raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", no_room_for_large_files)
        result = cli("resume", stopped.path)
    assert result.exit_code == 1 and "last.safetensors: No space left" in result.stderr
    assert results(stopped.resume(quiet=True).path) == results(trained.path)


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:-9] + bytes([b[-9] ^ 1]) + b[-8:]]
)
def test_a_damaged_checkpoint_is_named_and_the_best_model_survives(stopped, damage):
    path = stopped.path / "last.safetensors"
    path.write_bytes(damage(path.read_bytes()))
    result = cli("resume", stopped.path)
    assert result.exit_code == 2 and "last.safetensors is damaged" in result.stderr
    path.unlink()
    assert "has lost last.safetensors" in cli("resume", stopped.path).stderr
    assert cli("predict", stopped.path).exit_code == 0


@contextmanager
def child(*words):
    command = [sys.executable, "-m", "tsbias", *map(str, words)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(process, folder, reached):
    while not reached(status := read_status(folder)):
        assert process.poll() is None or reached(read_status(folder)), status
        time.sleep(0.01)
    return status


def test_a_viewer_pauses_continues_and_stops_a_process(csv, tmp_path):
    with child("train", csv, *flags(epochs=10**6, patience=0), "--out", tmp_path) as process:
        wait_for(process, tmp_path, lambda status: status.step > 0)
        steer(tmp_path, "pause")
        paused = wait_for(process, tmp_path, lambda status: status.state == "paused")
        time.sleep(0.3)
        assert read_status(tmp_path).updated == paused.updated
        steer(tmp_path, "continue")
        wait_for(process, tmp_path, lambda status: status.step > paused.step + 1)
        steer(tmp_path, "stop")
        assert process.wait() == 130
    assert read_status(tmp_path).state == "stopped"


@pytest.mark.parametrize(
    "number", [signal.SIGTERM, pytest.param(signal.SIGINT, marks=pytest.mark.slow)]
)
def test_a_signal_saves_and_stops_a_process(csv, tmp_path, number):
    with child("train", csv, *flags(epochs=10**6, patience=0), "--out", tmp_path) as process:
        wait_for(process, tmp_path, lambda status: status.step > 0)
        process.send_signal(number)
        assert process.wait() == 130
    status = read_status(tmp_path)
    with ending(Session, "check", 1, Stopped):
        assert tsbias.load(tmp_path).resume(quiet=True).status.step == status.step
    assert status.state == "stopped"


@pytest.mark.slow
def test_processes_killed_at_random_moments_resume_to_the_unbroken_result(csv, tmp_path):
    """TSBIAS_KILLS sets how many."""
    words = ["train", csv, *flags("informer", regularizer="wavebound", epochs=5, patience=0)]
    cli_json(*words, "--out", tmp_path / "unbroken")
    expected, chance = results(tmp_path / "unbroken"), random.Random(0)
    seconds = read_status(tmp_path / "unbroken").progress.seconds
    wanted, kills = int(os.environ.get("TSBIAS_KILLS", 4)), 0
    for attempt in range(4 * wanted):
        folder = tmp_path / str(attempt)
        with child(*words, "--out", folder) as process:
            wait_for(process, folder, lambda s: s.state in ("training", "testing", "finished"))
            time.sleep(chance.uniform(0, seconds))
        kills += read_status(folder).state == "crashed"
        cli_json("resume", folder)
        assert results(folder) == expected
        if kills == wanted:
            return
    pytest.fail(f"only {kills} kills came before the run's end")
