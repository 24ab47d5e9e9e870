"""What the panes draw: a run at one moment, seen with the user's choices."""

import math
from dataclasses import dataclass
from functools import cached_property

from tsbias.tui.feed import Feed, Moment
from tsbias.tui.plots.axes import Axis

NO_PROBE = "no probe yet"
_SHORTEST_AXIS = 1000


@dataclass(frozen=True)
class Scene:
    feed: Feed
    moment: Moment | None
    until: float = math.inf  # the step that the user has gone back to
    channel: int | None = None  # None pools them
    window: int = 0
    log: bool = True
    heat_error: bool = True  # or else the energy ratio

    @cached_property
    def chosen(self) -> Moment | None:
        """The moment, with the chosen channel's history."""
        if self.moment and self.channel is not None:
            return self.moment.of_channel(self.channel)
        return self.moment

    @property
    def channel_name(self) -> str:
        named = self.moment and self.channel is not None and self.moment.channels[self.channel]
        return named or ""

    @property
    def steps(self) -> Axis:
        """The axis of training. While a run goes on, it doubles now and then rather than creeps."""
        info, end = self.feed.reader.info, self.feed.reader.status.step
        if self.feed.standing.live and info and info.plan:
            doubled = _SHORTEST_AXIS << (end // _SHORTEST_AXIS).bit_length()
            end = min(doubled, info.plan.total_steps)
        return Axis(covers=(0, max(end, 1)), whole=True)
