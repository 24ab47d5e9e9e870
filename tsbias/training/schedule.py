"""All that follows from the step's number: the batch, the rate, and when to probe.

None of it has state or looks at a clock, so a resumed run does what an unbroken one would.
"""

import math

import numpy as np
from numpy.typing import NDArray

from tsbias.config import Config
from tsbias.config.model import UNTRAINED
from tsbias.config.training import AVERAGED
from tsbias.runs import Plan

# The length of a run that is given neither epochs nor steps.
_QUICK_STEPS, _QUICK_EPOCHS = 1000, 40
_WARMUP, _WARMUP_BY_DATA = 300, {"etth1": 100, "etth2": 100, "exchange": 100, "ili": 30}
_PROBE_SHARE = 0.03  # of training time, leaving room for the close probes at the start
_MOST_PROBES, _MOST_PROBES_PER_EPOCH = 400, 16


def make_plan(config: Config, train_windows: int) -> Plan:
    """Batches are all of one size; the few windows left over differ from epoch to epoch."""
    per_epoch = max(1, train_windows // config.batch_size)
    if config.model in UNTRAINED:
        total = 0
    elif config.epochs is None:
        total = config.max_steps or min(_QUICK_STEPS, _QUICK_EPOCHS * per_epoch)
    else:
        total = min(config.epochs * per_epoch, config.max_steps or config.epochs * per_epoch)
    warmup = config.warmup_steps
    if warmup is None:
        warmup = min(_WARMUP_BY_DATA.get(config.data.lower(), _WARMUP), math.ceil(total / 4))
    warmup = warmup if config.regularizer in AVERAGED else 0
    return Plan(steps_per_epoch=per_epoch, total_steps=total, warmup_steps=warmup)


def epoch_order(config: Config, starts: NDArray[np.int64], epoch: int) -> NDArray[np.int64]:
    """The windows of each batch of an epoch, [steps, batch]."""
    size = min(config.batch_size, len(starts))
    order = np.random.default_rng([config.seed, epoch]).permutation(starts)
    return order[: len(starts) // size * size].reshape(-1, size)


def learning_rate(config: Config, plan: Plan, step: int) -> float:
    """The rate of the update that follows `step` earlier ones."""
    epoch = step // plan.steps_per_epoch
    match config.schedule:
        case "halve":
            return config.lr * 0.5 ** max(0, epoch - 1)
        case "tenth":
            return config.lr * 0.1**epoch
        case "cosine":
            return config.lr * (1 + math.cos(math.pi * step / plan.total_steps)) / 2
        case "constant":
            return config.lr


class ProbeSchedule:
    """The steps that get a probe: the first, the last, each epoch's end, and evenly between.

    Where the count is not given, the gaps also start small and widen, for tones are learnt early.
    """

    def __init__(self, config: Config, plan: Plan) -> None:
        self._plan = plan
        self._early = {0, plan.total_steps}
        if config.probes_per_epoch is not None:
            self._per_epoch = config.probes_per_epoch
            return
        # In steps: a float32 forward pass against a mixed-precision step, and the sums and file.
        cost = 0.5 * config.probe_windows / config.batch_size + 0.2
        gap = cost / _PROBE_SHARE
        most = min(_MOST_PROBES_PER_EPOCH, _MOST_PROBES // max(1, plan.epochs))
        self._per_epoch = max(1, min(most, int(plan.steps_per_epoch / gap)))
        step = 0.0
        while (widening := max(4 * cost, step / 3)) < plan.steps_per_epoch / self._per_epoch:
            step += widening
            self._early.add(math.ceil(step))

    def __contains__(self, step: int) -> bool:
        if not self._per_epoch:
            return False
        crossed = step * self._per_epoch % self._plan.steps_per_epoch < self._per_epoch
        return crossed or step in self._early
