"""How often the regulariser's bound is at work."""

from tsbias.config.training import FLOODS, WAVEBOUNDS
from tsbias.tui.feed import Feed, up_to
from tsbias.tui.panes.scene import Scene
from tsbias.tui.plots.axes import Axis
from tsbias.tui.plots.plot import Curve, Plot


def has_bound(feed: Feed) -> bool:
    return feed.config is not None and feed.config.regularizer in (*FLOODS, *WAVEBOUNDS)


class BoundPane(Plot):
    HELP = (
        "Under the bound: the share of elements whose error is below the regulariser's bound. "
        "Training pushes their error back up, which is what stops it from overfitting them."
    )

    def __init__(self) -> None:
        super().__init__("Under the bound", id="bound")

    def inputs(self, scene: Scene) -> object:
        reader = scene.feed.reader
        return scene.feed, reader.generation, up_to(reader.progress, scene.until), scene.steps

    def present(self, scene: Scene) -> None:
        reader = scene.feed.reader
        if not (progress := reader.progress[: up_to(reader.progress, scene.until)]):
            return self.wait("no step yet")
        warmup = reader.info.plan.warmup_steps if reader.info and reader.info.plan else 0
        return self.show(
            [Curve([p.step for p in progress], [100 * p.under_bound for p in progress], slot=3)],
            scene.steps,
            Axis(covers=(0, 10)),
            marks=[(warmup, "warm-up ends")] if warmup else [],
            detail="% of elements",
        )
