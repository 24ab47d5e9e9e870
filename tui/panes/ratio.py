"""The energy ratio of each tone or peak over training."""

from tsbias.tui.narration import track_names
from tsbias.tui.panes.scene import NO_PROBE, Scene
from tsbias.tui.plots.axes import Axis
from tsbias.tui.plots.plot import Curve, Plot

RATIO_AXIS = Axis(covers=(0, 1.1))


class RatioPane(Plot):
    HELP = (
        "Energy ratio: forecast energy over true energy at each tone or peak, step by step. 1 is "
        "right, less is too little, more is too much. An upright line marks where one is learnt."
    )

    def __init__(self) -> None:
        super().__init__("Energy ratio", id="ratio")

    def inputs(self, scene: Scene) -> object:
        return scene.moment, scene.channel, scene.steps

    def present(self, scene: Scene) -> None:
        if not (moment := scene.chosen):
            return self.wait(NO_PROBE)
        self.subject = scene.channel_name
        history = moment.history
        if not moment.tracks:
            return self.wait("the truth has no peak to follow")
        named = list(zip(track_names(moment), moment.tracks, strict=True))
        return self.show(
            [Curve(history.steps, t.energy_ratio, n, 1 + i) for i, (n, t) in enumerate(named)],
            scene.steps,
            RATIO_AXIS,
            levels=[1],
            marks=[(t.learnt_at, f"{name} learnt") for name, t in named if t.learnt_at],
            detail=f"of each {'tone' if moment.has_tones else 'peak'}, by step",
        )
