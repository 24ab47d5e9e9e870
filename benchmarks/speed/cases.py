"""What is timed, against what, and to which target."""

import dataclasses
from dataclasses import dataclass
from typing import Literal

OPS = ("probsparse", "fourier", "frequency", "correlation", "decomposition")
MODELS = ("informer", "autoformer", "fedformer")
FACTOR, MODES, WINDOW, HEADS = 3, 64, 25, 8


@dataclass(frozen=True)
class Case:
    job: Literal["op", "step", "inference"]
    subject: str
    length: int
    horizon: int = 0  # of a model
    batch: int = 32
    width: int = 512
    channels: int = 1

    @property
    def label(self) -> str:
        if self.subject == "wavebound":
            return f"wavebound {self.batch}×{self.length}×{self.channels}"
        words = [self.subject, f"{self.length}→{self.horizon}" if self.horizon else self.length]
        for field in dataclasses.fields(self)[4:]:
            if getattr(self, field.name) != field.default:
                words.append(f"{field.name} {getattr(self, field.name)}")
        return " ".join(map(str, words))


@dataclass(frozen=True)
class Side:
    """Who does the work. Each side has a process, and so an allocator, of its own."""

    code: Literal["trainer", "module", "peer", "dense", "limit"]
    backend: Literal["auto", "torch"] = "auto"
    bf16: bool = False
    compiled: bool = False
    tuned_allocator: bool = False


SIDES = {
    # An op or a model in the user's own loop, with torch's Adam and the default allocator.
    "tsbias": Side("module"),
    "tsbias-bf16": Side("module", bf16=True),
    # A step as `tsbias train` takes it.
    "trainer": Side("trainer", tuned_allocator=True),
    "trainer-bf16": Side("trainer", bf16=True, tuned_allocator=True),
    "peer": Side("peer"),
    "peer-tuned": Side("peer", tuned_allocator=True),
    "peer-bf16": Side("peer", bf16=True),
    "fallback": Side("module", backend="torch"),
    "compiled": Side("module", backend="torch", compiled=True),
    "dense": Side("dense"),
    "limit": Side("limit", tuned_allocator=True),
    "limit-bf16": Side("limit", bf16=True, tuned_allocator=True),
}

_RIVALS = ("peer", "peer-tuned", "fallback", "compiled")


@dataclass(frozen=True)
class Suite:
    cases: list[Case]
    ratios: list[tuple[str, str]]  # the time of one side over that of another


def _models(job: Literal["step", "inference"], *sizes: tuple[int, int], **rest: int) -> list[Case]:
    return [Case(job, model, *size, **rest) for model in MODELS for size in sizes]


def _ops(*lengths: int, **rest: int) -> list[Case]:
    return [Case("op", op, length, **rest) for op in OPS for length in lengths]


def _wavebound(*sizes: tuple[int, int]) -> list[Case]:
    return [Case("op", "wavebound", length, channels=channels) for length, channels in sizes]


_STANDARD = (96, 96), (256, 384)

SUITES = {
    "ops": Suite(
        [*_ops(96, 512), *_wavebound((96, 7), (336, 321), (720, 862))],
        [*((rival, "tsbias") for rival in (*_RIVALS, "dense")), ("tsbias", "limit")],
    ),
    "steps": Suite(
        _models("step", *_STANDARD),
        [
            *((rival, "trainer") for rival in ("peer", "fallback", "compiled")),
            ("peer", "tsbias"),
            ("trainer", "limit"),
            ("peer", "trainer-bf16"),
            ("peer-bf16", "trainer-bf16"),
            ("trainer-bf16", "limit-bf16"),
        ],
    ),
    # Apart, since the tuned peer keeps over 9 GB, which would not fit beside the other sides.
    "tuned-steps": Suite(_models("step", *_STANDARD), [("peer-tuned", "trainer")]),
    "inference": Suite(
        [*_models("inference", *_STANDARD), *_models("inference", (96, 96), batch=1)],
        [*((rival, "tsbias") for rival in _RIVALS), ("peer", "tsbias-bf16"), ("tsbias", "limit")],
    ),
    "wide": Suite(
        [
            *_ops(24, batch=1, width=32),
            *_ops(337, batch=7, width=128),
            *_ops(2880, batch=4),
            *_ops(48, batch=256, width=64),
            *_models("step", (96, 96), width=32),
            *_models("step", (97, 193), width=128),
            *_models("step", (24, 24), batch=1, width=64),
            *_models("step", (96, 96), batch=1),
            *_models("step", (48, 24), batch=256, width=64),
            *_models("step", (2880, 720), batch=2, width=64),
            *_models("step", (96, 96), batch=8, channels=862),
            *_models("inference", (24, 24), batch=1, width=32),
        ],
        [("peer", "tsbias"), ("fallback", "tsbias")],
    ),
}
