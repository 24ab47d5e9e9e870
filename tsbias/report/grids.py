"""The figures of training, with a panel for each run."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure

from tsbias.report import style
from tsbias.report.case import Case
from tsbias.report.figures import Drawing, window_energy, window_title
from tsbias.spectrum.thresholds import LEARNT

_MAX_CURVES = 10
_EARLY_TO_LATE = LinearSegmentedColormap.from_list("training", ["#F2B134", "#C2377B", "#1B1464"])
_WORST = 1.5  # the relative error at which the heat map's colours end


def training_figures(cases: Sequence[Case]) -> Iterator[Drawing]:
    probed = [case for case in cases if len(case.samples) > 1 and case.diagnosis.sums.horizon > 1]
    if tracked := [case for case in probed if case.history and case.history.tracks]:
        yield Drawing(
            "energy-ratios",
            "The energy of each tone or peak, forecast over truth, on validation windows. A dot "
            f"marks the probe from which its relative error stays under {LEARNT}.",
            _panels(tracked, _ratios),
        )
    if probed:
        yield Drawing(
            "spectrum-by-epoch",
            f"The first channel's spectrum in {window_title(probed[0])}, as training goes.",
            _panels(probed, _spectra, ("Share of training done", _EARLY_TO_LATE, 1)),
        )
        yield Drawing(
            "heat-map",
            "The error at each period over its true energy, tapered, on validation windows. 0 is "
            "learnt, 1 is no better than a flat forecast, and grey has too little true energy.",
            _panels(probed, _heat, ("Relative error", colormaps["magma_r"], _WORST)),
        )
    if logged := [case for case in cases if case.run and (case.run.epochs or case.run.progress)]:
        yield Drawing(
            "losses",
            "The training and validation error. The shaded generalisation gap lies between them.",
            _panels(logged, _losses),
        )


def _panels(
    cases: Sequence[Case],
    draw: Callable[..., None],
    scale: tuple[str, Colormap, float] | None = None,
) -> Figure:
    """`scale` is a colour bar's label, colours and top; `draw` then gets its mappable too."""
    figure, panels = style.grid(cases)
    extra = []
    if scale:
        label, colours, top = scale
        extra = [ScalarMappable(Normalize(0, top), colours.with_extremes(bad="#dddddd"))]
        extend = "max" if top > 1 else "neither"
        aspect = 10 * figure.get_figheight()
        figure.colorbar(
            extra[0], ax=figure.axes, label=label, aspect=aspect, pad=0.02, extend=extend
        )
    for axes, case in panels:
        draw(axes, case, *extra)
    return figure


def _time(axes: Axes, case: Case) -> float:
    """Label the axis of training time, and give the steps in one of its units."""
    axes.set_xlabel("Epoch" if case.steps_per_epoch else "Step")
    return case.steps_per_epoch or 1


def _ratios(axes: Axes, case: Case) -> None:
    assert case.history
    steps = case.history.steps
    time = np.array(steps) / _time(axes, case)
    axes.axhline(1, color=style.FAINT, linewidth=0.5)
    for index, track in enumerate(case.history.tracks):
        learnt = [] if track.learnt_at is None else [steps.index(track.learnt_at)]
        axes.plot(
            time,
            track.energy_ratio,
            **style.line(index),
            marker="o",
            markersize=4,
            markevery=learnt,
            label=track.label,
        )
    axes.set(ylabel="Energy ratio", ylim=(-0.03, min(max(axes.get_ylim()[1], 1.15), 3)))
    axes.legend(markerscale=0)


def _spectra(axes: Axes, case: Case, colours: ScalarMappable) -> None:
    steps = list(case.samples)
    if len(case.epoch_ends) > 2:
        steps = sorted({steps[0], *case.epoch_ends})
    chosen = [steps[i] for i in np.unique(np.linspace(0, len(steps) - 1, _MAX_CURVES).astype(int))]
    frequency, truth = case.diagnosis.frequency[1:], window_energy(case.samples[steps[-1]].true)
    energies = [window_energy(case.samples[step].pred) for step in chosen]
    axes.plot(frequency, truth, color=style.FAINT, linewidth=2.4, label="truth")
    for step, energy in zip(chosen, energies, strict=True):
        axes.plot(frequency, energy, color=colours.cmap(step / steps[-1]), linewidth=0.6)
    style.energy_axis(axes, truth, *energies)
    style.period_axis(axes, case.diagnosis)
    axes.set_ylabel("Energy")
    axes.legend()


def _heat(axes: Axes, case: Case, colours: ScalarMappable) -> None:
    assert case.history
    time = np.array(case.history.steps) / _time(axes, case)
    time_edges = np.concatenate([time[:1], (time[1:] + time[:-1]) / 2, time[-1:]])
    bin_edges = case.diagnosis.frequency + 0.5 / case.diagnosis.sums.horizon
    errors = case.history.heat.relative_error[:, 1:].T
    axes.pcolormesh(
        time_edges, bin_edges, errors, cmap=colours.cmap, vmin=0, vmax=_WORST, rasterized=True
    )
    style.period_axis(axes, case.diagnosis, vertical=True)
    if len(drawn := np.flatnonzero(np.isfinite(errors).any(1))):
        low, high = bin_edges[drawn[0]] / 1.3, bin_edges[drawn[-1] + 1] * 1.3
        axes.set_ylim(max(low, bin_edges[0]), min(high, bin_edges[-1]))


def _losses(axes: Axes, case: Case) -> None:
    assert case.run
    unit, progress, epochs = _time(axes, case), case.run.progress, case.run.epochs
    time, training, validation = np.reshape(
        [(epoch.step / unit, epoch.train_mse, epoch.val_mse) for epoch in epochs], (-1, 3)
    ).T
    batches = [event.mse if case.config else event.loss for event in progress]
    steps = [event.step / unit for event in progress]
    if not epochs:
        axes.plot(steps, batches, color=style.PALETTE[0], label="training")
        probes = [(probe.step / unit, probe.mse) for probe in case.run.probes]
        axes.plot(*np.reshape(probes, (-1, 2)).T, color=style.FORECAST, label="probes' MSE")
    else:
        axes.plot(steps, batches, color=style.PALETTE[0], alpha=0.3, linewidth=0.6)
        axes.plot(time, training, "o-", color=style.PALETTE[0], label="training")
        axes.plot(time, validation, "s--", color=style.FORECAST, label="validation")
        gap = f"last gap {validation[-1] - training[-1]:+.3g}"
        axes.fill_between(time, training, validation, color=style.FAINT, alpha=0.2, lw=0, label=gap)
    axes.set(ylabel="MSE" if case.config else "Loss", ylim=(0, None))
    axes.legend()
