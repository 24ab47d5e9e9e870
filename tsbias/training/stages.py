"""A run from its data to its test scores: build, train, test."""

import logging
import platform

import numpy as np
import torch

from tsbias import __version__, models, ops
from tsbias.config import Config
from tsbias.models.ridge import Ridge
from tsbias.runs import Epoch, Notice, Plan, Provenance, RunWriter
from tsbias.runs import folder as files
from tsbias.training import hardware
from tsbias.training.allocator import share_kernel_memory
from tsbias.training.factories import Factory
from tsbias.training.inference import load_calibration, load_weights
from tsbias.training.learner import Learner
from tsbias.training.loop import Trainer
from tsbias.training.predictor import Predictor, build_predictor
from tsbias.training.randomness import seeded
from tsbias.training.scoring import forecast, rivals, score_test
from tsbias.training.session import Session
from tsbias.training.steering import Steering
from tsbias.training.task import Task
from tsbias.training.validation import save_best, validate


def run_stages(
    task: Task, plan: Plan, writer: RunWriter, steering: Steering, factory: Factory | None
) -> None:
    """Take a run to its end, from its last checkpoint if it has one."""
    config = task.config
    device = hardware.pick_device(config.device)
    batch = min(config.batch_size, len(task.splits.train))
    hardware.refuse_too_large(config, len(task.series.columns), batch, device)
    backend = _load_kernels(device, writer, steering)
    share_kernel_memory()
    with (
        seeded(config.seed, device),
        torch.enable_grad(),
        torch.inference_mode(False),
        hardware.naming_memory(batch),
    ):
        predictor = build_predictor(config, writer.info, factory).to(device).train()
        provenance = _provenance(config, writer, predictor, backend)
        session = Session(task, plan, writer, steering, device)
        with steering.deferred():
            if plan.total_steps:
                message = _train(session, predictor, provenance)
            else:
                message = _skip_training(session, predictor, provenance)
            _test(session, predictor)
            writer.enter("finished", message)


def _load_kernels(device: torch.device, writer: RunWriter, steering: Steering) -> str:
    """The backend's name. A build's progress, or the notice of a fallback, goes to the folder."""

    def building(done: int, total: int) -> None:
        if writer.status.state != "building":
            writer.enter("building")
        writer.update(done=(done, total))
        steering.check(writer)

    def noticing(record: logging.LogRecord) -> bool:
        writer.log(Notice(step=writer.status.step, message=record.getMessage()))
        return writer.listener is None  # or it would be shown twice

    logger = logging.getLogger("tsbias")
    logger.addFilter(noticing)
    try:
        return ops.backend(device, progress=building)
    finally:
        logger.removeFilter(noticing)


def _train(session: Session, predictor: Predictor, provenance: Provenance) -> str:
    config, writer = session.task.config, session.writer
    learner = Learner(
        predictor, config, warmup_steps=session.plan.warmup_steps, precision=provenance.precision
    )
    trainer = Trainer(session, learner)
    if (writer.folder / files.LAST).exists():
        trainer.restore()
        _note_changes(writer, provenance)
    else:
        _begin(session)
    writer.describe(provenance=provenance)
    writer.enter("training")
    trainer.train()
    if trainer.at.step < session.plan.total_steps:
        return f"stopped early: no better validation loss in {config.patience} epoch(s)"
    return ""


def _skip_training(session: Session, predictor: Predictor, provenance: Provenance) -> str:
    task = session.task
    if isinstance(predictor.network, Ridge):
        predictor.network.weights.copy_(torch.from_numpy(task.ridge_weights))
    _begin(session)
    session.writer.describe(provenance=provenance)
    if session.prober.is_due(0):
        session.prober.probe(predictor, 0)
    (scores, sums), loss = validate(task, predictor, session.batches(task.splits.validation))
    save_best(session.writer.folder, predictor, sums, 0)
    best = Epoch(
        step=0, epoch=0, train_mse=np.nan, val_mse=scores.mse, val_mae=scores.mae, val_loss=loss,
        best=True, seconds=0,
    )  # fmt: skip
    session.writer.update(best=best)
    return ""


def _begin(session: Session) -> None:
    writer, plan = session.writer, session.plan
    notes = list(session.task.series.notes)
    if 0 < plan.total_steps <= plan.warmup_steps:
        notes.append("The warm-up lasts the whole run, so the regulariser will have no effect.")
    for note in notes:
        writer.log(Notice(step=0, message=note))


def _test(session: Session, predictor: Predictor) -> None:
    task, writer = session.task, session.writer
    writer.enter("testing")
    load_weights(writer.folder, predictor)
    forecasts = forecast(predictor, session.batches(task.splits.test))
    results = score_test(task, forecasts, rivals(task, load_calibration(writer.folder)))
    writer.save_test(
        {name: result.scores for name, result in results.items()},
        {name: result.sums for name, result in results.items()},
    )


def _provenance(
    config: Config, writer: RunWriter, predictor: Predictor, backend: str
) -> Provenance:
    device, before = predictor.targets.device, writer.info.provenance
    precision = hardware.pick_precision(config, device)
    if before is not None and before.device == str(device):
        precision = before.precision
    versions = {
        "tsbias": __version__,
        "torch": str(torch.__version__),
        "numpy": np.__version__,
        "python": platform.python_version(),
    }
    return Provenance(
        versions=versions, backend=backend, device=str(device), precision=precision,
        threads=torch.get_num_threads(), seed=config.seed,
        parameters=sum(parameter.numel() for parameter in predictor.parameters()),
        fourier_modes=models.fourier_modes(predictor.network),
    )  # fmt: skip


def _note_changes(writer: RunWriter, now: Provenance) -> None:
    before = writer.info.provenance or now
    changes = [
        f"{name} {vars(now)[name]} (was {vars(before)[name]})"
        for name in ("device", "backend", "precision", "threads", "versions")
        if vars(now)[name] != vars(before)[name]
    ]
    if changes:
        message = (
            f"Resumed with {', '.join(changes)}: it will differ a little from an unbroken run."
        )
        writer.log(Notice(step=writer.status.step, message=message))
