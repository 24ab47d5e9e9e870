"""The watch page on run folders made to a formula."""

import math
import shutil

import numpy as np
import pytest

from tests.tui.helpers import begin_run, make_run, reaches, screen_text, sees, train, until
from tsbias import InputError
from tsbias.config import resolve
from tsbias.runs import Notice, SpectrumLogger
from tsbias.runs.jobs import LOCK
from tsbias.tui import jobs
from tsbias.tui.app import Laboratory
from tsbias.tui.feed import Feed

ROOMY = (140, 40)


async def test_scrub_and_replay(home):
    app = Laboratory([make_run(home / "run", steps=[0, 100, 200, 300])])
    async with app.run_test(size=ROOMY) as pilot:
        await sees(app, "Both are learnt")
        await pilot.press("left", "left")
        await sees(app, "at 100 of 300")
        await sees(app, "The high tone is not")
        await pilot.press("home")
        await sees(app, "Untrained")
        await pilot.click("StatusLine", offset=(12 + 32, 0))
        await sees(app, "at 200 of 300")
        await pilot.press("p")
        await until(lambda: app.screen.until == math.inf)
        await sees(app, "finished")


async def test_channel_window_scale_and_maximise(home):
    app = Laboratory([make_run(home / "run", steps=[0, 100, 300])])
    async with app.run_test(size=ROOMY) as pilot:
        await sees(app, "north #0")
        await pilot.press("full_stop", "full_stop", "right_square_bracket", "m", "l")
        await sees(app, "Spectrum  [red]south")
        await sees(app, "[red]south #7")
        await sees(app, "Ratio map  [red]south")
        await sees(app, "Energy ratio  [red]south")
        assert not app.screen.query_one("#spectrum").y_axis.log
        await pilot.press("tab", "z")
        await until(lambda: "Spectrum" not in screen_text(app))
        assert app.screen.query_one("#ratio").size.width == ROOMY[0]
        await pilot.press("escape")
        await sees(app, "Spectrum")


def two_channels(folder):
    """Tones of 16 and of 4 steps, forecast at full and at half amplitude."""
    steps = np.arange(64) + 5 * np.arange(24)[:, None]
    true = np.sin(2 * np.pi * steps[..., None] / [16, 4])
    with SpectrumLogger(folder) as log:
        log.probe(0, 0 * true, true)
        log.probe(10, true * [1, 0.5], true)
    return folder


def test_a_channels_history_follows_its_own_peak(home):
    (feed := Feed(two_channels(home / "run"))).catch_up()
    for channel, (period, ratio) in enumerate([(16, 1), (4, 0.25)]):
        (track,) = feed.moment().of_channel(channel).tracks
        assert 1 / track.frequency == pytest.approx(period, rel=0.02)
        assert track.energy_ratio == pytest.approx([0, ratio], abs=1e-5)
    assert feed.moment(0).of_channel(1).history.steps == [0]


@pytest.mark.parametrize("size", [ROOMY, (146, 43), (200, 60)])
async def test_the_heat_map_has_a_channels_tone_beside_its_tick(home, size):
    async with (app := Laboratory([two_channels(home / "run")])).run_test(size=size) as pilot:
        await sees(app, "Relative error")
        heat = app.screen.query_one("#heat")
        for channel, period in enumerate(["16", "4"]):
            await pilot.press("full_stop")
            await sees(app, f"Relative error  channel {channel}")
            rows = [line[heat.region.x :] for line in screen_text(app).splitlines()]
            rows = rows[heat.region.y + 1 : heat.region.bottom - 2]
            tick = next(i for i, row in enumerate(rows) if row.split()[:1] == [period])
            lit = [i for i, row in enumerate(rows) if {"▀", "▄"} & set(row)]
            assert tick in lit
            assert abs(np.mean(lit) - tick) <= 1


async def test_a_model_of_the_users_own_is_resumed_by_a_command(home):
    with begin_run(home / "my run", model="mine:build") as writer:
        writer.enter("stopped")
    async with (app := Laboratory([home / "my run"])).run_test() as pilot:
        await reaches(app, "stopped")
        for keys in (["u"], ["escape", "r", "u"]):
            await pilot.press(*keys)
            await sees(app, "tsbias resume 'my run' --model mine:build")
    assert not (home / "my run" / LOCK).exists()


