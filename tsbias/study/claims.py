"""The claims of the spectral-bias paper, each as a test that one seed passes or fails.

The criteria are fixed here, before any run. docs/studies.md explains them.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from tsbias.report import Case
from tsbias.spectrum import Track
from tsbias.spectrum.moments import Array
from tsbias.spectrum.thresholds import LEARNT

TONE_DATA = ("lpf", "hpf", "epf")
MODELS = ("autoformer", "fedformer", "informer")

UNSTEADY = 0.1  # of energy ratio that the low tone goes back and forth, beyond the high one's
FAR_BETTER = 0.5  # times the other model's error
HIGH_PERIOD = 12  # steps; periods up to it are high frequencies
ALMOST_NONE = 0.1  # energy ratio


@dataclass(frozen=True, eq=False)
class Tone:
    learnt: float  # the step; infinite if never
    ratio: Array  # before training and after each epoch, as the paper draws it
    error: Array

    @classmethod
    def of(cls, track: Track, probes: list[int]) -> Self:
        learnt = math.inf if track.learnt_at is None else track.learnt_at
        return cls(learnt, track.energy_ratio[probes], track.relative_error[probes])

    @property
    def wobble(self) -> float:
        """How far the ratio travels beyond the way from its first value to its last."""
        return float(np.abs(np.diff(self.ratio)).sum() - abs(self.ratio[-1] - self.ratio[0]))

    @property
    def miss(self) -> float:
        return float(np.abs(self.ratio[1:] - 1).mean())


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the claims need of one run."""

    tones: tuple[Tone, ...] = ()  # the lowest and the highest
    high_energy: float = math.nan  # the test part's energy ratio at high frequencies

    @classmethod
    def of(cls, case: Case) -> Self:
        diagnosis, history = case.diagnosis, case.history
        tones: tuple[Tone, ...] = ()
        if len(diagnosis.sums.tone_frequencies) > 1 and history and len(history.steps) > 1:
            ends = {history.steps[0], *case.epoch_ends, history.steps[-1]}
            probes = [index for index, step in enumerate(history.steps) if step in ends]
            tones = tuple(Tone.of(history.tracks[index], probes) for index in (0, -1))
        first = math.ceil(diagnosis.sums.horizon / HIGH_PERIOD)
        if first >= len(diagnosis.frequency):
            return cls(tones)
        return cls(tones, diagnosis.examine(slice(first, len(diagnosis.frequency))).energy_ratio)


@dataclass(frozen=True)
class Outcome:
    holds: bool | None  # None for an order of tones that were learnt at one probe, or never
    figures: str


Runs = Mapping[tuple[str, str], Evidence]  # of one seed and variant, by model and data


@dataclass(frozen=True)
class Claim:
    text: str
    criterion: str
    data: tuple[str, ...]  # it is judged on each
    test: Callable[[Runs, str], Outcome]  # a LookupError says that a run is not there


_LOW, _HIGH = 0, 1


def _step(tone: Tone) -> str:
    return f"{tone.learnt:.0f}" if math.isfinite(tone.learnt) else "never"


def _earlier(first: Tone, second: Tone) -> Outcome:
    told = first.learnt != second.learnt
    return Outcome(
        first.learnt < second.learnt if told else None, f"{_step(first)} / {_step(second)}"
    )


def _fits_high(model: str, runs: Runs, data: str) -> Outcome:
    high = runs[model, data].tones[_HIGH]
    return Outcome(math.isfinite(high.learnt), f"{high.error[-1]:.2g}")


def _learns_first(model: str, which: int, runs: Runs, data: str) -> Outcome:
    tones = runs[model, data].tones
    return _earlier(tones[which], tones[1 - which])


def _unsteady(model: str, runs: Runs, data: str) -> Outcome:
    low, high = (runs[model, data].tones[which].wobble for which in (_LOW, _HIGH))
    return Outcome(low > high + UNSTEADY, f"{low:z.2f} / {high:z.2f}")


def _far_better(runs: Runs, data: str) -> Outcome:
    ours, theirs = (
        float(runs[model, data].tones[_LOW].error[1:].mean())
        for model in ("fedformer", "autoformer")
    )
    return Outcome(ours < FAR_BETTER * theirs, f"{ours:.2g} / {theirs:.2g}")


def _most_consistent(runs: Runs, data: str) -> Outcome:
    auto, fed, informer = (
        max(runs[model, name].tones[which].miss for name in TONE_DATA for which in (_LOW, _HIGH))
        for model in MODELS
    )
    return Outcome(fed < min(auto, informer), f"{fed:.2g} / {auto:.2g} / {informer:.2g}")


def _sooner_under_hpf(runs: Runs, data: str) -> Outcome:
    return _earlier(*(runs["informer", name].tones[_HIGH] for name in ("hpf", "lpf")))


def _no_high_frequencies(runs: Runs, data: str) -> Outcome:
    ratio = runs["informer", data].high_energy
    return Outcome(ratio < ALMOST_NONE if math.isfinite(ratio) else None, f"{ratio:.2g}")


def _high_tone_first(name: str) -> list[Claim]:
    model = name.lower()
    return [
        Claim(
            f"{name} fits the high tone well",
            f"The high tone is learnt: its relative error ends under {LEARNT}.",
            TONE_DATA,
            partial(_fits_high, model),
        ),
        Claim(
            f"{name} fits the low tone more slowly",
            "The high tone is learnt at an earlier step than the low one (high / low).",
            TONE_DATA,
            partial(_learns_first, model, _HIGH),
        ),
        Claim(
            f"{name} fits the low tone unsteadily",
            "From epoch to epoch, the low tone's energy ratio goes back and forth by over "
            f"{UNSTEADY} more than the high tone's (low / high).",
            TONE_DATA,
            partial(_unsteady, model),
        ),
    ]


CLAIMS = [
    *_high_tone_first("Autoformer"),
    *_high_tone_first("FEDformer"),
    Claim(
        "FEDformer is far better on the low tone",
        f"Its relative error there, averaged over the epochs, is under {FAR_BETTER} times "
        "Autoformer's (FEDformer / Autoformer).",
        TONE_DATA,
        _far_better,
    ),
    Claim(
        "FEDformer is the most consistent",
        "On its worst tone and data set, its energy ratio is on average over the epochs nearer "
        "to 1 than the other models' on theirs (FEDformer / Autoformer / Informer).",
        ("all three",),
        _most_consistent,
    ),
    Claim(
        "Informer fits the low tone first",
        "The low tone is learnt at an earlier step than the high one (low / high).",
        TONE_DATA,
        partial(_learns_first, "informer", _LOW),
    ),
    Claim(
        "Informer fits the high tone sooner under HPF",
        "The high tone is learnt at an earlier step under HPF than under LPF (HPF / LPF).",
        ("hpf, lpf",),
        _sooner_under_hpf,
    ),
    Claim(
        "Informer has almost no high frequencies",
        f"On the test part, its energy ratio at periods of up to {HIGH_PERIOD} steps is under "
        f"{ALMOST_NONE}.",
        ("etth1", "etth2"),
        _no_high_frequencies,
    ),
]
