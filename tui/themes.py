"""Colours. Lines follow Okabe and Ito's palette, which colour-blind readers can tell apart."""

from textual.app import App
from textual.color import Color
from textual.theme import Theme

DARK = Theme(
    name="tsbias-dark",
    primary="#56b4e9",
    secondary="#8a97b0",
    accent="#e69f00",
    success="#2fbf94",
    warning="#e69f00",
    error="#f0783c",
    foreground="#d9dfeb",
    background="#10141c",
    surface="#181e2a",
    panel="#212939",
    variables={"footer-background": "#181e2a", "footer-key-foreground": "#56b4e9"},
)
LIGHT = Theme(
    name="tsbias-light",
    primary="#0072b2",
    secondary="#5b677d",
    accent="#b86e00",
    success="#007f5c",
    warning="#b86e00",
    error="#c24a00",
    foreground="#1d2430",
    background="#fbfbf9",
    surface="#eef0f3",
    panel="#e0e4ea",
    dark=False,
    variables={"footer-background": "#eef0f3", "footer-key-foreground": "#0072b2"},
)

MUTED = "$foreground 60%"

# Without colour, a line is known by its marker.
MARKERS = "●▲■◆×○△□"
_DARK_LINES = "#56b4e9 #e69f00 #2fbf94 #e08fbc #f0e442 #f0783c #8f9dff #d9dfeb"
_LIGHT_LINES = "#0072b2 #c77c00 #009e73 #b8558c #857a00 #d55e00 #5a4fcf #1d2430"


class Palette:
    """The current theme as plain colours, which is all that a canvas understands."""

    def __init__(self, app: App[object]) -> None:
        theme = app.current_theme
        base = DARK if theme.dark else LIGHT
        paper = Color.parse(app.theme_variables["background"])
        # A theme that takes the terminal's own colours has none to blend with.
        self._paper = paper if paper.ansi is None else Color.parse(str(base.background))
        self._lines = (_DARK_LINES if theme.dark else _LIGHT_LINES).split()
        self.ink = str(base.foreground)
        self.muted = self.faded(self.ink, 0.6)
        self.faint = self.faded(self.ink, 0.3)
        self.area = self.faded(self.ink, 0.2)

    def line(self, slot: int) -> str:
        return self._lines[slot % len(self._lines)]

    def faded(self, colour: str, strength: float) -> str:
        return self._paper.blend(Color.parse(colour), strength).hex6

    @staticmethod
    def mixed(colour: str, other: str, share: float) -> str:
        return Color.parse(colour).blend(Color.parse(other), share).hex6
