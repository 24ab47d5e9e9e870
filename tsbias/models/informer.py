"""Informer (Zhou et al., AAAI 2021): ProbSparse attention, and distilling between layers."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from tsbias.config import ModelConfig
from tsbias.models.base import Forecaster
from tsbias.models.layers import Dropping, Embedding, FeedForward, Linear, as_matrix, neighbours
from tsbias.ops import probsparse
from tsbias.ops.linear import linear
from tsbias.ops.norm import add_and_norm
from tsbias.ops.precision import full_precision, lowered


class ProbSparse(nn.Module):
    """Draws its keys afresh in training, and takes a saved table in evaluation."""

    sample: Tensor

    def __init__(self, config: ModelConfig, queries: int, keys: int, causal: bool = False) -> None:
        super().__init__()
        self.factor, self.causal = config.factor, causal
        self.released = config.variant == "released"
        self.active = probsparse.log_count(queries, config.factor)
        self.register_buffer("sample", probsparse.draw_sample(queries, keys, config.factor))

    def forward(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        sample = self.sample
        if self.training:
            sample = probsparse.draw_sample(q.shape[1], k.shape[1], self.factor, q.device)
        out = probsparse.attend(q, k, v, sample, self.active, self.causal, self.released)
        # The released code rereads [B, H, L, E] memory as [B, L, H, E], mixing heads into time.
        return out.transpose(1, 2).reshape(out.shape) if self.released else out


class Dense(nn.Module):
    def forward(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return probsparse.dense_attention(q, k, v)


class Attention(nn.Module):
    def __init__(self, config: ModelConfig, op: nn.Module) -> None:
        super().__init__()
        self.heads, self.op = config.n_heads, op
        self.query, self.key, self.value, self.out = (
            Linear(config.d_model, config.d_model) for _ in range(4)
        )

    def forward(self, x: Tensor, memory: Tensor | None = None, skip: int = 0) -> Tensor:
        """Attend to `memory`, or to x itself. The first `skip` steps of the result are left out."""
        x = lowered(x)
        memory = x if memory is None else lowered(memory)
        q, k, v = (
            torch.unflatten(projected, 2, (self.heads, -1))
            for projected in (self.query(x), self.key(memory), self.value(memory))
        )
        out: Tensor = self.out(_after(skip, self.op(q, k, v)).flatten(2))
        return out


def _after(skip: int, x: Tensor) -> Tensor:
    return x[:, skip:] if skip else x


class AddNorm(Dropping):
    """LN(x + dropout(branch))."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config.dropout)
        self.weight = nn.Parameter(torch.ones(config.d_model))
        self.bias = nn.Parameter(torch.zeros(config.d_model))

    def forward(self, x: Tensor, branch: Tensor) -> Tensor:
        return add_and_norm(x, branch, self.weight, self.bias, 1e-5, self.rate)


class Distil(nn.Module):
    """A circular convolution, BatchNorm, ELU, and a max-pool that halves the length."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.extra_padding = config.variant == "released"
        self.convolution = nn.Conv1d(config.d_model, config.d_model, 3)
        self.norm = nn.BatchNorm1d(config.d_model)

    def out_length(self, length: int) -> int:
        return (length + 2 * self.extra_padding + 1) // 2

    def forward(self, x: Tensor) -> Tensor:
        joined = torch.cat(neighbours(lowered(x)), 2)
        y = linear(joined, as_matrix(self.convolution), self.convolution.bias)
        if self.extra_padding:  # a circular padding of 2 repeats the last and the first step
            y = torch.cat([y[:, -1:], y, y[:, :1]], 1)
        y = self.norm(y.flatten(0, 1).to(x.dtype)).view(y.shape)
        # Time is the height of a channels-last image. ELU only rises, so it can follow the pool.
        pooled = functional.max_pool2d(y[:, :, None].permute(0, 3, 1, 2), (3, 1), (2, 1), (1, 0))
        return functional.elu(pooled.permute(0, 2, 3, 1).flatten(2))


class EncoderLayer(nn.Module):
    def __init__(self, config: ModelConfig, length: int) -> None:
        super().__init__()
        self.attention = Attention(config, ProbSparse(config, length, length))
        self.feed_forward = FeedForward(config, bias=True)
        self.norm1, self.norm2 = AddNorm(config), AddNorm(config)

    def forward(self, x: Tensor) -> Tensor:
        x = self.norm1(x, self.attention(x))
        out: Tensor = self.norm2(x, self.feed_forward(x))
        return out


class DecoderLayer(nn.Module):
    def __init__(self, config: ModelConfig, length: int, memory: int, last: bool) -> None:
        super().__init__()
        released = config.variant == "released"
        self.self_attention = Attention(config, ProbSparse(config, length, length, causal=True))
        cross = ProbSparse(config, length, memory) if released else Dense()
        self.cross_attention = Attention(config, cross)
        self.feed_forward = FeedForward(config, bias=True)
        self.norm1, self.norm2, self.norm3 = (AddNorm(config) for _ in range(3))
        # The last layer drops the start token as soon as no step depends on another.
        skip = config.start_len if last else 0
        self.skips = (0, skip) if released else (skip, 0)

    def forward(self, x: Tensor, memory: Tensor) -> Tensor:
        first, second = self.skips
        x = self.norm1(_after(first, x), self.self_attention(x, None, first))
        x = self.norm2(_after(second, x), self.cross_attention(x, memory, second))
        out: Tensor = self.norm3(x, self.feed_forward(x))
        return out


class Informer(Forecaster):
    def __init__(self, config: ModelConfig, channels: int, marks: int) -> None:
        super().__init__(config, channels, marks)
        length, decoded = config.seq_len, config.start_len + config.pred_len
        self.encoder_embedding = Embedding(config, channels, marks, positions=length)
        self.decoder_embedding = Embedding(config, channels, marks, positions=decoded)
        self.encoder = nn.Sequential(EncoderLayer(config, length))
        for _ in range(config.e_layers - 1):
            distil = Distil(config)
            length = distil.out_length(length)
            self.encoder.append(distil).append(EncoderLayer(config, length))
        self.encoder_norm = nn.LayerNorm(config.d_model)
        self.decoder = nn.ModuleList(
            DecoderLayer(config, decoded, length, last=index == config.d_layers - 1)
            for index in range(config.d_layers)
        )
        self.decoder_norm = nn.LayerNorm(config.d_model)
        self.projection = Linear(config.d_model, channels)

    def forecast(self, x: Tensor, x_marks: Tensor, y_marks: Tensor) -> Tensor:
        memory = self.encoder_norm(self.encoder(self.encoder_embedding(x, x_marks)))
        y = self.decoder_embedding(
            self.after_start_token(x), self.after_start_token(x_marks, y_marks)
        )
        for layer in self.decoder:
            y = layer(y, memory)
        with full_precision(y):
            out: Tensor = self.projection(self.decoder_norm(y))
        return out
