"""DLinear (Zeng et al., AAAI 2023): one linear map of the seasonal part, and one of the trend."""

from torch import Tensor

from tsbias.config import ModelConfig
from tsbias.models.autoformer import Decomposition
from tsbias.models.base import Forecaster
from tsbias.models.layers import Linear


class DLinear(Forecaster):
    def __init__(self, config: ModelConfig, channels: int, marks: int) -> None:
        super().__init__(config, channels, marks)
        self.split = Decomposition(config)
        self.seasonal, self.trend = (Linear(config.seq_len, config.pred_len) for _ in range(2))

    def forecast(self, x: Tensor, x_marks: Tensor, y_marks: Tensor) -> Tensor:
        seasonal, trend = self.split(x)
        out: Tensor = self.seasonal(seasonal.mT).to(x.dtype) + self.trend(trend.mT)
        return out.mT.contiguous()
