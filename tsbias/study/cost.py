"""What a cell will cost, from its shapes. It is rough, and finished cells correct it."""

from collections.abc import Sequence
from dataclasses import dataclass

from tsbias.config import MODELS, Config, DataConfig, settings_of
from tsbias.config.data import kind_of
from tsbias.config.training import WAVEBOUNDS
from tsbias.data import Series, is_at_hand, load_series, make_splits
from tsbias.errors import InputError
from tsbias.runs import Status, read_info, read_status
from tsbias.study.cells import Cell
from tsbias.training.factories import find_module
from tsbias.training.schedule import make_plan

# One core of a recent laptop.
_FLOPS = 1.2e11
_VALUES_PER_SECOND = 3e8  # of activations, through a whole step
_LAYER_SECONDS = 0.0015
_START_SECONDS = 3.0
_THREAD_GAIN = 0.8  # the power of the thread count that speed rises with

_FORWARD = 0.4  # of a step
_PROCESS_BYTES, _BYTES_PER_VALUE = 6e8, 12


@dataclass(frozen=True)
class Estimate:
    """Seconds on one thread, if the run does not stop early."""

    status: Status
    steps: int = 0
    step_seconds: float = 0.0  # with its share of validation
    test_seconds: float = 0.0
    problem: str = ""  # why there is no estimate

    def seconds_left(self, threads: int, pace: float) -> float:
        if self.problem or self.status.state == "finished":
            return 0.0
        work = (self.steps - self.status.step) * self.step_seconds + self.test_seconds
        return float(_START_SECONDS + pace * work / threads**_THREAD_GAIN)


def _shape(config: Config) -> tuple[int, int, int, int]:
    """Layers; the rows that one window sends through them in all; the width and the inner width."""
    if not config.unmet("d_layers"):
        decoded = config.d_layers * (config.start_len + config.pred_len)
        rows = config.e_layers * config.seq_len + 3 * decoded // 2
        return config.e_layers + config.d_layers, rows, config.d_model, config.d_ff
    if not config.unmet("e_layers"):
        rows = config.e_layers * config.seq_len * 4 // 3
        return config.e_layers, rows, config.d_model, config.d_ff
    if not config.unmet("d_model"):
        return 3, config.seq_len, config.d_model, config.d_model
    return 0, 1, config.seq_len, config.pred_len


def _values(config: Config) -> int:
    _, rows, width, inner = _shape(config)
    return config.batch_size * rows * (4 * width + inner)


def memory_of(config: Config) -> float:
    """Bytes at the peak, on the generous side."""
    return _PROCESS_BYTES + _BYTES_PER_VALUE * _values(config)


def _step_seconds(config: Config) -> float:
    layers, rows, width, inner = _shape(config)
    flops = 6 * config.batch_size * rows * width * (4 * width + 2 * inner)
    return (layers + 1) * _LAYER_SECONDS + flops / _FLOPS + _values(config) / _VALUES_PER_SECOND


def estimate(cells: Sequence[Cell]) -> list[Estimate]:
    """It reads each cell's data, and downloads none."""
    loaded: dict[object, Series] = {}
    return [_estimate(cell, loaded) for cell in cells]


def _estimate(cell: Cell, loaded: dict[object, Series]) -> Estimate:
    config, status = cell.config, read_status(cell.folder)
    if config.model not in MODELS and not find_module(config.model, cell.home):
        places = "beside the study's file, in the working folder or installed"
        missing = f"there is no module {config.model.partition(':')[0]!r} {places}"
        return Estimate(status, problem=f"it will fail: {missing}")
    if kind_of(config.data) == "benchmark" and not is_at_hand(config.data):
        return Estimate(status, problem="its data is not downloaded yet")
    key = tuple(vars(config)[name] for name in settings_of(DataConfig))
    try:
        if key not in loaded:
            loaded[key] = load_series(config)
        splits = make_splits(loaded[key], config, config.seq_len, config.pred_len)
    except InputError as error:
        return Estimate(status, problem=f"it will fail: {error}")
    plan, step = make_plan(config, len(splits.train)), _step_seconds(config)
    window = _FORWARD * step / config.batch_size
    step *= 1 + _FORWARD * (config.regularizer in WAVEBOUNDS)
    step += window * len(splits.validation) * plan.epochs / max(plan.total_steps, 1)
    return Estimate(status, plan.total_steps, step, window * len(splits.test))


def measured_pace(cells: Sequence[Cell], estimates: Sequence[Estimate]) -> float | None:
    """The finished cells' training time over their estimates; None if there are none."""
    taken = expected = 0.0
    for cell, item in zip(cells, estimates, strict=True):
        finished = item.status.state == "finished" and item.status.progress
        if finished and item.steps and (made := read_info(cell.folder).provenance):
            taken += finished.seconds
            expected += finished.step * item.step_seconds / made.threads**_THREAD_GAIN
    return taken / expected if expected else None
