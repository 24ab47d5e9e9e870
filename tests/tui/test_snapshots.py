"""Each screen as a picture. After a deliberate change: add --snapshot-update."""

import time

import pytest

from tests.tui.helpers import begin_run, make_run, sees, train
from tsbias.tui.app import Laboratory

SMALL, LARGE = (80, 24), (150, 42)
SCREENS = {
    "new": (SMALL, "n", "main periods"),
    "watch": (SMALL, "", "Forecast"),
    "watch-more": (SMALL, "v", "so far"),
    "watch-large": (LARGE, "", "so far"),
    "watch-light": (SMALL, "t", "Forecast"),
    "runs": (SMALL, "r", "3 of 3 runs"),
    "runs-large": (LARGE, "r", "3 of 3 runs"),
    "compare": (SMALL, "c", "at 12.6 steps"),
    "help": (SMALL, "?", "esc closes"),
    "about": (SMALL, "i", "esc closes"),
    "quit": (SMALL, "q", "under way"),
}


@pytest.fixture
def app(home, monkeypatch):
    monkeypatch.setattr(time, "localtime", time.gmtime)
    steps = range(0, 301, 20)
    plain = make_run(home / "runs/plain", steps=steps, low=100, high=260)
    begin_run(home / "runs/dead", model="informer").close()
    with begin_run(home / "runs/bounded", regularizer="wavebound") as writer:
        train(writer, steps[:-2])
        yield Laboratory([writer.folder, plain])


@pytest.mark.slow
@pytest.mark.parametrize("name", SCREENS)
def test_screen(snap_compare, app, name):
    size, keys, words = SCREENS[name]

    async def arrive(pilot):
        await sees(app, "Both are learnt")
        await sees(app, "Pause")
        await pilot.press(*keys)
        await sees(app, words)
        await settled(pilot)

    assert snap_compare(app, terminal_size=size, run_before=arrive)


async def settled(pilot):
    """Wait until the picture holds still: the footer is drawn a moment after its page."""
    before = None
    while before != (before := pilot.app.export_screenshot()):
        await pilot.pause(0.1)
