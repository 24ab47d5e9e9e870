"""Probes: the spectrum of one fixed set of validation windows, as training goes."""

import numpy as np

from tsbias.runs import Plan, RunWriter, Samples, SpectrumLogger
from tsbias.training.batches import Windows
from tsbias.training.predictor import Predictor
from tsbias.training.schedule import ProbeSchedule
from tsbias.training.scoring import forecast
from tsbias.training.task import Task

# The test window that the spectral-bias paper draws. It is only recorded, and chooses nothing.
_RECORDED = 100
_GOLDEN = (5**0.5 - 1) / 2


class Prober:
    def __init__(self, task: Task, plan: Plan, windows: Windows, writer: RunWriter) -> None:
        self._plan, self._schedule = plan, ProbeSchedule(task.config, plan)
        validation, test = task.splits.validation, task.splits.test
        count = min(task.config.probe_windows, len(validation))
        # One window from each of `count` equal stretches. Even spacing could meet a daily cycle
        # at the same hour every time.
        edges = np.arange(count + 1) * len(validation) // count
        chosen = edges[:-1] + (np.arange(count) * _GOLDEN % 1 * np.diff(edges)).astype(int)
        self._recorded = min(_RECORDED, len(test) - 1)
        self._starts = np.append(validation[chosen], test[self._recorded])
        self._windows = windows
        self._batch_size = task.config.batch_size + 1  # the record rides along
        self._log = SpectrumLogger(writer, tones=task.series.tones, stride=len(validation) / count)

    def is_due(self, step: int) -> bool:
        return step in self._schedule

    def probe(self, predictor: Predictor, step: int) -> None:
        epoch = step / self._plan.steps_per_epoch
        batches = self._windows.batches(self._starts, self._batch_size)
        *parts, masks = zip(*forecast(predictor, batches), strict=True)
        past, pred, true = (np.concatenate(part) for part in parts)
        observed = None if masks[0] is None else np.concatenate(masks)[:-1]
        record = Samples(
            parts=("test",), indices=(self._recorded,),
            inputs=past[-1:], true=true[-1:], pred=pred[-1:],
        )  # fmt: skip
        self._log.probe(
            step, pred[:-1], true[:-1],
            inputs=past[:-1], observed=observed, epoch=epoch, record=record,
        )  # fmt: skip
