"""Tables of amounts, such as orders, which have no row for a step in which nothing happened."""

from collections.abc import Mapping

import numpy as np

from tsbias.data.filling import Channel, Grid
from tsbias.data.series import Floats, Integers
from tsbias.data.table import Reading, quoted, sorted_distinct
from tsbias.text import counted

# Holidays break a calendar of business days after about one row in twenty.
_BROKEN_SHARE, _FEWEST_GAPS = 0.1, 5
_REFUNDS = 0.05  # the share of amounts that may be negative


def add_up(channels: Mapping[str, Channel], offsets: Integers, reading: Reading) -> Grid:
    """Each channel's total in every step from the table's first to its last."""
    first, steps = offsets.min(), int(np.ptp(offsets)) + 1
    reading.check_size(steps, len(channels))
    slots, values, empty = offsets - first, np.empty((steps, len(channels))), 0
    for at, channel in enumerate(channels.values()):
        amounts = channel.column[channel.rows]
        known = np.isfinite(amounts)
        filled = slots[channel.rows][known]
        values[:, at] = np.bincount(filled, amounts[known], steps)
        empty += steps - len(sorted_distinct(filled))
    reading.notes.append(
        f"Added up the amounts of each step, and took {counted(empty, 'missing value')} as 0."
    )
    return Grid(list(channels), values, np.ones(values.shape, bool), first + np.arange(steps))


def refuse_unsaid_zeros(
    channels: Mapping[str, Channel], offsets: Integers, by_day: bool, reading: Reading
) -> None:
    """Holes all through a column whose values end just above 0 may well be its zeros."""
    distinct, slots = np.unique(offsets, return_inverse=True)
    unbroken = distinct[-1] - distinct[0] < len(distinct)
    for name, channel in channels.items():
        amounts = channel.column[channel.rows]
        known = np.isfinite(amounts)
        if unbroken and np.count_nonzero(known) == len(offsets):
            continue
        seen = np.zeros(len(distinct), bool)
        seen[slots[channel.rows][known]] = True
        moves = np.diff(distinct[seen])
        broken = np.count_nonzero(moves > 1) >= max(_FEWEST_GAPS, _BROKEN_SHARE * len(moves))
        if broken and _cut_off_at_zero(amounts[known], by_day):
            raise reading.error(
                f"{quoted(name)} is never 0, and has no value in {1 - 1 / moves.mean():.0%} of "
                "its steps. Give --amounts if those are 0, as in a list of orders, or "
                "--no-amounts if they are unknown"
            )


def _cut_off_at_zero(values: Floats, by_day: bool) -> bool:
    """Sensors drop readings too, so at steps under a day only whole numbers are in doubt."""
    if np.mean(values < 0) <= _REFUNDS:
        values = values[values >= 0]
    least, spread, whole = values.min(), values.std(), not (values % 1).any()
    # A bell's least value lies further than this from its middle.
    no_lower_tail = np.median(values) - least <= 2 * spread
    near = 0 < least <= 2 * spread and no_lower_tail
    return bool((whole and least == 1) or (near and (whole or by_day)))
