"""`study.json`: the cells of the study in a folder, for those who follow it."""

from dataclasses import dataclass
from pathlib import Path

from tsbias.config import Config
from tsbias.errors import InputError
from tsbias.runs.folder import replacing
from tsbias.runs.reader import read_json
from tsbias.runs.records import from_json, to_json
from tsbias.study.cells import CELLS

MANIFEST = "study.json"


@dataclass(frozen=True)
class Manifest:
    name: str
    cells: dict[Path, Config]  # by run folder, in the order in which they start

    def write(self, folder: Path) -> None:
        cells = {cell.name: config for cell, config in self.cells.items()}
        with replacing(folder / MANIFEST) as file:
            file.write(to_json({"name": self.name, "cells": cells}))

    @classmethod
    def read(cls, folder: Path) -> "Manifest | None":
        """None where the folder holds no study that can be read."""
        try:
            return read_json(
                folder / MANIFEST,
                lambda stored: cls(
                    str(stored["name"]),
                    {
                        folder / CELLS / Path(name).name: from_json(Config, settings)
                        for name, settings in stored["cells"].items()
                    },
                ),
            )
        except InputError:
            return None
