"""Replays a whole training step as one CUDA graph: on a GPU, launches bound these models' speed."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

import torch
from torch import Tensor

from tsbias.config import MODELS
from tsbias.training.batches import Batch
from tsbias.training.learner import Learner

Work = Callable[[], None]
REHEARSALS = 3  # ordinary steps before a capture, in which libraries load and make their plans


def stepper(
    learner: Learner, batch_at: Callable[[Tensor], Batch], notice: Callable[[str], None]
) -> Callable[[Tensor], None]:
    """A function that takes one step, on the windows that begin at the rows it is given.

    A user's own model is not replayed, since whatever it decides in Python would be frozen.
    """
    if learner.device.type == "cuda" and learner.config.model in MODELS:
        return ReplayedStep(learner, batch_at, notice, CudaRecorder(learner.device))
    return lambda starts: learner.step(batch_at(starts))


class Recorder(Protocol):
    def rehearse(self, work: Work) -> None:
        """Do the work, in the setting in which it will be captured."""

    def capture(self, work: Work) -> Work:
        """Record the work's operations without doing them. The result does them."""


class ReplayedStep:
    """Has the effect of `Learner.step`. Every rehearsal is a real step, so none is wasted."""

    def __init__(
        self, learner: Learner, batch_at: Callable[[Tensor], Batch], notice: Callable[[str], None],
        recorder: Recorder,
    ) -> None:  # fmt: skip
        self._learner, self._batch_at, self._notice = learner, batch_at, notice
        self._recorder = recorder
        self._failed = False
        self._phase: tuple[bool, torch.Size] | None = None
        self._starts = torch.empty(0)  # where the graph looks for its windows
        self._rehearsed = 0
        self._replay: Work | None = None

    def __call__(self, starts: Tensor) -> None:
        bound = self._learner.bound
        # All that a step decides on the host. When it changes, the step is captured anew.
        phase = bound is not None and bound.steps < bound.warmup_steps, starts.shape
        if phase != self._phase:
            self._phase, self._starts = phase, torch.empty_like(starts)
            self._rehearsed, self._replay = 0, None
        self._starts.copy_(starts)
        if self._replay is None and self._rehearsed == REHEARSALS and not self._failed:
            self._capture()
        if self._replay is not None:
            self._replay()
            if bound is not None:
                bound.steps += 1
        elif self._failed:
            self._step()
        else:
            self._recorder.rehearse(self._step)
            self._rehearsed += 1

    def _step(self) -> None:
        self._learner.step(self._batch_at(self._starts))

    def _capture(self) -> None:
        bound = self._learner.bound
        steps = 0 if bound is None else bound.steps
        try:
            self._replay = self._recorder.capture(self._step)
        except RuntimeError as error:
            self._failed = True
            cause = str(error).partition("\n")[0]
            self._notice(
                f"Steps will be slower: they cannot be replayed as a CUDA graph ({cause})."
            )
        if bound is not None:
            bound.steps = steps  # the capture counted a step that it did not take


class CudaRecorder:
    def __init__(self, device: torch.device) -> None:
        self._stream = torch.cuda.Stream(device)  # the default stream cannot be captured

    def rehearse(self, work: Work) -> None:
        with self._aside():
            work()

    def capture(self, work: Work) -> Work:
        generator = torch.cuda.default_generators[self._stream.device.index]
        intact = generator.clone_state()
        graph = torch.cuda.CUDAGraph()
        try:
            with self._aside(), torch.cuda.graph(graph, stream=self._stream), _no_waiting():
                work()
        except RuntimeError:
            # A capture that breaks off leaves the generator refusing to draw outside of one.
            generator.graphsafe_set_state(intact)
            raise
        return graph.replay

    @contextmanager
    def _aside(self) -> Iterator[None]:
        """On the side stream, after all that the usual one has been given and before its next."""
        usual = torch.cuda.current_stream(self._stream.device)
        self._stream.wait_stream(usual)
        with torch.cuda.device(self._stream.device), torch.cuda.stream(self._stream):
            yield
        usual.wait_stream(self._stream)


@contextmanager
def _no_waiting() -> Iterator[None]:
    """Has torch refuse a wait for the GPU before CUDA sees it, which would spoil the stream."""
    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(action="ignore"):  # that the mode is a prototype
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode(before)
