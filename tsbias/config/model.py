"""The settings of a model."""

import math
from dataclasses import dataclass
from typing import Literal

from tsbias.config.fields import SettingError, Settings, setting

TRANSFORMERS = ("informer", "autoformer", "fedformer")
EMBEDDED = (*TRANSFORMERS, "fedformer-wavelet", "pyraformer")  # these take calendar marks
UNTRAINED = ("ridge", "repeat")  # these take no steps
MODELS = (*EMBEDDED, "lstnet", "dlinear", *UNTRAINED)
# These also keep the data, their transforms and their last projection in float32.
FASTER_IN_BF16 = (*TRANSFORMERS, "pyraformer")
MAX_LENGTH = 100_000
# Past this many steps of input and horizon, the ridge's matrices take minutes and gigabytes.
RIDGE_STEPS = 8192

# Where a model's published sizes are not the declared defaults.
OWN_SIZES: dict[str, dict[str, object]] = {
    "pyraformer": {"n_heads": 6, "d_ff": 512, "e_layers": 4},
    "lstnet": {"d_model": 100, "dropout": 0.2},
}

_NETWORK = {"model": (*EMBEDDED, "lstnet")}
_ENCODER = {"model": EMBEDDED}
_DECODER = {"model": (*TRANSFORMERS, "fedformer-wavelet")}
_PYRAMID = {"model": ("pyraformer",)}


@dataclass(frozen=True, kw_only=True)
class ModelConfig(Settings):
    model: str = setting("fedformer", f"{', '.join(MODELS)}, or module:factory for your own.")
    variant: Literal["paper", "released"] = setting(
        "paper", "The model as its paper describes it, or as its authors' code runs.",
        only={"model": TRANSFORMERS},
    )  # fmt: skip
    seq_len: int = setting(96, "Steps of input.", low=2, high=MAX_LENGTH)
    label_len: int | None = setting(
        None, "Steps of the decoder's start token; half the input if not given.",
        low=0, high=MAX_LENGTH, only=_DECODER,
    )  # fmt: skip
    pred_len: int = setting(96, "Steps to forecast.", low=1, high=MAX_LENGTH)
    d_model: int = setting(512, "Model width.", low=1, high=16_384, only=_NETWORK)
    d_ff: int = setting(2048, "Feed-forward width.", low=1, high=65_536, only=_ENCODER)
    n_heads: int = setting(
        8, "Attention heads.", low=1, high=1024, only={"model": (*TRANSFORMERS, "pyraformer")}
    )
    head_width: int | None = setting(
        None, "Width of each of Pyraformer's heads; a quarter of the model's if not given.",
        low=1, high=16_384, only=_PYRAMID,
    )  # fmt: skip
    e_layers: int = setting(2, "Encoder layers.", low=1, high=64, only=_ENCODER)
    d_layers: int = setting(1, "Decoder layers.", low=1, high=64, only=_DECODER)
    factor: int = setting(
        3, "Active queries (Informer) or lags (Autoformer) per unit of ln L.",
        low=1, high=MAX_LENGTH, only={"model": ("informer", "autoformer")},
    )  # fmt: skip
    modes: int = setting(
        64, "Fourier modes per block; the wavelet form's self attention takes at most 16.",
        low=1, high=MAX_LENGTH, only={"model": ("fedformer", "fedformer-wavelet")},
    )  # fmt: skip
    mode_choice: Literal["random", "lowest"] = setting(
        "random", "Which Fourier modes a block keeps.", only={"model": ("fedformer",)}
    )
    moving_avg: tuple[int, ...] = setting(
        (25,), "Window of the trend's moving average; several are mixed by learnt weights.",
        low=1, high=MAX_LENGTH,
        only={"model": ("autoformer", "fedformer", "fedformer-wavelet", "dlinear")},
    )  # fmt: skip
    strides: tuple[int, ...] = setting(
        (), "Nodes joined into one at each of Pyraformer's coarser scales; 4,4,4 if not given, "
        "or as much of that as fits the input.",
        low=2, high=64, only=_PYRAMID,
    )  # fmt: skip
    period: int | None = setting(
        None, "Steps that LSTNet's skip GRU jumps; if not given, the data's main period, or 24.",
        low=1, high=MAX_LENGTH, only={"model": ("lstnet",)},
    )  # fmt: skip
    dropout: float = setting(0.05, "Dropout rate.", low=0, high=0.99, only=_NETWORK)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.model not in MODELS and ":" not in self.model:
            names = ", ".join(MODELS)
            raise SettingError("model", f"must be {names} or module:factory, got {self.model!r}")
        if self.model in TRANSFORMERS and self.d_model % self.n_heads:
            problem = f"must divide the width, but {self.n_heads} does not divide {self.d_model}"
            raise SettingError("n_heads", problem)
        if self.model == "ridge" and self.seq_len + self.pred_len > RIDGE_STEPS:
            problem = f"ridge takes at most {RIDGE_STEPS:,} steps of input and horizon together"
            raise SettingError("model", problem)
        if self.start_len > self.seq_len:
            problem = f"must be at most the input's {self.seq_len} steps, got {self.label_len}"
            raise SettingError("label_len", problem)
        if not self.moving_avg:
            raise SettingError("moving_avg", "needs at least one window")
        if self.skip_period > self.seq_len:
            problem = f"must be at most the input's {self.seq_len} steps, got {self.period}"
            raise SettingError("period", problem)
        if (needed := math.prod(self.strides) - 1) > self.seq_len:
            problem = f"need an input of at least {needed:,} steps, but it has {self.seq_len}"
            raise SettingError("strides", problem)

    @property
    def start_len(self) -> int:
        """Steps of the decoder's start token."""
        return self.seq_len // 2 if self.label_len is None else self.label_len

    @property
    def skip_period(self) -> int:
        return self.period or min(24, self.seq_len)

    @property
    def pyramid_head_width(self) -> int:
        return self.head_width or max(1, self.d_model // 4)

    @property
    def pyramid_strides(self) -> tuple[int, ...]:
        sizes = ((self.seq_len + 1) // 4**scale for scale in range(3))
        return self.strides or tuple(min(4, size) for size in sizes if size > 1)
