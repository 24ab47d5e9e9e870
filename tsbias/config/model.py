"""The settings of a model."""

from dataclasses import dataclass
from typing import Literal

from tsbias.config.fields import SettingError, Settings, setting

TRANSFORMERS = ("informer", "autoformer", "fedformer")
MODELS = (*TRANSFORMERS, "repeat")
MAX_LENGTH = 100_000

_TRANSFORMER = {"model": TRANSFORMERS}
_FOURIER = {"model": ("fedformer",)}


@dataclass(frozen=True, kw_only=True)
class ModelConfig(Settings):
    model: str = setting("fedformer", f"{', '.join(MODELS)}, or module:factory for your own.")
    variant: Literal["paper", "released"] = setting(
        "paper", "The model as its paper describes it, or as its authors' code runs.",
        only=_TRANSFORMER,
    )  # fmt: skip
    seq_len: int = setting(96, "Steps of input.", low=2, high=MAX_LENGTH)
    label_len: int | None = setting(
        None, "Steps of the decoder's start token; half the input if not given.",
        low=0, high=MAX_LENGTH, only=_TRANSFORMER,
    )  # fmt: skip
    pred_len: int = setting(96, "Steps to forecast.", low=1, high=MAX_LENGTH)
    d_model: int = setting(512, "Model width.", low=1, high=16_384, only=_TRANSFORMER)
    d_ff: int = setting(2048, "Feed-forward width.", low=1, high=65_536, only=_TRANSFORMER)
    n_heads: int = setting(8, "Attention heads.", low=1, high=1024, only=_TRANSFORMER)
    e_layers: int = setting(2, "Encoder layers.", low=1, high=64, only=_TRANSFORMER)
    d_layers: int = setting(1, "Decoder layers.", low=1, high=64, only=_TRANSFORMER)
    factor: int = setting(
        3, "Active queries (Informer) or lags (Autoformer) per unit of ln L.",
        low=1, high=MAX_LENGTH, only={"model": ("informer", "autoformer")},
    )  # fmt: skip
    modes: int = setting(64, "Fourier modes per block.", low=1, high=MAX_LENGTH, only=_FOURIER)
    mode_choice: Literal["random", "lowest"] = setting(
        "random", "Which Fourier modes a block keeps.", only=_FOURIER
    )
    moving_avg: tuple[int, ...] = setting(
        (25,), "Window of the trend's moving average; several are mixed by learnt weights.",
        low=1, high=MAX_LENGTH, only={"model": ("autoformer", "fedformer")},
    )  # fmt: skip
    dropout: float = setting(0.05, "Dropout rate.", low=0, high=0.99, only=_TRANSFORMER)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.model not in MODELS and ":" not in self.model:
            names = ", ".join(MODELS)
            raise SettingError("model", f"must be {names} or module:factory, got {self.model!r}")
        if self.d_model % self.n_heads:
            problem = f"must divide the width, but {self.n_heads} does not divide {self.d_model}"
            raise SettingError("n_heads", problem)
        if self.start_len > self.seq_len:
            problem = f"must be at most the input's {self.seq_len} steps, got {self.label_len}"
            raise SettingError("label_len", problem)
        if not self.moving_avg:
            raise SettingError("moving_avg", "needs at least one window")

    @property
    def start_len(self) -> int:
        """Steps of the decoder's start token."""
        return self.seq_len // 2 if self.label_len is None else self.label_len
