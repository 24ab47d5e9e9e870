"""One run, live or finished: its panes, its timeline, and the keys that steer it."""

import bisect
import math
from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.timer import Timer

from tsbias.runs import steer
from tsbias.tui import jobs
from tsbias.tui.feed import Feed
from tsbias.tui.narration import narrate, waiting
from tsbias.tui.panes.board import Board
from tsbias.tui.panes.scene import Scene
from tsbias.tui.plots.frame import Frame
from tsbias.tui.pulse import AT_ONCE, Pulse
from tsbias.tui.screens.about import about_run
from tsbias.tui.screens.page import Page
from tsbias.tui.themes import MUTED
from tsbias.tui.widgets.line import Line
from tsbias.tui.widgets.status import StatusLine

_REPLAY_SECONDS = 20
_DEMO_FRAME_SECONDS = 0.4
_DEMO_OPENING_FRAMES = 10  # for which the untrained forecast stays, to be read about
_NO_RUN = "No run is open. Press n to start one, or r to choose from those there are."


class WatchPage(Page):
    PAGE = "watch"
    HELP = "Follow a run as it learns, go back through its training, and steer it."
    AUTO_FOCUS = None
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "steer('pause')", "Pause", tooltip="Pause training, or continue it"),
        Binding("space", "steer('continue')", "Continue", system=True),
        Binding("s", "stop", "Stop", tooltip="Save and stop, or leave the queue"),
        Binding("u", "resume", "Resume", tooltip="Resume a run that stopped or crashed"),
        Binding("left", "scrub(-1)", "Scrub", key_display="←→", tooltip="Back or on by one probe"),
        Binding("right", "scrub(1)", "On by one probe", show=False, system=True),
        Binding("home", "scrub(-1e9)", "Back to before training", show=False),
        Binding("end", "scrub(1e9)", "On to the present", show=False),
        Binding("p", "replay", "Replay", tooltip="Replay the training, or halt the replay"),
        Binding("v", "page", "More", tooltip="Show the panes that do not fit"),
        Binding("tab", "pane(1)", "Next pane", show=False),
        Binding("shift+tab", "pane(-1)", "Previous pane", show=False),
        Binding("z,enter", "maximise", "Max", tooltip="Maximise the pane, or restore it"),
        Binding("escape", "restore", "Restore the panes", show=False, system=True),
        Binding("l", "log", "Log or linear energy and loss", show=False),
        Binding("m", "measure", "Heat map of the error or of the energy ratio", show=False),
        Binding("full_stop", "channel(1)", "Next channel", show=False),
        Binding("comma", "channel(-1)", "Previous channel", show=False),
        Binding("right_square_bracket", "window(1)", "Next window", show=False),
        Binding("left_square_bracket", "window(-1)", "Previous window", show=False),
        Binding("j", "run(1)", "Next open run", show=False),
        Binding("k", "run(-1)", "Previous open run", show=False),
        Binding("i", "about", "Settings, notices and Fourier modes", show=False),
        Binding("e", "app.export", "Export the report", show=False),
        Binding("f", "app.export('forecast')", "Forecast past the end of the data", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.feed: Feed | None = None
        self.board, self.status = Board(), StatusLine()
        self.until = math.inf
        self.channel: int | None = None
        self.window = 0
        self.log_scale = self.heat_error = True
        self._pulse = Pulse(self, self._beat)
        self._replay: Timer | None = None
        self._drawn = -1  # the version of the feed
        self._held = 0  # frames for which the replay stands still
        self._offered: object = None

    def body(self) -> ComposeResult:
        yield Line(id="narration")
        yield Line(id="notice")
        yield self.board
        yield self.status

    def widget_keys(self) -> Iterable[BindingType]:
        return Frame.BINDINGS

    def folders(self) -> list[Path]:
        return [self.feed.folder] if self.feed else []

    @on(events.ScreenResume)
    def _wake(self) -> None:
        self._pulse.now()

    def _beat(self) -> float:
        if (folder := self.lab.watched) is None:
            self.feed = None
            self.put("#subject", "")
            self.put("#notice", "")
            self.put("#narration", _NO_RUN)
            self.board.visible = self.status.visible = False
            self._offer_keys()
            return 60
        if self.feed is None or self.feed.folder != folder:
            self.feed, self.channel = self.lab.feed(folder), None
            self.board.visible = self.status.visible = True
            self._go_to(math.inf)
            if folder == self.lab.demo:
                # On a fast machine the demo's run is over too soon to follow, so it is paced.
                self.until, self._held = 0, _DEMO_OPENING_FRAMES
                self._replay = self.set_interval(_DEMO_FRAME_SECONDS, self._play)
        before = self.feed.standing
        self.feed.poll()
        if self.feed.behind:
            return AT_ONCE
        # Only training competes for the cores; and a change of state is shown at once.
        urgent = before.state != "training" or self.feed.standing != before
        if self._drawn != self.feed.version and (self._pulse.may_draw() or urgent):
            self._present()
        return 0.25 if self.feed.standing.live else 1

    def _present(self) -> None:
        if not (feed := self.feed):
            return
        self._drawn, moment = feed.version, feed.moment(self.until)
        if not moment or (self.channel or 0) >= len(moment.channels):
            self.channel = None
        opened = self.lab.opened
        place = f"{opened.index(feed.folder) + 1}/{len(opened)} " if len(opened) > 1 else ""
        self.put("#subject", Content.assemble((place, MUTED), feed.name))
        busy = feed.standing.state in ("building", "queued")
        self.put("#narration", narrate(moment) if moment and not busy else waiting(feed))
        self.put("#notice", _notice(feed, room=3 * self.app.size.width // 2))
        self.board.present(
            Scene(
                feed, moment, self.until, self.channel, self.window, self.log_scale, self.heat_error
            )
        )
        self.status.present(feed, self.until, self._replay is not None)
        self._offer_keys()

    def _offer_keys(self) -> None:
        offered = self.feed and (self.feed.standing.state, len(self.feed.steps) > 1)
        if (offered, self.board.paged) != self._offered:
            self._offered = offered, self.board.paged
            self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if not (feed := self.feed):
            return False
        state, ours = feed.standing.state, feed.config is not None
        match action:
            case "steer":
                return ours and state == ("training" if parameters == ("pause",) else "paused")
            case "stop":
                return jobs.can_stop(feed.standing, feed.config)
            case "resume":
                return jobs.can_resume(feed.standing, feed.config)
            case "scrub" | "replay":
                return len(feed.steps) > 1
            case "page":
                return self.board.paged
        return True

    def action_steer(self, request: str) -> None:
        self.lab.attempt(steer, *self.folders(), request, then=self._pulse.now)

    def action_stop(self) -> None:
        self.lab.stop(self.folders()[0], then=self._pulse.now)

    def action_resume(self) -> None:
        if self.feed:
            self.lab.resume(self.feed.folder, self.feed.config, then=self._pulse.now)

    def _step_after(self, by: float) -> float:
        """The step `by` probes from the one shown; the last probe stands for the present."""
        steps = self.feed.steps if self.feed else []
        index = max(bisect.bisect_right(steps, self.until) - 1 + by, 0)
        return steps[int(index)] if index < len(steps) - 1 else math.inf

    def _go_to(self, step: float) -> None:
        if self._replay:
            self._replay.stop()
        self._replay, self._held, self.until = None, 0, step
        self._present()

    def action_scrub(self, by: float) -> None:
        self._go_to(self._step_after(by))

    def on_status_line_scrubbed(self, event: StatusLine.Scrubbed) -> None:
        self.until = event.step
        self._go_to(self._step_after(0))

    def action_replay(self) -> None:
        if self._replay or not self.feed:
            return self._go_to(self.until)
        self.until = self._step_after(-math.inf) if self.until == math.inf else self.until
        frame = min(max(_REPLAY_SECONDS / len(self.feed.steps), 0.15), 0.5)
        self._replay = self.set_interval(frame, self._play)
        return self._present()

    def _play(self) -> None:
        if not self.feed or not self.is_current:
            return
        later = [step for step in self.feed.steps if step > self.until]
        if self._held and self.feed.steps:
            self._held -= 1
        elif later:
            self.until = later[0]
        elif not (self.feed.folder == self.lab.demo and self.feed.standing.live):
            self._go_to(math.inf)
        self._present()

    def action_pane(self, by: int) -> None:
        self.board.next_pane(by)

    def action_page(self) -> None:
        self.board.next_page()

    def action_maximise(self) -> None:
        self.board.maximise(not self.board.maximised)
        self._offer_keys()

    def action_restore(self) -> None:
        if self.board.maximised:
            self.action_maximise()

    def action_log(self) -> None:
        self.log_scale = not self.log_scale
        self._present()

    def action_measure(self) -> None:
        self.heat_error = not self.heat_error
        self._present()

    def action_channel(self, by: int) -> None:
        if self.feed and (moment := self.feed.moment(self.until)) and len(moment.channels) > 1:
            choices = [None, *range(len(moment.channels))]
            self.channel = choices[(choices.index(self.channel) + by) % len(choices)]
            self._present()
            kept, every = len(moment.channels), moment.probe.sums.channels
            if self.channel == kept - 1 and kept < every:
                self.notify(f"Probes keep only the first {kept} of the {every:,} channels apart.")

    def action_window(self, by: int) -> None:
        self.window += by
        self._present()

    def action_run(self, by: int) -> None:
        opened = self.lab.opened
        self.lab.watched = opened[(opened.index(self.folders()[0]) + by) % len(opened)]
        self._pulse.now()

    def action_about(self) -> None:
        if self.feed:
            self.app.push_screen(about_run(self.feed))


def _notice(feed: Feed, room: int) -> Content:
    """What went wrong, or else what the trainer wants the user to know."""
    standing = feed.standing
    if standing.state in jobs.BROKEN:
        return Content.styled(f"✗ {standing.message}", "$text-error")
    notices = list(dict.fromkeys(notice.message for notice in feed.reader.notices))
    if standing.state == "stopped" and standing.message:
        return Content.styled(f"■ Stopped: {standing.message}", MUTED)
    if not notices:
        return Content()
    more = len(notices) > 1 or len(notices[-1]) > room
    return Content.styled(f"! {'(i shows more) ' * more}{notices[-1]}", "$text-warning")
