"""The verdict: a few plain sentences, largest cause first, and none that the intervals deny."""

from collections.abc import Mapping
from itertools import groupby

import numpy as np

from tsbias.spectrum.bootstrap import total_interval
from tsbias.spectrum.causes import causes, in_words
from tsbias.spectrum.diagnosis import Diagnosis
from tsbias.spectrum.learning import History, Track

CALIBRATED = "calibrated"  # the reference that is the same forecast, after calibration
_UNCLEAR = "not clearly different from"
_PLAINLY = {-1: "below that of", 0: "the same as that of", 1: "above that of"}


def verdict(
    diagnosis: Diagnosis,
    references: Mapping[str, Diagnosis] | None = None,
    history: History | None = None,
) -> list[str]:
    """`references` are other forecasts of the same windows, by name; "ridge" tells what is
    unpredictable from what is not learnt. `history` adds the order of learning."""
    references = references or {}
    if not np.isfinite(diagnosis.mse + diagnosis.raw.values.sum() + diagnosis.tapered.values.sum()):
        return ["The forecast is not finite, so it has no spectrum. Try a lower learning rate."]
    sentences = causes(diagnosis, references.get("ridge"))
    if rivals := {name: other for name, other in references.items() if name != CALIBRATED}:
        sentences.append(_comparison(diagnosis, rivals))
    if CALIBRATED in references:
        sentences.append(_calibration(diagnosis, references[CALIBRATED]))
    if history and history.tracks:
        sentences.append(learning_order(history))
    return sentences


def learning_order(history: History) -> str:
    learnt = [track for track in history.order if track.learnt_at is not None]
    missed = [_missed(track) for track in history.tracks if track.learnt_at is None]
    stages = [
        f"{in_words(track.label for track in tracks)} at step {step:,}"
        for step, tracks in groupby(learnt, key=lambda track: track.learnt_at)
    ]
    parts = [f"Peaks learnt: {', then '.join(stages)}."] if stages else []
    if missed:
        parts.append(f"Not learnt by step {history.steps[-1]:,}: {in_words(missed)}.")
    return " ".join(parts)


def _missed(track: Track) -> str:
    error = track.relative_error[-1]
    return track.label if np.isnan(error) else f"{track.label} (relative error {error:.2f})"


def _comparison(diagnosis: Diagnosis, references: Mapping[str, Diagnosis]) -> str:
    groups: dict[str, list[str]] = {}
    for name, reference in references.items():
        low, high = total_interval(diagnosis.sums.block_error - reference.sums.block_error)
        relation = "worse than" if low > 0 else "better than" if high < 0 else _UNCLEAR
        if diagnosis.blocks == 1 or diagnosis.mse == reference.mse:
            relation = _PLAINLY[(diagnosis.mse > reference.mse) - (diagnosis.mse < reference.mse)]
        groups.setdefault(relation, []).append(f"{name} ({reference.mse:.4g})")
    clauses = [f"{relation} {in_words(names)}" for relation, names in groups.items()]
    return f"The MSE of {diagnosis.mse:.4g} is {'; '.join(clauses)}."


def _calibration(diagnosis: Diagnosis, calibrated: Diagnosis) -> str:
    low, high = total_interval(diagnosis.sums.block_error - calibrated.sums.block_error)
    effect = "lowers it to" if low > 0 else "raises it to" if high < 0 else "makes no clear change:"
    if diagnosis.blocks == 1:
        effect = "changes it to"
    return f"A calibration fitted on the validation part {effect} {calibrated.mse:.4g}."
