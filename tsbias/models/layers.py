"""Layers that the Transformers share. All take and give [B, L, width]."""

import math

import torch
from torch import Tensor, nn

from tsbias.config import ModelConfig
from tsbias.ops.dropout import dropout
from tsbias.ops.gelu import gelu_then_linear
from tsbias.ops.linear import linear
from tsbias.ops.precision import full_precision

_MOST_HIDDEN = 10_000_000  # values of a feed-forward block that the CPU takes in one piece


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


class Dropping(nn.Module):
    """A layer with dropout fused into it."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.dropout = rate

    @property
    def rate(self) -> float:
        return self.dropout if self.training else 0.0


class FeedForward(Dropping):
    def __init__(self, config: ModelConfig, *, bias: bool) -> None:
        super().__init__(config.dropout)
        self.widen = nn.Linear(config.d_model, config.d_ff, bias=bias)
        self.narrow = nn.Linear(config.d_ff, config.d_model, bias=bias)

    def forward(self, x: Tensor) -> Tensor:
        # Backward holds two more hidden tensors for a moment, which would set the peak of memory.
        hidden = x.shape[:-1].numel() * self.widen.out_features
        if hidden <= _MOST_HIDDEN or not x.is_cpu:
            return self._forward(x)
        pieces = math.ceil(2 * hidden / _MOST_HIDDEN)
        return torch.cat([self._forward(piece) for piece in x.chunk(pieces)])

    def _forward(self, x: Tensor) -> Tensor:
        hidden = linear(x, self.widen.weight)
        out = gelu_then_linear(hidden, self.widen.bias, self.rate, self.narrow.weight)
        return out if self.narrow.bias is None else out + self.narrow.bias.to(out.dtype)


def neighbours(x: Tensor) -> list[Tensor]:
    """Each step's previous, own and next values, circularly.

    Side by side, they make a convolution of width 3 one matrix product, with no transposes.
    """
    return [x.roll(1, 1), x, x.roll(-1, 1)]


def as_matrix(convolution: nn.Conv1d) -> Tensor:
    """The weight that takes joined `neighbours`."""
    return convolution.weight.transpose(1, 2).flatten(1)


class Embedding(Dropping):
    """A circular convolution of the values, plus a linear map of the marks, plus positions."""

    positions: Tensor | None

    def __init__(
        self, config: ModelConfig, channels: int, marks: int, positions: int | None = None
    ) -> None:
        super().__init__(config.dropout)
        self.values = nn.Conv1d(channels, config.d_model, 3, bias=False)
        nn.init.kaiming_normal_(self.values.weight)
        self.marks = nn.Linear(marks, config.d_model, bias=False) if marks else None
        table = None if positions is None else _sinusoids(positions, config.d_model)
        self.register_buffer("positions", table, persistent=False)

    def forward(self, x: Tensor, marks: Tensor) -> Tensor:
        weight = as_matrix(self.values)
        if self.marks is not None:
            weight = torch.cat([weight, self.marks.weight], 1)
        # bf16 would round the data itself to two or three digits.
        with full_precision(x):
            embedded = linear(torch.cat([*neighbours(x), marks], 2).to(weight.dtype), weight)
        if self.positions is not None:
            embedded = embedded + self.positions
        return dropout(embedded, self.rate)


def _sinusoids(length: int, width: int) -> Tensor:
    channel = torch.arange(width)
    angle = torch.arange(length)[:, None] * 10000 ** (-(channel - channel % 2) / width)
    return torch.where(channel % 2 == 0, angle.sin(), angle.cos())
