"""The true spectrum against the forecast's."""

from tsbias.tui.panes.scene import NO_PROBE, Scene
from tsbias.tui.plots.axes import Axis
from tsbias.tui.plots.periods import period_axis, period_unit
from tsbias.tui.plots.plot import Curve, Plot


def energy_axis(log: bool) -> Axis:
    return Axis(log=True, decades=5) if log else Axis(covers=(0,))


class SpectrumPane(Plot):
    HELP = (
        "Spectrum: the energy at each period, long periods on the left. Where the line falls short "
        "of the shaded truth the forecast is too smooth; where it stands above, it invents."
    )

    def __init__(self) -> None:
        super().__init__("Spectrum", id="spectrum")

    def inputs(self, scene: Scene) -> object:
        return scene.moment, scene.channel, scene.log

    def present(self, scene: Scene) -> None:
        if not (moment := scene.chosen):
            return self.wait(NO_PROBE)
        diagnosis, detail = moment.diagnosis, f"energy {period_unit(moment.step_seconds)}"
        spectra, self.subject = diagnosis.tapered, scene.channel_name
        if scene.channel is None and diagnosis.sums.channels > 1:
            detail += ", all channels"
        frequency = diagnosis.frequency[1:]
        peaks = [track.frequency for track in moment.tracks]
        return self.show(
            [
                Curve(frequency, spectra.truth[1:], "true", kind="area"),
                Curve(frequency, spectra.forecast[1:], "forecast", 0),
            ],
            period_axis(moment.step_seconds, peaks),
            energy_axis(scene.log),
            detail=detail,
        )
