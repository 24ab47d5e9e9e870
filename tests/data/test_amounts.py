"""Lists of orders, which have no row for a day without any."""

import numpy as np
import pandas as pd
import pytest

from tests.data.helpers import notes, read, saved, table
from tsbias.config import resolve
from tsbias.errors import InputError

DAYS = pd.date_range("2024-01-01", periods=300, name="day")


def demand(rate=0.7):
    counts = np.random.default_rng(0).poisson(rate, (len(DAYS), 2))
    counts[[0, -1], 0] = 2
    counts[100:140] = 0
    return pd.DataFrame(counts, DAYS, ["bolts", "nuts"])


def orders(frame):
    rows = frame.reset_index().melt("day", var_name="item", value_name="sold")
    return rows[rows["sold"] > 0]


@pytest.mark.parametrize(
    "export",
    [
        orders,
        lambda frame: frame.where(frame > 0).reset_index(),
        lambda frame: orders(frame).assign(sold=lambda rows: rows["sold"] * 1.25),
    ],
    ids=["long", "pivot", "money"],
)
def test_steps_that_may_be_zeros_are_asked_about(tmp_path, export):
    path = saved(tmp_path, export(demand()))
    with pytest.raises(InputError, match=r"'bolts' is never 0.*5\d% of its steps.*--amounts"):
        read(path)
    series = read(path, amounts=True)
    np.testing.assert_allclose(series.values / series.values[0, 0], demand() / 2)
    assert list(series.times) == list(DAYS)
    assert series.observed.all() and not series.breaks
    assert not read(path, amounts=False).observed.all()


@pytest.mark.parametrize("unit", [1, 12, 0.25])
def test_order_sizes_that_are_all_as_likely_are_asked_about(unit):
    random = np.random.default_rng(1)
    frame = pd.DataFrame({"day": DAYS, "sold": unit * random.integers(1, 9, len(DAYS))})
    with pytest.raises(InputError, match="--amounts"):
        read(frame[random.random(len(DAYS)) < 0.4])


def test_a_few_refunds_do_not_hide_the_zeros():
    rows = orders(demand()[["bolts"]])[["day", "sold"]]
    rows.iloc[::40, 1] *= -1
    with pytest.raises(InputError, match="--amounts"):
        read(rows)


@pytest.mark.parametrize("sizes", [(1, 1), (1, 50)])
def test_the_orders_of_a_day_add_up(sizes):
    days = DAYS.repeat(demand(3)["bolts"])
    sold = np.random.default_rng(0).uniform(*sizes, len(days))
    series = read(pd.DataFrame({"day": days, "sold": sold}), amounts=True)
    np.testing.assert_allclose(series.values[:, 0], pd.Series(sold, days).resample("D").sum())
    assert "Constant" not in notes(series)


def test_new_data_is_read_as_the_runs_own():
    rows = orders(demand())
    window = read(rows[rows["day"] >= DAYS[-30]], read(rows, amounts=True), amounts=True)
    np.testing.assert_array_equal(window.last_window(20), demand()[-20:])


def test_holes_in_readings_are_not_asked_about():
    dropped = np.random.default_rng(0).random(len(DAYS)) < 0.3
    with_zeros, far_from_zero = demand().reset_index(), (demand() + 100).reset_index()
    sensor = table(len(DAYS)).assign(temp=lambda frame: frame["temp"].abs() + 0.05)
    for frame in (with_zeros, far_from_zero, sensor):
        assert not read(frame[~dropped]).observed.all()
    holidays = (demand() + 1).reset_index().drop(index=range(10, 300, 25))
    assert np.count_nonzero(~read(holidays).observed[:, 0]) == 12


def test_a_gap_limit_has_no_effect_on_amounts():
    with pytest.raises(InputError, match="--max-gap has no effect with --amounts"):
        resolve(data="orders.csv", amounts=True, max_gap=3)
