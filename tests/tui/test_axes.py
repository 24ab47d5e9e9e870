import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tsbias.tui.plots.axes import Axis, number, strokes
from tsbias.tui.plots.periods import period_axis


@pytest.mark.parametrize(
    ("value", "label"),
    [
        (0.0, "0"), (-0.0, "0"), (0.25, "0.25"), (100.0, "100"), (1500.0, "1500"), (2e4, "20k"),
        (-2.5e6, "-2.5M"), (3e-7, "3e-7"), (1e30, "1e30"), (math.nan, "–"), (math.inf, "∞"),
    ],
)  # fmt: skip
def test_labels(value, label):
    assert number(value) == label


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.floats(), max_size=5), st.booleans(), st.integers(2, 9))
def test_any_data_gets_a_range_and_a_few_ticks_inside_it(values, log, most):
    axis = Axis(log=log)
    low, high = axis.span([axis.place(values)], pad=0.04)
    assert -math.inf < low < high < math.inf
    ticks = axis.ticks((low, high), most)
    assert len(ticks) <= 4 * most
    assert all(low <= at <= high for at, _ in ticks)


def test_a_flat_range_is_padded():
    assert Axis().span([np.full(3, 1e12)]) == (0.9e12, 1.1e12)


def test_close_ticks_get_enough_digits():
    labels = [label for _, label in Axis().ticks((1000.0, 1000.4), 4)]
    assert labels[:3] == ["1000", "1000.1", "1000.2"]


def test_a_log_axis_has_decades_and_ignores_zero():
    axis = Axis(log=True, decades=4)
    span = axis.span([axis.place([0, 1e-30, 1e-2])])
    assert span == (-6, -2)
    assert [label for _, label in axis.ticks(span, 4)] == ["0.01", "1e-3", "1e-4", "1e-5", "1e-6"]


def test_periods_follow_the_calendar_and_peaks_come_first():
    ticks = period_axis(900.0, peaks=[1 / 32]).ticks((-2.5, -0.3), 5)
    assert ticks[:2] == [(math.log10(1 / 32), "8 h"), (math.log10(1 / 96), "24 h")]


def test_a_line_breaks_at_nan():
    pieces = strokes(np.linspace(0, 1, 6), np.array([1, 2, np.nan, 4, np.nan, 6.0]), 50)
    assert [y.tolist() for _, y in pieces] == [[1, 2], [4], [6]]


def test_a_long_line_keeps_its_spikes():
    y = np.zeros(1_000_000)
    y[123_456], y[900_001] = 7, -3
    ((x, kept),) = strokes(np.linspace(0, 1, len(y)), y, 100)
    assert len(x) <= 2 * 101
    assert (kept.max(), kept.min()) == (7, -3)
    assert x[kept.argmax()] == pytest.approx(0.12, abs=0.01)
