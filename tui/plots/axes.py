"""Axes: where a value lies, what range shows the data, and which ticks label it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Span = tuple[float, float]

# Larger magnitudes are drawn at this one, so that differences stay finite.
_LARGEST = 1e300


def number(value: float, digits: int = 3) -> str:
    """A short label: 0.25, 1500, 20k, 3e-7."""
    if not math.isfinite(value):
        return "–" if math.isnan(value) else "∞" if value > 0 else "-∞"
    size = abs(value)
    if 1e4 <= size < 1e9:
        unit, suffix = (1e3, "k") if size < 1e6 else (1e6, "M")
        return number(value / unit, digits) + suffix
    if size == 0 or 1e-2 <= size < 1e4:
        digits = max(digits, len(str(int(size))))
        return np.format_float_positional(value + 0.0, digits, fractional=False, trim="-")
    mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
    return f"{mantissa.rstrip('0').rstrip('.')}e{int(exponent)}"


def score(mse: float) -> str:
    """For a column of a table: four decimals, where those are enough."""
    return f"{mse:.4f}" if 1e-3 <= mse < 100 else number(mse)


@dataclass(frozen=True)
class Axis:
    log: bool = False
    covers: tuple[float, ...] = ()  # values that are in view whatever the data
    decades: float = math.inf  # how far a log axis reaches below its top
    whole: bool = False  # ticks at whole numbers only
    landmarks: tuple[tuple[float, str], ...] = ()  # the only ticks, the most important first

    def place(self, values: ArrayLike) -> Floats:
        """Positions along the axis; NaN for a value that has none."""
        array = np.asarray(values, dtype=np.float64)
        array = np.where(np.isfinite(array), array.clip(-_LARGEST, _LARGEST), np.nan)
        return np.log10(array.clip(min=1 / _LARGEST)) if self.log else array

    def span(self, positions: Iterable[Floats], pad: float = 0.0) -> Span:
        """The range that shows `positions`: never flat, and `pad` of it wider at each end."""
        covered = self.place(self.covers)
        known = np.concatenate([covered, *(np.ravel(part) for part in positions)])
        known = known[np.isfinite(known)]
        if self.log:
            known = known[known > -math.log10(_LARGEST)]
        if not known.size:
            return 0.0, 1.0
        high = float(known.max())
        low = float(covered.min(initial=max(known.min(), high - self.decades)))
        if high - low <= 1e-12 * abs(high) + 1 / _LARGEST:
            room = 0.5 if self.log else abs(high) / 10 or 1.0
            return (low if self.whole else low - room), high + room
        return low - pad * (high - low), high + pad * (high - low)

    def ticks(self, span: Span, most: int) -> list[tuple[float, str]]:
        """Positions and their labels, in order of importance; about `most` of them."""
        low, high = span
        if self.landmarks:
            values, labels = map(list, zip(*self.landmarks, strict=True))
        else:
            values = self._decades(low, high, most) if self.log else []
            if len(values) < 2 or high - low < 0.8:
                ends = (10**low, 10 ** min(high, 300)) if self.log else span
                values = self._steps(*ends, most)
            labels = _distinct_labels(values)
        places = self.place(values).tolist()
        return [(at, text) for at, text in zip(places, labels, strict=True) if low <= at <= high]

    def _decades(self, low: float, high: float, most: int) -> list[float]:
        low, high = max(low, -300), min(high, 300)
        stride = max(1, math.ceil((high - low) / most - 0.25))
        top = math.floor(high)
        top -= top % stride if low <= 0 <= high else 0  # 1 is a tick whenever it is in view
        powers = range(top, math.floor(low) - 1, -stride)
        density = most / max(high - low, 1e-9)
        factors = (1, 2, 5) if density >= 3 else (1, 3) if density >= 2 else (1,)
        values = [factor * 10.0**power for factor in factors for power in powers]
        return [value for value in values if low <= math.log10(value) <= high]

    def _steps(self, low: float, high: float, most: int) -> list[float]:
        rough = max((high - low) / most, 1 if self.whole else 1 / _LARGEST)
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough * 0.7)
        return [k * step for k in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _distinct_labels(values: list[float]) -> list[str]:
    for digits in range(3, 16):
        labels = [number(value, digits) for value in values]
        if len(set(labels)) == len(labels):
            break
    return labels


def strokes(x: Floats, y: Floats, columns: int) -> list[tuple[Floats, Floats]]:
    """The unbroken pieces of a curve over 0 ≤ x ≤ 1, with at most two points to a column.

    `x` ascends. A NaN in `y` breaks the line, and each column keeps its least and greatest value.
    """
    start, stop = np.searchsorted(x, [0, 1])
    view = slice(max(start - 1, 0), stop + 1)
    x, y = x[view], y[view]
    if len(x) > 2 * columns:
        starts = np.flatnonzero(np.diff(np.floor(x * columns), prepend=-np.inf))
        extremes = np.fmin.reduceat(y, starts), np.fmax.reduceat(y, starts)
        x, y = x[starts].repeat(2), np.column_stack(extremes).ravel()
    edges = np.flatnonzero(np.diff(np.isfinite(y), prepend=False, append=False))
    return [(x[a:b], y[a:b]) for a, b in zip(edges[::2], edges[1::2], strict=True)]
