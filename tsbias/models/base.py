"""What every forecaster shares: its sizes, and the check of its inputs."""

import torch
from torch import Tensor, nn

from tsbias.config import ModelConfig
from tsbias.ops.checks import check_floats, check_shape


class Forecaster(nn.Module):
    """[B, seq_len, C] -> [B, pred_len, C]. A model implements `forecast`."""

    def __init__(self, config: ModelConfig, channels: int, marks: int) -> None:
        super().__init__()
        self.seq_len, self.pred_len = config.seq_len, config.pred_len
        self.start_len = config.start_len
        self.channels, self.marks = channels, marks

    def forward(
        self, x: Tensor, x_marks: Tensor | None = None, y_marks: Tensor | None = None
    ) -> Tensor:
        """Marks are [B, seq_len, marks] for the input and [B, pred_len, marks] for the horizon."""
        check_floats(x=x)
        check_shape("x", x, "B", self.seq_len, self.channels)
        batch = x.shape[0]
        if self.marks == 0:
            x_marks = x.new_empty(batch, self.seq_len, 0) if x_marks is None else x_marks
            y_marks = x.new_empty(batch, self.pred_len, 0) if y_marks is None else y_marks
        if x_marks is None or y_marks is None:
            raise ValueError(
                f"this model was built with marks={self.marks}: call it as "
                "model(x, x_marks, y_marks)"
            )
        check_floats(x=x, x_marks=x_marks, y_marks=y_marks)
        check_shape("x_marks", x_marks, batch, self.seq_len, self.marks)
        check_shape("y_marks", y_marks, batch, self.pred_len, self.marks)
        return self.forecast(x, x_marks, y_marks)

    def forecast(self, x: Tensor, x_marks: Tensor, y_marks: Tensor) -> Tensor:
        raise NotImplementedError

    def after_start_token(self, past: Tensor, future: Tensor | None = None) -> Tensor:
        """A decoder's input: the last steps of `past`, then `future`, or zeros if there is none."""
        if future is None:
            future = past.new_zeros(past.shape[0], self.pred_len, past.shape[2])
        return torch.cat([past[:, self.seq_len - self.start_len :], future], 1)
