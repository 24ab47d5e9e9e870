"""One window in time."""

import numpy as np

from tsbias.tui.panes.scene import NO_PROBE, Scene
from tsbias.tui.plots.axes import Axis
from tsbias.tui.plots.plot import Curve, Plot


class ForecastPane(Plot):
    HELP = (
        "Forecast: one window of one channel, in scaled units; its input ends at step 0. The "
        "windows are a few of the probe's, and one of the test part, kept as a record."
    )

    def __init__(self) -> None:
        super().__init__("Forecast", id="forecast")

    def inputs(self, scene: Scene) -> object:
        return scene.moment, scene.channel, scene.window

    def present(self, scene: Scene) -> None:
        if not (moment := scene.moment):
            return self.wait(NO_PROBE)
        samples, channel = moment.probe.samples, scene.channel or 0
        window = scene.window % len(samples.parts)
        true, pred = samples.true[window, :, channel], samples.pred[window, :, channel]
        before = samples.inputs[window, -max(len(true) // 4, 1) :, channel]
        steps = np.arange(-len(before), len(true)) + 1
        part = samples.parts[window]
        name = f"{moment.channels[channel]} " if len(moment.channels) > 1 else ""
        self.subject = f"{name}{'test ' * (part == 'test')}#{samples.indices[window]}"
        return self.show(
            [
                Curve(steps, np.concatenate([before, true]), "true"),
                Curve(steps[len(before) :], pred, "forecast", 0),
            ],
            Axis(whole=True),
            Axis(),
            marks=[(0, "")] if len(before) else [],
            detail="in time",
        )
