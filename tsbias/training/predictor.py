"""Any model, as a run uses it: with its choice of targets and its window normalisation."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import torch
from torch import Tensor, nn

from tsbias import models
from tsbias.config import MODELS, Config
from tsbias.config.model import UNTRAINED
from tsbias.errors import InputError
from tsbias.runs import RunInfo
from tsbias.training.checkpoints import refuse_unsavable
from tsbias.training.factories import Factory, users_code
from tsbias.training.randomness import seeded

_VARIANCE_FLOOR = 1e-5


class Predictor(nn.Module):
    """Scaled inputs [B, seq_len, C] to scaled targets [B, pred_len, T]."""

    targets: Tensor

    def __init__(
        self, network: nn.Module, config: Config, targets: Sequence[int], *, takes_marks: bool
    ) -> None:
        super().__init__()
        self.network = network
        self.takes_marks = takes_marks
        self.window_norm = config.window_norm and config.model not in UNTRAINED  # those need none
        self.pred_len = config.pred_len
        self.register_buffer("targets", torch.tensor(targets), persistent=False)
        self._built_in = config.model in MODELS
        self._in_order = list(targets) == list(range(len(targets)))

    def forward(self, x: Tensor, *marks: Tensor) -> Tensor:
        if not self.window_norm:
            return self._forecast(x, marks)
        level = x.mean(1, keepdim=True)
        x = x - level
        spread = (x.square().mean(1, keepdim=True) + _VARIANCE_FLOOR).sqrt()
        forecast = self._forecast(x / spread, marks)
        return torch.addcmul(self.select(level), forecast, self.select(spread))

    def select(self, values: Tensor) -> Tensor:
        """The target channels of [B, L, C]."""
        if self._in_order:
            return values[..., : len(self.targets)]
        return values.index_select(-1, self.targets)

    def _forecast(self, x: Tensor, marks: Sequence[Tensor]) -> Tensor:
        if not self._built_in:
            x = x.clone()  # it may change its input in place, and the batch is used again
        forecast = self.network(x, *marks) if self.takes_marks else self.network(x)
        full, narrow = ([len(x), self.pred_len, width] for width in (x.shape[2], len(self.targets)))
        found = [*forecast.shape] if isinstance(forecast, Tensor) else type(forecast).__name__
        if found not in (full, narrow):
            raise InputError(f"the model must return a tensor of shape {full}, got {found}")
        result: Tensor = self.select(forecast) if found == full else forecast
        return result.float()


def build_predictor(config: Config, info: RunInfo, factory: Factory | None) -> Predictor:
    """A new model on the CPU for the data that `info` describes, from the global streams."""
    columns = info.data["columns"]
    targets = [columns.index(name) for name in info.channels]
    if factory is None:
        marks = info.data["marks"]
        config = replace(config, period=config.period or info.data["main_period"])
        network = models.from_config(config, channels=len(columns), marks=marks)
        return Predictor(network, config, targets, takes_marks=marks > 0)
    with users_code(f"{config.model} failed"):
        network = factory(channels=len(columns), seq_len=config.seq_len, pred_len=config.pred_len)
        if not isinstance(network, nn.Module):
            found = type(network).__name__
            raise InputError(f"{config.model} must return a torch.nn.Module, got {found}")
        predictor = Predictor(network, config, targets, takes_marks=False).cpu()
        # A trial finds a wrong shape at once, and gives lazy modules their parameters.
        with evaluating(predictor):
            predictor(torch.zeros(2, config.seq_len, len(columns)))
        refuse_unsavable(config.model, network.state_dict())
    return predictor


@contextmanager
def evaluating(predictor: Predictor) -> Iterator[None]:
    """Repeatable float32 forecasts, which leave the training's random streams alone."""
    device = predictor.targets.device
    modes = [(module, module.training) for module in predictor.modules()]
    predictor.eval()
    try:
        with torch.no_grad(), seeded(0, device), torch.autocast(device.type, enabled=False):
            yield
    finally:
        for module, training in modes:
            module.training = training
