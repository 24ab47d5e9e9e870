"""The plotting library's canvas, with a thin round frame and a quicker way to the screen."""

from functools import lru_cache
from itertools import groupby

from rich.segment import Segment
from rich.style import Style
from textual.geometry import Region
from textual.strip import Strip
from textual_hires_canvas import Canvas


@lru_cache(maxsize=1024)
def _over(base: Style, style: str) -> Style:
    return base + Style.parse(style)


class QuickCanvas(Canvas):
    def __init__(self, id: str) -> None:
        super().__init__(1, 1, id=id)
        self._strips: dict[tuple[str, tuple[str, ...], Style], Strip] = {}

    def draw_rectangle_box(
        self, x0: int, y0: int, x1: int, y1: int, thickness: int = 1, style: str = "white"
    ) -> None:
        super().draw_rectangle_box(x0, y0, x1, y1, 1, style)
        for x, y, corner in zip((x0, x1, x0, x1), (y0, y0, y1, y1), "╭╮╰╯", strict=True):
            self.set_pixel(x, y, corner, style)

    def render_lines(self, crop: Region) -> list[Strip]:
        # A canvas has no border or padding, so Textual's work for those is skipped; and a line
        # that has not changed is not built again.
        base, before, self._strips = self.rich_style, self._strips, {}
        strips = []
        for y in crop.line_range:
            inside = y < len(self._buffer)
            chars, styles = (self._buffer[y], self._styles[y]) if inside else ([], [])
            key = "".join(chars), tuple(styles), base
            strip = self._strips[key] = before.get(key) or _strip(chars, styles, base)
            strips.append(strip.crop_extend(crop.x, crop.right, base))
        for line_filter in self.get_line_filters():
            background = self.background_colors[1]
            strips = [strip.apply_filter(line_filter, background) for strip in strips]
        return strips


def _strip(chars: list[str], styles: list[str], base: Style) -> Strip:
    segments, start = [], 0
    for style, run in groupby(styles):
        end = start + len(list(run))
        segments.append(Segment("".join(chars[start:end]), _over(base, style)))
        start = end
    return Strip(segments, len(chars))
