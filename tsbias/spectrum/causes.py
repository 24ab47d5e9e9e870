"""The causes of a forecast's error as sentences, each with its figure and what to try."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from tsbias.spectrum.bootstrap import total_interval
from tsbias.spectrum.diagnosis import Diagnosis
from tsbias.spectrum.findings import Finding, Status
from tsbias.spectrum.moments import ERROR, Moments, divide
from tsbias.spectrum.periods import range_label
from tsbias.spectrum.thresholds import (
    FLAT,
    NO_SKILL,
    STANDS_APART,
    WELL_APART,
    WORTH_A_REMEDY,
    WORTH_A_SENTENCE,
)
from tsbias.text import printable

_FAULTS = (Status.OVER_SMOOTHED, Status.INVENTING, Status.EARLY, Status.LATE)
_LOOKS = {
    Status.LEARNT: "right",
    Status.DAMPED: "poorly matched",
    Status.OVER_SMOOTHED: "too weak",
    Status.INVENTING: "too strong",
    Status.EARLY: "shifted",
    Status.LATE: "shifted",
}
_MAX_CAUSES = 4
_SHOWN = 0.01  # the least difference that two coherences show in a sentence


def causes(diagnosis: Diagnosis, ridge: Diagnosis | None) -> list[str]:
    raw = diagnosis.raw
    if raw.error.sum() <= FLAT * raw.truth.sum():
        but = _missed_constants(diagnosis)
        return [f"The forecast matches the truth{' where it varies' if but else ''}.", *but]
    if not raw.truth.any():
        return [
            f"The truth is constant, so no ratio is defined. The level is "
            f"{diagnosis.shares.level:.0%} of the error; the rest is movement that was invented."
        ]
    ranked = [(diagnosis.shares.level, _level(diagnosis, ridge))]
    for findings, bins in _groups(diagnosis):
        ranked.append((diagnosis.error_share(bins), _bands(diagnosis, findings, bins, ridge)))
    ranked.sort(key=lambda cause: -cause[0])
    sentences = [text for share, text in ranked[:_MAX_CAUSES] if share >= WORTH_A_SENTENCE]

    findings = [*diagnosis.bands, *diagnosis.peaks, *diagnosis.invented_peaks]
    if diagnosis.sums.horizon == 1:
        sentences.append("A horizon of 1 has no frequency but the level.")
    elif diagnosis.blocks == 1:
        sentences.append(
            "There are no intervals, because the windows hold less than two separate horizons: "
            "the figures describe this stretch only. A verdict needs more windows or a shorter "
            "horizon."
        )
    elif not any(finding.status in (*_FAULTS, Status.UNSURE) for finding in findings):
        sentences.append("No band is too weak, too strong or mistimed: nothing to fix by scaling.")
    return sentences + _worst_channel(diagnosis) + _missed_constants(diagnosis)


def _worst_channel(diagnosis: Diagnosis) -> list[str]:
    """One channel that cannot be forecast, such as a flag, would speak for all of them."""
    channels = Moments(diagnosis.sums.channel_raw.sum(1, dtype=float))
    errors = divide(channels.error, channels.truth)
    others = np.count_nonzero(np.isfinite(errors)) - 1
    if others < 1 or len(errors) < diagnosis.sums.channels:
        return []
    worst, total = int(np.nanargmax(errors)), np.nansum(errors)
    usual = (total - errors[worst]) / others
    if errors[worst] <= max(total / 2, STANDS_APART * usual):
        return []
    return [
        f"The figures above are mostly those of one channel, {printable(diagnosis.names[worst])}, "
        f"since each is weighed against its own variation: its relative error is "
        f"{errors[worst]:.2g}, and that of the rest {usual:.2g}. If it need not be forecast, leave "
        "it out of the targets."
    ]


def _missed_constants(diagnosis: Diagnosis) -> list[str]:
    channels = Moments(diagnosis.sums.channel_raw.sum(1))
    count = np.count_nonzero((channels.truth == 0) & (channels.error > 0))
    which = "1 channel, whose" if count == 1 else f"{count} channels, whose"
    text = f"The truth is constant in {which} error is in the MSE but in no ratio or share."
    return [text] if count else []


def _groups(diagnosis: Diagnosis) -> Iterator[tuple[list[Finding], list[int]]]:
    """Findings that get one sentence, and their bins. No bin is in two groups."""
    free = set(range(len(diagnosis.frequency)))

    def claim(findings: list[Finding]) -> list[int]:
        bins = free & {k for part in findings for k in range(part.bins.start, part.bins.stop)}
        free.difference_update(bins)
        return sorted(bins)

    groups: dict[object, list[Finding]] = {}
    # A fault at one peak can hide in a band that is sound as a whole.
    for peak in (*diagnosis.invented_peaks, *diagnosis.peaks):
        home = next(band for band in diagnosis.bands if band.bins.stop > peak.bins.stop - 2)
        if peak.status in _FAULTS and peak.status is not home.status:
            alike = groups.setdefault(peak.status, [])
            if all(peak.bins != other.bins for other in alike):
                alike.append(peak)
    for band in diagnosis.bands:
        skilled = band.leaning is Status.DAMPED and band.coherence >= NO_SKILL
        groups.setdefault((band.status, band.leaning, skilled), []).append(band)
    for findings in groups.values():
        if bins := claim(findings):
            yield findings, bins


def _level(diagnosis: Diagnosis, ridge: Diagnosis | None) -> str:
    share = f"{diagnosis.shares.level:.0%} of the error"
    parts = diagnosis.sums.level_bias
    bias, (low, high) = float(parts.sum()), total_interval(parts)
    if (low > 0 or high < 0) and bias**2 > diagnosis.raw.error[0] / 2:
        return (
            f"The level is too {'high' if bias > 0 else 'low'} by {abs(bias):.2g} true deviations "
            f"({share}). Remove the offset, or normalise each window by its input."
        )
    text = f"The level, each window's mean, holds {share}."
    if ridge is None:
        return f"{text} Normalising each window by its input, or a longer input, may lower it."
    if _clearly_better(ridge, diagnosis, [0]):
        return (
            f"{text} Ridge has {_saved(ridge, diagnosis, [0]):.0%} less there: try normalising "
            "each window by its input or, if that is done, longer training."
        )
    no_better = "Ridge is not clearly better there: try a longer input or more columns."
    return f"{text} {_perhaps_better(ridge, diagnosis, [0]) or no_better}"


def _bands(
    diagnosis: Diagnosis, bands: Sequence[Finding], bins: list[int], ridge: Diagnosis | None
) -> str:
    pooled = Moments(np.sum([band.moments.values for band in bands], 0), bands[0].moments.floor)
    a, rho = float(pooled.amplitude_ratio), float(pooled.coherence)
    share = f"{diagnosis.error_share(bins):.0%} of the error"
    figures = f"amplitude {a:.2f}, coherence {rho:z.2f}; " if np.isfinite(a) else ""
    where = f"at {_where(diagnosis, bands)} ({figures}{share})"
    unlearnt = _unlearnt(diagnosis, bins, ridge) if any(band.judged for band in bands) else ""
    raw = Moments(diagnosis.raw.values[:, bins].sum(-1))

    def advice(scaling: str, otherwise: str) -> str:
        # Where scaling leaves most of the gap to ridge, what was not learnt matters more.
        if ridge and unlearnt and 2 * raw.miscalibrated < raw.error - ridge.raw.error[bins].sum():
            return unlearnt
        gain = raw.miscalibrated / diagnosis.raw.error.sum()
        if gain < WORTH_A_REMEDY:
            return f"{scaling} would remove under {WORTH_A_REMEDY:.0%} of the error, so leave it."
        remedy = f"try a calibration, or {otherwise}"
        return f"{scaling} would remove about {gain:.0%} of the error: {remedy}."

    match status := bands[0].status:
        case Status.OVER_SMOOTHED:
            remedy = advice(f"Scaling it up {divide(rho, a):.3g} times", "the amse loss")
            return f"The forecast is over-smoothed {where}. {remedy}"
        case Status.INVENTING:
            absent = [p.label for p in diagnosis.invented_peaks if p.bins.start + 1 in bins]
            peak = f", with a peak at {in_words(absent)} that the truth lacks" if absent else ""
            remedy = advice("Damping it", "averaged weights")
            return f"The forecast is inventing energy {where}{peak}. {remedy}"
        case Status.EARLY | Status.LATE:
            worst = max(bands, key=lambda band: diagnosis.error_share(band.bins))
            return (
                f"The forecast is {status} by {abs(worst.lag):.1f} steps {where}. Check that it "
                "is lined up with the truth; then try a calibration or the fredf loss."
            )
        case Status.LEARNT:
            left = float(pooled.relative_error)
            return f"The forecast has learnt the shape {where}: its relative error is {left:.2g}."
        case Status.TOO_LITTLE:
            periods = _where(diagnosis, bands)
            return f"The truth has too little energy to judge at {periods} ({share})."
        case Status.UNSURE:
            caveat = ", but the interval is too wide to be sure" if diagnosis.blocks > 1 else ""
            text = f"The forecast looks {_LOOKS[bands[0].leaning]} {where}{caveat}."
            return f"{text} {unlearnt}".rstrip()
    if rho >= NO_SKILL:
        text = f"The forecast is damped as far as its skill warrants {where}."
    else:
        text = f"The forecast {'is flat and ' if a < WELL_APART else ''}has no skill {where}."
    if ridge is None:
        return f"{text} Scaling cannot help; a longer input or a better model may."
    unpredictable = (
        "Ridge shows no clearly greater skill there, so the rest may be unpredictable from this "
        "input: try a longer one."
    )
    return f"{text} {unlearnt or _perhaps_better(ridge, diagnosis, bins) or unpredictable}"


def _unlearnt(diagnosis: Diagnosis, bins: list[int], ridge: Diagnosis | None) -> str:
    """The advice where ridge shows that more could be learnt; else nothing."""
    if ridge is None or not _clearly_better(ridge, diagnosis, bins):
        return ""
    ours, theirs = (
        float(Moments(d.tapered.values[:, bins].sum(-1), d.tapered.floor).coherence)
        for d in (diagnosis, ridge)
    )
    advice = (
        f"Ridge reaches a coherence of {theirs:z.2f}, so this is predictable but not learnt: "
        "train longer, or try another model."
    )
    return advice if theirs > max(ours + _SHOWN, NO_SKILL) else ""


def _saved(ridge: Diagnosis, diagnosis: Diagnosis, bins: list[int]) -> float:
    """The share of the error in these bins that ridge does not make."""
    return 1 - float(divide(ridge.raw.error[bins].sum(), diagnosis.raw.error[bins].sum()))


def _clearly_better(ridge: Diagnosis, diagnosis: Diagnosis, bins: list[int]) -> bool:
    ours, theirs = (d.sums.raw[ERROR][:, bins].sum(-1) for d in (diagnosis, ridge))
    return _saved(ridge, diagnosis, bins) > WELL_APART and total_interval(ours - theirs).low > 0


def _perhaps_better(ridge: Diagnosis, diagnosis: Diagnosis, bins: list[int]) -> str:
    """A gap that the windows cannot confirm is not evidence that there is none."""
    saved = _saved(ridge, diagnosis, bins)
    if not saved > WELL_APART or _clearly_better(ridge, diagnosis, bins):
        return ""
    return f"Ridge has {saved:.0%} less there, but the windows are too few to be sure of that."


def _where(diagnosis: Diagnosis, bands: Sequence[Finding]) -> str:
    """The periods of the bands, with neighbours joined."""
    if not any("–" in band.label for band in bands):
        noun = "periods" if len(bands) > 1 else "a period"
        return f"{noun} of {in_words(band.label for band in bands)}"
    starts, stops = {b.bins.start for b in bands}, {b.bins.stop for b in bands}
    horizon = diagnosis.sums.horizon
    spans = zip(sorted(starts - stops), sorted(stops - starts), strict=True)
    labels = [
        range_label(horizon / (stop - 1), horizon / start, diagnosis.step_seconds)
        for start, stop in spans
    ]
    return f"periods of {in_words(reversed(labels))}"


def in_words(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last
