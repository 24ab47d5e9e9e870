"""Stand-ins for the field's layers, from the formulas, with the attribute names that they share.

Each keyword is a quirk that some code base has.
"""

import math

import torch
from torch import nn


class ProbAttention(nn.Module):
    def __init__(
        self, mask_flag=False, factor=2, scale=None, output_attention=False, *,
        transposes_back=False, running_mean=False,
    ):  # fmt: skip
        super().__init__()
        self.mask_flag, self.factor, self.scale = mask_flag, factor, scale
        self.output_attention = output_attention
        self.transposes_back, self.running_mean = transposes_back, running_mean
        self.dropout = nn.Dropout(0.1)  # built, and never called

    def forward(self, queries, keys, values, attn_mask, tau=None, delta=None):
        q, k, v = (x.transpose(1, 2) for x in (queries, keys, values))
        rows, columns = q.shape[2], k.shape[2]
        active, sampled = (min(n, self.factor * math.ceil(math.log(n))) for n in (rows, columns))
        scores = q @ k.mT
        table = torch.randint(columns, (rows, sampled))
        dots = scores.take_along_dim(table[None, None], 3)
        sparsity = dots.amax(3) - dots.sum(3) / columns
        chosen = sparsity.argsort(descending=True).argsort() < active
        scores = scores * (self.scale or q.shape[3] ** -0.5) * (1 if tau is None else tau)
        lazy = v.mean(2, keepdim=True)
        if self.mask_flag:
            attn_mask = torch.ones(rows, columns).triu(1).bool()
            lazy = v.cumsum(2) / (torch.arange(1, rows + 1)[:, None] if self.running_mean else 1)
        if attn_mask is not None:
            scores = scores.masked_fill(attn_mask, -math.inf)
        maps = scores.softmax(3)
        out = torch.where(chosen[..., None], maps @ v, lazy)
        out = out.transpose(1, 2) if self.transposes_back else out
        return out.contiguous(), maps if self.output_attention else None


class AutoCorrelation(nn.Module):
    def __init__(self, factor=2, *, keeps_odd_length=False, shares_in_training=True):
        super().__init__()
        self.factor, self.output_attention = factor, False
        self.keeps_odd_length, self.shares_in_training = keeps_odd_length, shares_in_training

    def count(self, length):
        return int(self.factor * math.log(length))

    def forward(self, queries, keys, values, attn_mask):
        length = queries.shape[1]
        k, v = (
            nn.functional.pad(x, (0, 0, 0, 0, 0, length - x.shape[1])).float()
            for x in (keys, values)
        )
        cross = torch.fft.rfft(queries.float(), dim=1) * torch.fft.rfft(k, dim=1).conj()
        maps = torch.fft.irfft(cross, length if self.keeps_odd_length else None, dim=1)
        scores = maps.mean((2, 3))
        items = []
        for own, series in zip(scores, v, strict=True):
            ranked = scores.mean(0) if self.training and self.shares_in_training else own
            lags = ranked.topk(self.count(length)).indices
            delayed = torch.stack([series.roll(-int(lag), 0) for lag in lags], 3)
            items.append((delayed * own[lags].softmax(0)).sum(3))
        return torch.stack(items), maps if self.output_attention else None


