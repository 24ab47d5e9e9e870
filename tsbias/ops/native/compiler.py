"""The child process that compiles a recipe, given as JSON and a name, in the current folder.

It also loads it. In a child, torch's builder cannot touch the caller's environment, and a binary
that crashes on loading takes nothing else with it.
"""

import json
import os
import sys
from pathlib import Path

import ninja
from torch.utils.cpp_extension import load

from tsbias.ops.native.recipe import Recipe, include_dirs

if __name__ == "__main__":
    recipe = Recipe(**json.loads(sys.argv[1]))
    # The environment's own ninja is not on PATH unless the environment is activated.
    os.environ["PATH"] = os.pathsep.join([ninja.BIN_DIR, os.environ.get("PATH", "")])
    load(
        sys.argv[2],
        list(recipe.sources),
        extra_cflags=list(recipe.cflags),
        extra_cuda_cflags=list(recipe.nvcc_flags),
        extra_include_paths=include_dirs(),
        build_directory=str(Path.cwd()),
        verbose=True,
    )
