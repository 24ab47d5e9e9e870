"""The process of one cell, on this machine or on a node of a cluster."""

from collections.abc import Mapping
from pathlib import Path

from tsbias.config import MODELS, Config
from tsbias.config.data import kind_of
from tsbias.runs import jobs
from tsbias.runs.folder import holds_results, make_folder

VISIBLE_GPUS = "CUDA_VISIBLE_DEVICES"


def start_cell(
    config: Config, folder: Path, threads: int, env: Mapping[str, str] = {}
) -> jobs.Process:
    """Train in `folder`, or go on from what it holds."""
    command = jobs.train_command(config, folder)
    if holds_results(folder):
        command = [*jobs.TSBIAS, "resume", str(folder.resolve())]
        if kind_of(config.data) == "file":
            command.append(f"--data={config.data}")
        if config.model not in MODELS:
            command.append(f"--model={config.model}")
    make_folder(folder)
    share = {f"{library}_NUM_THREADS": str(threads) for library in ("OMP", "MKL", "OPENBLAS")}
    return jobs.launch([*command, "--json"], folder, {**share, **env})
