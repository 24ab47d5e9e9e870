"""The field's layers in terms of the fused ops. Each keyword is a way in which copies differ.

A form reads its settings and weights from the layer on every call, and returns what the layer's
own `forward` does. Which form a layer has, if any, is found by trial.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn

from tsbias import ops
from tsbias.ops.precision import full_precision, widened
from tsbias.ops.probsparse import draw_sample

Attended = tuple[Tensor, None]


def probsparse(
    layer: Any, q: Tensor, k: Tensor, v: Tensor, *, layout: str, fill: str, draws_on_cpu: bool
) -> Attended:
    if scale := getattr(layer, "scale", None):
        q = q * (scale * math.sqrt(q.shape[3]))
    device = torch.device("cpu") if draws_on_cpu else q.device
    sample = draw_sample(q.shape[1], k.shape[1], layer.factor, device)
    out = ops.probsparse_attention(
        q, k, v, factor=layer.factor, causal=layer.mask_flag, fill=fill, sample=sample
    )
    return _laid_out(out, layout)


def auto_correlation(
    layer: Any, q: Tensor, k: Tensor, v: Tensor, *, shared_lags: bool, even_lags: bool
) -> Attended:
    mix = _over_even_lags if even_lags and q.shape[1] % 2 else ops.auto_correlation
    return _laid_out(mix(q, k, v, factor=layer.factor, shared_lags=shared_lags), "BLHE")


def _over_even_lags(q: Tensor, k: Tensor, v: Tensor, *, factor: float, shared_lags: bool) -> Tensor:
    """Most copies invert an odd length's cross spectrum to L - 1 lags, which no kernel does."""
    length = q.shape[1]
    queries, keys, values = (widened(x[:, :length]).flatten(2) for x in (q, k, v))
    if length > max(512, 8 * queries.shape[2]):
        raise ValueError("matrices of L by L would take more memory than the layer's own code")
    steps = torch.arange(length, device=q.device)
    # The lag from each step to each key.
    apart = ((steps[:, None] - steps[: keys.shape[1]]) % length).flatten()
    with full_precision(q):
        blank = queries.new_zeros(len(q), length)
        correlation = blank.index_add(1, apart, (queries @ keys.mT).flatten(1)) / keys.shape[2]
        scores = torch.fft.irfft(torch.fft.rfft(correlation))
        ranked = scores.mean(0).expand_as(scores) if shared_lags else scores
        lags = ranked.topk(int(factor * math.log(length))).indices
        taps = blank.scatter(1, lags, scores.gather(1, lags).softmax(1))
        out: Tensor = taps.index_select(1, -apart % length).view(len(q), length, -1) @ values
    return out.view(*q.shape[:3], -1).to(v.dtype)


def fourier_block(
    layer: Any, q: Tensor, k: Tensor, v: Tensor, *, layout: str, packs_modes: bool
) -> Attended:
    modes = _within(layer.index, q)
    written = range(len(modes)) if packs_modes else None
    out = ops.fourier_block(q, _weight(layer, len(modes)), modes, out_modes=written)
    return _laid_out(out, layout)


def frequency_attention(
    layer: Any, q: Tensor, k: Tensor, v: Tensor, *, layout: str, tanh: str, reads_values: bool,
    divides: bool,
) -> Attended:  # fmt: skip
    q_modes = _within(layer.index_q, q)
    out = ops.frequency_attention(
        q,
        k,
        v if reads_values else k,
        q_modes,
        _within(layer.index_kv, k),
        activation="softmax" if getattr(layer, "activation", None) == "softmax" else tanh,
        weight=_weight(layer, len(q_modes)),
        score_scale=1,
        out_scale=1 / (layer.in_channels * layer.out_channels) if divides else 1,
    )
    return _laid_out(out, layout)


def decomposition(
    layer: nn.Module, x: Tensor, *, returns: str, time_last: bool
) -> Tensor | tuple[Tensor, Tensor]:
    if time_last:  # the kernel is vectorised across channels, so every series becomes one
        parts = ops.series_decomposition(x.flatten(0, -2).T[None], window_of(layer))
        seasonal, trend = (part[0].T.contiguous().view(x.shape) for part in parts)
    else:
        seasonal, trend = ops.series_decomposition(x, window_of(layer))
    if returns == "trend":
        return trend
    return (seasonal, trend) if returns == "seasonal, trend" else (trend, seasonal)


def window_of(layer: nn.Module) -> int:
    """The window of the layer's moving average; 0 unless it has exactly one."""
    pools = [module for module in layer.modules() if isinstance(module, nn.AvgPool1d)]
    size = pools[0].kernel_size if len(pools) == 1 else getattr(layer, "kernel_size", 0)
    size = size[0] if isinstance(size, tuple) and len(size) == 1 else size
    return size if isinstance(size, int) else 0


def _within(modes: Any, x: Tensor) -> list[int]:
    """Time-Series-Library skips the modes that a short series lacks."""
    bins = x.shape[1] // 2 + 1
    return [mode for mode in torch.as_tensor(modes).tolist() if mode < bins]


def _weight(layer: Any, modes: int) -> Tensor:
    """[H, E, E_out, M], complex or as two real tensors -> [modes, H, E, E_out, 2]."""
    weight = layer.weights1
    if not weight.is_complex():
        weight = torch.complex(weight, layer.weights2)
    # As a matrix, it takes torch's blocked transpose.
    by_mode = weight.flatten(0, 2).T.contiguous().unflatten(1, weight.shape[:3])
    return torch.view_as_real(by_mode if modes == len(by_mode) else by_mode[:modes])


def _laid_out(out: Tensor, layout: str) -> Attended:
    """Callers reread this memory as [B, L, H·E], so its order is part of the behaviour."""
    return out.permute(["BLHE".index(axis) for axis in layout]).contiguous(), None
