"""The ops' formulas, written as plainly as possible, and sharing nothing with the package."""

import math

import torch


def probsparse_attention(q, k, v, *, factor, causal, fill, sample):
    q, k, v = (x.transpose(1, 2) for x in (q, k, v))
    queries, keys = q.shape[2], k.shape[2]
    scores = q @ k.mT
    sampled = scores.gather(3, sample.expand(*q.shape[:2], -1, -1))
    sparsity = sampled.amax(3) - sampled.sum(3) / keys
    rank = sparsity.argsort(dim=2, descending=True, stable=True).argsort(2)
    active = rank < max(1, factor * math.ceil(math.log(queries)))
    visible = torch.ones(queries, keys, dtype=q.dtype)
    visible = visible.tril() if causal else visible
    weights = (scores / math.sqrt(q.shape[3])).masked_fill(visible == 0, -math.inf).softmax(3)
    lazy = visible if causal and fill == "sum" else visible / visible.sum(1, keepdim=True)
    return (torch.where(active[..., None], weights, lazy) @ v).transpose(1, 2)


def _at(x, modes):
    return torch.fft.rfft(x, dim=1)[:, modes]


def _weighted(spectrum, weight):
    return torch.einsum("bmhe,mheo->bmho", spectrum, torch.complex(*weight.unbind(4)))


def _inverted(spectrum, modes, length):
    full = spectrum.new_zeros(len(spectrum), length // 2 + 1, *spectrum.shape[2:])
    full[:, modes] = spectrum
    return torch.fft.irfft(full, length, dim=1)


def fourier_block(x, weight, modes, *, out_modes):
    out_modes = modes if out_modes is None else out_modes
    return _inverted(_weighted(_at(x, modes), weight), out_modes, x.shape[1])


def frequency_attention(q, k, v, q_modes, kv_modes, *, activation, weight):
    queries, keys = q.shape[1], k.shape[1]
    scores = torch.einsum("bxhe,byhe->bhxy", _at(q, q_modes), _at(k, kv_modes))
    scores = scores / math.sqrt(queries * keys * q.shape[3])
    if activation == "tanh":
        weights = torch.complex(scores.real.tanh(), scores.imag.tanh()) / len(kv_modes)
    elif activation == "complex_tanh":
        weights = scores.tanh() / len(kv_modes)
    else:
        weights = scores.abs().softmax(3).to(scores.dtype)
    spectrum = torch.einsum("bhxy,byhe->bxhe", weights, _at(v, kv_modes)) * queries / keys
    return _inverted(spectrum if weight is None else _weighted(spectrum, weight), q_modes, queries)


def auto_correlation(q, k, v, *, factor, shared_lags):
    length = q.shape[1]
    k, v = (torch.nn.functional.pad(x, (0, 0, 0, 0, 0, length - x.shape[1])) for x in (k, v))
    by_lag = [(q.roll(-lag, 1) * k).sum(1).mean((1, 2)) for lag in range(length)]
    correlation = torch.stack(by_lag, 1)
    count = max(1, min(length, int(factor * math.log(length))))
    items = []
    for own, values in zip(correlation, v, strict=True):
        lags = (correlation.mean(0) if shared_lags else own).topk(count).indices
        pairs = zip(own[lags].softmax(0), lags.tolist(), strict=True)
        items.append(sum(weight * values.roll(-lag, 0) for weight, lag in pairs))
    return torch.stack(items)


def series_decomposition(x, window):
    steps = torch.arange(x.shape[1])[:, None] - window // 2 + torch.arange(window)
    trend = x[:, steps.clamp(0, x.shape[1] - 1)].mean(2)
    return x - trend, trend


def wavebound_loss(pred, ema_pred, target, epsilon):
    bound = ((ema_pred - target) ** 2).mean(0).detach()
    return (((pred - target) ** 2).mean(0) - bound + epsilon).abs().mean()
