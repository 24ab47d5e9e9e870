"""Autoformer (Wu et al., NeurIPS 2021): auto-correlation, and decomposition after every step."""

import torch
from torch import Tensor, nn

from tsbias.config import ModelConfig
from tsbias.models.base import Forecaster
from tsbias.models.layers import Dropping, Embedding, FeedForward, Linear
from tsbias.ops.correlation import aggregate_delays
from tsbias.ops.decomposition import add_and_decompose
from tsbias.ops.dropout import dropout
from tsbias.ops.linear import linear
from tsbias.ops.precision import full_precision, lowered


class AutoCorrelation(nn.Module):
    """out(auto_correlation(query(x), key(memory), value(memory))), with two products for four.

    The correlation is a mean over all channels, so the query map can move, transposed, onto the
    keys; and delays commute with the output map. A query bias would raise every lag's correlation
    alike, which the softmax ignores, so there is none.
    """

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.factor = config.factor
        self.query = nn.Linear(config.d_model, config.d_model, bias=False)
        self.key, self.value, self.out = (Linear(config.d_model, config.d_model) for _ in range(3))

    def forward(self, x: Tensor, memory: Tensor) -> Tensor:
        memory = lowered(memory[:, : x.shape[1]] if memory.shape[1] > x.shape[1] else memory)
        keys = _through_both(memory, self.key, self.query.weight.T)
        values = _through_both(memory, self.value, self.out.weight)
        mixed = aggregate_delays(x, keys, values, self.factor, shared_lags=self.training)
        return mixed + self.out.bias.to(mixed.dtype)


def _through_both(x: Tensor, first: Linear, second: Tensor) -> Tensor:
    """Two linear maps in a row; joined first, if x has more rows than they have."""
    if x.shape[0] * x.shape[1] <= first.in_features:
        return linear(first(x), second)
    return linear(x, linear(second, first.weight.T), linear(first.bias, second))


class Decomposition(Dropping):
    """(seasonal, trend) of x + dropout(branch). Several windows are mixed by each value."""

    def __init__(self, config: ModelConfig, *, want_trend: bool = True) -> None:
        super().__init__(config.dropout)
        self.windows, self.want_trend = config.moving_avg, want_trend
        self.mixture = nn.Linear(1, len(self.windows)) if len(self.windows) > 1 else None

    def forward(self, x: Tensor, branch: Tensor | None = None) -> tuple[Tensor, Tensor]:
        if self.mixture is None:
            rate = 0.0 if branch is None else self.rate
            return add_and_decompose(x, branch, self.windows[0], rate, want_trend=self.want_trend)
        if branch is not None:
            x = x + dropout(branch, self.rate)
        trends = torch.stack([add_and_decompose(x, None, size, 0.0)[1] for size in self.windows])
        slope, offset = self.mixture.weight.view(-1, 1, 1, 1), self.mixture.bias.view(-1, 1, 1, 1)
        trend = (trends * torch.addcmul(offset, slope, x).softmax(0)).sum(0)
        return x - trend, trend


class SeasonalNorm(nn.LayerNorm):
    """A layer norm, less its mean over time."""

    def forward(self, input: Tensor) -> Tensor:
        normed = super().forward(input)
        return normed - normed.mean(1, keepdim=True)


class EncoderLayer(nn.Module):
    def __init__(self, config: ModelConfig, attention: nn.Module) -> None:
        super().__init__()
        self.attention = attention
        self.feed_forward = FeedForward(config, bias=False)
        self.split1, self.split2 = (Decomposition(config, want_trend=False) for _ in range(2))

    def forward(self, x: Tensor) -> Tensor:
        x, _ = self.split1(x, self.attention(x, x))
        seasonal: Tensor = self.split2(x, self.feed_forward(x))[0]
        return seasonal


class DecoderLayer(nn.Module):
    def __init__(
        self, config: ModelConfig, channels: int, attention: nn.Module, cross_attention: nn.Module
    ) -> None:
        super().__init__()
        self.self_attention, self.cross_attention = attention, cross_attention
        self.feed_forward = FeedForward(config, bias=False)
        self.split1, self.split2, self.split3 = (Decomposition(config) for _ in range(3))
        self.trend_projection = nn.Conv1d(config.d_model, channels, 3, bias=False)

    def forward(self, x: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        x, trend1 = self.split1(x, self.self_attention(x, x))
        x, trend2 = self.split2(x, self.cross_attention(x, memory))
        x, trend3 = self.split3(x, self.feed_forward(x))
        return x, self._project(trend1 + trend2 + trend3)

    def _project(self, trend: Tensor) -> Tensor:
        """The circular convolution. It narrows, so its taps are shifted after their product."""
        with full_precision(trend):
            taps = self.trend_projection.weight.permute(2, 0, 1).flatten(0, 1)
            previous, own, following = linear(trend, taps).chunk(3, 2)
        return previous.roll(1, 1) + own + following.roll(-1, 1)


class Autoformer(Forecaster):
    def __init__(self, config: ModelConfig, channels: int, marks: int) -> None:
        super().__init__(config, channels, marks)
        self.split = Decomposition(config)
        self.encoder_embedding = Embedding(config, channels, marks)
        self.decoder_embedding = Embedding(config, channels, marks)
        self.encoder = nn.Sequential(
            *(EncoderLayer(config, attention) for attention in self.encoder_attention(config))
        )
        self.encoder_norm = SeasonalNorm(config.d_model)
        self.decoder = nn.ModuleList(
            DecoderLayer(config, channels, *self.decoder_attention(config))
            for _ in range(config.d_layers)
        )
        self.decoder_norm = SeasonalNorm(config.d_model)
        self.projection = Linear(config.d_model, channels)

    def encoder_attention(self, config: ModelConfig) -> list[nn.Module]:
        """The attention of each encoder layer."""
        return [AutoCorrelation(config) for _ in range(config.e_layers)]

    def decoder_attention(self, config: ModelConfig) -> tuple[nn.Module, nn.Module]:
        """The self and the cross attention of one decoder layer."""
        return AutoCorrelation(config), AutoCorrelation(config)

    def forecast(self, x: Tensor, x_marks: Tensor, y_marks: Tensor) -> Tensor:
        memory = self.encoder_norm(self.encoder(self.encoder_embedding(x, x_marks)))
        seasonal = self.decoder_embedding(
            self.after_start_token(self.split(x)[0]), self.after_start_token(x_marks, y_marks)
        )
        trend = x.mean(1, keepdim=True)
        for layer in self.decoder:
            seasonal, layer_trend = layer(seasonal, memory)
            trend = trend + layer_trend
        with full_precision(x):
            out: Tensor = self.projection(self.decoder_norm(seasonal)) + trend
        return out[:, self.start_len :].contiguous()
