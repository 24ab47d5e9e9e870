"""Several runs on the same axes, with the settings in which they differ."""

from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar

from rich.table import Table
from rich.text import Text
from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Grid, ScrollableContainer
from textual.widgets import Static

from tsbias.tui.feed import Feed, Moment
from tsbias.tui.panes.ratio import RATIO_AXIS
from tsbias.tui.panes.scene import NO_PROBE
from tsbias.tui.panes.spectrum import energy_axis
from tsbias.tui.plots.axes import Axis, score
from tsbias.tui.plots.frame import Frame
from tsbias.tui.plots.periods import period_axis, period_unit
from tsbias.tui.plots.plot import Curve, Plot
from tsbias.tui.pulse import AT_ONCE, Pulse
from tsbias.tui.screens.about import settings_in_use
from tsbias.tui.screens.page import WIDE, Page
from tsbias.tui.themes import MARKERS, Palette
from tsbias.tui.widgets.status import state_look

_NOTHING = "Nothing to compare. Press r, mark some runs with space, and press c again."
_STEPS = Axis(covers=(0,), whole=True)


def differing(feeds: list[Feed]) -> dict[str, list[str]]:
    """Each setting on which the runs that use it disagree, with every run's value."""
    settings = [settings_in_use(feed.config) if feed.config else {} for feed in feeds]
    names = dict.fromkeys(name for used in settings for name in used)
    found = {
        name: [used.get(name, "") for used in settings]
        for name in names
        if len({used[name] for used in settings if name in used}) > 1
    }
    if "data" in found:
        found["data"] = [Path(data).name for data in found["data"]]
    return found


