"""Batches of windows, gathered from tensors that stay on the device."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tsbias.training.task import Task


class Batch(NamedTuple):
    inputs: tuple[Tensor, ...]  # x, then the marks of input and horizon if there are any
    target: Tensor
    observed: Tensor | None  # None if no target of the series was filled in


class Windows:
    def __init__(self, task: Task, device: torch.device) -> None:
        self.device = device
        self._seq_len, self._pred_len = task.config.seq_len, task.config.pred_len
        series = task.series
        targets = list(series.targets)
        self._values = torch.as_tensor(task.values, device=device)
        self._marks = torch.as_tensor(series.marks(), device=device)
        everything = targets == list(range(len(series.columns)))
        self._targets = self._values if everything else self._values[:, targets].contiguous()
        observed = np.ascontiguousarray(series.observed[:, targets])
        self._observed = None if observed.all() else torch.as_tensor(observed, device=device)

    def batch(self, starts: Tensor) -> Batch:
        """The windows whose inputs begin at the rows `starts`."""
        ahead = starts + self._seq_len
        inputs = [_gather(self._values, starts, self._seq_len)]
        if self._marks.shape[1]:
            inputs.append(_gather(self._marks, starts, self._seq_len))
            inputs.append(_gather(self._marks, ahead, self._pred_len))
        observed = self._observed
        return Batch(
            tuple(inputs),
            _gather(self._targets, ahead, self._pred_len),
            None if observed is None else _gather(observed, ahead, self._pred_len),
        )

    def batches(self, starts: NDArray[np.int64], size: int) -> Iterator[Batch]:
        return map(self.batch, torch.as_tensor(starts, device=self.device).split(size))


def _gather(rows: Tensor, starts: Tensor, length: int) -> Tensor:
    """Each window is one flat run of memory, so gathering it is one copy."""
    width = rows.shape[1]
    windows = rows.reshape(-1).unfold(0, length * width, width)
    return windows.index_select(0, starts).view(-1, length, width)
