"""All the settings of a run, and where their defaults come from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from tsbias.config.data import DataConfig, data_defaults, kind_of
from tsbias.config.fields import SettingError, flag, parse_settings, settings_of
from tsbias.config.model import EMBEDDED, OWN_SIZES, UNTRAINED, ModelConfig
from tsbias.config.training import TrainingConfig

# A stored run lacks the settings of later releases, and takes their declared defaults. So those
# must be how tsbias behaved before the setting existed; a better value goes in a layer here.
PRESETS: dict[str, dict[str, object]] = {
    "quick": {"d_model": 64, "d_ff": 128, "lr": 2e-3, "schedule": "cosine"},
    "benchmark": {"epochs": 10},
    "spectral-bias": {
        "seq_len": 256, "pred_len": 384, "factor": 1, "moving_avg": (24,), "epochs": 10,
    },
}  # fmt: skip
# A model's published sizes and schedule give way to a preset; its rates do not.
_MODEL_DEFAULTS = OWN_SIZES | {"pyraformer": OWN_SIZES["pyraformer"] | {"schedule": "tenth"}}
_MODEL_RATES: dict[str, dict[str, object]] = {
    "lstnet": {"lr": 1e-3, "grad_clip": 10.0},
    "dlinear": {"lr": 5e-3},
}
_USED_UNTRAINED = ("preset", "batch_size", "probes_per_epoch", "probe_windows", "seed", "device")


@dataclass(frozen=True, kw_only=True)
class Config(TrainingConfig, ModelConfig, DataConfig):
    """Every setting of a run, in one flat record."""

    def _model_ignores(self, name: str) -> str | None:
        """Why the model has no use for a setting of the data or of training, if it has none."""
        if name == "calendar" and self.model not in EMBEDDED:
            return "takes no calendar marks"
        if name == "window_norm" and self.model == "ridge":
            return None
        trains = name in settings_of(TrainingConfig) and name not in _USED_UNTRAINED
        return "takes no training steps" if trains and self.model in UNTRAINED else None

    def unmet(self, name: str) -> str | None:
        return "model" if self._model_ignores(name) else super().unmet(name)

    def refuse_idle(self, given: Iterable[str]) -> None:
        for name in given:
            if reason := self._model_ignores(name):
                raise SettingError(name, f"has no effect with --model {self.model}, which {reason}")
            super().refuse_idle([name])


def defaults(given: Mapping[str, object]) -> dict[str, Any]:
    """Each setting's default, under the preset, model and data in `given`.

    Later layers win: the declared default, the model's, the preset, the model's rates, the data.
    """
    declared = {name: setting.default for name, setting in settings_of(Config).items()}
    preset, model, data = (str(given.get(n, declared[n])) for n in ("preset", "model", "data"))
    own_file = {"window_norm": True} if kind_of(data) == "file" else {}
    by_model, rates = _MODEL_DEFAULTS.get(model, {}), _MODEL_RATES.get(model, {})
    return declared | by_model | PRESETS[preset] | rates | data_defaults(data) | own_file


def resolve(**given: object) -> Config:
    """The config for the settings that the user gave, over the defaults that they imply."""
    chosen = parse_settings(Config, given)
    config = Config(**defaults(chosen) | chosen)
    config.refuse_idle(chosen)
    return config


def changed(config: Config) -> dict[str, object]:
    """The fewest settings from which `resolve` gives a run like that of `config`."""
    implied = defaults(vars(config))
    return {
        name: value
        for name, value in vars(config).items()
        if name == "data" or (value != implied[name] and not config.unmet(name))
    }


def to_flags(config: Config) -> list[str]:
    """The arguments of `tsbias train` that reproduce `config`: the data, then flags."""
    words = [f"./{config.data}" if config.data.startswith("-") else config.data]
    for name, value in changed(config).items():
        if isinstance(value, bool):
            words.append(flag(name if value else f"no_{name}"))
        elif name != "data" and value is not None:
            words += [flag(name), settings_of(Config)[name].format(value)]
    return words