class ComparePage(Page):
    PAGE = "compare"
    HELP = (
        "The runs marked in the list, or else those that are open, each at its latest probe. The "
        "table gives each run's line, its scores, and only the settings in which they differ."
    )
    AUTO_FOCUS = "Plot"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right_square_bracket", "peak(1)", "Next peak", tooltip="Follow the next peak"),
        Binding("left_square_bracket", "peak(-1)", "Follow the previous peak", show=False),
        Binding("l", "log", "Log/linear", tooltip="Log or linear energy and loss"),
        Binding("z,enter", "maximise", "Maximise", tooltip="Maximise the pane, or restore it"),
        Binding("e", "app.export", "Export", tooltip="Export the report of these runs"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.feeds: list[Feed] = []
        self.peak = 0
        self.log_scale = True
        self._table = Static(_NOTHING)
        self._spectrum = Plot("Spectrum", id="spectrum")
        self._ratio, self._loss = Plot("Energy ratio"), Plot("Validation")
        self._drawn: list[int] = []  # the version of each feed
        self._pulse = Pulse(self, self._beat)

    def body(self) -> ComposeResult:
        with ScrollableContainer(classes="box") as box:
            box.border_title = "Runs"
            yield self._table
        yield Grid(self._spectrum, self._ratio, self._loss)

    def widget_keys(self) -> Iterable[BindingType]:
        return Frame.BINDINGS

    def folders(self) -> list[Path]:
        return self.lab.marked or self.lab.opened[-len(MARKERS) :]

    def recolour(self) -> None:
        self._present()

    def on_resize(self) -> None:
        self._present()

    @on(events.ScreenResume)
    def _wake(self) -> None:
        self._pulse.now()

    def _beat(self) -> float:
        before, self.feeds = self.feeds, [self.lab.feed(folder) for folder in self.folders()]
        if before != self.feeds:
            self._present()
        for feed in self.feeds:
            feed.poll()
            if feed.behind:  # It is served alone, so that keys are answered meanwhile.
                return AT_ONCE
        live = any(feed.standing.live for feed in self.feeds)
        stale = self._drawn != [feed.version for feed in self.feeds]
        if stale and (self._pulse.may_draw() or not live):
            self._present()
        return 0.5 if live else 1

    def _present(self) -> None:
        self._drawn = [feed.version for feed in self.feeds]
        legend = self._legend() if self.feeds else _NOTHING
        # At its full width: where the settings are many, the box scrolls sideways.
        console = self.app.console
        width = console.measure(legend, options=console.options.update_width(10_000)).maximum
        self._table.styles.width = width if self.feeds else None
        self._table.update(legend)
        moments = {slot: m for slot, feed in enumerate(self.feeds) if (m := feed.moment())}
        if not moments:
            for plot in (self._spectrum, self._ratio, self._loss):
                plot.wait(NO_PROBE if self.feeds else " ")
            return
        self._draw_spectra(moments)
        self._draw_ratios(moments)
        self._loss.show(
            [
                Curve(
                    [p.step for p in feed.reader.probes], [p.mse for p in feed.reader.probes], "", i
                )
                for i, feed in enumerate(self.feeds)
            ],
            _STEPS,
            Axis(log=self.log_scale),
            detail="MSE of the probe, by step",
        )

    def _legend(self) -> Table:
        palette, settings = Palette(self.app), differing(self.feeds)
        table = Table(box=None, padding=(0, 2, 0, 0), header_style=palette.muted)
        for heading in ("", "val MSE", "test MSE", "state", *settings):
            table.add_column(heading.replace("_", " "), no_wrap=True)
        named = not settings or self.app.size.width >= WIDE
        table.add_column("run" if named else "", style=palette.muted, no_wrap=True)
        for slot, feed in enumerate(self.feeds):
            status, (state, colour) = feed.reader.status, state_look(feed.standing.state)
            table.add_row(
                Text(f"━{MARKERS[slot] if self.app.no_color else '━'}━", palette.line(slot)),
                score(status.best.val_mse) if status.best else "–",
                score(status.test["model"].mse) if "model" in status.test else "–",
                Text(state, self.colour(colour)),
                *(Text(values[slot]) for values in settings.values()),
                Text(feed.name if named else ""),
            )
        return table

    def _draw_spectra(self, moments: dict[int, Moment]) -> None:
        first = next(iter(moments.values()))
        curves = [
            Curve(m.diagnosis.frequency[1:], m.diagnosis.tapered.forecast[1:], slot=slot)
            for slot, m in moments.items()
        ]
        infos = [info for slot in moments if (info := self.feeds[slot].reader.info)]
        alike = len({info.data.get("checksum") for info in infos}) == 1 and all(
            m.probe.sums.horizon == first.probe.sums.horizon for m in moments.values()
        )
        label = "true" if alike else "true, of the first run"
        curves.insert(0, Curve(curves[0].x, first.diagnosis.tapered.truth[1:], label, kind="area"))
        seconds = first.step_seconds
        if any(moment.step_seconds != seconds for moment in moments.values()):
            seconds = None
        self._spectrum.show(
            curves,
            period_axis(seconds, [track.frequency for track in first.tracks]),
            energy_axis(self.log_scale),
            detail=f"energy {period_unit(seconds)}",
        )

    def _draw_ratios(self, moments: dict[int, Moment]) -> None:
        names = list(dict.fromkeys(t.label for m in moments.values() for t in m.tracks))
        if not names:
            return self._ratio.wait("the truth has no peak to follow")
        label = names[self.peak % len(names)]
        curves = [
            Curve(moment.history.steps, track.energy_ratio, slot=slot)
            for slot, moment in moments.items()
            for track in moment.tracks
            if track.label == label
        ]
        self._ratio.subject = f"at {label}"
        return self._ratio.show(curves, _STEPS, RATIO_AXIS, levels=[1], detail="by step")

    def action_peak(self, by: int) -> None:
        self.peak += by
        self._present()

    def action_log(self) -> None:
        self.log_scale = not self.log_scale
        self._present()

    def action_maximise(self) -> None:
        if self.maximized:
            self.minimize()
        elif self.focused:
            self.maximize(self.focused, container=False)
