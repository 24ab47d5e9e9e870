"""The settings of training."""

from dataclasses import dataclass
from typing import Literal

from tsbias.config.fields import SettingError, Settings, setting

FLOODS = ("flooding", "constant-flooding")
WAVEBOUNDS = ("wavebound-avg", "wavebound")
AVERAGED = (*WAVEBOUNDS, "ema")

_MOST = 1_000_000_000


@dataclass(frozen=True, kw_only=True)
class TrainingConfig(Settings):
    preset: Literal["quick", "benchmark", "spectral-bias"] = setting(
        "quick",
        "A set of defaults: narrow and fast, the benchmarks', or the spectral-bias paper's.",
    )
    window_norm: bool = setting(
        False, "Take each input window's level and spread out, and put them back in the forecast; "
        "on by default for your own files.",
    )  # fmt: skip
    epochs: int | None = setting(
        None, "Passes over the training windows; the quick preset fits them to the data.",
        low=1, high=1_000_000,
    )  # fmt: skip
    max_steps: int | None = setting(None, "Stop after this many updates.", low=1, high=_MOST)
    patience: int = setting(
        3, "Stop after this many epochs without a better validation loss; 0 never stops early.",
        low=0, high=1_000_000,
    )  # fmt: skip
    batch_size: int = setting(32, "Windows per update.", low=1, high=1_000_000)
    lr: float = setting(1e-4, "Adam's highest learning rate.", low=0, high=1_000_000)
    schedule: Literal["halve", "tenth", "cosine", "constant"] = setting(
        "halve", "The rate halves after each epoch from the second on, falls tenfold after each "
        "epoch, falls to zero along a cosine, or stays.",
    )  # fmt: skip
    grad_clip: float = setting(0.0, "Largest norm of the gradient; 0 does not clip.", low=0)
    loss: Literal["mse", "mae", "fredf", "amse"] = setting("mse", "What training minimises.")
    fredf_alpha: float = setting(
        0.8, "Weight of FreDF's frequency term.", low=0, high=1, only={"loss": ("fredf",)}
    )
    regularizer: Literal[
        "none", "flooding", "constant-flooding", "wavebound-avg", "wavebound", "ema"
    ] = setting("none", "A lower bound on the training error; ema only averages the weights.")
    epsilon: float = setting(
        0.01, "How far the error may fall below the averaged network's.",
        low=0, only={"regularizer": WAVEBOUNDS},
    )  # fmt: skip
    flood_level: float = setting(
        0.02, "The error that flooding does not go below.", low=0, only={"regularizer": FLOODS}
    )
    ema_decay: float = setting(
        0.99, "Share of the averaged network that each step keeps.",
        low=0, high=0.999999, only={"regularizer": AVERAGED},
    )  # fmt: skip
    warmup_steps: int | None = setting(
        None, "Plain steps before averaging begins; at most a quarter of the run if not given.",
        low=0, high=_MOST, only={"regularizer": AVERAGED},
    )  # fmt: skip
    probes_per_epoch: int | None = setting(
        None, "Spectral probes in each epoch; if not given, as many as cost under 5% of the time. "
        "0 turns them off.",
        low=0, high=10_000,
    )  # fmt: skip
    probe_windows: int = setting(32, "Validation windows in each probe.", low=1, high=100_000)
    seed: int = setting(0, "Seed of the weights, modes, order and dropout.", low=0, high=2**32 - 1)
    precision: Literal["auto", "fp32", "bf16", "fp16"] = setting(
        "auto", "Type of the matrix products; auto is bf16 where the hardware has it."
    )
    device: str = setting("auto", "auto, cpu, cuda, cuda:N or mps.")

    def __post_init__(self) -> None:
        super().__post_init__()
        bounded = self.regularizer in (*FLOODS, *WAVEBOUNDS)
        if bounded and (self.loss == "amse" or (self.loss == "fredf" and self.fredf_alpha == 1)):
            problem = f"{self.regularizer} bounds errors in time, and this {self.loss} has none"
            raise SettingError("regularizer", f"{problem}; use ema, or another loss")
        kind, colon, index = self.device.partition(":")
        if kind not in ("auto", "cpu", "cuda", "mps") or (
            colon and not (kind == "cuda" and index.isdecimal())
        ):
            problem = f"must be auto, cpu, cuda, cuda:N or mps, got {self.device!r}"
            raise SettingError("device", problem)
