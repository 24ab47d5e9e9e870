import os
import shutil
import socket
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.study.helpers import TINY, plan, put_brake_on, start

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not find_spec("ray"), reason="needs Ray")]

_ONLY_LOOPBACK = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def offline_settings(home):
    """Even with usage reporting off, Ray's head asks the clouds' metadata services which of them it
    is on, unless it finds a cluster config; and it reports that reporting is off."""
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    return {
        "HOME": str(home),
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # or a node finds its address by way of 8.8.8.8
    }


def confinement():
    """A network with nothing but loopback, where the system gives one."""
    given = shutil.which("unshare") and not subprocess.call([*_ONLY_LOOPBACK, "true"])
    return _ONLY_LOOPBACK if given else []


def test_a_cell_outlives_its_node(tmp_path):
    # A short path, for Ray's sockets.
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        env = os.environ | offline_settings(tmp_path) | put_brake_on(tmp_path)
        env |= {"TMPDIR": scratch, "RAY_TMPDIR": scratch}
        command = [*confinement(), sys.executable, "-m", "tests.study.two_nodes", str(tmp_path)]
        done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_dead_address_is_refused_at_once(tmp_path):
    plan(tmp_path, TINY)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        study = start(tmp_path, f"--ray=127.0.0.1:{closed.getsockname()[1]}")
        assert "cannot join Ray" in study.communicate(timeout=60)[1]
    assert study.returncode == 2
