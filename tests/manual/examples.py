import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text_of(page):
    return (ROOT / "docs" / page).read_text("utf-8")


def blocks(page, language):
    return re.findall(rf"```(?:{language})\n(.*?)```", text_of(page), re.DOTALL)


def run(code, **given):
    """Run an example, and give its names."""
    names = {"__name__": "example", **given}
    exec(code, names)
    return names
