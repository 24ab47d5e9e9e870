"""A swapped layer: the same object, of a subclass whose `forward` calls the fused op."""

import functools
import inspect
import warnings
from collections.abc import Hashable, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from tsbias.integrations.kinds import KINDS, Kind, Shapes
from tsbias.integrations.trial import Call, Plan, Unserved, find_plan
from tsbias.ops.native.loader import is_tracing
from tsbias.ops.precision import autocasting

_TRIAL_BATCH = 2
_SETTINGS = (bool, int, float, str)


class Fused(nn.Module):
    """Copies of a layer may part ways at any length or setting, so each gets a trial of its own.

    Calls that fail theirs go to the original `forward`, after one warning.
    """

    _original: ClassVar[type[nn.Module]]
    _kind: ClassVar[Kind]
    _input_names: ClassVar[list[str]]
    _plans: dict[Hashable, Plan | None]

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        if torch.compiler.is_compiling():  # a trial cannot be traced
            return torch.compiler.disable(self._serve)(arguments, keywords)
        return self._serve(arguments, keywords)

    def _serve(self, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
        # Neither a trial nor a kernel can run under these.
        if is_tracing() or torch._C._are_functorch_transforms_active():
            return self._original.forward(self, *arguments, **keywords)
        count, others = self._kind.inputs, dict(keywords)
        named = (others.pop(name, None) for name in self._input_names[len(arguments) :])
        call = Call(self._original.forward, [*arguments[:count], *named], arguments[count:], others)
        obstacle = _obstacle(self, call)
        case = obstacle or _case(self, call)
        if case not in self._plans:
            try:
                if obstacle:
                    raise Unserved(obstacle)
                self._plans[case] = find_plan(self, self._kind, _on_small_batch(call))
            except Unserved as reason:
                self._plans[case] = None
                shapes = [list(x.shape) for x in call.tensors if isinstance(x, Tensor)]
                notice = f"{self._original.__name__} runs its own code on {shapes}: {reason}"
                warnings.warn(notice, stacklevel=1)
        if plan := self._plans[case]:
            return plan(self, *call.tensors)
        return self._original.forward(self, *arguments, **keywords)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        # No module holds this class, so pickle cannot find it by name.
        state = {**self.__getstate__(), "_plans": {}}  # type: ignore[no-untyped-call]
        return blank, (self._original, self._kind.op), state


def blank(original: type, op: str) -> Fused:
    """Pickles name this function, so it stays here as it is."""
    return object.__new__(_subclass(original, op))


def fuse(layer: nn.Module, kind: Kind, device: torch.device) -> None:
    """Swap `layer` if it passes a trial in both modes, or else raise Unserved."""
    if "forward" in vars(layer):
        raise Unserved("something else has replaced its forward")
    reasons = []
    for shapes in _examples(layer, kind):
        try:
            _try_both_modes(layer, kind, shapes, device)
        except Unserved as reason:
            reasons.append(reason)
        else:
            vars(layer)["_plans"] = {}
            original: type = type(layer)
            layer.__class__ = _subclass(original, kind.op)
            return
    raise reasons[0]


def _examples(layer: nn.Module, kind: Kind) -> list[Shapes]:
    try:
        return kind.examples(layer)
    except (AttributeError, TypeError, ValueError) as error:
        raise Unserved(f"its modes or weights do not fit {kind.op}: {error}") from error


def _try_both_modes(layer: nn.Module, kind: Kind, shapes: Shapes, device: torch.device) -> None:
    others = _parameters(type(layer))[kind.inputs :]
    required = [p for p in others if p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD]
    dtype = next((weight.real.dtype for weight in layer.parameters()), torch.float32)
    tensors = [torch.empty(shape, dtype=dtype, device=device) for shape in shapes]
    call = Call(type(layer).forward, tensors, [None] * len(required), {})
    if obstacle := _obstacle(layer, call):
        raise Unserved(obstacle)
    modes = {module: module.training for module in layer.modules()}
    try:
        for training in (True, False):
            find_plan(layer.train(training), kind, call)
    finally:
        for module, training in modes.items():
            module.training = training


@functools.cache
def _subclass(original: type, op: str) -> type[Fused]:
    kind = next(kind for kind in KINDS if kind.op == op)
    names = [parameter.name for parameter in _parameters(original)[: kind.inputs]]
    members = {"_original": original, "_kind": kind, "_input_names": names}
    return type(f"Fused{original.__name__}", (Fused, original), members)


def _parameters(layer_class: type[nn.Module]) -> list[inspect.Parameter]:
    return list(inspect.signature(layer_class.forward).parameters.values())[1:]


def _obstacle(layer: nn.Module, call: Call) -> str:
    """What rules out the fused op without a trial; empty if nothing does."""
    if not all(isinstance(x, Tensor) and x.dim() > 1 for x in call.tensors):
        return "its inputs are not batches of series"
    if any(value is not None for value in (*call.arguments, *call.keywords.values())):
        return "it was given a mask or another argument"
    for inner in layer.modules():
        hooks = inner._forward_hooks, inner._forward_pre_hooks, inner._backward_hooks
        if inner is not layer and any(hooks):
            return "a layer inside it has hooks, which would not be called"
    return ""


def _case(layer: nn.Module, call: Call) -> Hashable:
    """All that may change what the layer computes, but for the values of inputs and weights."""
    first = call.tensors[0]
    return (
        *((min(len(x), _TRIAL_BATCH), x.shape[1:], x.dtype) for x in call.tensors),
        first.device.type,
        autocasting(first) and torch.get_autocast_dtype(first.device.type),
        torch.is_grad_enabled(),
        len(call.arguments),
        *call.keywords,
        *(
            setting
            for module in layer.modules()
            for setting in vars(module).items()
            if isinstance(setting[1], _SETTINGS)
        ),
    )


def _on_small_batch(call: Call) -> Call:
    tensors = [tensor.detach()[:_TRIAL_BATCH] for tensor in call.tensors]
    return Call(call.forward, tensors, call.arguments, call.keywords)
