"""How a viewer steers a run: it leaves one word in the folder, which the trainer looks for."""

from pathlib import Path
from typing import Literal

from tsbias.runs.folder import CONTROL, replacing

Request = Literal["pause", "continue", "stop"]


def steer(folder: Path, request: Request) -> None:
    """Ask a live run to pause, to continue, or to save and stop."""
    with replacing(folder / CONTROL, durable=False) as file:
        file.write(request.encode())


def requested(folder: Path) -> str:
    try:
        return (folder / CONTROL).read_text(errors="replace").strip()
    except OSError:
        return "continue"
