"""Autoformer's auto-correlation: the values, delayed by the lags at which q and k agree most."""

import math

import torch
from torch import Tensor

from tsbias.ops import checks
from tsbias.ops.native import New, kernel, like, serves
from tsbias.ops.precision import full_precision, widened

# The CUDA kernel's work is quadratic in the length; longer series are correlated by cuFFT.
_GPU_DIRECT = 256


def auto_correlation(
    q: Tensor, k: Tensor, v: Tensor, *, factor: float = 3, shared_lags: bool = False
) -> Tensor:
    """Mix v at the ⌊factor·ln L⌋ circular lags with the largest mean correlation of q and k.

    Args:
        q: [B, L, H, E]. The result has this shape.
        k, v: [B, Lk, H, E]; cut to L, or padded with zeros.
        shared_lags: choose the lags on the batch's mean correlation, and not for each item.
    """
    checks.check_attention(q, k, v)
    if not 0 < factor < math.inf:
        raise ValueError(f"factor must be a positive number, got {factor}")
    length = q.shape[1]
    if k.shape[1] > length:
        k, v = k[:, :length], v[:, :length]
    out = aggregate_delays(q.flatten(2), k.flatten(2), v.flatten(2), factor, bool(shared_lags))
    return out.view(q.shape)


def aggregate_delays(q: Tensor, k: Tensor, v: Tensor, factor: float, shared_lags: bool) -> Tensor:
    """`auto_correlation` on [B, L, D], where k and v are no longer than q."""
    length = q.shape[1]
    count = max(1, min(length, int(factor * math.log(length))))
    with full_precision(q):
        if not serves("auto_correlation", q):
            return _fallback(widened(q), widened(k), widened(v), count, shared_lags).to(v.dtype)
        correlate = _fft_correlation if q.is_cuda and length > _GPU_DIRECT else mean_correlation
        correlation = correlate(q.detach(), k.detach())
        lags = _best_lags(correlation, count, shared_lags)
        weights = correlation.gather(1, lags).softmax(1)
        out: Tensor = delay_mix(q, k, v, weights, lags)
        return out


def _best_lags(correlation: Tensor, count: int, shared: bool) -> Tensor:
    ranked = correlation.mean(0, keepdim=True) if shared else correlation
    return ranked.topk(count, dim=1).indices.expand(correlation.shape[0], -1)


def _fft_correlation(q: Tensor, k: Tensor) -> Tensor:
    length = q.shape[1]
    cross = torch.fft.rfft(widened(q), dim=1) * torch.fft.rfft(widened(k), length, dim=1).conj()
    correlation: Tensor = torch.fft.irfft(cross.mean(2), length)
    return correlation


def _fallback(q: Tensor, k: Tensor, v: Tensor, count: int, shared_lags: bool) -> Tensor:
    if q.shape[0] == 0:  # MKL's FFT refuses an empty batch
        return q + (k + v).sum()
    length = q.shape[1]
    correlation = _fft_correlation(q, k)
    lags = _best_lags(correlation.detach(), count, shared_lags)
    weights = correlation.gather(1, lags).softmax(1)
    # A weighted sum of delays is a circular correlation with a sparse filter.
    taps = torch.zeros_like(correlation).scatter(1, lags, weights)
    spectrum = torch.fft.rfft(v, length, dim=1) * torch.fft.rfft(taps).conj()[..., None]
    out: Tensor = torch.fft.irfft(spectrum, length, dim=1)
    return out


@kernel("(Tensor q, Tensor k) -> Tensor")
def mean_correlation(new: New, q: Tensor, k: Tensor) -> Tensor:
    return new(q.shape[:2], torch.float32)


# q and k are here for their gradients: `weights` is their softmax, taken without one.
@kernel("(Tensor q, Tensor k, Tensor v, Tensor weights, Tensor lags) -> Tensor")
def delay_mix(new: New, q: Tensor, k: Tensor, v: Tensor, *_: Tensor) -> Tensor:
    return new(q.shape, v.dtype)


@kernel(
    "(Tensor grad, Tensor q, Tensor k, Tensor v, Tensor weights, Tensor lags)"
    " -> (Tensor, Tensor, Tensor)"
)
def delay_mix_backward(
    new: New, grad: Tensor, q: Tensor, k: Tensor, v: Tensor, *_: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    return like(new, q), like(new, k), like(new, v)


delay_mix.differentiate(
    lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
    lambda ctx, grad: (*delay_mix_backward(grad, *ctx.saved_tensors), None, None),
)
