"""Scores of a predictor, and of the references, in memory that does not grow with the windows."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from tsbias.config.model import RIDGE_STEPS
from tsbias.runs import Scores
from tsbias.runs.spectra import Array
from tsbias.spectrum import Calibration, SpectralAccumulator, SpectralSums
from tsbias.training.batches import Batch
from tsbias.training.predictor import Predictor, evaluating
from tsbias.training.task import Task


class Forecasts(NamedTuple):
    """A batch on the host, in scaled units, of the target channels."""

    past: Array
    pred: Array
    true: Array
    observed: Array | None


def forecast(predictor: Predictor, batches: Iterable[Batch]) -> Iterator[Forecasts]:
    for batch in batches:
        with evaluating(predictor):
            pred = predictor(*batch.inputs)
        past = predictor.select(batch.inputs[0])
        observed = None if batch.observed is None else batch.observed.cpu().numpy()
        yield Forecasts(
            past.cpu().numpy(), pred.cpu().numpy(), batch.target.cpu().numpy(), observed
        )


class Scored(NamedTuple):
    scores: Scores
    sums: SpectralSums


class Tally:
    """Adds up one forecaster's errors over the windows `starts`."""

    def __init__(self, task: Task, starts: NDArray[np.int64]) -> None:
        self._scale = task.scaler.select(task.series.targets).scale
        self._sums = SpectralAccumulator(
            windows=len(starts), horizon=task.config.pred_len, channels=len(self._scale),
            tones=task.series.tones,
        )  # fmt: skip
        self._count, self._squared, self._absolute = np.zeros((3, len(self._scale)))

    @np.errstate(over="ignore", invalid="ignore")
    def add(self, pred: Array, true: Array, observed: Array | None) -> None:
        self._sums.add(pred, true, observed)
        error = np.abs(pred - true)
        if observed is None:
            self._count += error.shape[0] * error.shape[1]
        else:
            self._count += observed.sum((0, 1))
            error[~observed] = 0
        self._absolute += np.einsum("wtc->wc", error).sum(0, dtype=float)
        self._squared += np.einsum("wtc,wtc->wc", error, error).sum(0, dtype=float)

    @np.errstate(over="ignore", invalid="ignore")
    def result(self) -> Scored:
        sums = self._sums.result()
        scores = Scores(
            mse=float(self._squared.sum() / self._count.sum()),
            mae=float(self._absolute.sum() / self._count.sum()),
            windows=sums.windows,
            mse_in_units=tuple((self._squared / self._count * self._scale**2).tolist()),
            mae_in_units=tuple((self._absolute / self._count * self._scale).tolist()),
        )
        return Scored(scores, sums)


Rival = Callable[[Forecasts], Array]


def rivals(task: Task, calibration: Calibration | None) -> dict[str, Rival]:
    """The model's forecast, and those that it is shown beside, by name."""
    seq_len, pred_len, period = task.config.seq_len, task.config.pred_len, task.main_period
    named: dict[str, Rival] = {"model": lambda batch: batch.pred}
    if calibration is not None:
        named["calibrated"] = lambda batch: calibration.apply(batch.pred)
    if seq_len + pred_len <= RIDGE_STEPS:
        # In torch: after a product of NumPy's, its threads spin, and slow the model's threefold.
        weights = torch.from_numpy(task.ridge_weights)
        named["ridge"] = lambda batch: (weights @ torch.from_numpy(batch.past)).numpy()
    named["repeat"] = lambda batch: np.broadcast_to(batch.past[:, -1:], batch.true.shape)
    if period:
        last_cycle = np.arange(pred_len) % period - period
        named["seasonal repeat"] = lambda batch: batch.past[:, last_cycle]
    return named


def score_test(
    task: Task, forecasts: Iterable[Forecasts], named: Mapping[str, Rival]
) -> dict[str, Scored]:
    tallies = {name: Tally(task, task.splits.test) for name in named}
    for batch in forecasts:
        for name, rival in named.items():
            tallies[name].add(rival(batch), batch.true, batch.observed)
    return {name: tally.result() for name, tally in tallies.items()}
