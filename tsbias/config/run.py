"""All the settings of a run, and where their defaults come from."""

from dataclasses import dataclass

from tsbias.config.data import DataConfig
from tsbias.config.fields import parse_settings
from tsbias.config.model import ModelConfig
from tsbias.config.training import TrainingConfig


@dataclass(frozen=True, kw_only=True)
class Config(TrainingConfig, ModelConfig, DataConfig):
    """Every setting of a run, in one flat record."""


def resolve(**given: object) -> Config:
    """The config for the settings that the user gave, over the defaults that they imply."""
    chosen = parse_settings(Config, given)
    config = Config(**chosen)
    config.refuse_idle(chosen)
    return config
