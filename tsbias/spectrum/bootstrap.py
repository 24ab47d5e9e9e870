"""Intervals from a bootstrap over blocks of windows."""

from functools import cache
from typing import NamedTuple

import numpy as np

from tsbias.spectrum.moments import Array
from tsbias.spectrum.thresholds import CONFIDENCE, RESAMPLES


class Interval(NamedTuple):
    """Both ends are NaN where there is none, so that every comparison with it is false."""

    low: float = np.nan
    high: float = np.nan


def _run(blocks: int) -> int:
    """Neighbouring blocks share data, so they are drawn in runs where there are enough."""
    return min(1 + blocks // 8, 3)


@cache
def resampling(blocks: int) -> Array:
    """[resamples, blocks]: how often each block is drawn. Fixed, so that runs can be paired."""
    starts = np.random.default_rng(0).integers(blocks, size=(RESAMPLES, blocks, 1))
    drawn = (starts + np.arange(_run(blocks))).reshape(RESAMPLES, -1)[:, :blocks] % blocks
    return np.array([np.bincount(row, minlength=blocks) for row in drawn], float)


def standard_error(resampled: Array, blocks: int) -> float:
    defined = resampled[np.isfinite(resampled)]
    if blocks < 2 or len(defined) < len(resampled) / 2:
        return np.nan
    return float(defined.std() * np.sqrt(blocks / (blocks - _run(blocks))))


def interval(
    estimate: float, resampled: Array, blocks: int, limits: tuple[float, float] = (-np.inf, np.inf)
) -> Interval:
    """Student's interval with the bootstrap's error: percentiles are too narrow for few blocks."""
    if blocks < 2:
        return Interval()
    margin = _student(blocks // _run(blocks) - 1) * standard_error(resampled, blocks)
    low, high = np.clip([estimate - margin, estimate + margin], *limits)
    return Interval(float(low), float(high))


def total_interval(parts: Array, limits: tuple[float, float] = (-np.inf, np.inf)) -> Interval:
    """The interval of a sum, from its part in each block."""
    return interval(float(parts.sum()), resampling(len(parts)) @ parts, len(parts), limits)


@cache
def _student(freedom: int) -> float:
    """The two-sided quantile. With t = √ν·tan θ the density is proportional to cos^(ν−1) θ."""
    angle = np.linspace(0, np.pi / 2, 4001)
    mass = np.cumsum(np.cos((angle[1:] + angle[:-1]) / 2) ** (freedom - 1))
    return float(np.sqrt(freedom) * np.tan(np.interp(CONFIDENCE, mass / mass[-1], angle[1:])))
