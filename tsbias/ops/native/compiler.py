"""The child process that compiles one recipe, given as JSON, in the current folder, and loads it.

In a child, torch's builder cannot touch the caller's environment, and a binary that crashes on
loading takes nothing else with it.
"""

import json
import os
import sys
from pathlib import Path

import ninja
from torch.utils.cpp_extension import load

from tsbias.ops.native.recipe import Recipe, include_dirs

if __name__ == "__main__":
    recipe = Recipe(**{
        field: tuple(value) if isinstance(value, list) else value
        for field, value in json.loads(sys.argv[1]).items()
    })  # fmt: skip
    # The environment's own ninja is not on PATH unless the environment is activated.
    os.environ["PATH"] = os.pathsep.join([ninja.BIN_DIR, os.environ.get("PATH", "")])
    load(
        recipe.name,
        list(recipe.sources),
        extra_cflags=list(recipe.cflags),
        extra_ldflags=list(recipe.ldflags),
        extra_include_paths=include_dirs(),
        build_directory=str(Path.cwd()),
    )
