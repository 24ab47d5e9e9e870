import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def python(*arguments, cwd=ROOT, **environment):
    """Run Python to its end, with no backend forced on it unless one is given."""
    environment = {**os.environ, "TSBIAS_BACKEND": "auto", **environment}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)


def succeeded(result):
    assert result.returncode == 0, result.stdout[-4000:] + result.stderr[-4000:]
    return result
