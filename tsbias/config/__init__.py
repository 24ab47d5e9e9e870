"""Every setting, once: type, default, limits and help. Flags, forms and keywords follow it."""

from tsbias.config.data import DataConfig
from tsbias.config.fields import Setting, SettingError, flag, parse_settings, settings_of
from tsbias.config.model import MODELS, ModelConfig
from tsbias.config.run import Config, resolve
from tsbias.config.training import TrainingConfig

__all__ = [
    "MODELS",
    "Config",
    "DataConfig",
    "ModelConfig",
    "Setting",
    "SettingError",
    "TrainingConfig",
    "flag",
    "parse_settings",
    "resolve",
    "settings_of",
]
