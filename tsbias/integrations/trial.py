"""Finds the form that computes what a layer does, by running both on a copy of the layer."""

import copy
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from tsbias.integrations.kinds import Form, Kind
from tsbias.training.randomness import get_streams, seeded

# Of a tensor's largest value. Rounding in float32 comes to about 1e-6.
TOLERANCE = 1e-4

# A trial borrows the global random streams, and DataParallel calls layers from threads.
_TURN = threading.RLock()
_BARE = frozenset(vars(nn.Module()))


class Unserved(Exception):
    """Why no fused op can stand in for a layer, in words for its user."""


@dataclass(frozen=True)
class Call:
    """A call of a layer's own `forward`. Only the shapes and types of `tensors` matter."""

    forward: Callable[..., Any]
    tensors: Sequence[Tensor]
    arguments: Sequence[None]
    keywords: Mapping[str, None]

    def __call__(self, layer: nn.Module, *tensors: Tensor) -> Any:
        return self.forward(layer, *tensors, *self.arguments, **self.keywords)


@dataclass(frozen=True)
class Plan:
    """A form, and the type that the layer's own results have, which autocast may widen."""

    form: Form
    dtype: torch.dtype

    def __call__(self, layer: nn.Module, *tensors: Tensor) -> Any:
        return self.form(layer, *(tensor.to(self.dtype) for tensor in tensors))


def find_plan(layer: nn.Module, kind: Kind, call: Call) -> Plan:
    """The plan that serves such calls, or else raise Unserved. The layer is not touched."""
    if getattr(layer, "output_attention", False):
        raise Unserved("it returns attention maps")
    try:
        with _TURN, seeded(0, call.tensors[0].device):
            form = _find_form(layer, kind, call)
            return _with_type(layer, form, call)
    except Unserved:
        raise
    except Exception as error:  # other people's code may raise anything
        raise Unserved(f"a trial call raised {error!r}") from error


def _find_form(layer: nn.Module, kind: Kind, call: Call) -> Form:
    device = call.tensors[0].device

    def noise(like: Tensor) -> Tensor:
        dtype = torch.complex64 if like.is_complex() else torch.float32
        return torch.randn(like.shape, dtype=dtype, device=device)

    with _plain_float32(device):
        # Fresh weights are tiny and all positive, so they would hide differences.
        twin = _twin(layer, lambda weight: noise(weight).requires_grad_())
        deviation = kind.deviation([tensor.shape for tensor in call.tensors])
        inputs = [(deviation * noise(tensor)).requires_grad_() for tensor in call.tensors]
        before = _state(twin)
        expected = _Outcome(call, twin, inputs)
        if _state(twin) != before:
            raise Unserved("it keeps a record of its calls")
        failures = []
        for form in kind.forms:
            try:
                outcome = _Outcome(form, twin, inputs)
            except (AttributeError, TypeError, ValueError) as error:
                failures.append(error)
                continue
            if _close(outcome.result, expected.result):
                if not _close(outcome.streams, expected.streams, tolerance=0):
                    raise Unserved(f"it draws other random numbers than {kind.op}")
                if torch.is_grad_enabled() and not _close(outcome.slopes(), expected.slopes()):
                    raise Unserved(f"its gradients differ from those of {kind.op}")
                return form
    if len(failures) == len(kind.forms):
        raise Unserved(f"it does not fit {kind.op}: {failures[0]}")
    raise Unserved(f"its results differ from those of {kind.op}")


@torch.no_grad()
def _with_type(layer: nn.Module, form: Form, call: Call) -> Plan:
    """Run both sides once more, in the caller's own types and autocast."""
    twin = _twin(layer, Tensor.detach)
    inputs = [torch.ones_like(tensor) for tensor in call.tensors]
    plan = Plan(form, _tensors(call(twin, *inputs))[0].dtype)
    plan(twin, *inputs)
    return plan


class _Outcome:
    """All that one call does: its result, its random draws and its gradients."""

    def __init__(self, function: Form, layer: nn.Module, inputs: Sequence[Tensor]) -> None:
        self._leaves, self._device = [*inputs, *layer.parameters()], inputs[0].device
        with seeded(1, self._device):
            self.result = function(layer, *inputs)
            self.streams = tuple(get_streams(self._device).values())

    def slopes(self) -> tuple[Tensor | None, ...]:
        """None and zero are told apart, as an optimiser's weight decay does."""
        with seeded(2, self._device):
            total = sum(
                (part * torch.randn(part.shape, device=self._device)).sum()
                for part in _tensors(self.result)
            )
        return torch.autograd.grad(torch.as_tensor(total), self._leaves, allow_unused=True)


def _tensors(result: Any) -> list[Tensor]:
    return [result] if isinstance(result, Tensor) else [x for x in result if x is not None]


def _close(ours: Any, theirs: Any, tolerance: float = TOLERANCE) -> bool:
    if type(ours) is not type(theirs):
        return False
    if isinstance(ours, tuple):
        close = partial(_close, tolerance=tolerance)
        return len(ours) == len(theirs) and all(map(close, ours, theirs))
    if ours is None:
        return True
    return ours.shape == theirs.shape and bool(
        (ours - theirs).abs().max() <= tolerance * theirs.abs().max()
    )


def _twin(layer: nn.Module, weight_for: Callable[[Tensor], Tensor]) -> nn.Module:
    """A copy with other weights and no hooks."""
    twin = object.__new__(type(layer))
    nn.Module.__init__(twin)
    twin.training = layer.training
    for name, value in vars(layer).items():
        if name not in _BARE:
            vars(twin)[name] = copy.copy(value) if type(value) in (list, dict) else value
    stores: list[tuple[str, Callable[[Any], Any]]] = [
        ("_parameters", weight_for),
        ("_buffers", Tensor.clone),
        ("_modules", partial(_twin, weight_for=weight_for)),
    ]
    for store, convert in stores:
        for name, value in vars(layer)[store].items():
            vars(twin)[store][name] = None if value is None else convert(value)
    return twin


def _state(layer: nn.Module) -> list[object]:
    """Changes when a call sets an attribute, adds to a list or writes to a buffer."""
    attributes = (
        (name, id(value), len(value) if type(value) in (list, dict) else 0)
        for module in layer.modules()
        for name, value in vars(module).items()
    )
    return [*attributes, *(buffer.tolist() for buffer in layer.buffers())]


@contextmanager
def _plain_float32(device: torch.device) -> Iterator[None]:
    """No autocast, no shortened products, and no tensors handed to a gradient checkpoint."""
    libraries: list[Any] = [torch.backends.cuda, torch.backends.mkldnn]
    products = [library.matmul for library in libraries]
    precisions = [product.fp32_precision for product in products]
    try:
        for product in products:
            product.fp32_precision = "ieee"
        with (
            torch.autocast(device.type, enabled=False),
            torch.autograd.graph.saved_tensors_hooks(Tensor.detach, lambda tensor: tensor),
        ):
            yield
    finally:
        for product, precision in zip(products, precisions, strict=True):
            product.fp32_precision = precision
