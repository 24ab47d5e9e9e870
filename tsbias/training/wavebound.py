"""WaveBound (Cho, Kim, Kim, Khan and Choo, NeurIPS 2022), for any model and any training loop."""

from typing import Any

import torch
from torch import Tensor, nn

from tsbias.config import TrainingConfig
from tsbias.config.fields import SettingError
from tsbias.errors import InputError
from tsbias.ops.precision import widened
from tsbias.training.average import MovingAverage, call
from tsbias.training.bounds import Bounded, risk, wave_bounded


class WaveBound(MovingAverage):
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
        try:
            TrainingConfig(epsilon=epsilon, ema_decay=decay, warmup_steps=warmup_steps)
        except SettingError as error:
            raise InputError(f"{error.name.removeprefix('ema_')} {error.problem}") from None
        super().__init__(model, decay, warmup_steps)
        self.epsilon = epsilon
        self.per_element = per_element
        self.absolute = absolute

    def loss(
        self, *inputs: Any, target: Tensor, observed: Tensor | None = None, **keywords: Any
    ) -> Tensor:
        """The loss of `model(*inputs, **keywords)`, over the targets where `observed` is true."""
        reference = self.reference(*inputs, **keywords)
        return self.bounded(call(self.model, inputs, keywords), reference, target, observed).loss

    def bounded(
        self, pred: Tensor, reference: Tensor | None, target: Tensor, observed: Tensor | None = None
    ) -> Bounded:
        """The loss of a forecast already made, and the share of its elements under their bound."""
        for forecast in (pred,) if reference is None else (pred, reference):
            if not isinstance(forecast, Tensor):
                raise InputError(
                    f"a forecast must be a tensor, got {type(forecast).__name__}; take it out of "
                    "what reference() and the model return, and call "
                    "bounded(pred, reference, target).loss"
                )
        pred = widened(pred)
        target = target.to(pred.dtype)
        if observed is not None:
            observed = _mask(observed, target)
        if reference is None:
            plain = risk(pred, target, observed, absolute=self.absolute)
            return Bounded(plain, torch.full_like(plain, torch.nan))
        return wave_bounded(
            pred, reference.to(pred.dtype), target, observed,
            epsilon=self.epsilon, absolute=self.absolute, per_element=self.per_element,
        )  # fmt: skip


def _mask(observed: Tensor, target: Tensor) -> Tensor:
    """`observed` as booleans, one for each target, so that it counts them."""
    if observed.dtype != torch.bool and (observed != observed.bool()).any():
        raise InputError("observed is a mask, not weights: it may hold only 0 and 1")
    try:
        return observed.bool().expand_as(target)
    except RuntimeError:
        shapes = f"{[*target.shape]}, got {[*observed.shape]}"
        raise InputError(f"observed must broadcast to the target's shape {shapes}") from None
