"""The training loop."""

import math
import time
from dataclasses import dataclass

import torch

from tsbias.errors import RunError
from tsbias.runs import Epoch, Notice, Progress
from tsbias.runs import folder as files
from tsbias.runs.records import from_json
from tsbias.training.checkpoints import load_checkpoint, restoring, save_checkpoint
from tsbias.training.graph import stepper
from tsbias.training.learner import EPOCH, RECENT, Learner
from tsbias.training.randomness import get_streams, seeded, set_streams
from tsbias.training.schedule import epoch_order, learning_rate
from tsbias.training.session import Session
from tsbias.training.steering import Stopped
from tsbias.training.validation import save_best, validate

REPORT_SECONDS = 0.25
SAVE_SECONDS = 45.0
_BATCH_NORM_BATCHES = 100


@dataclass(kw_only=True)
class Position:
    """How far a run has come. With the learner's state and the random streams, it is all of it."""

    step: int = 0
    validated: int = 0  # the last step that was validated, and likewise probed
    probed: int = -1
    stale: int = 0  # epochs since the best
    best: Epoch | None = None
    seconds: float = 0.0


class Trainer:
    def __init__(self, session: Session, learner: Learner) -> None:
        self.session, self.learner = session, learner
        self.config, self.plan, self.writer = session.task.config, session.plan, session.writer
        self.at = Position()
        self._step = stepper(learner, session.windows.batch, self._notice)
        self._began = self._reported = self._saved = self._clock()

    def train(self) -> None:
        """Train to the end. If asked to stop before, save and raise `Stopped`."""
        try:
            self._take_stock()
            while self.at.step < self.plan.total_steps and not self.out_of_patience:
                self._train_epoch()
        except Stopped:
            self._save()
            raise
        self._save()

    def _train_epoch(self) -> None:
        at, windows = self.at, self.session.windows
        epoch, done = divmod(at.step, self.plan.steps_per_epoch)
        order = epoch_order(self.config, self.session.task.splits.train, epoch)
        remaining = order[done:][: self.plan.total_steps - at.step]
        for starts in torch.as_tensor(remaining, device=windows.device):
            self.session.check()
            self.learner.adam.lr.fill_(learning_rate(self.config, self.plan, at.step))
            self._step(starts)
            at.step += 1
            self._take_stock()

    def _take_stock(self) -> None:
        """Do what is due at this step and not yet done."""
        at, per_epoch = self.at, self.plan.steps_per_epoch
        if at.step > at.validated and (
            at.step % per_epoch == 0 or at.step == self.plan.total_steps
        ):
            self._save()
            self._end_epoch()
            at.validated = at.step
        if at.step > at.probed and self.session.prober.is_due(at.step):
            self.session.prober.probe(self.learner.scored, at.step)
            at.probed = at.step
        if self._clock() - self._saved >= SAVE_SECONDS:
            self._save()
        elif self._clock() - self._reported >= REPORT_SECONDS or at.step == 1:
            self._report()

    def _end_epoch(self) -> None:
        at, session, learner, task = self.at, self.session, self.learner, self.session.task
        number = math.ceil(at.step / self.plan.steps_per_epoch)
        if learner.bound is not None:
            order = epoch_order(self.config, task.splits.train, number)[:_BATCH_NORM_BATCHES]
            batches = session.batches(order.ravel(), order.shape[1])
            with seeded(self.config.seed, learner.device):
                learner.bound.refresh_batch_norm(batch.inputs for batch in batches)
        (scores, sums), loss = validate(
            task, learner.scored, session.batches(task.splits.validation)
        )
        if not math.isfinite(loss):
            raise self._divergence("the validation loss")
        epoch = Epoch(
            step=at.step, epoch=number, train_mse=learner.take_means(EPOCH).mse,
            val_mse=scores.mse, val_mae=scores.mae, val_loss=loss,
            best=at.best is None or loss < at.best.val_loss, seconds=self._seconds(),
        )  # fmt: skip
        at.stale += 1
        if epoch.best:
            save_best(self.writer.folder, learner.scored, sums, at.step)
            at.best, at.stale = epoch, 0
            self.writer.update(best=epoch)
        self.writer.log(epoch)

    @property
    def out_of_patience(self) -> bool:
        return 0 < self.config.patience <= self.at.stale

    def _report(self) -> None:
        step, means = self.at.step, self.learner.take_means(RECENT)
        self._reported = self._clock()
        if means.diverged:
            raise self._divergence("the loss or its gradient")
        if means.steps:
            seconds = self._seconds()
            progress = Progress(
                step=step, loss=means.loss, mse=means.mse, under_bound=means.under_bound,
                lr=learning_rate(self.config, self.plan, step - 1), seconds=seconds,
                steps_per_second=step / seconds,
                seconds_left=(self.plan.total_steps - step) * seconds / step,
            )  # fmt: skip
            self.writer.progress(progress)

    def _notice(self, message: str) -> None:
        self.writer.log(Notice(step=self.at.step, message=message))

    def _divergence(self, what: str) -> RunError:
        best, epoch = self.at.best, math.ceil(self.at.step / self.plan.steps_per_epoch)
        kept = f"The model of epoch {best.epoch} is kept. " if best else ""
        return RunError(
            f"training diverged: {what} turned NaN or infinite in epoch {epoch}, by step "
            f"{self.at.step:,}. {kept}Try a lower --lr, or --grad-clip 1."
        )

    def _save(self) -> None:
        self._report()  # so that a diverged state never replaces a sound one
        self.at.seconds = self._seconds()
        groups = {**self.learner.state(), "random": get_streams(self.learner.device)}
        record = {**vars(self.at), "mark": self.writer.mark()}
        save_checkpoint(self.writer.folder / files.LAST, groups, record)
        self._saved = self._clock()

    def restore(self) -> None:
        """Go back to the last checkpoint, in memory and in the folder."""
        path = self.writer.folder / files.LAST
        groups, record = load_checkpoint(path)
        with restoring(path):
            best = record["best"] and from_json(Epoch, record["best"])
            self.at = from_json(Position, record, best=best)
            self.learner.restore(groups, self.at.step)
            set_streams(groups["random"], self.learner.device)
        self._began = self._clock() - self.at.seconds
        self.writer.rewind(step=self.at.step, mark=record["mark"], best=best)

    def _clock(self) -> float:
        return time.monotonic() - self.session.steering.paused_seconds

    def _seconds(self) -> float:
        return self._clock() - self._began
