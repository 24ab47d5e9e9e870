"""A saved model at work: forecasts past the end of the data, and scores on the test part."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import torch

from tsbias.config import Config
from tsbias.data import Scaler, Series
from tsbias.errors import InputError
from tsbias.runs import RunInfo
from tsbias.runs import folder as files
from tsbias.runs.reader import read_json
from tsbias.runs.spectra import Array
from tsbias.spectrum import Calibration
from tsbias.training import hardware
from tsbias.training.batches import Windows
from tsbias.training.checkpoints import load_checkpoint, restoring
from tsbias.training.factories import Factory
from tsbias.training.predictor import Predictor, build_predictor, evaluating
from tsbias.training.randomness import seeded
from tsbias.training.scoring import Forecasts, Rival, Scored, forecast, rivals, score_test
from tsbias.training.task import Task


def load_predictor(
    folder: Path, config: Config, info: RunInfo, factory: Factory | None
) -> Predictor:
    device = hardware.pick_device(config.device)
    # Under the run's seed, for a user's model may draw something that it does not save.
    with seeded(config.seed, device):
        predictor = build_predictor(config, info, factory)
    load_weights(folder, predictor)
    return predictor.to(device).eval()


def load_weights(folder: Path, predictor: Predictor) -> None:
    path = _weights_file(folder)
    groups, _ = load_checkpoint(path)
    with restoring(path):
        predictor.load_state_dict(groups["model"])


def _weights_file(folder: Path) -> Path:
    """The best model; the last one, if the run stopped before its first validation."""
    for name in (files.BEST, files.LAST):
        if (folder / name).exists():
            return folder / name
    raise InputError(f"the run in {folder} has saved no model yet")


def load_calibration(folder: Path) -> Calibration | None:
    path = folder / files.CALIBRATION
    return read_json(path, Calibration.from_json) if path.exists() else None


def required_calibration(folder: Path) -> Calibration:
    calibration = load_calibration(folder)
    if calibration is None:
        raise InputError(f"the run in {folder} has no calibration: it has not been validated yet")
    return calibration


def forecast_ahead(
    predictor: Predictor,
    series: Series,
    scaler: Scaler,
    seq_len: int,
    calibration: Calibration | None,
) -> Array:
    """The horizon after the last row of `series`, [pred_len, targets], in the user's units."""
    inputs = [scaler.transform(series.last_window(seq_len))]
    if predictor.takes_marks:
        marks = series.marks(predictor.pred_len)[len(series) - seq_len :]
        inputs += np.split(marks, [seq_len])
    device = predictor.targets.device
    with evaluating(predictor):
        tensors = (torch.tensor(part[None], dtype=torch.float32, device=device) for part in inputs)
        scaled = predictor(*tensors).cpu().numpy()
    if not np.isfinite(scaled).all():
        raise InputError(
            f"the forecast is not finite: the last rows of {series.name} are too far from "
            "anything that the model was trained on"
        )
    if calibration is not None:
        scaled = calibration.apply(scaled)
    return scaler.select(predictor.targets.tolist()).inverse(scaled[0])


def evaluate(
    folder: Path, task: Task, predictor: Predictor, *, calibrate: bool, save: Path | None
) -> dict[str, Scored]:
    """Score the model and the references on every test window."""
    calibration = required_calibration(folder) if calibrate else load_calibration(folder)
    named = rivals(task, calibration)
    if calibrate:
        named["uncalibrated"], named["model"] = named["model"], named.pop("calibrated")
    starts, size = task.splits.test, task.config.batch_size
    batches = Windows(task, predictor.targets.device).batches(starts, size)
    forecasts = forecast(predictor, batches)
    if save is not None:
        shape = (len(starts), predictor.pred_len, len(predictor.targets))
        forecasts = _saving(forecasts, named["model"], save, shape)
    with hardware.naming_memory(min(size, len(starts))):
        return score_test(task, forecasts, named)


def _saving(
    forecasts: Iterable[Forecasts], model: Rival, folder: Path, shape: tuple[int, ...]
) -> Iterator[Forecasts]:
    """Write pred.npy and true.npy batch by batch. A true value that was filled in is NaN."""
    files.make_folder(folder)
    with ExitStack() as stack:
        pair = [stack.enter_context(files.replacing(folder / f"{n}.npy")) for n in ("pred", "true")]
        header = {"descr": "<f4", "fortran_order": False, "shape": shape}
        for file in pair:
            np.lib.format.write_array_header_1_0(file, header)
        for batch in forecasts:
            true = batch.true
            if batch.observed is not None:
                true = np.where(batch.observed, true, np.nan)
            for file, values in zip(pair, (model(batch), true), strict=True):
                file.write(np.ascontiguousarray(values, "<f4").data)
            yield batch
