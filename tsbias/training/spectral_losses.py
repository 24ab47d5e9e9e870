"""Losses on the spectrum of the horizon. Both take [batch, horizon, channels] and give a scalar."""

import torch
from torch import Tensor

from tsbias.ops.precision import widened

# Added inside each root, as a share of the bin's true energy. A flat forecast's gradient is then
# at most 1/√floor times the MSE's.
_ENERGY_FLOOR = 1e-2
_TINY = 1e-12


def fredf_term(pred: Tensor, true: Tensor) -> Tensor:
    """FreDF's frequency term: the mean modulus of the error's unnormalised transform."""
    return _transform(pred - true).abs().mean()


def amse(pred: Tensor, true: Tensor) -> Tensor:
    """The adjusted MSE, whose minimum keeps the true energy where the MSE's would damp it.

    Spectra are pooled over the batch, per bin and channel.
    """
    horizon = pred.shape[1]
    forecast, truth = (torch.view_as_real(_transform(side)) / horizon for side in (pred, true))
    true_energy = _mean_product(truth, truth)
    floor = _ENERGY_FLOOR * true_energy + _TINY
    # The floor enters the cross term too, so that a perfect forecast still scores 0.
    px, py = _mean_product(forecast, forecast) + floor, true_energy + floor
    coherence = (_mean_product(forecast, truth) + floor) / (px.sqrt() * py.sqrt())
    per_bin = (px.sqrt() - py.sqrt()).square() + 2 * torch.maximum(px, py) * (1 - coherence)
    # Each bin stands for its mirror image too, but for zero and Nyquist.
    return (per_bin.sum(0) + per_bin[1 : (horizon + 1) // 2].sum(0)).mean()


def _transform(values: Tensor) -> Tensor:
    # Half precision has transforms only at powers of two, and none on a CPU.
    spectrum: Tensor = torch.fft.rfft(widened(values), dim=1)
    return spectrum


def _mean_product(left: Tensor, right: Tensor) -> Tensor:
    return (left * right).sum(-1).mean(0)
