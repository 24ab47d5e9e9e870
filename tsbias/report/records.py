"""A diagnosis as flat records: the rows of the tables, the CSV files and the JSON."""

import math
from collections.abc import Mapping
from typing import Any

from tsbias.report.case import Case
from tsbias.spectrum import Channel, Diagnosis, Finding, History, Interval, Moments

Record = dict[str, Any]

_RATIOS = ("energy_ratio", "amplitude_ratio", "coherence")


def summary(
    diagnosis: Diagnosis,
    references: Mapping[str, Diagnosis] | None = None,
    history: History | None = None,
) -> Record:
    """The whole diagnosis in plain lists and dicts. An undefined figure is NaN."""
    return describe(Case("model", diagnosis, references or {}, history))


def describe(case: Case) -> Record:
    diagnosis, sums = case.diagnosis, case.diagnosis.sums
    per_bin = ("frequency", *_RATIOS, "lag", "error", "step_error")
    return {
        **_score(diagnosis),
        "windows": sums.windows,
        "horizon": sums.horizon,
        "missing": sums.missing,
        "blocks": diagnosis.blocks,
        "step_seconds": diagnosis.step_seconds,
        "verdict": case.verdict,
        **{name: getattr(diagnosis, name).tolist() for name in per_bin},
        "bands": bands(case),
        "peaks": peaks(case),
        "channels": channels(case),
        "references": {name: _score(other) for name, other in case.references.items()},
    }


def scores(case: Case) -> list[Record]:
    everyone = {"model": case.diagnosis, **case.references}
    return [{"forecast": name, **_score(diagnosis)} for name, diagnosis in everyone.items()]


def _score(diagnosis: Diagnosis) -> Record:
    overall = diagnosis.overall
    return {
        "mse": diagnosis.mse,
        **_ends({"mse": diagnosis.mse_interval}),
        "mae": diagnosis.mae,
        **diagnosis.split._asdict(),
        **{f"overall_{name}": getattr(overall, name, math.nan) for name in _RATIOS},
    }


def bands(case: Case) -> list[Record]:
    ridge = case.references.get("ridge")
    return [
        {
            **_finding(case.diagnosis, band),
            **_ridge(ridge.bands[index] if ridge else None),
        }
        for index, band in enumerate(case.diagnosis.bands)
    ]


def peaks(case: Case) -> list[Record]:
    """The truth's peaks or tones, then those that only the forecast has."""
    diagnosis, ridge = case.diagnosis, case.references.get("ridge")
    theirs = {peak.label: peak for peak in ridge.peaks} if ridge else {}
    everything = {peak.label: peak for peak in diagnosis.peaks}
    for peak in diagnosis.invented_peaks:
        everything.setdefault(peak.label, peak)
    return [
        {"period": peak.period, **_finding(diagnosis, peak), **_ridge(theirs.get(label))}
        for label, peak in everything.items()
    ]


def _finding(diagnosis: Diagnosis, finding: Finding) -> Record:
    in_units = Moments(diagnosis.unscaled.values[:, finding.bins].sum(1))
    return {
        "label": finding.label,
        "status": str(finding.status),
        "energy_share": finding.share,
        "error_share": diagnosis.error_share(finding.bins),
        **{name: getattr(finding, name) for name in (*_RATIOS, "relative_error", "lag")},
        **_ends(finding.intervals),
        **_parts(in_units),
    }


def _ridge(finding: Finding | None) -> Record:
    return {f"ridge_{name}": getattr(finding, name) for name in _RATIOS} if finding else {}


def _parts(moments: Moments) -> Record:
    names = ("error", "not_captured", "miscalibrated")
    return {name: getattr(moments, name).tolist() for name in names}


def _ends(intervals: Mapping[str, Interval]) -> Record:
    return {
        f"{name}_{end}": value
        for name, interval in intervals.items()
        for end, value in interval._asdict().items()
    }


def channels(case: Case) -> list[Record]:
    return [channel_record(channel) for channel in case.diagnosis.channels]


def channel_record(channel: Channel) -> Record:
    return {
        "channel": channel.name,
        "mse": channel.mse,
        "relative_error": channel.relative_error,
        **channel.split._asdict(),
        **{name: getattr(channel, name) for name in (*_RATIOS, "lag")},
        **_ends(channel.intervals),
    }


def bins(case: Case) -> list[Record]:
    diagnosis = case.diagnosis
    columns = {
        "frequency": diagnosis.frequency.tolist(),
        "period": [diagnosis.label(1 / f if f else math.inf) for f in diagnosis.frequency],
        **{name: getattr(diagnosis, name).tolist() for name in (*_RATIOS, "lag")},
        **_parts(diagnosis.unscaled),
        **{
            f"tapered_{name}": getattr(diagnosis.tapered, name).tolist()
            for name in ("truth", "forecast", *_RATIOS)
        },
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def horizon(case: Case) -> list[Record]:
    errors = case.diagnosis.step_error.tolist()
    return [{"step": step, "mse": mse} for step, mse in enumerate(errors, 1)]


def tracks(case: Case) -> list[Record]:
    if case.history is None:
        return []
    return [
        {
            "peak": track.label,
            "learnt_at": track.learnt_at,
            "step": step,
            "energy_ratio": float(track.energy_ratio[index]),
            "relative_error": float(track.relative_error[index]),
        }
        for track in case.history.tracks
        for index, step in enumerate(case.history.steps)
    ]


def epochs(case: Case) -> list[Record]:
    return [
        {**vars(epoch), "gap": epoch.val_mse - epoch.train_mse}
        for epoch in (case.run.epochs if case.run else ())
    ]
