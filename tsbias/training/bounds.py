"""Errors per horizon step and channel, and the lower bounds that regularisers put on them."""

from typing import NamedTuple

import torch
from torch import Tensor

from tsbias.ops.wavebound import loss_and_sides


class Bounded(NamedTuple):
    loss: Tensor
    under: Tensor  # the share of elements under their bound; NaN where there is none


def _errors(pred: Tensor, target: Tensor, absolute: bool) -> Tensor:
    measure = torch.nn.functional.l1_loss if absolute else torch.nn.functional.mse_loss
    return measure(pred, target, reduction="none")


def _mean(values: Tensor, counted: Tensor | None, dim: int | None = None) -> Tensor:
    if counted is None:
        return values.mean(dim)
    return values.where(counted, 0).sum(dim) / counted.sum(dim).clamp(min=1)


def risk(
    pred: Tensor,
    target: Tensor,
    observed: Tensor | None = None,
    *,
    absolute: bool = False,
    per_element: bool = False,
) -> Tensor:
    """The mean error where `observed`: over the batch if `per_element`, else over everything."""
    if pred.shape != target.shape:
        raise ValueError(f"expected a target of shape {[*pred.shape]}, got {[*target.shape]}")
    if observed is not None:
        target = target.where(observed, pred.detach())
    return _mean(_errors(pred, target, absolute), observed, 0 if per_element else None)


def above(risks: Tensor, bound: Tensor | float, observed: Tensor | None) -> Bounded:
    """mean |risks − bound|: descent above the bound, ascent below it."""
    counted = observed.any(0) if observed is not None and risks.ndim == observed.ndim - 1 else None
    excess = risks - bound
    return Bounded(_mean(excess.abs(), counted), _mean((excess.detach() < 0).float(), counted))


def wave_bounded(
    pred: Tensor,
    reference: Tensor,
    target: Tensor,
    observed: Tensor | None,
    *,
    epsilon: float,
    absolute: bool,
    per_element: bool,
) -> Bounded:
    """The error of `pred`, held above that of `reference` less `epsilon`."""
    if per_element and not absolute and observed is None:
        loss, sides = loss_and_sides(pred, reference, target, epsilon)
        return Bounded(loss, (sides < 0).float().mean())
    risks, reference_risks = (
        risk(forecast, target, observed, absolute=absolute, per_element=per_element)
        for forecast in (pred, reference)
    )
    return above(risks, reference_risks - epsilon, observed)
