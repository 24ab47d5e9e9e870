import json
import subprocess
import sys
import time
from pathlib import Path

from tsbias.runs import Epoch, Plan, RunWriter, Scores, read_status
from tsbias.study.cells import expand
from tsbias.study.spec import read_spec

TINY = """
[settings]
data = "epf"
points = 600
model = "dlinear"
seq_len = 24
pred_len = 12
probes_per_epoch = 1
patience = 0
"""
# Patience that is never used up makes two cells with the same result.
EPOCHS = 25
TWINS = f"grid.patience = [900, 901]\n{TINY}epochs = {EPOCHS}".replace(
    "dlinear", "tests.study.braked:Model"
)


def put_brake_on(home):
    """The variables under which TWINS train slowly, until home/brake is removed."""
    (home / "brake").touch()
    return {"TEST_BRAKE": str(home / "brake"), "PYTHONPATH": str(Path(__file__).parents[2])}


def plan(tmp_path, text, **options):
    """The study in `text`, and its cells under tmp_path/out."""
    (tmp_path / "study.toml").write_text(text)
    spec = read_spec(str(tmp_path / "study.toml"), **options)
    return spec, expand(spec, tmp_path / "out")


def finish(cell, mse=1.0, validation=1.0, probe=None):
    """Write the folder of a run that has finished with these scores."""
    with RunWriter.create(cell.folder, cell.config) as writer:
        writer.describe(plan=Plan(steps_per_epoch=10, total_steps=40))
        if probe:
            probe(writer)
        best = Epoch(
            step=10, epoch=1, train_mse=0.5, val_mse=validation, val_mae=1.0, val_loss=validation,
            best=True, seconds=1.0,
        )  # fmt: skip
        writer.log(best)
        writer.update(best=best, test={"model": Scores(mse=mse, mae=mse / 2, windows=9)})
        writer.enter("finished")


def start(home, *arguments):
    command = [sys.executable, "-m", "tsbias", "study", "study.toml", "--out=out", "--json"]
    pipe = subprocess.PIPE
    return subprocess.Popen([*command, *arguments], cwd=home, stdout=pipe, stderr=pipe, text=True)


def result(process):
    """The exit code, the runs and the messages."""
    out, err = process.communicate(timeout=300)
    assert out.startswith("{"), out + err
    return process.returncode, json.loads(out)["runs"], err


def wait_for(condition, process):
    deadline = time.monotonic() + 240
    while not condition():
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_checkpoint(cell):
    return (cell.folder / "last.safetensors").exists() and read_status(cell.folder).step > 0
