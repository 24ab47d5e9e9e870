"""The records of a run folder, and their form in JSON.

Released records only ever gain fields, each with a default, so that older folders still open.
"""

import dataclasses
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from tsbias.config import Config

FORMAT = 1

State = Literal[
    "starting", "building", "training", "paused", "testing",
    "finished", "stopped", "failed", "crashed",
]  # fmt: skip
LIVE_STATES = ("starting", "building", "training", "paused", "testing")


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The length of a run, fixed when it starts."""

    steps_per_epoch: int
    total_steps: int  # unless it stops early
    warmup_steps: int = 0

    @property
    def epochs(self) -> int:
        return math.ceil(self.total_steps / self.steps_per_epoch)


@dataclass(frozen=True, kw_only=True)
class Provenance:
    """What, besides its settings and data, decides a run's results."""

    versions: dict[str, str]
    backend: str
    device: str
    precision: str
    threads: int
    seed: int
    parameters: int
    fourier_modes: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class RunInfo:
    """`run.json`. It fills in as a run starts; a `SpectrumLogger` run has no config or plan."""

    created: float  # seconds since 1970
    config: Config | None = None
    channels: tuple[str, ...] = ()  # the forecast columns
    step_seconds: float | None = None
    data: dict[str, Any] = field(default_factory=dict)
    scaler: dict[str, Any] = field(default_factory=dict)
    plan: Plan | None = None
    provenance: Provenance | None = None


@dataclass(frozen=True, kw_only=True)
class Progress:
    """Means over the training steps since the last such event."""

    step: int
    loss: float  # what was minimised
    mse: float = math.nan
    under_bound: float = math.nan  # share of elements; NaN where there is no bound
    lr: float = math.nan
    steps_per_second: float = math.nan
    seconds_left: float = math.nan
    seconds: float = math.nan  # of training so far


@dataclass(frozen=True, kw_only=True)
class Epoch:
    """The end of an epoch. Errors are in scaled units."""

    step: int
    epoch: int  # from 1
    train_mse: float
    val_mse: float
    val_mae: float
    val_loss: float  # by the run's own loss; it chooses the best epoch
    best: bool  # so far
    seconds: float


@dataclass(frozen=True, kw_only=True)
class Probed:
    """A probe was saved; `RunReader.probe(step)` loads it."""

    step: int
    mse: float  # on the probe's windows
    epoch: float = math.nan  # epochs done, with a fraction


@dataclass(frozen=True, kw_only=True)
class StateChange:
    step: int
    state: State
    message: str = ""
    time: float = math.nan


@dataclass(frozen=True, kw_only=True)
class Notice:
    """Something that the user should know, such as a missing compiler."""

    step: int
    message: str


Event = Progress | Epoch | Probed | StateChange | Notice
_EVENTS: dict[str, type[Event]] = {
    "progress": Progress,
    "epoch": Epoch,
    "probe": Probed,
    "state": StateChange,
    "notice": Notice,
}
_EVENT_NAMES = {kind: name for name, kind in _EVENTS.items()}


@dataclass(frozen=True, kw_only=True)
class Scores:
    """Errors over every window of a part: scaled, and in each column's own units.

    The status leaves out the columns, so that it stays small; `read_scores` gives them.
    """

    mse: float
    mae: float
    windows: int
    mse_in_units: tuple[float, ...] = ()
    mae_in_units: tuple[float, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Status:
    """`status.json`: where a run stands now. It is all that a list of runs needs."""

    state: State = "starting"
    message: str = ""  # the error of a failed run, or why one ended
    done: tuple[int, int] | None = None  # of a long task, such as files built and files in all
    step: int = 0
    progress: Progress | None = None
    best: Epoch | None = None
    test: dict[str, Scores] = field(default_factory=dict)  # "model", then the references
    updated: float = math.nan

    @property
    def live(self) -> bool:
        return self.state in LIVE_STATES


Record = TypeVar("Record")


def to_json(record: Mapping[str, object]) -> bytes:
    """Strict JSON on one line: a figure that is not finite becomes null."""
    return json.dumps(_plain(record), allow_nan=False).encode() + b"\n"


def _plain(value: object) -> object:
    if dataclasses.is_dataclass(value):
        value = vars(value)
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def from_json(kind: type[Record], stored: Mapping[str, Any], **parsed: object) -> Record:
    """A `kind` from its stored fields; those that a later release added are passed over."""
    values = {}
    for known in dataclasses.fields(kind):  # type: ignore[arg-type]
        if known.name in stored:
            value = stored[known.name]
            if isinstance(value, list):
                value = tuple(math.nan if item is None else item for item in value)
            values[known.name] = math.nan if value is None and known.type is float else value
    return kind(**values | parsed)


def _optional(kind: type[Record], stored: Mapping[str, Any] | None) -> Record | None:
    return None if stored is None else from_json(kind, stored)


def encode_event(event: Event) -> bytes:
    return to_json({"event": _EVENT_NAMES[type(event)], **vars(event)})


def decode_event(line: bytes) -> Event | None:
    """The event on a line of the log; None if the line is damaged or of a later release."""
    try:
        stored = json.loads(line)
        return from_json(_EVENTS[stored["event"]], stored)
    except (ValueError, KeyError, TypeError):
        return None


def decode_info(stored: Mapping[str, Any]) -> RunInfo:
    return from_json(
        RunInfo,
        stored,
        config=_optional(Config, stored.get("config")),
        plan=_optional(Plan, stored.get("plan")),
        provenance=_optional(Provenance, stored.get("provenance")),
    )


def decode_status(stored: Mapping[str, Any]) -> Status:
    return from_json(
        Status,
        stored,
        progress=_optional(Progress, stored.get("progress")),
        best=_optional(Epoch, stored.get("best")),
        test=decode_scores(stored.get("test", {})),
    )


def decode_scores(stored: Mapping[str, Any]) -> dict[str, Scores]:
    return {name: from_json(Scores, item) for name, item in stored.items()}
