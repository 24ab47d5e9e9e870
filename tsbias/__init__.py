"""Train long-horizon forecasters, and see, explain and treat their spectral bias."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tsbias import models as models
    from tsbias import ops as ops
    from tsbias.errors import InputError as InputError
    from tsbias.errors import RunError as RunError
    from tsbias.integrations import accelerate as accelerate
    from tsbias.runs import SpectrumLogger as SpectrumLogger
    from tsbias.spectrum import analyze as analyze
    from tsbias.training import WaveBound as WaveBound
    from tsbias.training import fit as fit
    from tsbias.training import load as load

__version__ = "0.1.0"

# Names load on first use, so that the app and the diagnosis start without torch.
_PACKAGES = ("models", "ops")
_HOMES = {
    "InputError": "errors",
    "RunError": "errors",
    "SpectrumLogger": "runs",
    "WaveBound": "training",
    "accelerate": "integrations",
    "analyze": "spectrum",
    "fit": "training",
    "load": "training",
}


def __getattr__(name: str) -> object:
    if name in _PACKAGES:
        return import_module(f"tsbias.{name}")
    if name in _HOMES:
        return getattr(import_module(f"tsbias.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'tsbias' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_PACKAGES, *_HOMES, "__version__"])
