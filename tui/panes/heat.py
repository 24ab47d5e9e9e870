"""Every frequency over training."""

import numpy as np
from numpy.typing import NDArray

from tsbias.spectrum import Moments
from tsbias.tui.panes.scene import NO_PROBE, Scene
from tsbias.tui.plots.axes import Floats
from tsbias.tui.plots.heatmap import Field, HeatMap
from tsbias.tui.plots.periods import period_axis, period_unit


class HeatPane(HeatMap):
    HELP = (
        "Heat map: every period, step by step. As relative error, blue is learnt, grey is no "
        "better than a flat line, and orange is worse; as energy ratio (m), blue is too little "
        "and orange too much. It is blank where the truth has no energy to speak of."
    )

    def __init__(self) -> None:
        super().__init__("Relative error", id="heat")

    def inputs(self, scene: Scene) -> object:
        return scene.moment, scene.channel, scene.steps, scene.heat_error

    def present(self, scene: Scene) -> None:
        if not (moment := scene.chosen):
            return self.wait(NO_PROBE)
        self.subject = scene.channel_name
        history, heat = moment.history, moment.history.heat
        if len(history.frequency) < 2:
            return self.wait("a horizon of 1 has no frequency but the level")

        def pool(edges: NDArray[np.intp]) -> Floats:
            # A row that spans several bins adds their energies: ratios are never averaged.
            rows = Moments(np.add.reduceat(heat.values[..., 1:], edges, axis=-1), heat.floor)
            if scene.heat_error:
                return rows.relative_error - 1
            return np.asarray(np.log10(rows.energy_ratio.clip(min=0.1)))

        self.heading = "Relative error" if scene.heat_error else "Ratio map"
        scale = ("0", "2") if scene.heat_error else ("÷10", "×10")
        return self.show(
            Field(np.array(history.steps, float), history.frequency[1:], pool, scale),
            scene.steps,
            period_axis(moment.step_seconds, [t.frequency for t in moment.tracks]),
            detail=period_unit(moment.step_seconds),
        )
