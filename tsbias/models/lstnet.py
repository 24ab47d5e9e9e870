"""LSTNet (Lai et al., SIGIR 2018), widened from one predicted point to a whole horizon."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from tsbias.config import ModelConfig
from tsbias.models.base import Forecaster
from tsbias.models.layers import Dropping, Linear
from tsbias.ops.dropout import dropout
from tsbias.ops.linear import linear
from tsbias.ops.precision import full_precision

SKIP_WIDTH = 5
_FILTER_STEPS, _HIGHWAY_STEPS = 6, 24


class Filters(Dropping):
    """A convolution over each step and the steps before it, with zeros before the first; ReLU."""

    def __init__(self, config: ModelConfig, channels: int) -> None:
        super().__init__(config.dropout)
        self.convolution = nn.Conv1d(channels, config.d_model, _FILTER_STEPS)

    def forward(self, x: Tensor) -> Tensor:
        recent = functional.pad(x, (0, 0, _FILTER_STEPS - 1, 0)).unfold(1, _FILTER_STEPS, 1)
        y = linear(recent.flatten(2), self.convolution.weight.flatten(1), self.convolution.bias)
        return dropout(y.relu(), self.rate)


class GRU(nn.GRU):
    def __setstate__(self, state: dict[str, Any]) -> None:
        # cuDNN wants the weights in one block, and a copy, such as WaveBound's, splits them.
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        self.flatten_parameters()


class LSTNet(Forecaster):
    def __init__(self, config: ModelConfig, channels: int, marks: int) -> None:
        super().__init__(config, channels, marks)
        self.period, width = config.skip_period, config.d_model
        self.filters = Filters(config, channels)
        self.gru = GRU(width, width, batch_first=True)
        self.skip_gru = GRU(width, SKIP_WIDTH, batch_first=True)
        self.projection = Linear(width + self.period * SKIP_WIDTH, config.pred_len * channels)
        self.highway = Linear(min(_HIGHWAY_STEPS, config.seq_len), config.pred_len)

    def forecast(self, x: Tensor, x_marks: Tensor, y_marks: Tensor) -> Tensor:
        features = self.filters(x)
        cycles = features[:, self.seq_len % self.period :].unflatten(1, (-1, self.period))
        state = self.gru(features)[1][0]
        skip_states = self.skip_gru(cycles.transpose(1, 2).flatten(0, 1))[1][0]
        joined = torch.cat([state, skip_states.unflatten(0, (-1, self.period)).flatten(1)], 1)
        with full_precision(x):
            learnt = self.projection(joined.to(x.dtype)).unflatten(1, (self.pred_len, -1))
            out: Tensor = learnt + self.highway(x[:, -self.highway.in_features :].mT).mT
        return out
