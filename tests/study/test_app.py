from tests.study.helpers import finish, plan
from tests.tui.helpers import sees, until
from tsbias.runs import RunWriter
from tsbias.runs.locks import hold
from tsbias.study.manifest import Manifest
from tsbias.tui.app import Laboratory


async def test_the_app_shows_progress_and_opens_cells(tmp_path):
    _, cells = plan(tmp_path, "grid.seed = [0, 1, 2]")
    finish(cells[0])
    out = tmp_path / "out"
    Manifest("[b]mine", {cell.folder: cell.config for cell in cells}).write(out)
    app = Laboratory(root=out, page="runs")
    with hold(out) as held, RunWriter.create(cells[1].folder, cells[1].config):
        async with app.run_test(size=(100, 24)) as pilot:
            await sees(app, "[b]mine ████░░░░░░░░ 1 of 3 finished, 1 running, 1 waiting")
            assert [entry.name for entry in app.screen.shown] == ["seed1", "seed0", "seed2"]
            held.close()
            await sees(app, "(not running)")
            await pilot.press("down", "down", "enter", "up", "enter")
            await until(lambda: app.opened == [cells[0].folder])
