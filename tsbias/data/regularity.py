"""Find the step of time stamps, and each stamp's place at that step."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tsbias.data.series import Floats, Integers
from tsbias.data.steps import BUSINESS_DAYS, DAY, Step
from tsbias.data.table import Reading, sorted_distinct
from tsbias.text import counted

_MONTH = Step("month", 1).seconds
_AS_THEY_COME = "Resample the data, or give --time-column none to take the rows as they come"


@dataclass(frozen=True)
class Fit:
    """Stamps laid on the grid of a step."""

    step: Step
    origin: pd.Timestamp
    offsets: Integers
    exact: float  # the share of stamps that lie on the grid
    coverage: float  # near 1 where each point of the grid has one stamp


def usual_span(spans: Floats) -> float:
    """The commonest of the distances between neighbours, or where they jitter, their middle."""
    sizes, counts = np.unique(spans, return_counts=True)
    middle = np.quantile(spans, 0.5, method="lower")
    near = spans[np.abs(spans / middle - 1) < 0.25]
    commonest = sizes[counts.argmax()]
    if counts.max() > 0.75 * len(near) or (commonest < 0.75 * middle and counts.max() > 1):
        return float(commonest)
    unit = next(unit for unit in (DAY, 3600, 60, 1, 0) if near.mean() >= 0.99 * unit) or 1
    return float(f"{near.mean() / unit:.3g}") * unit


def is_even(spans: Floats, size: float) -> bool:
    """Whether most of the distances are a whole number of steps."""
    steps = spans / size
    return bool(np.mean(np.abs(steps - np.maximum(1, steps.round())) < 0.25) >= 0.8)


def best_fit(distinct: pd.DatetimeIndex) -> Fit:
    """The step that suits two or more sorted, different stamps best."""
    fits = [_fit(step, distinct) for step in _candidates(distinct)]
    return max(fits, key=lambda fit: (fit.exact > 0.9, fit.coverage, fit.exact))


def coverage(times: pd.DatetimeIndex, reading: Reading) -> float:
    distinct = times.dropna().unique().sort_values()
    if len(distinct) < 2:
        return 0.0
    known = _known_step(reading)
    return (_fit(known, distinct) if known else best_fit(distinct)).coverage


def place(times: pd.DatetimeIndex, reading: Reading) -> tuple[Step, pd.Timestamp, Integers]:
    """The step of `times`, a stamp on its grid, and how many steps after that each one lies."""
    distinct, known = times.unique().sort_values(), _known_step(reading)
    if len(distinct) < 2 and not known:
        raise reading.error(f"has only one time stamp, {times[0]}, so no step")
    fit = _fit(known, distinct) if known else best_fit(distinct)
    moves = np.diff(fit.offsets)
    if known and len(moves) and (np.mean(moves == 0) > 0.1 or np.mean(moves == 1) < 0.2):
        found = best_fit(distinct).step
        if str(found) != str(known):
            raise reading.error(f"has a step of {found}, but the model was trained at {known}")
    if (
        fit.exact < 0.8
        and fit.step.unit != "month"
        and not is_even(_spans(distinct), fit.step.seconds)
    ):
        low, high = pd.to_timedelta(np.quantile(_spans(distinct), [0.1, 0.9]).round(3), unit="s")
        raise reading.error(
            f"the time stamps have no regular step: most lie between {low} and {high} apart. "
            + _AS_THEY_COME
        )
    if fit.exact < 0.8 and _splits_months(fit.step, distinct):
        raise reading.error(
            "the dates fall on a few fixed days of each month, which is no regular step. "
            + _AS_THEY_COME
        )
    if fit.exact < 1:
        moved = counted(round((1 - fit.exact) * len(distinct)), "time stamp")
        reading.notes.append(f"Moved {moved} to the nearest step of {fit.step}.")
    return fit.step, fit.origin, fit.step.offsets(fit.origin, times)


def place_ticks(ticks: Floats, reading: Reading) -> tuple[float, Integers]:
    """The step of a time column of plain numbers, and how many steps after the first each lies."""
    spans = np.diff(sorted_distinct(ticks))
    rough = float(np.quantile(spans, 0.5, method="lower")) if len(spans) else 1.0
    if len(spans) and (not is_even(spans, rough) or np.ptp(ticks) / rough > 1e15):
        raise reading.error(f"the time column has no regular step. {_AS_THEY_COME}")
    # Rounded ticks, such as 0.33, 0.67 and 1.00, tell their step only over the whole range.
    size = float(np.ptp(ticks) / np.round(spans / rough).sum()) if len(spans) else rough
    return size, np.round((ticks - ticks.min()) / size).astype(np.int64)


def _known_step(reading: Reading) -> Step | None:
    return Step(**reading.like["step"]) if reading.like and reading.like["step"] else None


def _splits_months(step: Step, distinct: pd.DatetimeIndex) -> bool:
    """Whether these are halves or thirds of months, which look like a step with jitter."""
    if not 9 * DAY < step.seconds < 17 * DAY or len(distinct) < 7:
        return False
    return len(set(np.where(distinct.is_month_end, 31, distinct.day))) <= 3


def _spans(distinct: pd.DatetimeIndex) -> Floats:
    return np.asarray(np.diff(distinct.to_numpy("M8[us]")) / np.timedelta64(1, "s"))


def _candidates(distinct: pd.DatetimeIndex) -> Iterator[Step]:
    """The steps that the stamps may have; of two that fit alike, the earlier is meant."""
    span = usual_span(_spans(distinct))
    if span >= 27 * DAY:
        months = round(span / _MONTH)
        for day in (31, int(np.bincount(distinct.day).argmax())):
            yield Step("month", months, day=day)
        for day in (31, 1):
            yield Step("month", months, BUSINESS_DAYS, day)
    if span >= 0.9 * DAY:
        yield Step("day", round(span / DAY))
        seen = "".join("01"[day in distinct.day_of_week] for day in range(7))
        if span < 6 * DAY and (seen == BUSINESS_DAYS or len(distinct) >= 3 * seen.count("1")):
            yield Step("day", 1, seen)
    yield Step("second", max(1e-6, round(span, 6)))
    if distinct.tz is not None and span > 3600:
        yield Step("second", span, wall=True)


def _fit(step: Step, distinct: pd.DatetimeIndex) -> Fit:
    def laid_from(origin: pd.Timestamp) -> tuple[Integers, pd.TimedeltaIndex]:
        offsets = step.offsets(origin, distinct)
        return offsets, distinct - step.stamps(origin, offsets)

    # The grid goes through a typical stamp, so that one odd stamp does not move the others.
    origin = distinct[len(distinct) // 2]
    offsets, misses = laid_from(origin)
    if misses.to_numpy().any():
        origin = distinct[int(np.argsort(misses)[len(distinct) // 2])]
        offsets, misses = laid_from(origin)
    shared = int((np.diff(offsets) == 0).sum())
    filled = (len(distinct) - shared) / (offsets[-1] - offsets[0] + 1 + shared)
    return Fit(step, origin, offsets, float(np.mean(misses == pd.Timedelta(0))), float(filled))
