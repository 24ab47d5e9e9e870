"""Each flow against real training processes."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from textual.widgets import Input

import tsbias
from tests.tui.helpers import ENDLESS, TINY, open_advanced, reaches, sees, until
from tsbias.config import resolve
from tsbias.runs import read_info, read_status
from tsbias.tui import jobs
from tsbias.tui.app import Laboratory
from tsbias.tui.catalogue import Entry

ROOMY = (140, 40)


def state(folder):
    return Entry.read(folder, "").standing.state


async def test_the_forecast_is_written_as_the_command_gives_it(home):
    run = tsbias.fit("epf", model="ridge", pred_len=5, out=home / "runs/linear", quiet=True)
    async with (app := Laboratory([run.path])).run_test(notifications=True) as pilot:
        await sees(app, "finished")
        await pilot.press("f")
        await sees(app, "Wrote")
    written = np.loadtxt(home / "reports/linear/forecast.csv", delimiter=",", skiprows=1)
    steps = np.arange(4000, 4005)
    np.testing.assert_allclose(
        written.T, [steps, -np.sin(steps / 2) - np.sin(2 * steps)], atol=1e-3
    )


async def test_launch_pause_stop_resume_and_quit():
    async with (app := Laboratory()).run_test(size=ROOMY) as pilot:
        page = app.screen
        await open_advanced(page)
        for name, value in ENDLESS.items():
            control = page.query(f"#field-{name} Input, #field-{name} Select").first()
            control.value = str(value) if isinstance(control, Input) else value
        await until(lambda: page.form.drafts[0].config == resolve(**ENDLESS))
        await pilot.press("ctrl+s")
        await sees(app, "true  ━ forecast")
        await sees(app, "steps/s · torch fp32")
        folder = app.watched
        assert read_info(folder).config == resolve(**ENDLESS)

        await pilot.press("space")
        await reaches(app, "paused")
        paused_at = read_status(folder).step
        await pilot.press("space")
        await reaches(app, "training")
        await until(lambda: read_status(folder).step > paused_at)

        await pilot.press("s")
        await reaches(app, "stopped")
        stopped_at = read_status(folder).step
        await pilot.press("u")
        await reaches(app, "training")
        await until(lambda: read_status(folder).step > stopped_at)

        await pilot.press("q")
        await sees(app, "1 run is under way")
        await pilot.press("escape")
        assert app.is_running
        await pilot.press("q", "s")
        await until(lambda: state(folder) == "stopped")


@pytest.mark.slow
async def test_the_queue_outlives_the_app_and_keeps_its_order():
    async with (app := Laboratory(page="runs")).run_test(size=ROOMY) as pilot:
        (first,) = app.launch([resolve(**ENDLESS)])
        short = [resolve(**TINY, max_steps=3, seed=seed) for seed in range(2)]
        cancelled, last = app.launch(short, queue=True)
        await pilot.press("w", "j")
        await reaches(app, "queued")
        await pilot.press("s")
        await until(lambda: not cancelled.exists())
        await pilot.press("q")
        await sees(app, "1 run is under way, and 1 queued")
        await pilot.press("l")
    await until(lambda: state(first) == "training")
    assert state(last) == "queued"
    jobs.stop(first)
    await until(lambda: state(last) == "finished", lambda: state(last))
    assert read_info(last).created >= read_status(first).updated
    assert read_info(last).config == short[1]


async def test_a_killed_run_is_crashed_and_a_lost_place_in_the_queue_can_be_taken_up(home):
    first, second = home / "runs/first", home / "runs/second"
    trainer = jobs.start(resolve(**ENDLESS), first)
    waiter = jobs.start(resolve(**ENDLESS), second, after=[first])
    assert os.getsid(trainer.pid) == trainer.pid  # out of reach of the terminal's hang-up
    await until(lambda: (first / "status.json").exists())
    for process in (waiter, trainer):
        process.send_signal(signal.SIGKILL)
        process.wait()
    assert (state(first), state(second)) == ("crashed", "stopped")
    async with (app := Laboratory([second])).run_test(size=ROOMY) as pilot:
        await sees(app, "lost its place in the queue")
        await pilot.press("u")
        await until(lambda: (second / "run.json").exists())


async def test_a_run_on_a_bad_file_shows_its_error(home):
    (home / "empty.csv").touch()
    jobs.start(resolve(data="empty.csv"), home / "run")
    async with (app := Laboratory([home / "run"])).run_test(size=ROOMY):
        await reaches(app, "failed")
        assert "empty.csv" in app.screen.query_one("#notice").text.plain


async def test_a_process_that_never_opened_its_folder_shows_its_error(home):
    (home / "run").mkdir()
    (home / "run/events.jsonl").touch()
    (home / "run/output.log").write_text("Error: mine\n")
    jobs.start(resolve(**TINY), home / "run").wait()
    standing = Entry.read(home / "run", "").standing
    assert standing.state == "failed"
    assert standing.message.endswith("which a run would overwrite")
    assert (home / "run/output.log").read_text().startswith("Error: mine")


def test_the_app_imports_neither_torch_nor_pandas():
    code = "import sys, tsbias.cli.watch, tsbias.tui.app; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "textual" in modules
    assert not {"torch", "pandas", "matplotlib"} & set(modules)
