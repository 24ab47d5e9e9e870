"""The forecasters, one to a file."""

from tsbias.config import ModelConfig, SettingError, parse_settings
from tsbias.config.model import OWN_SIZES
from tsbias.errors import InputError
from tsbias.models.autoformer import Autoformer
from tsbias.models.base import Forecaster
from tsbias.models.dlinear import DLinear
from tsbias.models.fedformer import FEDformer, fourier_modes
from tsbias.models.fedformer_wavelet import FEDformerWavelet
from tsbias.models.footprint import footprint
from tsbias.models.informer import Informer
from tsbias.models.lstnet import LSTNet
from tsbias.models.pyraformer import Pyraformer
from tsbias.models.repeat import Repeat
from tsbias.models.ridge import Ridge

__all__ = ["Forecaster", "build", "footprint", "fourier_modes", "from_config"]

_MODELS: dict[str, type[Forecaster]] = {
    "informer": Informer,
    "autoformer": Autoformer,
    "fedformer": FEDformer,
    "fedformer-wavelet": FEDformerWavelet,
    "pyraformer": Pyraformer,
    "lstnet": LSTNet,
    "dlinear": DLinear,
    "ridge": Ridge,
    "repeat": Repeat,
}


def build(name: str, *, channels: int, marks: int = 0, **settings: object) -> Forecaster:
    """Build a model by name. `settings` are the model flags of `tsbias train`, as keywords.

    The model maps [B, seq_len, channels] to [B, pred_len, channels]. With `marks` calendar
    features it is called as `model(x, x_marks, y_marks)`.
    """
    settings = OWN_SIZES.get(name, {}) | settings | {"model": name}
    config = ModelConfig(**parse_settings(ModelConfig, settings))
    return from_config(config, channels=channels, marks=marks)


def from_config(config: ModelConfig, *, channels: int, marks: int = 0) -> Forecaster:
    if config.model not in _MODELS:
        raise SettingError("model", f"must be one of {', '.join(_MODELS)}, got {config.model!r}")
    if channels < 1 or marks < 0:
        raise InputError(
            f"channels must be at least 1 and marks at least 0, got {channels}, {marks}"
        )
    return _MODELS[config.model](config, channels, marks)
