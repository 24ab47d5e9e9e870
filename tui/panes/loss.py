"""Training and validation error."""

import math

from tsbias.tui.feed import up_to
from tsbias.tui.panes.scene import Scene
from tsbias.tui.plots.axes import Axis
from tsbias.tui.plots.plot import Curve, Plot


class LossPane(Plot):
    HELP = (
        "Loss: the MSE in scaled units, whatever is minimised. Validation is scored on every "
        "window after each epoch; the probe is a few of those windows, scored more often."
    )

    def __init__(self) -> None:
        super().__init__("Loss", id="loss")

    def inputs(self, scene: Scene) -> object:
        reader = scene.feed.reader
        logs = reader.progress, reader.probes, reader.epochs
        counts = [up_to(events, scene.until) for events in logs]
        return scene.feed, reader.generation, counts, scene.steps, scene.log

    def present(self, scene: Scene) -> None:
        reader = scene.feed.reader
        progress = reader.progress[: up_to(reader.progress, scene.until)]
        probes = reader.probes[: up_to(reader.probes, scene.until)]
        epochs = reader.epochs[: up_to(reader.epochs, scene.until)]
        # A user's own loop logs its loss, and no MSE beside it.
        training = [p.loss if math.isnan(p.mse) else p.mse for p in progress]
        curves = [
            Curve([p.step for p in probes], [p.mse for p in probes], "probe"),
            Curve([p.step for p in progress], training, "train", 0),
            Curve([e.step for e in epochs], [e.val_mse for e in epochs], "validation", 1, "dots"),
        ]
        if not (curves := [curve for curve in curves if curve.x]):
            return self.wait("no step yet")
        detail = "MSE by step" if scene.feed.config else "by step"
        return self.show(curves, scene.steps, Axis(log=scene.log), detail=detail)
