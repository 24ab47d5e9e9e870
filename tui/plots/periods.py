"""The axis of frequency, labelled in periods."""

from collections.abc import Iterable

from tsbias.spectrum import period_label
from tsbias.tui.plots.axes import Axis

_HOURS = (24, 168, 8766, 12, 6, 720, 1, 3, 72, 2191.5, 336, 48, 2, 0.5, 0.25)
_STEPS = (2, 8, 32, 128, 512, 2048, 4, 16, 64, 256, 1024, 3, 6, 12, 24, 48, 96, 5, 10, 20, 2.5)


def period_axis(step_seconds: float | None, peaks: Iterable[float] = ()) -> Axis:
    """Peaks, in cycles per step, are labelled first; then the calendar's periods; then any."""
    calendar = [hours * 3600 / step_seconds for hours in _HOURS] if step_seconds else []
    periods = [*(1 / peak for peak in peaks), *calendar, *_STEPS]
    labels = [period_label(period, step_seconds).removesuffix(" steps") for period in periods]
    return Axis(log=True, landmarks=tuple(zip([1 / p for p in periods], labels, strict=True)))


def period_unit(step_seconds: float | None) -> str:
    return "by period" if step_seconds else "by period in steps"
