"""`tsbias`, `watch`, `demo` and `train --tui`, from the command line."""

import os
import re
import subprocess
import sys

import pytest
from click.testing import CliRunner

from tests.tui.helpers import make_run, reaches, screen_text, sees
from tsbias.cli import main, watch
from tsbias.tui.app import Laboratory


@pytest.fixture
def opened(monkeypatch):
    """The apps that commands open, as if on a terminal."""
    apps = []
    monkeypatch.setattr(watch, "has_terminal", lambda: True)
    monkeypatch.setattr(Laboratory, "run", lambda app: apps.append(app))
    return apps


@pytest.mark.parametrize("arguments", [[], ["watch"], ["train", "epf", "--tui"]])
def test_without_a_terminal_the_app_says_so(home, arguments):
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 2
    assert "needs a terminal" in result.stderr
    assert not list(home.iterdir())


def test_watch_opens_runs_and_lists_folders_of_runs(home, opened):
    runs = [make_run(home / "study" / name, steps=[0]) for name in "ab"]
    CliRunner().invoke(main, ["watch", "study/b", "study/a"])
    CliRunner().invoke(main, ["watch", "study"])
    assert opened[0].opened == runs[::-1]
    assert (opened[1].root, opened[1].opened) == (home / "study", [])
    assert "no such folder" in CliRunner().invoke(main, ["watch", "nowhere"]).stderr


def test_train_in_the_app_checks_first_and_then_detaches(home, opened):
    taken = make_run(home / "taken", steps=[0])
    for flags, words in ((["--lr", "x"], "--lr"), (["--out", str(taken)], "already holds a run")):
        result = CliRunner().invoke(main, ["train", "epf", "--tui", *flags])
        assert (result.exit_code, words in result.stderr) == (2, True)
    assert not opened
    result = CliRunner().invoke(main, ["train", "epf", "--tui", "--out", "mine"])
    assert opened[0].watched == home / "mine"
    assert "tsbias watch mine" in result.stderr


async def test_the_demo_begins_at_the_beginning_however_far_its_run_is(home):
    app = Laboratory([make_run(home / "demo", steps=[0, 100, 300])], demo=True)
    async with app.run_test() as pilot:
        await reaches(app, "replay")
        await sees(app, "Untrained")
        assert "Both" not in screen_text(app)
        await pilot.press("end")
        await sees(app, "Both are learnt")


@pytest.mark.slow
def test_the_headless_demo_tells_its_story_without_textual_and_leaves_nothing(home):
    (scratch := home / "tmp").mkdir()
    code = "import sys; sys.modules['textual'] = None; from tsbias.cli import main; main(['demo'])"
    story = subprocess.check_output(
        [sys.executable, "-c", code], env=os.environ | {"TMPDIR": str(scratch)}, text=True
    ).splitlines()
    assert "Untrained" in story[0]
    assert any("The low tone is learnt" in line for line in story)
    low, high = re.search(r"low tone took (\d+) steps and the high tone (\d+)", story[-1]).groups()
    assert int(high) >= 1.5 * int(low)
    assert list(home.iterdir()) == [scratch]
    assert not list(scratch.glob("tsbias-*"))
