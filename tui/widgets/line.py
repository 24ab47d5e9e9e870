"""Text that changes."""

from textual.content import Content
from textual.widgets import Static


class Line(Static):
    """Never reads markup, takes no room when empty, and costs nothing when told the same again."""

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes, markup=False)
        self.text = Content()
        self.add_class("-empty")

    def say(self, text: Content | str) -> None:
        content = text if isinstance(text, Content) else Content(text)
        if content.is_same(self.text):
            return
        resized = content.cell_length != self.text.cell_length
        self.text = content
        self.set_class(not content, "-empty")
        styles = self.styles
        self.update(content, layout=styles.is_auto_height or (styles.is_auto_width and resized))
