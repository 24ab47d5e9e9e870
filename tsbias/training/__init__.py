"""Training, scoring and forecasting.

Importing this does not import torch: a run first reads its data and opens its folder.
"""

from typing import TYPE_CHECKING

from tsbias.training.api import Run, fit, load

if TYPE_CHECKING:
    from tsbias.training.wavebound import WaveBound

__all__ = ["Run", "WaveBound", "fit", "load"]


def __getattr__(name: str) -> object:
    if name != "WaveBound":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from tsbias.training.wavebound import WaveBound

    return WaveBound
