"""The live spectrum, for any training loop."""

import math
import operator
import os
import sys
import time
import warnings
import weakref
from collections.abc import Sequence
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import numpy as np

from tsbias.errors import InputError
from tsbias.runs.records import Probed, Progress
from tsbias.runs.spectra import Array, Probe, Samples, save_probe
from tsbias.runs.writer import RunWriter
from tsbias.spectrum import SpectralAccumulator, as_windows
from tsbias.spectrum.arrays import find_stride
from tsbias.spectrum.sums import COMPACT_CHANNELS

_SAMPLES = 4


class SpectrumLogger:
    """Writes a run folder that `tsbias watch` shows live and `tsbias report` explains.

        with SpectrumLogger("runs/mine") as log:
            ...
            log.probe(step, model(x_val), y_val)

    `names` labels the channels, `step_seconds` turns periods into hours and days, and `tones` are
    frequencies to follow, in cycles per step; without them the strongest true peaks are followed.
    `stride` is the number of steps between the starts of a probe's windows; if not given, it is
    read from their overlap. The run ends when the logger is closed, or with the program.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str] | RunWriter,
        *,
        names: Sequence[str] = (),
        step_seconds: float | None = None,
        tones: Sequence[float] = (),
        stride: float | None = None,
    ) -> None:
        self._tones, self._stride = tuple(tones), stride
        self._began = time.monotonic()
        self._step = -1
        self._shape: tuple[int, ...] | None = None
        self._finish: weakref.finalize[[RunWriter], SpectrumLogger] | None = None
        if isinstance(folder, RunWriter):
            self._writer = folder
        else:
            self._writer = RunWriter.create(Path(folder))
            self._finish = weakref.finalize(self, _finish_with_program, self._writer)
            self._writer.describe(channels=tuple(map(str, names)), step_seconds=step_seconds)
            self._writer.enter("training")

    @property
    def path(self) -> Path:
        return self._writer.folder

    def probe(
        self,
        step: int,
        pred: Any,
        true: Any,
        *,
        inputs: Any = None,
        observed: Any = None,
        epoch: float = math.nan,
        record: Samples | None = None,
    ) -> None:
        """Record forecasts of validation windows, best the same windows each time, in time order.

        `pred` and `true` are arrays or tensors, [windows, horizon] or [windows, horizon, channels].
        `inputs` are drawn before the forecast, and values where `observed` is false are not scored.
        `record` holds more windows, to show and not to score.
        """
        step = operator.index(step)
        if step == self._step >= 0:
            warnings.warn("only the first probe of each step is kept", stacklevel=2)
            return
        pred, true = as_windows(pred, "pred"), as_windows(true, "true")
        self._check(step, true.shape)
        windows, horizon, channels = true.shape
        sums = SpectralAccumulator(
            windows=windows, horizon=horizon, channels=channels,
            stride=self._stride or find_stride(true), tones=self._tones,
        )  # fmt: skip
        sums.add(pred, true, None if observed is None else as_windows(observed, "observed") > 0)
        result = sums.result()
        inputs = true[:, :0] if inputs is None else as_windows(inputs, "inputs")
        if inputs.shape[::2] != true.shape[::2]:
            raise InputError(f"inputs of shape {inputs.shape} do not fit a truth of {true.shape}")
        save_probe(self.path, Probe(step, result.compact(), _sample(inputs, true, pred, record)))
        self._step, self._shape = step, true.shape[1:]
        self._writer.log(Probed(step=step, mse=result.mse, epoch=float(epoch)))
        if step > self._writer.status.step:
            self._writer.update(step=step)

    def loss(self, step: int, loss: Any) -> None:
        """Record the training loss, as often as you like: the log keeps a bounded number."""
        self._check_open()
        seconds = time.monotonic() - self._began
        step = operator.index(step)
        value = loss.item() if hasattr(loss, "item") else loss
        self._writer.progress(Progress(step=step, loss=float(value), seconds=seconds))

    def close(self) -> None:
        """Mark the run as finished."""
        self.__exit__(None, None, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self._finish and self._finish.detach():
            _finish(self._writer, error)

    def _check_open(self) -> None:
        if self._finish and not self._finish.alive:
            raise InputError(f"the logger of {self.path} is closed")

    def _check(self, step: int, shape: tuple[int, ...]) -> None:
        self._check_open()
        if step <= self._step:
            raise InputError(f"a probe's step must be above {self._step}, got {step}")
        if self._shape not in (None, shape[1:]):
            raise InputError(f"horizon and channels were {self._shape}, and are now {shape[1:]}")
        names = self._writer.info.channels
        if names and len(names) != shape[2]:
            raise InputError(f"there are {len(names)} names for {shape[2]} channels")


def _finish(writer: RunWriter, error: BaseException | None) -> None:
    if error is not None:
        return writer.__exit__(type(error), error, None)
    with writer:
        writer.mark()
        return writer.enter("finished")


def _finish_with_program(writer: RunWriter) -> None:
    if writer.folder.is_dir():
        # An interactive session keeps its last error too, which did not end anything.
        _finish(writer, None if hasattr(sys, "ps1") else getattr(sys, "last_value", None))


def _sample(inputs: Array, true: Array, pred: Array, record: Samples | None) -> Samples:
    chosen = np.unique(np.linspace(0, len(true) - 1, _SAMPLES).astype(int))
    parts, indices = ("validation",) * len(chosen), tuple(chosen.tolist())
    groups = [[array[chosen]] for array in (inputs, true, pred)]
    if record is not None:
        parts, indices = parts + record.parts, indices + record.indices
        for group, array in zip(groups, (record.inputs, record.true, record.pred), strict=True):
            group.append(array)
    inputs, true, pred = (np.concatenate(group)[..., :COMPACT_CHANNELS] for group in groups)
    return Samples(parts=parts, indices=indices, inputs=inputs, true=true, pred=pred)
