"""The energy ratio at every frequency over training."""

import numpy as np
from numpy.typing import NDArray

from tsbias.spectrum import Moments
from tsbias.tui.panes.scene import NO_PROBE, Scene
from tsbias.tui.plots.axes import Floats
from tsbias.tui.plots.heatmap import Field, HeatMap
from tsbias.tui.plots.periods import period_axis, period_unit


class HeatPane(HeatMap):
    HELP = (
        "Heat map: the energy ratio at every period, step by step. Blue is too little, grey right, "
        "orange too much; it is blank where the truth has no energy."
    )

    def __init__(self) -> None:
        super().__init__("Heat map", id="heat")

    def inputs(self, scene: Scene) -> object:
        return scene.moment, scene.steps

    def present(self, scene: Scene) -> None:
        if not (moment := scene.moment):
            return self.wait(NO_PROBE)
        history, heat = moment.history, moment.history.heat
        if len(history.frequency) < 2:
            return self.wait("a horizon of 1 has no frequency but the level")

        def pool(edges: NDArray[np.intp]) -> Floats:
            # A row that spans several bins adds their energies: ratios are never averaged.
            rows = np.add.reduceat(heat.values[..., 1:], edges, axis=-1)
            ratio = Moments(rows, heat.floor).energy_ratio
            return np.asarray(np.log10(ratio.clip(0.01, 100)) / 2)

        peaks = [track.frequency for track in moment.tracks]
        return self.show(
            Field(np.array(history.steps, float), history.frequency[1:], pool, ("÷100", "×100")),
            scene.steps,
            period_axis(moment.step_seconds, peaks),
            detail=f"energy ratio {period_unit(moment.step_seconds)}",
        )
