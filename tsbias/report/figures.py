"""The figures of one forecaster: its diagnosis, and one window as training goes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tsbias.report import style
from tsbias.report.case import Case
from tsbias.runs import Samples
from tsbias.spectrum import Finding
from tsbias.spectrum.moments import Array, bin_weights


@dataclass(frozen=True)
class Drawing:
    name: str
    caption: str
    figure: Figure


def case_figures(case: Case) -> Iterator[Drawing]:
    if case.diagnosis.sums.horizon < 2:
        return
    yield Drawing(
        "diagnosis",
        "Left: tapered energy, with each channel divided by its true deviation. Middle: the MSE is "
        "least where the two lines meet; bars are 95% intervals. Right: the error further ahead.",
        _diagnosis(case),
    )
    if case.samples:
        which = f"{window_title(case)} ({case.diagnosis.names[0]})"
        yield Drawing("window-spectrum", f"The spectrum of {which}.", _stages(case, _spectrum))
        yield Drawing("window-time", "The same window in time.", _stages(case, _series))


def _diagnosis(case: Case) -> Figure:
    figure, (spectrum, bands, steps) = style.row(3, style.shortened(case.name, 90), shared=False)
    diagnosis, ridge = case.diagnosis, case.references.get("ridge")
    frequency, tapered = diagnosis.frequency[1:], diagnosis.tapered
    spectrum.plot(frequency, tapered.truth[1:], color=style.TRUTH, label="truth")
    spectrum.plot(frequency, tapered.forecast[1:], color=style.FORECAST, label="forecast")
    if ridge:
        energy = ridge.tapered.forecast[1:]
        spectrum.plot(frequency, energy, ":", color=style.PALETTE[2], label="ridge", zorder=1)
    style.energy_axis(spectrum, tapered.truth[1:], tapered.forecast[1:])
    spectrum.set_ylabel("Energy")

    bands.axhline(1, color=style.FAINT, linewidth=0.5)
    _by_band(bands, diagnosis.bands, "amplitude_ratio", "amplitude", style.FORECAST, "o-")
    _by_band(bands, diagnosis.bands, "coherence", "coherence", style.PALETTE[0], "s--")
    if ridge:
        _by_band(bands, ridge.bands, "coherence", "ridge's coherence", style.PALETTE[2], ":")
    # Wide intervals and huge ratios are cut off, and room is left for the legend.
    low, high = bands.get_ylim()
    bands.set_ylim(min(max(low, -1), -0.03), 1.35 * min(high, 2))
    bands.set_ylabel("Per band")
    for axes in (spectrum, bands):
        style.period_axis(axes, diagnosis)
    bands.set_xlim(spectrum.get_xlim())

    ahead = np.arange(1, diagnosis.sums.horizon + 1)
    steps.plot(ahead, diagnosis.step_error, color=style.FORECAST, label="forecast")
    if ridge:
        steps.plot(ahead, ridge.step_error, ":", color=style.PALETTE[2], label="ridge")
    steps.set(xlabel="Steps ahead", ylabel="MSE", ylim=(0, 1.1 * steps.get_ylim()[1]))
    for axes in figure.axes:
        axes.legend()
    return figure


def _by_band(
    axes: Axes, bands: list[Finding], name: str, label: str, colour: str, line: str
) -> None:
    shown = [band for band in bands if band.judged]
    frequency = [band.frequency for band in shown]
    axes.plot(frequency, [getattr(band, name) for band in shown], line, color=colour, label=label)
    if line != ":":
        ends = np.reshape([band.intervals[name] for band in shown], (-1, 2)).T
        axes.vlines(frequency, *ends, color=colour, linewidth=0.7)


def _stages(case: Case, draw: Callable[[Axes, Case, Samples], None]) -> Figure:
    """Before training, after the first epoch, and at the end."""
    steps = list(case.samples)
    ends = case.epoch_ends or steps[1:]
    chosen = sorted({steps[0], *ends[:1], steps[-1]})
    figure, panels = style.row(len(chosen), style.shortened(case.name, 90), shared=True)
    for axes, step in zip(panels, chosen, strict=True):
        axes.set_title(case.moment(step).capitalize())
        draw(axes, case, case.samples[step])
    if draw is _spectrum:
        drawn = [np.asarray(line.get_ydata()) for axes in panels for line in axes.lines]
        style.energy_axis(panels[0], *drawn)
    channel = style.shortened(case.diagnosis.names[0]) + (", scaled" if case.config else "")
    panels[0].set_ylabel("Energy" if draw is _spectrum else channel)
    figure.legend(handles=list(panels[0].lines), loc="outside lower center", ncols=3)
    return figure


def window_title(case: Case) -> str:
    samples = next(iter(case.samples.values()))
    return f"{samples.parts[-1]} window {samples.indices[-1]}"


def window_energy(windows: Array) -> Array:
    """The raw spectrum of the recorded window's first channel, but for the level."""
    window = windows[-1, :, 0].astype(float)
    return np.asarray(np.abs(np.fft.rfft(window)) ** 2 * bin_weights(len(window)))[1:]


def _spectrum(axes: Axes, case: Case, samples: Samples) -> None:
    frequency = case.diagnosis.frequency[1:]
    axes.plot(frequency, window_energy(samples.true), color=style.TRUTH, label="truth")
    axes.plot(frequency, window_energy(samples.pred), color=style.FORECAST, label="forecast")
    style.period_axis(axes, case.diagnosis)


def _series(axes: Axes, case: Case, samples: Samples) -> None:
    horizon = samples.true.shape[1]
    past, ahead = samples.inputs[-1, -horizon // 2 :, 0], np.arange(1, horizon + 1)
    width = 0.9 if horizon < 200 else 0.5
    if len(past):
        axes.plot(np.arange(1 - len(past), 1), past, color=style.FAINT, lw=width, label="input")
    axes.plot(ahead, samples.true[-1, :, 0], color=style.TRUTH, lw=width, label="truth")
    axes.plot(ahead, samples.pred[-1, :, 0], color=style.FORECAST, lw=width, label="forecast")
    axes.set_xlabel("Steps ahead")
