"""Validation, and the best model so far with the calibration that belongs to it."""

from collections.abc import Iterable
from pathlib import Path

import torch

from tsbias.runs import folder as files
from tsbias.runs.records import to_json
from tsbias.spectrum import SpectralSums, fit_calibration
from tsbias.training.batches import Batch
from tsbias.training.checkpoints import save_checkpoint
from tsbias.training.objective import plain_loss
from tsbias.training.predictor import Predictor
from tsbias.training.scoring import Scored, Tally, forecast
from tsbias.training.task import Task


def validate(task: Task, predictor: Predictor, batches: Iterable[Batch]) -> tuple[Scored, float]:
    """The scores on every validation window, and the run's own loss there, without its bound."""
    config, starts = task.config, task.splits.validation
    tally, spectral_loss = Tally(task, starts), 0.0
    for _, pred, true, observed in forecast(predictor, batches):
        tally.add(pred, true, observed)
        if config.loss in ("fredf", "amse"):
            mask = None if observed is None else torch.from_numpy(observed)
            loss = plain_loss(
                config, torch.from_numpy(pred), Batch((), torch.from_numpy(true), mask)
            )
            spectral_loss += float(loss) * len(pred) / len(starts)
    scored = tally.result()
    in_time = {"mse": scored.scores.mse, "mae": scored.scores.mae}
    return scored, in_time.get(config.loss, spectral_loss)


def save_best(folder: Path, predictor: Predictor, sums: SpectralSums, step: int) -> None:
    """`sums` are those of `predictor` on the validation part."""
    with files.replacing(folder / files.CALIBRATION) as file:
        file.write(to_json(fit_calibration(sums).to_json()))
    save_checkpoint(folder / files.BEST, {"model": predictor.state_dict()}, {"step": step})
