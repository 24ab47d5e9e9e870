"""A study on a real Ray with two nodes, one of which dies. test_ray.py runs this as a program."""

import os
import signal
import sys
import tempfile
from pathlib import Path

import numpy as np
from ray.cluster_utils import Cluster

from tests.study.helpers import EPOCHS, TWINS, has_checkpoint, plan, result, start, wait_for
from tsbias.runs import RunReader, read_info, read_status, steer

NODE = {
    "num_cpus": 1, "num_gpus": 0, "resources": {"TPU": 0}, "node_ip_address": "127.0.0.1",
    "include_dashboard": False,
}  # fmt: skip


def scratch_folders():
    return list(Path(tempfile.gettempdir()).glob("tsbias-*"))


def main(home, cluster):
    cluster.add_node(**NODE, _system_config={"health_check_period_ms": 1000})
    doomed = cluster.add_node(**NODE)
    np.savetxt(home / "mine.csv", np.sin(np.arange(600) / 3), header="y", comments="")
    _, cells = plan(home, TWINS.replace('"epf"\npoints = 600', '"mine.csv"'))

    def pause_both(study):
        waiting = list(cells)

        def pause():
            for cell in list(waiting):
                if has_checkpoint(cell) and read_status(cell.folder).live:
                    steer(cell.folder, "pause")
                    waiting.remove(cell)
            return not waiting and {read_status(cell.folder).state for cell in cells} == {"paused"}

        wait_for(pause, study)

    study = start(home, f"--ray={cluster.address}")
    pause_both(study)
    study.send_signal(signal.SIGINT)
    code, runs, messages = result(study)
    assert (code, [run["status"] for run in runs]) == (130, ["stopped"] * 2), messages

    study = start(home, f"--ray={cluster.address}")
    pause_both(study)
    steps = [read_status(cell.folder).step for cell in cells]
    cluster.remove_node(doomed, allow_graceful=False)
    wait_for(lambda: any(not read_status(cell.folder).live for cell in cells), study)
    (lost,) = [cell for cell in cells if not read_status(cell.folder).live]
    (home / "brake").unlink()
    for cell in cells:
        steer(cell.folder, "continue")
    code, runs, messages = result(study)

    assert code == 0 and messages.count("lost its worker") == 1, messages
    assert runs[0]["test"] == runs[1]["test"] is not None
    assert [e.epoch for e in RunReader.whole(lost.folder).epochs] == list(range(1, EPOCHS + 1))
    resumed = (lost.folder / "output.log").read_text().rpartition("Resuming at step ")[2]
    assert 0 < int(resumed.partition(":")[0].replace(",", "")) <= steps[cells.index(lost)]
    assert str(home / "out") not in resumed  # the node worked in a folder of its own
    assert read_info(lost.folder).config == lost.config
    assert not scratch_folders()

    code, runs, _ = result(start(home, f"--ray={cluster.address}", "--set=data=none.csv"))
    assert code == 1 and "none.csv" in runs[0]["message"]


if __name__ == "__main__":
    assert os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == "0", "run test_ray.py instead"
    cluster = Cluster()
    try:
        main(Path(sys.argv[1]), cluster)
    finally:
        cluster.shutdown()
