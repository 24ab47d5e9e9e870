"""One training step, and the state that it changes."""

from typing import NamedTuple

import torch
from torch import Tensor

from tsbias.config import Config
from tsbias.config.training import AVERAGED, WAVEBOUNDS
from tsbias.errors import InputError
from tsbias.training.adam import Adam
from tsbias.training.batches import Batch
from tsbias.training.bounds import risk
from tsbias.training.objective import training_loss
from tsbias.training.predictor import Predictor
from tsbias.training.wavebound import WaveBound

_HALF = {"bf16": torch.bfloat16, "fp16": torch.float16}
RECENT, EPOCH = 0, 1


class Means(NamedTuple):
    steps: int
    loss: float
    mse: float
    under_bound: float
    diverged: bool


class Learner:
    """A predictor with its optimiser, its averaged network and its running statistics."""

    def __init__(
        self, predictor: Predictor, config: Config, *, warmup_steps: int, precision: str
    ) -> None:
        if not any(parameter.requires_grad for parameter in predictor.parameters()):
            raise InputError(f"{config.model} has no parameters to train")
        self.predictor = predictor
        self.config = config
        self.device = predictor.targets.device
        self.half = _HALF.get(precision)
        self.adam = Adam(predictor.parameters(), clip=config.grad_clip, scaled=precision == "fp16")
        self.bound = None
        if config.regularizer in AVERAGED:
            self.bound = WaveBound(
                predictor, epsilon=config.epsilon, decay=config.ema_decay,
                warmup_steps=warmup_steps, absolute=config.loss == "mae",
                per_element=config.regularizer == "wavebound",
            )  # fmt: skip
        # For RECENT and EPOCH, sums of: 1, loss, MSE, share under the bound, bounded, diverged.
        self.totals = torch.zeros(2, 6, device=self.device)

    def step(self, batch: Batch) -> None:
        """One update, at the rate in `adam.lr`.

        It reads nothing back from the device and keeps every tensor of its state in place, so
        the host can run ahead of a GPU.
        """
        reference = None
        with torch.autocast(self.device.type, self.half, enabled=self.half is not None):
            if self.bound is not None and self.config.regularizer in WAVEBOUNDS:
                reference = self.bound.reference(*batch.inputs)
            pred = self.predictor(*batch.inputs)
        loss, under = training_loss(self.config, pred, batch, self.bound, reference)
        diverged = self.adam.minimize(loss)
        if self.bound is not None:
            self.bound.update()
        with torch.no_grad():
            mse = risk(pred, batch.target, batch.observed)
            sums = [torch.ones_like(mse), loss, mse, under.nan_to_num(), ~under.isnan(), diverged]
            self.totals += torch.stack(sums)

    def take_means(self, span: int) -> Means:
        """The means since the last call for this `span`, RECENT or EPOCH. It waits for a GPU."""
        sums = self.totals[span].cpu()
        steps, loss, mse, under, bounded, diverged = sums
        means = torch.stack([loss / steps, mse / steps, under / bounded]).tolist()
        result = Means(int(steps), means[0], means[1], means[2], bool(diverged))
        self.totals[span] = 0
        return result

    @property
    def scored(self) -> Predictor:
        """The network that is validated, probed and saved: the averaged one, if there is one."""
        network = self.predictor if self.bound is None else self.bound.averaged
        assert isinstance(network, Predictor)
        return network

    def state(self) -> dict[str, dict[str, Tensor]]:
        state = {"model": self.scored.state_dict(), "adam": self.adam.state_dict()}
        if self.bound is not None:
            state["trained"] = self.predictor.state_dict()
        return {**state, "statistics": {"totals": self.totals}}

    def restore(self, state: dict[str, dict[str, Tensor]], step: int) -> None:
        self.scored.load_state_dict(state["model"])
        if self.bound is not None:
            self.predictor.load_state_dict(state["trained"])
            self.bound.steps = step
        for name, tensor in self.adam.state_dict().items():
            tensor.copy_(state["adam"][name])
        self.totals.copy_(state["statistics"]["totals"])
