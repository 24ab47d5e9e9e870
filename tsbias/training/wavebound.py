"""WaveBound (Cho, Kim, Kim, Khan and Choo, NeurIPS 2022), for any model and any training loop."""

import copy
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from tsbias.config import TrainingConfig
from tsbias.training.bounds import Bounded, risk, wave_bounded


class WaveBound(nn.Module):
    """Keeps each error of `model` from falling far below that of its own moving average.

        bound = WaveBound(model)
        for x, y in batches:
            optimizer.zero_grad()
            bound.loss(x, target=y).backward()
            optimizer.step()
            bound.update()
        forecast = bound.averaged.eval()(x)

    For the first `warmup_steps` the loss is plain and `averaged` is a copy of the model. With
    `per_element=False` one bound holds for the batch's mean error; with `absolute=True` errors are
    absolute, not squared. As a module it moves and saves `averaged` and its count of steps; the
    model itself stays the caller's.
    """

    model: nn.Module

    def __init__(
        self,
        model: nn.Module,
        *,
        epsilon: float = 0.01,
        decay: float = 0.99,
        warmup_steps: int = 100,
        per_element: bool = True,
        absolute: bool = False,
    ) -> None:
        super().__init__()
        TrainingConfig(epsilon=epsilon, ema_decay=decay, warmup_steps=warmup_steps)
        # Not a submodule: an owner of both would list and save the model's weights twice.
        object.__setattr__(self, "model", model)
        self.averaged = copy.deepcopy(model).requires_grad_(False)
        self.epsilon = epsilon
        self.decay = decay
        self.warmup_steps = warmup_steps
        self.per_element = per_element
        self.absolute = absolute
        self.steps = 0

    def loss(self, *inputs: Any, target: Tensor, observed: Tensor | None = None) -> Tensor:
        """The loss of `model(*inputs)`. Targets where `observed` is false are left out."""
        reference = self.reference(*inputs)
        return self.bounded(self.model(*inputs), reference, target, observed).loss

    @torch.no_grad()
    def reference(self, *inputs: Any) -> Tensor | None:
        """The averaged network's forecast, in the model's own mode; None during warm-up."""
        if self.steps < self.warmup_steps:
            return None
        if self.averaged.training != self.model.training:
            self.averaged.train(self.model.training)
        forecast: Tensor = self.averaged(*inputs)
        return forecast

    def bounded(
        self, pred: Tensor, reference: Tensor | None, target: Tensor, observed: Tensor | None = None
    ) -> Bounded:
        """The loss of a forecast already made, and the share of its elements under their bound."""
        if reference is None:
            plain = risk(pred, target, observed, absolute=self.absolute)
            return Bounded(plain, torch.full_like(plain, torch.nan))
        return wave_bounded(
            pred, reference, target, observed,
            epsilon=self.epsilon, absolute=self.absolute, per_element=self.per_element,
        )  # fmt: skip

    @torch.no_grad()
    def update(self) -> None:
        """Move the averaged network towards the model. Call it after each optimiser step."""
        self.steps += 1
        _follow(self.averaged.buffers(), self.model.buffers(), 1)
        share = 1 if self.steps <= self.warmup_steps else 1 - self.decay
        _follow(self.averaged.parameters(), self.model.parameters(), share)

    @torch.no_grad()
    def refresh_batch_norm(self, batches: Iterable[Sequence[Any]]) -> None:
        """Estimate the averaged network's BatchNorm statistics anew, from batches of inputs."""
        norms = [module for module in self.averaged.modules() if isinstance(module, _BatchNorm)]
        if not norms:
            return
        momenta = [norm.momentum for norm in norms]
        was_training = self.averaged.training
        self.averaged.train()
        try:
            for norm in norms:
                norm.reset_running_stats()
            for count, inputs in enumerate(batches, 1):
                for norm in norms:
                    norm.momentum = 1 / count
                self.averaged(*inputs)
        finally:
            self.averaged.train(was_training)
            for norm, momentum in zip(norms, momenta, strict=True):
                norm.momentum = momentum

    def get_extra_state(self) -> Tensor:
        return torch.tensor(self.steps)

    def set_extra_state(self, state: Tensor) -> None:
        self.steps = int(state)


def _follow(followers: Iterable[Tensor], leaders: Iterable[Tensor], share: float) -> None:
    """Move each follower a `share` of the way to its leader."""
    moved = list(followers)
    # A model that owns its WaveBound also lists the averaged tensors, after its own.
    goals = list(leaders)[: len(moved)]
    if moved and share == 1:
        torch._foreach_copy_(moved, goals)
    elif moved:
        torch._foreach_lerp_(moved, goals, share)
