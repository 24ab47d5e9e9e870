"""The diagnosis in words."""

import math

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content

from tsbias.spectrum import Finding, Status, verdict
from tsbias.tui.panes.scene import NO_PROBE, Scene
from tsbias.tui.themes import MUTED
from tsbias.tui.widgets.line import Line

_DELAY_SECONDS = 0.15
_STATUS_COLOURS = {
    Status.LEARNT: "$text-success",
    Status.DAMPED: "$text-primary",
    Status.TOO_LITTLE: MUTED,
    Status.UNSURE: MUTED,
}


class VerdictPane(VerticalScroll, inherit_bindings=False):
    HELP = (
        "Verdict: what is wrong with the forecast, largest cause first. It is of the probe's "
        "validation windows while a run goes on, and of the whole test part once it has finished."
    )
    BINDINGS = [("up", "scroll_up"), ("down", "scroll_down")]  # noqa: RUF012
    ALLOW_MAXIMIZE = False

    def __init__(self) -> None:
        super().__init__(id="verdict")
        self._text = Line()
        self._scene: Scene | None = None

    def compose(self) -> ComposeResult:
        yield self._text

    def inputs(self, scene: Scene) -> object:
        return scene.moment, _is_final(scene)

    def present(self, scene: Scene) -> None:
        # It is the dearest pane to work out, so it lets the others be seen first.
        if self._scene is None:
            self.set_timer(_DELAY_SECONDS, self._write)
        self._scene = scene

    def _write(self) -> None:
        scene, self._scene = self._scene, None
        assert scene
        moment = scene.moment
        tested = scene.feed.test_diagnoses() if _is_final(scene) else {}
        if diagnosis := tested.pop("model", None):
            detail = "on the test part"
        elif moment:
            diagnosis, detail = moment.diagnosis, f"so far, at step {moment.probe.step:,}"
        else:
            self.border_title = Content.styled("Verdict", "bold")
            return self._text.say(Content.styled(NO_PROBE, MUTED))
        self.border_title = Content.assemble(("Verdict", "bold"), (f"  {detail}", MUTED))
        parts = [Content(sentence) for sentence in verdict(diagnosis, tested)]
        if math.isfinite(diagnosis.mse) and (findings := diagnosis.peaks or diagnosis.bands):
            parts.insert(0, _table(findings))
        return self._text.say(Content("\n\n").join(parts))


def _is_final(scene: Scene) -> bool:
    return scene.until == math.inf and bool(scene.feed.reader.status.test)


def _table(findings: list[Finding]) -> Content:
    width = max(len("period"), *(len(finding.label) for finding in findings))
    lines = [Content.styled(f"{'period':{width}}  energy  coherence", MUTED)]
    for finding in findings:
        ratio, rho = _figure(finding.energy_ratio), _figure(finding.coherence)
        status = finding.status.value, _STATUS_COLOURS.get(finding.status, "$text-warning")
        if finding.status is Status.UNSURE and finding.leaning is not Status.UNSURE:
            status = f"{finding.leaning.value}?", MUTED
        lines.append(Content.assemble(f"{finding.label:{width}}  {ratio:>6}  {rho:>9}  ", status))
    return Content("\n").join(lines)


def _figure(value: float) -> str:
    return "–" if math.isnan(value) else f"{value:.2f}" if abs(value) < 1000 else f"{value:.0e}"
