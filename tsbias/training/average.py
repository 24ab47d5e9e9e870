"""The moving average of a network's weights, as a network of its own."""

import copy
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.utils._pytree import tree_leaves, tree_map_only

from tsbias.errors import InputError
from tsbias.ops.precision import widened

_HALF = (torch.bfloat16, torch.float16)
# Their networks leave inputs as they are, so they need no copies.
_OURS = ("tsbias.models.", "tsbias.training.")


class MovingAverage(nn.Module):
    """`averaged` is a copy of `model` for the first `warmup_steps`, and then trails it."""

    model: nn.Module

    def __init__(self, model: nn.Module, decay: float, warmup_steps: int) -> None:
        super().__init__()
        # Not a submodule: an owner of both would list and save the model's weights twice.
        object.__setattr__(self, "model", model)
        self.averaged = _copy(_unwrapped(model))
        self.decay = decay
        self.warmup_steps = warmup_steps
        self.steps = 0
        self._trained_modes = _modes(self.averaged)
        # A step of the average is too small for a half-precision weight, so what each one has
        # rounded away is kept in float32.
        self._remainders: dict[Tensor, Tensor] = {}
        self.register_state_dict_post_hook(MovingAverage._save_exact)  # type: ignore[no-untyped-call]
        self.register_load_state_dict_pre_hook(MovingAverage._load_exact)  # type: ignore[no-untyped-call]

    @torch.no_grad()
    def reference(self, *inputs: Any, **keywords: Any) -> Any:
        """What the averaged network returns, in the model's own modes; None during warm-up."""
        if self.steps < self.warmup_steps:
            return None
        self._follow_cast()
        _set_modes(self.averaged, _modes(_unwrapped(self.model)))
        return call(self.averaged, inputs, keywords)

    @torch.no_grad()
    def update(self) -> None:
        """Move the averaged network towards the model. Call it after each optimiser step."""
        self.steps += 1
        self._follow_cast()
        self._trained_modes = _modes(_unwrapped(self.model))
        # A model that owns its WaveBound also lists the averaged tensors, after its own.
        _follow(zip(self.averaged.buffers(), self.model.buffers(), strict=False), 1)
        share = 1 if self.steps <= self.warmup_steps else 1 - self.decay
        wide = []
        for weight, goal in zip(self.averaged.parameters(), self.model.parameters(), strict=False):
            if weight.dtype in _HALF:
                exact = goal.float()
                if share < 1:
                    exact = self._exact(weight).lerp(exact, share)
                self._set_exact(weight, exact)
            else:
                wide.append((weight, goal))
        _follow(wide, share)

    @torch.no_grad()
    def refresh_batch_norm(
        self, batches: Iterable[Tensor | Sequence[Any] | Mapping[str, Any]]
    ) -> None:
        """Estimate the averaged network's BatchNorm statistics anew, from batches of inputs.

        A BatchNorm that was frozen at the last update keeps its own.
        """
        layers = zip(self.averaged.modules(), self._trained_modes, strict=False)
        norms = [layer for layer, trained in layers if trained and isinstance(layer, _BatchNorm)]
        if not norms:
            return
        momenta = [norm.momentum for norm in norms]
        before = [(buffer, buffer.clone()) for norm in norms for buffer in norm.buffers()]
        modes, count = _modes(self.averaged), 0
        try:
            _set_modes(self.averaged, self._trained_modes)
            for count, batch in enumerate(batches, 1):
                for norm in norms:
                    if count == 1:
                        norm.reset_running_stats()
                    norm.momentum = 1 / count
                if isinstance(batch, Mapping):
                    call(self.averaged, (), batch)
                else:
                    call(self.averaged, (batch,) if isinstance(batch, Tensor) else batch, {})
        except BaseException:
            _follow(before, 1)
            raise
        finally:
            _set_modes(self.averaged, modes)
            for norm, momentum in zip(norms, momenta, strict=True):
                norm.momentum = momentum
        if not count:
            warnings.warn("refresh_batch_norm got no batches, and changed nothing", stacklevel=3)

    def get_extra_state(self) -> Tensor:
        return torch.tensor(self.steps)

    def set_extra_state(self, state: Tensor) -> None:
        self.steps = int(state)

    def _follow_cast(self) -> None:
        """Catch up with a model that was cast without its WaveBound."""
        ours, theirs = (next(net.parameters(), None) for net in (self.averaged, self.model))
        if ours is not None and theirs is not None and ours.dtype != theirs.dtype:
            self.to(theirs.dtype)

    def _exact(self, weight: Tensor) -> Tensor:
        remainder, rounded = self._remainders.get(weight), widened(weight.data)
        return rounded if remainder is None else rounded + remainder.to(weight.device)

    @torch.no_grad()
    def _set_exact(self, weight: Tensor, exact: Tensor) -> None:
        weight.copy_(exact)
        if weight.dtype in _HALF:
            self._remainders[weight] = exact.to(weight.device).float() - weight

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Every cast and move comes through here, and must not round the average."""
        before = [(w.dtype, self._exact(w)) for w in self.averaged.parameters()]
        self._remainders = {}
        super()._apply(fn, recurse)  # type: ignore[no-untyped-call]
        for weight, (dtype, exact) in zip(self.averaged.parameters(), before, strict=False):
            if (dtype in _HALF or weight.dtype in _HALF) and not exact.is_meta:
                self._set_exact(weight, exact)
        return self

    def _halves(self, prefix: str, state: Mapping[str, Any]) -> dict[str, Tensor]:
        """The half-precision weights that `state` holds, by their keys there."""
        weights = self.averaged.named_parameters(f"{prefix}averaged", remove_duplicate=False)
        return {
            key: weight
            for key, weight in weights
            if weight.dtype in _HALF and key in state and state[key].shape == weight.shape
        }

    def _save_exact(self, state: dict[str, Any], prefix: str, *_: object) -> None:
        state.update({key: self._exact(w) for key, w in self._halves(prefix, state).items()})

    def _load_exact(self, state: dict[str, Any], prefix: str, *_: object) -> None:
        for key, weight in self._halves(prefix, state).items():
            self._set_exact(weight, state[key])


def _unwrapped(model: nn.Module) -> nn.Module:
    """The network inside `torch.compile` and DDP. A copy of DDP would wait for the other ranks."""
    if isinstance(model, nn.parallel.DistributedDataParallel):
        return _unwrapped(model.module)
    return _unwrapped(model.get_submodule("_orig_mod")) if "_orig_mod" in model._modules else model


def _copy(model: nn.Module) -> nn.Module:
    held = [x for x in tree_leaves([*map(vars, model.modules())]) if isinstance(x, Tensor)]
    if any(map(nn.parameter.is_lazy, held)):
        raise InputError("the model has lazy layers; call it once before making its WaveBound")
    # deepcopy refuses a computed tensor, such as weight_norm's weight or a cached activation.
    computed = {id(x): x.detach().clone() for x in held if not x.is_leaf}
    try:
        return copy.deepcopy(model, computed).requires_grad_(False)
    except (RuntimeError, TypeError) as error:
        raise InputError(f"WaveBound cannot copy the model with copy.deepcopy: {error}") from error


def call(network: nn.Module, inputs: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    """A user's network gets copies, since it may change its inputs in place."""
    if not type(network).__module__.startswith(_OURS):
        inputs, keywords = tree_map_only(Tensor, Tensor.clone, (inputs, dict(keywords)))
    return network(*inputs, **keywords)


def _modes(network: nn.Module) -> list[bool]:
    return [layer.training for layer in network.modules()]


def _set_modes(network: nn.Module, modes: Sequence[bool]) -> None:
    if network.training != modes[0]:
        network.train(modes[0])  # which a model may have overridden
    for layer, training in zip(network.modules(), modes, strict=False):
        if layer.training != training:
            layer.training = training


def _follow(pairs: Iterable[tuple[Tensor, Tensor]], share: float) -> None:
    """Move the first of each pair a `share` of the way to the second."""
    sides = [*map(list, zip(*pairs, strict=True))]
    if sides and share == 1:
        torch._foreach_copy_(sides[0], sides[1])
    elif sides:
        torch._foreach_lerp_(sides[0], sides[1], share)
