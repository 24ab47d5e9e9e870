import numpy as np
from textual.app import App

from tests.tui.helpers import screen_text, sees
from tsbias.tui.plots.axes import Axis
from tsbias.tui.plots.heatmap import Field, HeatMap
from tsbias.tui.plots.plot import Curve, Plot


class Showing(App):
    def __init__(self, widget):
        super().__init__()
        self.widget = widget

    def compose(self):
        yield self.widget


def inside(app):
    """The rows within the frame."""
    return [line[app.widget.margin_left + 1 : -1] for line in screen_text(app).split("\n")[1:-2]]


async def test_a_rising_line_runs_from_corner_to_corner():
    async with Showing(plot := Plot("Line")).run_test(size=(28, 9)) as pilot:
        plot.show([Curve([0, 10], [0, 1], slot=0)], Axis(), Axis())
        await pilot.pause()
        rows = inside(pilot.app)
    assert rows[0][-1] != " " and rows[-1][0] != " "
    assert rows[0][:10].isspace() and rows[-1][10:].isspace()


async def test_no_data_and_no_size_upsets_a_plot():
    awkward = [
        [],
        [1.0],
        [1e12] * 3,
        [0, np.nan, 1],
        [np.inf, -np.inf],
        [0, 1e30, 1],
        [-1e308, 1e308],
    ]
    async with Showing(plot := Plot("Odd")).run_test(size=(40, 10)) as pilot:
        for size in ((20, 5), (3, 2), (60, 12)):
            await pilot.resize_terminal(*size)
            for y in awkward:
                for log in (False, True):
                    curves = [Curve(range(len(y)), y, "a", 0, k) for k in ("area", "line", "dots")]
                    plot.show(curves, Axis(), Axis(log=log), levels=[1], marks=[(1, "here")])
                    plot.action_zoom(2)
                    plot.action_unzoom()
        await sees(pilot.app, "Odd")


async def test_new_data_leaves_a_zoomed_view_alone():
    async with Showing(plot := Plot("Zoom")).run_test() as pilot:
        plot.show([Curve(range(91), range(91))], Axis(), Axis())
        await pilot.press("plus")
        zoomed = plot.view
        assert zoomed[0] == (15, 75)
        plot.show([Curve(range(201), -np.arange(201))], Axis(), Axis())
        assert plot.view == zoomed
        await pilot.press("shift+right")
        assert plot.view[0] == (27, 87)
        await pilot.press("0")
        assert plot.view[0] == (0, 200)


async def test_labels_are_plain_text_of_any_width():
    async with Showing(plot := Plot("Names")).run_test(size=(50, 8)) as pilot:
        plot.show([Curve([0, 1], [0, 1], "[red]温度[/]", 0)], Axis(), Axis())
        await sees(pilot.app, "[red]温度[/] ─")
        assert screen_text(pilot.app).split("\n")[0].endswith("╮")


async def test_without_colour_lines_have_markers(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with Showing(plot := Plot("Two")).run_test(size=(40, 9)) as pilot:
        plot.show([Curve([0, 1], [1, 1], "a", 0), Curve([0, 1], [0, 0], "b", 1)], Axis(), Axis())
        await sees(pilot.app, "● a  ▲ b")
        rows = inside(pilot.app)
    assert "●" in rows[0] and "▲" in rows[-1]


async def test_a_heat_map_puts_each_value_in_its_place(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    values = np.array([[-1, np.nan], [0, 1]])  # [x, y]
    field = Field(np.array([0.0, 1]), np.array([0.0, 1]), lambda rows: values[:, rows], ("", ""))
    async with Showing(heat := HeatMap("Heat")).run_test(size=(16, 5)) as pilot:
        heat.show(field, Axis(covers=(0, 2)), Axis())
        await pilot.pause()
        assert inside(pilot.app) == ["  ++    ", "--==    "]
