"""A look at the data before training on it: the series, its spectrum and its main periods."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from textual import work
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content

from tsbias.config import Config, DataConfig, settings_of
from tsbias.config.data import kind_of
from tsbias.data import Series, is_at_hand, load_series, make_splits
from tsbias.errors import InputError, RunError
from tsbias.spectrum import SeriesSpectrum, period_label, series_spectrum
from tsbias.tui.catalogue import modified
from tsbias.tui.plots.axes import Axis, number
from tsbias.tui.plots.periods import period_axis, period_unit
from tsbias.tui.plots.plot import Curve, Plot
from tsbias.tui.widgets.line import Line

_TYPING_SECONDS = 0.3
_GENERATED_POINTS = 96  # a few periods: all of them would be a solid band
_NOTES_SHOWN = 3


@dataclass(frozen=True)
class _Loaded:
    series: Series
    spectrum: SeriesSpectrum
    step_seconds: float | None


def _load(config: Config) -> _Loaded:
    series = load_series(config)
    seconds = series.step.seconds if series.step else None
    values = np.where(series.observed, series.values, np.nan)[:, series.targets]
    return _Loaded(series, series_spectrum(values, seconds), seconds)


class Preview(Vertical):
    def __init__(self) -> None:
        super().__init__()
        self.problem = ""  # why the data cannot be trained on
        self._facts = Line(id="facts")
        self._series, self._spectrum = Plot("Series"), Plot("Spectrum")
        self._source: object = None
        self._loaded: _Loaded | None = None
        self._config = Config()
        self._column = 0

    def compose(self) -> ComposeResult:
        yield from (self._series, self._spectrum, self._facts)

    def follow(self, config: Config) -> None:
        self._config = config
        source = [getattr(config, name) for name in settings_of(DataConfig)]
        source.append(modified(Path(config.data)))
        if source == self._source:
            return self._describe()
        first, self._source, self._loaded = self._source is None, source, None
        self._say_instead("reading…")
        self._read(config, 0 if first else _TYPING_SECONDS)
        return None

    @work(exclusive=True)
    async def _read(self, config: Config, delay: float) -> None:
        await asyncio.sleep(delay)
        if kind_of(config.data) == "benchmark" and not is_at_hand(config.data):
            return self._say_instead("not on this machine yet: the first run downloads it")
        try:
            self._loaded = await asyncio.to_thread(_load, config)
        except (InputError, RunError) as error:
            return self._say_instead("this data cannot be read", str(error))
        self._column = 0
        self._draw_series()
        self._draw_spectrum(self._loaded)
        return self._describe()

    def _say_instead(self, text: str, problem: str = "") -> None:
        for plot in (self._series, self._spectrum):
            plot.zoomed = False
            plot.wait(text)
        self._blame(problem)

    def _blame(self, problem: str) -> None:
        self.problem = problem
        self._facts.set_class(bool(problem), "-problem")
        self._facts.say(Content.styled(problem, "$text-error"))

    def next_column(self, by: int) -> None:
        self._column += by
        self._draw_series()

    def _draw_series(self) -> None:
        if not self._loaded:
            return
        series = self._loaded.series
        column = series.targets[self._column % len(series.targets)]
        rows = slice(_GENERATED_POINTS if series.kind == "generator" else None)
        values = np.where(series.observed[rows, column], series.values[rows, column], np.nan)
        self._series.subject, detail = series.columns[column], "by row"
        if series.kind == "generator":
            self._series.subject, detail = "", f"the first {len(values)} steps"
        self._series.show(
            [Curve(np.arange(len(values)), values, slot=0)], Axis(whole=True), Axis(), detail=detail
        )

    def _draw_spectrum(self, loaded: _Loaded) -> None:
        spectrum, seconds = loaded.spectrum, loaded.step_seconds
        self._spectrum.show(
            [Curve(spectrum.frequency[1:], spectrum.energy[1:], slot=1)],
            period_axis(seconds, [peak.frequency for peak in spectrum.peaks]),
            Axis(log=True, decades=6),
            marks=[(peak.frequency, period_label(peak.period, seconds)) for peak in spectrum.peaks],
            detail=f"energy {period_unit(seconds)}",
        )

    def _describe(self) -> None:
        if not self._loaded:
            return
        series, config = self._loaded.series, self._config
        try:
            make_splits(series, config, config.seq_len, config.pred_len)
        except InputError as error:
            self._blame(str(error))
            return
        self._blame("")
        size = f"{len(series):,} rows × {len(series.columns):,}"
        facts = [size, f"step {series.step}"] if series.step else [size]
        seconds = self._loaded.step_seconds
        periods = [
            f"{period_label(peak.period, seconds)} ({number(100 * peak.share, 2)}%)"
            for peak in self._loaded.spectrum.peaks
        ]
        facts.append(f"main periods {', '.join(periods)}" if periods else "no period stands out")
        lines = [Content(" · ".join(facts))]
        lines += [Content.styled(f"! {n}", "$text-warning") for n in series.notes[:_NOTES_SHOWN]]
        self._facts.say(Content("\n").join(lines))
