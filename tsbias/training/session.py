"""What one process has at hand while it works on a run."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray

from tsbias.runs import Plan, RunWriter
from tsbias.training.batches import Batch, Windows
from tsbias.training.probes import Prober
from tsbias.training.steering import Steering
from tsbias.training.task import Task


class Session:
    def __init__(
        self, task: Task, plan: Plan, writer: RunWriter, steering: Steering, device: torch.device
    ) -> None:
        self.task, self.plan, self.writer, self.steering = task, plan, writer, steering
        self.windows = Windows(task, device)
        self.prober = Prober(task, plan, self.windows, writer)

    def check(self) -> None:
        """Wait while the run is paused, and raise `Stopped` if it is to stop."""
        self.steering.check(self.writer)

    def batches(self, starts: NDArray[np.int64], size: int | None = None) -> Iterator[Batch]:
        """Batches in order, between which the run can be paused or stopped."""
        for batch in self.windows.batches(starts, size or self.task.config.batch_size):
            self.check()
            yield batch
