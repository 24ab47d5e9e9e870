"""What has been typed into the launch form, checked, and the runs that it stands for."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from tsbias.config import Config, SettingError, resolve
from tsbias.config.model import TRANSFORMERS
from tsbias.config.run import to_flags

# Sets of runs that are launched together, as changes to the form's settings.
BATCHES: dict[str, list[dict[str, str]]] = {
    "this one": [{}],
    "the three Transformers": [{"model": model} for model in TRANSFORMERS],
    "with and without WaveBound": [{"regularizer": name} for name in ("none", "wavebound")],
    "three seeds": [{"seed": str(seed)} for seed in range(3)],
}


@dataclass(frozen=True)
class Draft:
    config: Config  # from the settings that are valid and have an effect
    errors: dict[str, str]  # by the name of the setting

    @classmethod
    def check(cls, typed: Mapping[str, str]) -> "Draft":
        """Find every fault in `typed`. A setting without effect is left out, and is no fault."""
        settings = {name: text.strip() for name, text in typed.items() if text.strip()}
        errors: dict[str, str] = {}
        while True:
            try:
                config = resolve(**settings)
                break
            except SettingError as error:
                errors.setdefault(error.name, error.problem)
                # A default can clash with something typed; the latest edit then steps back.
                del settings[error.name if error.name in settings else next(reversed(settings))]
        return cls(config, {n: e for n, e in errors.items() if not config.unmet(n)})


def command_line(config: Config) -> str:
    return shlex.join(["tsbias", "train", *to_flags(config)])