async def test_a_run_that_leaves_the_queue_is_forgotten(home):
    with begin_run(home / "runs" / "first"):
        async with (app := Laboratory()).run_test() as pilot:
            jobs.start(resolve(), queued := home / "runs" / "second", [home / "runs" / "first"])
            app.watch_run(queued)
            await pilot.press("w")
            await reaches(app, "queued")
            await pilot.press("s")
            await sees(app, "No run is open")
            assert "queued" not in screen_text(app)
            await pilot.press("r")
            await sees(app, "1 of 1 runs")
            await pilot.press("enter")
            await sees(app, "Spectrum")


async def test_every_pane_is_within_reach_at_any_size(home):
    run = make_run(home / "run", steps=[0, 300], settings={"regularizer": "wavebound"})
    async with (app := Laboratory([run])).run_test(size=(80, 24)) as pilot:
        await sees(app, "Spectrum")
        await pilot.press("v")
        for heading in ("Relative error", "Under the bound", "Verdict"):
            await sees(app, heading)
        await pilot.resize_terminal(20, 5)
        seen = set()
        for _ in range(7):
            await pilot.press("v")
            seen |= {pane.id for pane in app.screen.board.panes if pane.display}
        assert len(seen) == 7
        await pilot.press("r", "c", "n", "question_mark", "escape", "w")
        await pilot.resize_terminal(*ROOMY)
        await sees(app, "Energy ratio")


@pytest.mark.parametrize("factor", [np.nan, np.inf, 1e30])
async def test_a_diverging_run(home, factor):
    run = make_run(home / "run", steps=[0, 100, 200, 300], spoil=lambda s: factor if s > 150 else 1)
    async with (app := Laboratory([run])).run_test(size=ROOMY) as pilot:
        await sees(app, "so far, at step 300")
        await pilot.press("l", "m", "left", "left")
        await sees(app, "so far, at step 100")
        await pilot.press("c")
        await sees(app, "Validation")


async def test_a_folder_that_is_empty_then_half_written_then_live_then_gone(home):
    (run := home / "run").mkdir()
    async with (app := Laboratory([run])).run_test(size=ROOMY) as pilot:
        await sees(app, "it has no run.json")
        (run / "run.json").write_text('{"format": 1, "crea')
        await sees(app, "is damaged")
        (run / "run.json").unlink()
        with begin_run(run) as writer:
            writer.enter("building")
            writer.update(done=(2, 9))
            await sees(app, "Building the C++ kernels, 2 of 9")
            writer.log(Notice(step=0, message="no C++ compiler was found [sic]"))
            writer.enter("training")
            train(writer, [0, 100])
            await sees(app, "no C++ compiler was found [sic]")
            await sees(app, "step 100/300 · 8 s left · 25 steps/s · native-cpu bf16")
        await reaches(app, "crashed")
        shutil.rmtree(run)
        await sees(app, "there is no such folder")
        await pilot.press("left", "p", "space", "s", "u", "i")
        assert not run.exists()


async def test_a_users_own_loop_is_shown_and_never_steered(home):
    with SpectrumLogger(home / "mine") as log:
        log.loss(1, 0.5)
        log.probe(1, np.zeros((3, 1)), np.ones((3, 1)))
        async with (app := Laboratory([log.path])).run_test(size=ROOMY) as pilot:
            await sees(app, "a horizon of 1")
            await pilot.press("space", "s", "q")
            await until(lambda: app.return_code == 0)
    assert not (log.path / "control").exists()


async def test_the_palette_runs_what_the_keys_do(home):
    async with (
        app := Laboratory([make_run(home / "run", steps=[0, 100, 300])])
    ).run_test() as pilot:
        await sees(app, "Both are learnt")
        await pilot.press("ctrl+p", *"before tr")
        await sees(app, "Key: home")
        await pilot.press("enter")
        await sees(app, "Untrained")


def test_a_folders_queue_ticket_never_starts_the_code_that_it_names(home):
    jobs.Ticket(resolve(model="mine:build"), []).write(home)
    with pytest.raises(InputError, match="run: tsbias train epf --model mine:build"):
        jobs.resume(home)
    assert not (home / LOCK).exists()


async def test_a_damaged_status_is_named_and_the_footer_follows_the_room_it_leaves(home):
    folder = make_run(home / "run", steps=[0, 100])
    (folder / LOCK).write_text("1.0")
    async with (app := Laboratory([folder])).run_test(size=(120, 35)):
        await sees(app, "Verdict")
        assert "v More" not in screen_text(app)
        (folder / "status.json").write_text('{"state": "fini')
        await sees(app, "damaged")
        await sees(app, "v More")
