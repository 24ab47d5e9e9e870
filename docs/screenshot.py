"""Writes screenshot.svg beside this file: the demo's real run, at its end.

python docs/screenshot.py
"""

import asyncio
import re
from pathlib import Path

from tsbias.tui.app import Laboratory
from tsbias.tui.demo import demo_run, tell

SIZE = (146, 43)


async def picture(folder: Path) -> str:
    app = Laboratory([folder])
    async with app.run_test(size=SIZE) as pilot:
        await pilot.pause(3)
        return app.export_screenshot(title="tsbias demo", simplify=True)


if __name__ == "__main__":
    with demo_run() as run:
        tell(run, print, print)
        svg = asyncio.run(picture(run))
    # A README's pictures may load no web fonts, so name those that readers are likely to have.
    svg = re.sub(r"@font-face \{.*?\}\s*", "", svg, flags=re.DOTALL)
    svg = svg.replace("Fira Code, monospace", "'DejaVu Sans Mono', Menlo, Consolas, monospace")
    Path(__file__).with_name("screenshot.svg").write_text(svg, encoding="utf-8")
