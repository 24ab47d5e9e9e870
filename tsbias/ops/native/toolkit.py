"""Finds the CUDA toolkit. setup.py runs this file by its path, as it does recipe.py."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import torch


def cuda_home() -> Path:
    """The toolkit's folder. A LookupError says why there is none that suits this torch.

    nvcc is asked where it lives: torch goes by the one on PATH, which is often only a wrapper.
    """
    major = (torch.version.cuda or "").partition(".")[0]
    home = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
    choices = [f"{home}/bin/nvcc"] if home else ["nvcc", "/usr/local/cuda/bin/nvcc"]
    problem = f"there is no CUDA compiler ({choices[0]} was not found)"
    for nvcc in filter(None, map(shutil.which, choices)):
        command = [nvcc, "--dryrun", "-E", "-x", "cu", os.devnull]
        plan = subprocess.run(command, capture_output=True, text=True, check=False).stderr
        folder = re.search(r"^#\$ _HERE_=(.+)$", plan, re.MULTILINE)
        version = re.search(r"__CUDACC_VER_MAJOR__=(\d+)", plan)
        if not folder or not version:
            problem = f"{nvcc} does not work ({' '.join(plan.split())})"
        elif version[1] != major:
            problem = f"{nvcc} is of CUDA {version[1]}, and torch of CUDA {major}"
        else:
            return Path(folder[1]).parent
    raise LookupError(
        f"{problem}. Install the CUDA {major} toolkit, or name its folder in CUDA_HOME"
    )
