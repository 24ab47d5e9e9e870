"""Where in time each row of a table lies, whatever its clock."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tsbias.data.clock import Clock
from tsbias.data.regularity import place, place_ticks
from tsbias.data.series import Integers, Mask
from tsbias.data.steps import Step
from tsbias.data.table import Reading
from tsbias.data.zones import localize


@dataclass(frozen=True)
class Dated:
    """Time stamps, a whole number of steps from `origin`."""

    origin: pd.Timestamp
    step: Step

    def stamps(self, offsets: Integers) -> pd.DatetimeIndex:
        stamps = self.step.stamps(self.origin, offsets)
        return stamps.tz_localize(None) if self.step.zone else stamps

    def when(self, offset: int) -> str:
        return str(self.stamps(np.array([offset]))[0]).removesuffix(" 00:00:00")


@dataclass(frozen=True)
class Counted:
    """Plain numbers, a whole number of steps from `origin`."""

    word: str
    origin: float = 0
    size: float = 1

    def tick(self, offset: int) -> float:
        return self.origin + self.size * int(offset)

    def when(self, offset: int) -> str:
        return f"{self.word} {self.tick(offset):.12g}"


def lay_out(
    clock: Clock | None, series: Integers, rows: Mask, reading: Reading
) -> tuple[Dated | Counted, Integers]:
    """The timeline of the chosen `rows`, and their offsets on it. `series` numbers each row's."""
    if clock is None:
        reading.notes.append("No time column: the rows are taken as evenly spaced, oldest first.")
        counts = pd.Series(series).groupby(series).cumcount()
        return Counted("step"), np.asarray(counts, np.int64)[rows]
    timeline: Dated | Counted
    values, series = clock.values[rows], series[rows]
    if isinstance(values, pd.DatetimeIndex):
        times = localize(values, series, reading)
        step, origin, offsets = place(times, reading)
        # Stamps that named no zone are given back so; the step keeps the zone for their future.
        zone = str(times.tz) if values.tz is None and times.tz is not None else None
        timeline = Dated(origin, replace(step, zone=zone))
    else:
        size, offsets = place_ticks(values.to_numpy(), reading)
        first, size = (int(x) if x % 1 == 0 else x for x in (float(values.min()), size))
        timeline = Counted(clock.name, first, size)
    moves = np.diff(offsets[np.argsort(series, kind="stable")])[np.diff(np.sort(series)) == 0]
    if (moves < 0).any():
        order = "the newest came first" if (moves <= 0).all() else "some were out of order"
        reading.notes.append(f"Sorted the rows by time: {order}.")
    return timeline, offsets
