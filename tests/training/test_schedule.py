import numpy as np
import pytest

from tsbias.config import resolve
from tsbias.runs import Plan
from tsbias.training.schedule import ProbeSchedule, epoch_order, learning_rate, make_plan


@pytest.mark.parametrize(
    ("schedule", "rates"),
    [
        ("halve", [1, 1, 0.5, 0.25]),
        ("tenth", [1, 0.1, 0.01, 0.001]),
        ("cosine", [1, 0.8535534, 0.5, 0.1464466]),
        ("constant", [1, 1, 1, 1]),
    ],
)
def test_rates_at_the_start_of_each_epoch(schedule, rates):
    config, plan = resolve(schedule=schedule, lr=1), Plan(steps_per_epoch=10, total_steps=40)
    assert [learning_rate(config, plan, step) for step in range(0, 40, 10)] == pytest.approx(rates)


@pytest.mark.parametrize(
    ("settings", "total"),
    [({"epochs": 500}, 5000), ({"max_steps": 9000}, 9000), ({"epochs": 2, "max_steps": 15}, 15)],
)
def test_a_length_that_the_user_gives_is_never_capped(settings, total):
    assert make_plan(resolve(**settings), 325).total_steps == total


def test_the_default_warm_up_is_the_papers_but_never_outlasts_a_run():
    def warmup(data, steps):
        config = resolve(data=data, regularizer="wavebound", max_steps=steps)
        return make_plan(config, 3200).warmup_steps

    assert [warmup(data, 5000) for data in ("etth1", "ili", "weather")] == [100, 30, 300]
    assert warmup("weather", 40) == 10


def test_each_epoch_has_its_own_order_of_distinct_windows():
    config, starts = resolve(batch_size=8), np.arange(100, 150)
    first, second = (epoch_order(config, starts, epoch) for epoch in (0, 1))
    assert first.shape == (6, 8) and len(set(first.flat) & set(starts)) == 48
    assert not np.array_equal(first, second)
    assert epoch_order(config, starts[:5], 0).shape == (1, 5)


def probed(plan, **settings):
    schedule = ProbeSchedule(resolve(**settings), plan)
    return [step for step in range(plan.total_steps + 1) if step in schedule]


def test_probes_are_close_at_first_then_several_an_epoch_and_few_in_all():
    steps = probed(Plan(steps_per_epoch=264, total_steps=1000))
    assert {0, 264, 528, 792, 1000} <= set(steps)
    assert sum(step <= 20 for step in steps) >= 6
    assert sum(264 < step <= 528 for step in steps) >= 5
    assert len(steps) <= 60
    assert len(probed(Plan(steps_per_epoch=1000, total_steps=100_000))) < 450


def test_a_given_number_of_probes_is_kept_to():
    plan = Plan(steps_per_epoch=10, total_steps=20)
    assert probed(plan, probes_per_epoch=3) == [0, 4, 7, 10, 14, 17, 20]
    assert probed(plan, probes_per_epoch=50) == list(range(21))
    assert probed(plan, probes_per_epoch=0) == []
