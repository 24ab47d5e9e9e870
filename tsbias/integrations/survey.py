"""Goes through a model, swaps what it can, and says what became of each layer."""

import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import torch
from torch import nn

from tsbias import ops
from tsbias.errors import InputError
from tsbias.integrations.fused import Fused, fuse
from tsbias.integrations.kinds import kind_of, looks_related
from tsbias.integrations.trial import Unserved

_FUSED = "it is fused already"


@dataclass(frozen=True)
class Acceleration:
    """By each layer's name in the model: the op that `replaced` it, or why it was `left`."""

    backend: str
    replaced: dict[str, str] = field(default_factory=dict)
    left: dict[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.replaced)

    def __str__(self) -> str:
        counts = ", ".join(f"{n} {op}" for op, n in Counter(self.replaced.values()).items())
        lines = [f"Replaced {counts} (backend {self.backend})." if counts else "Replaced nothing."]
        lines += [f"Left {name or 'the layer'}: {reason}." for name, reason in self.left.items()]
        if not self.replaced and not self.left:
            lines.append("Found no ProbSparse, auto-correlation, Fourier or decomposition layer.")
        return "\n".join(lines)


def accelerate(model: object) -> Acceleration:
    """Swap the model's ProbSparse, auto-correlation, Fourier and decomposition layers, in place.

    `model` is a module, a list of modules or a `NeuralForecast`. A layer is swapped only if a fused
    op gives its results, gradients and random draws. Parameters and state-dict keys stay as they
    are. If no layer ends up fused, there is a warning.
    """
    roots = _roots(model)
    devices = [_device(root) for root in roots.values()]
    report = Acceleration(ops.backend(devices[0]))
    seen: dict[nn.Module, bool] = {}
    with torch.inference_mode(False), torch.enable_grad():
        for (name, root), device in zip(roots.items(), devices, strict=True):
            _visit(name, root, device, report, seen)
    if not report.replaced and _FUSED not in report.left.values():
        warnings.warn(f"tsbias.accelerate: {report}", stacklevel=2)
    return report


def _roots(model: object) -> dict[str, nn.Module]:
    if isinstance(model, nn.Module):
        return {"": model}
    if isinstance(model, list | tuple):
        roots = dict(_modules_in("", model))
    else:
        # A NeuralForecast trains copies of the models that it was given, and may copy them anew.
        lists = ((name, getattr(model, name, None)) for name in ("models", "models_init"))
        roots = dict(root for name, value in lists for root in _modules_in(name, value))
    if not roots:
        expected = "a torch module, a list of them or a NeuralForecast"
        raise InputError(f"accelerate takes {expected}, got {type(model).__name__}")
    return roots


def _modules_in(name: str, value: object) -> Iterator[tuple[str, nn.Module]]:
    for index, member in enumerate(value if isinstance(value, list | tuple) else ()):
        if isinstance(member, nn.Module):
            yield _joined(name, str(index)), member


def _joined(parent: str, name: str) -> str:
    return f"{parent}.{name}" if parent else name


def _device(model: nn.Module) -> torch.device:
    devices = (weight.device for weight in model.parameters() if not weight.is_meta)
    return next(devices, torch.device("cpu"))


def _visit(
    name: str, layer: nn.Module, device: torch.device, report: Acceleration,
    seen: dict[nn.Module, bool],
) -> bool:  # fmt: skip
    """Whether the report speaks of `layer`, or of a layer inside it."""
    if layer in seen:
        return seen[layer]
    seen[layer] = True
    kind = kind_of(layer)
    ours = type(layer).__module__.startswith("tsbias.models")
    if isinstance(layer, Fused) or (ours and (kind or looks_related(layer))):
        report.left[name] = _FUSED
        return True
    if kind:
        try:
            fuse(layer, kind, device)
        except Unserved as reason:
            report.left[name] = str(reason)
        else:
            report.replaced[name] = kind.op
            return True
    # Decompositions with several windows keep their parts in a plain list.
    unlisted = (pair for key, value in vars(layer).items() for pair in _modules_in(key, value))
    inside = [
        _visit(_joined(name, key), child, device, report, seen)
        for key, child in (*layer.named_children(), *unlisted)
    ]
    if not kind and not any(inside) and looks_related(layer):
        report.left[name] = f"no fused op is known to match {type(layer).__name__}"
    seen[layer] = name in report.left or any(inside)
    return seen[layer]
