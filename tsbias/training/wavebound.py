"""WaveBound (Cho, Kim, Kim, Khan and Choo, NeurIPS 2022), for any model and any training loop."""

import copy
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.utils._pytree import tree_leaves, tree_map_only

from tsbias.config import TrainingConfig
from tsbias.config.fields import SettingError
from tsbias.errors import InputError
from tsbias.ops.precision import widened
from tsbias.training.bounds import Bounded, risk, wave_bounded

_HALF = (torch.bfloat16, torch.float16)
# Their networks leave inputs as they are, so they need no copies.
_OURS = ("tsbias.models.", "tsbias.training.")


class WaveBound(nn.Module):
    """Keeps each error of `model` from falling far below that of its own moving average.

        bound = WaveBound(model)
        for x, y in batches:
            optimizer.zero_grad()
            bound.loss(x, target=y).backward()
            optimizer.step()
            bound.update()
        forecast = bound.averaged.eval()(x)

    For the first `warmup_steps` the loss is plain and `averaged` is a copy of the model. With
    `per_element=False` one bound holds for the batch's mean error; with `absolute=True` errors are
    absolute, not squared. As a module it moves and saves `averaged` and its count of steps; the
    model itself stays the caller's.
    """

    model: nn.Module

    def __init__(
        self,
        model: nn.Module,
        *,
        epsilon: float = 0.01,
        decay: float = 0.99,
        warmup_steps: int = 100,
        per_element: bool = True,
        absolute: bool = False,
    ) -> None:
        super().__init__()
        try:
            TrainingConfig(epsilon=epsilon, ema_decay=decay, warmup_steps=warmup_steps)
        except SettingError as error:
            raise InputError(f"{error.name.removeprefix('ema_')} {error.problem}") from None
        # Not a submodule: an owner of both would list and save the model's weights twice.
        object.__setattr__(self, "model", model)
        self.averaged = _copy(_unwrapped(model))
        self.epsilon = epsilon
        self.decay = decay
        self.warmup_steps = warmup_steps
        self.per_element = per_element
        self.absolute = absolute
        self.steps = 0
        self._trained_modes = _modes(self.averaged)
        # A step of the average is too small for a half-precision weight, so what each one has
        # rounded away is kept in float32.
        self._remainders: dict[Tensor, Tensor] = {}
        self.register_state_dict_post_hook(WaveBound._save_exact)  # type: ignore[no-untyped-call]
        self.register_load_state_dict_pre_hook(WaveBound._load_exact)  # type: ignore[no-untyped-call]

    def loss(
        self, *inputs: Any, target: Tensor, observed: Tensor | None = None, **keywords: Any
    ) -> Tensor:
        """The loss of `model(*inputs, **keywords)`, over the targets where `observed` is true."""
        reference = self.reference(*inputs, **keywords)
        return self.bounded(_call(self.model, inputs, keywords), reference, target, observed).loss

    @torch.no_grad()
    def reference(self, *inputs: Any, **keywords: Any) -> Any:
        """What the averaged network returns, in the model's own modes; None during warm-up."""
        if self.steps < self.warmup_steps:
            return None
        self._follow_cast()
        _set_modes(self.averaged, _modes(_unwrapped(self.model)))
        return _call(self.averaged, inputs, keywords)

    def bounded(
        self, pred: Tensor, reference: Tensor | None, target: Tensor, observed: Tensor | None = None
    ) -> Bounded:
        """The loss of a forecast already made, and the share of its elements under their bound."""
        for forecast in (pred,) if reference is None else (pred, reference):
            if not isinstance(forecast, Tensor):
                raise InputError(
                    f"a forecast must be a tensor, got {type(forecast).__name__}; take it out of "
                    "what reference() and the model return, and call "
                    "bounded(pred, reference, target).loss"
                )
        pred = widened(pred)
        target = target.to(pred.dtype)
        if observed is not None:
            observed = _mask(observed, target)
        if reference is None:
            plain = risk(pred, target, observed, absolute=self.absolute)
            return Bounded(plain, torch.full_like(plain, torch.nan))
        return wave_bounded(
            pred, reference.to(pred.dtype), target, observed,
            epsilon=self.epsilon, absolute=self.absolute, per_element=self.per_element,
        )  # fmt: skip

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
                    _call(self.averaged, (), batch)
                else:
                    _call(self.averaged, (batch,) if isinstance(batch, Tensor) else batch, {})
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


def _call(network: nn.Module, inputs: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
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


def _mask(observed: Tensor, target: Tensor) -> Tensor:
    """`observed` as booleans, one for each target, so that it counts them."""
    if observed.dtype != torch.bool and (observed != observed.bool()).any():
        raise InputError("observed is a mask, not weights: it may hold only 0 and 1")
    try:
        return observed.bool().expand_as(target)
    except RuntimeError:
        shapes = f"{[*target.shape]}, got {[*observed.shape]}"
        raise InputError(f"observed must broadcast to the target's shape {shapes}") from None


def _follow(pairs: Iterable[tuple[Tensor, Tensor]], share: float) -> None:
    """Move the first of each pair a `share` of the way to the second."""
    sides = [*map(list, zip(*pairs, strict=True))]
    if sides and share == 1:
        torch._foreach_copy_(sides[0], sides[1])
    elif sides:
        torch._foreach_lerp_(sides[0], sides[1], share)
