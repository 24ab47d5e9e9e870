"""One line on what a run is doing, worded from its latest probe."""

import math

from tsbias.spectrum import Track, learning_order
from tsbias.tui.feed import Feed, Moment

# How much later one tone must be learnt than the other for the two to count as apart.
_APART = 1.5


def track_names(moment: Moment) -> list[str]:
    tracks = moment.tracks
    if moment.has_tones and len(tracks) == 2:
        return ["low", "high"]
    return [track.label for track in tracks]


def waiting(feed: Feed) -> str:
    """Why a run has no spectrum to show."""
    if feed.behind:
        return "Reading the run."
    match feed.standing.state:
        case "queued":
            return "Queued: it starts when the runs before it have ended."
        case "starting":
            return "Starting: loading PyTorch and the data."
        case "building":
            done = feed.reader.status.done
            count = f", {done[0]} of {done[1]} files done" if done else ""
            return f"Building the C++ kernels{count}. This happens once, and takes a minute or two."
        case "missing":
            return "There is no run to show."
    if feed.config and feed.config.probes_per_epoch == 0:
        return "This run records no spectra."
    return "Waiting for the first probe." if feed.standing.live else "This run has no probes."


def narrate(moment: Moment) -> str:
    if not math.isfinite(moment.probe.sums.mse):
        return f"The forecast is not finite at step {moment.probe.step:,}: training has diverged."
    tracks = moment.tracks
    if not tracks:
        error = f"{moment.probe.sums.mse:.3g}"
        return (
            f"No peak stands out in the probe's windows, all channels pooled. The MSE is {error}."
        )
    if moment.has_tones and len(tracks) == 2:
        return _two_tones(moment, *tracks)
    return learning_order(moment.history)


def _two_tones(moment: Moment, low: Track, high: Track) -> str:
    first, second = moment.history.order
    quick, slow = ("low", "high") if first.frequency == low.frequency else ("high", "low")
    energies = f"{_energy(low)} of the low tone's energy and {_energy(high)} of the high tone's"
    if moment.probe.step == 0 and first.learnt_at is None:
        return (
            f"The truth is two tones, with periods of {low.label} and {high.label}. "
            f"Untrained, the forecast has {energies}."
        )
    if first.learnt_at is None:
        return f"Neither tone is learnt yet. The forecast has {energies}."
    if second.learnt_at is None:
        return (
            f"The {quick} tone is learnt, since step {first.learnt_at:,}. The {slow} tone is not: "
            f"the forecast has {_energy(second)} of its energy, and an error of "
            f"{second.relative_error[-1]:.0%} there."
        )
    if second.learnt_at < _APART * max(first.learnt_at, 1):
        return (
            f"Both tones are learnt, at much the same time: the low one at step "
            f"{low.learnt_at:,}, the high one at step {high.learnt_at:,}."
        )
    times = f", {second.learnt_at / first.learnt_at:.1f} times as many" if first.learnt_at else ""
    equal = math.isclose(low.share, high.share, rel_tol=0.1)
    return (
        f"Both are learnt: the {quick} tone took {first.learnt_at:,} steps and the {slow} tone "
        f"{second.learnt_at:,}{times}."
    ) + " They are equally strong, so that gap is spectral bias." * equal


def _energy(track: Track) -> str:
    ratio = track.energy_ratio[-1]
    return f"{ratio:.0%}" if math.isfinite(ratio) else "an unknown share"
