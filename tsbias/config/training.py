"""The settings of training."""

from dataclasses import dataclass
from typing import Literal

from tsbias.config.fields import Settings, setting


@dataclass(frozen=True, kw_only=True)
class TrainingConfig(Settings):
    preset: Literal["quick", "benchmark", "spectral-bias"] = setting("quick", "A set of defaults.")
