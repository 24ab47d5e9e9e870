"""One training step, or one forecast, of a whole model, as each side does it."""

from collections.abc import Callable
from importlib import import_module

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.speed.cases import HEADS, Case, Side
from tsbias import models
from tsbias.config import Config
from tsbias.ops.linear import product
from tsbias.training.batches import Batch
from tsbias.training.graph import REHEARSALS, stepper
from tsbias.training.learner import Learner
from tsbias.training.predictor import Predictor

_LIMIT_PRODUCT = (4096, 512, 2048)


def workload(case: Case, side: Side) -> Callable[[], object] | None:
    if side.code == "peer" and case.channels > 1 and case.subject != "fedformer":
        return None  # its other two models have one channel written into their forward pass
    if side.code == "limit":
        rows, depth, columns = _LIMIT_PRODUCT
        dtype = torch.bfloat16 if side.bf16 else torch.float32
        left, right = (
            torch.randn(rows, depth, dtype=dtype),
            torch.randn(columns, depth, dtype=dtype),
        )
        return lambda: product(left, right.T)
    x = torch.randn(case.batch, case.length, case.channels)
    y = torch.randn(case.batch, case.horizon, case.channels)
    config = _config(case)
    if side.code == "trainer":
        network = models.from_config(config, channels=case.channels)
        predictor = Predictor(network, config, range(case.channels), takes_marks=False)
        precision = "bf16" if side.bf16 else "fp32"
        learner = Learner(predictor, config, warmup_steps=0, precision=precision)
        learner.adam.lr.fill_(config.lr)
        starts = torch.arange(case.batch)
        step_at = stepper(learner, lambda _: Batch((x,), y, None), print)
        for _ in range(REHEARSALS + 1 if x.is_cuda else 0):
            step_at(starts)
        return lambda: step_at(starts)
    model = (
        _Peer(case) if side.code == "peer" else models.from_config(config, channels=case.channels)
    )
    forward = torch.compile(model, fullgraph=True, dynamic=False) if side.compiled else model
    autocast = torch.autocast(x.device.type, torch.bfloat16, enabled=side.bf16)
    if case.job == "inference":
        model.eval()

        def forecast() -> None:
            with torch.no_grad(), autocast:
                forward(x)

        return forecast
    optimizer = torch.optim.Adam(model.parameters(), lr=config.lr)

    def step() -> None:
        optimizer.zero_grad()
        with autocast:
            loss = nn.functional.mse_loss(forward(x), y)
        loss.backward()
        optimizer.step()

    return step


def products_at_the_limit(case: Case) -> float:
    """How many of the limit's large products hold as much arithmetic as our model's own."""
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        model = models.from_config(_config(case), channels=case.channels)
        out = model(torch.empty(case.batch, case.length, case.channels))
        if case.job == "step":
            out.sum().backward()
    rows, depth, columns = _LIMIT_PRODUCT
    return int(counter.get_total_flops()) / (2 * rows * depth * columns)


def _config(case: Case) -> Config:
    return Config(
        model=case.subject, seq_len=case.length, pred_len=case.horizon, d_model=case.width,
        d_ff=4 * case.width, n_heads=HEADS,
    )  # fmt: skip


class _Peer(nn.Module):
    """neuralforecast's model, which has the same defaults as ours but for its widths."""

    def __init__(self, case: Case) -> None:
        super().__init__()
        module = import_module(f"neuralforecast.models.{case.subject}")
        model_class = getattr(module, case.subject.title().replace("Fed", "FED"))
        self.model = model_class(
            h=case.horizon, input_size=case.length, hidden_size=case.width,
            conv_hidden_size=4 * case.width, n_head=HEADS,
        )  # fmt: skip
        if case.channels > 1:
            self._widen(case.channels, case.width)

    def _widen(self, channels: int, width: int) -> None:
        """Its models take one channel, so the layers that touch channels are made anew."""
        model = self.model
        model.dec_in = channels
        circular = {"kernel_size": 3, "padding": 1, "padding_mode": "circular", "bias": False}
        for embedding in (model.enc_embedding, model.dec_embedding):
            embedding.value_embedding.tokenConv = nn.Conv1d(channels, width, **circular)  # type: ignore[arg-type]
        model.decoder.projection = nn.Linear(width, channels)
        for layer in model.decoder.layers:
            if hasattr(layer, "projection"):
                layer.projection = nn.Conv1d(width, channels, **circular)  # type: ignore[arg-type]

    def forward(self, x: Tensor) -> Tensor:
        forecast: Tensor = self.model({"insample_y": x, "futr_exog": None})
        return forecast
