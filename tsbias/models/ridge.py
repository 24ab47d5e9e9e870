"""The ridge reference as a model: one linear map of each channel's input, fitted in closed form."""

import torch
from torch import Tensor

from tsbias.config import ModelConfig
from tsbias.models.base import Forecaster
from tsbias.ops.precision import full_precision


class Ridge(Forecaster):
    """Until a run has set its `weights`, it forecasts the input's mean."""

    weights: Tensor

    def __init__(self, config: ModelConfig, channels: int, marks: int) -> None:
        super().__init__(config, channels, marks)
        shape = (config.pred_len, config.seq_len)
        self.register_buffer("weights", torch.full(shape, 1 / config.seq_len))

    def forecast(self, x: Tensor, x_marks: Tensor, y_marks: Tensor) -> Tensor:
        with full_precision(x):
            return self.weights @ x
