"""The list of runs, and comparing them."""

import shutil

import pytest

from tests.tui.helpers import begin_run, make_run, screen_text, sees, until
from tsbias.tui import exports
from tsbias.tui.app import Laboratory


@pytest.fixture
def root(home):
    few = [0, 100, 300]
    make_run(home / "runs/a", test=0.5, steps=few, settings={"model": "informer"})
    make_run(home / "runs/bb", test=0.125, steps=few, settings={"regularizer": "wavebound"})
    make_run(home / "runs/ccc", test=0.25, steps=few)
    begin_run(home / "runs/dead").close()
    (home / "runs/dead/output.log").write_text("epoch 1\nSegmentation fault [/x]\n")
    return home / "runs"


def names(app):
    return [entry.name for entry in app.screen.shown]


async def test_sort_filter_and_open(root):
    async with (app := Laboratory(page="runs")).run_test() as pilot:
        await sees(app, "4 of 4 runs")
        assert names(app) == ["dead", "ccc", "bb", "a"]
        await sees(app, "crashed")
        await sees(app, "Segmentation fault [/x]")
        await pilot.press(*"ooooo")
        assert names(app) == ["bb", "ccc", "a", "dead"]
        await pilot.press("O")
        assert names(app) == ["a", "ccc", "bb", "dead"]
        await pilot.click("DataTable", offset=(2, 0))
        await until(lambda: names(app) == ["a", "bb", "ccc", "dead"])
        await pilot.press("slash", *"fed Wave")
        await until(lambda: names(app) == ["bb"])
        await pilot.press("enter", "enter")
        await sees(app, "Spectrum")
        assert app.watched == root / "bb"


async def test_the_list_follows_the_folder(root):
    async with (app := Laboratory(page="runs")).run_test() as pilot:
        await sees(app, "4 of 4 runs")
        await pilot.press("down", "down")
        shutil.rmtree(root / "ccc")
        await pilot.press("n", "r")
        await sees(app, "3 of 3 runs")
        assert app.screen.current.name == "bb"


async def test_compare_shows_only_what_differs(root):
    async with (app := Laboratory(page="runs")).run_test(size=(140, 40)) as pilot:
        await sees(app, "4 of 4 runs")
        await pilot.press("down", "space", "space", "c")
        await sees(app, "at 12.6 steps")
        header, first, second = (line.split() for line in screen_text(app).split("\n")[2:5])
        assert header[-3:-1] == ["regularizer", "run"]
        assert (first[-3], first[3], first[-2]) == ("none", "0.2500", "ccc")
        assert (second[-3], second[3], second[-2]) == ("wavebound", "0.1250", "bb")
        await pilot.press("right_square_bracket")
        await sees(app, "at 3.14 steps")
        await pilot.press("z")
        await until(lambda: "at 3.14 steps" not in screen_text(app))


async def test_many_differences_leave_the_scores_whole_on_a_small_screen(root):
    apart = {"data": "lpf", "lr": 0.00123, "seq_len": 72, "loss": "fredf", "epochs": 3, "seed": 77}
    make_run(root / "apart", test=0.75, steps=[0, 100], settings=apart | {"schedule": "constant"})
    async with (app := Laboratory(page="compare")).run_test(size=(80, 24)) as pilot:
        app.marked = [root / name for name in ("a", "bb", "ccc", "apart")]
        await pilot.press("r", "c")
        await sees(app, "0.7500    ✓ finished")
        assert "77" not in screen_text(app)
        await pilot.press("shift+tab", *["right"] * 45)
        await sees(app, "77")


def test_runs_of_one_name_are_exported_apart(home):
    sets = [["runs/best"], ["runs/a/best"], ["runs/b/best"], ["runs/best", "x"], ["runs/best", "y"]]
    homes = [exports._home([home / folder for folder in folders]) for folders in sets]
    assert len(set(homes)) == len(sets)
    assert str(homes[0]) == "reports/best"


async def test_a_failed_export_says_why(root):
    async with (app := Laboratory(page="runs")).run_test(notifications=True) as pilot:
        await sees(app, "4 of 4 runs")
        await pilot.press("e")
        await sees(app, "No report")
        assert "no spectra" in list(app._notifications)[-1].message


@pytest.mark.slow
async def test_export_writes_the_report_of_the_marked_runs(root, home):
    async with (app := Laboratory(page="runs")).run_test(notifications=True) as pilot:
        await sees(app, "4 of 4 runs")
        await pilot.press("down", "space", "space", "e")
        await sees(app, "Wrote")
    (page,) = home.glob("reports/ccc-and-1-more-*/*.html")
    assert "ccc" in page.read_text()