class _Fourier(nn.Module):
    def __init__(self, modes, two_tensors, time_first):
        super().__init__()
        self.time_first = time_first
        weight = torch.randn(2, 4, 4, len(modes), dtype=torch.cfloat)
        self.weights1 = nn.Parameter(weight.real.clone() if two_tensors else weight)
        self.weights2 = nn.Parameter(weight.imag.clone()) if two_tensors else None

    def finish(self, spectrum, bins, length):
        """Weigh [B, M, H, E], put it at `bins`, and invert."""
        weight = self.weights1 if self.weights2 is None else self.weights1 + 1j * self.weights2
        mixed = torch.einsum("bmhe,heom->bhom", spectrum, weight[..., : len(bins)])
        whole = mixed.new_zeros(*mixed.shape[:3], length // 2 + 1)
        whole[..., bins] = mixed
        out = torch.fft.irfft(whole, length)
        return out.permute(0, 3, 1, 2).contiguous() if self.time_first else out, None


class FourierBlock(_Fourier):
    def __init__(self, *, two_tensors=False, time_first=False, own_bins=False, skips=False):
        index = [0, 2, 3, 7, 10]
        super().__init__(index, two_tensors, time_first)
        self.index, self.own_bins, self.skips = index, own_bins, skips

    def forward(self, q, k, v, mask):
        length = q.shape[1]
        modes = [mode for mode in self.index if mode <= length // 2 or not self.skips]
        bins = modes if self.own_bins else list(range(len(modes)))
        return self.finish(torch.fft.rfft(q.float(), dim=1)[:, modes], bins, length)


class FourierCrossAttention(_Fourier):
    def __init__(
        self, activation="tanh", *, two_tensors=False, time_first=False, uses_v=False, divides=True
    ):
        index = [0, 1, 4, 9]
        super().__init__(index, two_tensors, time_first)
        self.index_q, self.index_kv, self.activation = index, [1, 2, 6], activation
        self.in_channels = self.out_channels = 8
        self.uses_v, self.divides = uses_v, divides

    def forward(self, q, k, v, mask):
        queries = torch.fft.rfft(q.float(), dim=1)[:, self.index_q]
        keys, values = (torch.fft.rfft(x.float(), dim=1)[:, self.index_kv] for x in (k, v))
        scores = torch.einsum("bxhe,byhe->bhxy", queries, keys)
        if self.activation == "softmax":
            weights = scores.abs().softmax(3) + 0j
        elif self.weights2 is None:
            weights = scores.tanh()
        else:
            weights = scores.real.tanh() + 1j * scores.imag.tanh()
        out = torch.einsum("bhxy,byhe->bxhe", weights, values if self.uses_v else keys)
        return self.finish(out / (64 if self.divides else 1), self.index_q, q.shape[1])


class moving_avg(nn.Module):
    def __init__(self, window, *, time_last=False, extra_at_end=False, mode="replicate"):
        super().__init__()
        self.avg, self.time_last, self.mode = nn.AvgPool1d(window, 1), time_last, mode
        self.ends = (window // 2, (window - 1) // 2)[:: -1 if extra_at_end else 1]

    def forward(self, x):
        x = x if self.time_last else x.permute(0, 2, 1)
        trend = self.avg(nn.functional.pad(x, self.ends, self.mode))
        return trend if self.time_last else trend.permute(0, 2, 1)


class series_decomp(nn.Module):
    def __init__(self, window=5, *, trend_first=False, **quirks):
        super().__init__()
        self.moving_avg, self.trend_first = moving_avg(window, **quirks), trend_first

    def forward(self, x):
        trend = self.moving_avg(x)
        return (trend, x - trend) if self.trend_first else (x - trend, trend)


class series_decomp_multi(nn.Module):
    """FEDformer's mixture of windows, which torch cannot see in their plain list."""

    def __init__(self):
        super().__init__()
        self.moving_avg, self.layer = [moving_avg(4), moving_avg(7)], nn.Linear(1, 2)

    def forward(self, x):
        trends = torch.stack([average(x) for average in self.moving_avg], 3)
        trend = (trends * self.layer(x[..., None]).softmax(3)).sum(3)
        return x - trend, trend


class Network(nn.Module):
    """One layer of each kind, on [B, L, 8]. It rereads their memory, as the field's wrappers do."""

    def __init__(self):
        super().__init__()
        self.maps = nn.ModuleList(nn.Linear(8, 8) for _ in range(3))
        self.attentions = nn.ModuleList(
            [
                ProbAttention(mask_flag=True),
                AutoCorrelation(),
                FourierBlock(),
                FourierCrossAttention(two_tensors=True),
            ]
        )
        self.decomp, self.dropout = series_decomp(), nn.Dropout(0.1)

    def forward(self, x):
        for attention in self.attentions:
            q, k, v = (0.2 * linear(x).unflatten(2, (2, 4)) for linear in self.maps)
            x = x + self.dropout(attention(q, k, v, None)[0].view(x.shape))
        seasonal, trend = self.decomp(x)
        return seasonal + 2 * trend
