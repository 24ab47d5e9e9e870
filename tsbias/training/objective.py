"""What training minimises: a loss, perhaps held above a bound."""

import torch
from torch import Tensor

from tsbias.config import Config
from tsbias.config.training import FLOODS
from tsbias.training.batches import Batch
from tsbias.training.bounds import Bounded, above, risk
from tsbias.training.spectral_losses import amse, fredf_term
from tsbias.training.wavebound import WaveBound


def plain_loss(config: Config, pred: Tensor, batch: Batch) -> Tensor:
    in_time = risk(pred, batch.target, batch.observed, absolute=config.loss == "mae")
    return _with_spectrum(config, in_time, pred, batch)


def training_loss(
    config: Config, pred: Tensor, batch: Batch, bound: WaveBound | None, reference: Tensor | None
) -> Bounded:
    """`reference` is the averaged network's forecast, where it sets the bound."""
    _, target, observed = batch
    if bound is not None and reference is not None:
        in_time, under = bound.bounded(pred, reference, target, observed)
    elif config.regularizer in FLOODS:
        risks = risk(
            pred, target, observed,
            absolute=config.loss == "mae", per_element=config.regularizer == "constant-flooding",
        )  # fmt: skip
        in_time, under = above(risks, config.flood_level, observed)
    else:
        loss = plain_loss(config, pred, batch)
        return Bounded(loss, torch.full_like(loss, torch.nan))
    return Bounded(_with_spectrum(config, in_time, pred, batch), under)


def _with_spectrum(config: Config, in_time: Tensor, pred: Tensor, batch: Batch) -> Tensor:
    if config.loss not in ("fredf", "amse"):
        return in_time
    if batch.observed is not None:
        pred = pred.where(batch.observed, batch.target)
    if config.loss == "amse":
        return amse(pred, batch.target)
    return torch.lerp(in_time, fredf_term(pred, batch.target), config.fredf_alpha)
