"""The baseline that any forecaster should beat: the last input value, held."""

from torch import Tensor

from tsbias.models.base import Forecaster


class Repeat(Forecaster):
    def forecast(self, x: Tensor, x_marks: Tensor, y_marks: Tensor) -> Tensor:
        return x[:, -1:].repeat(1, self.pred_len, 1)
