"""Start or resume a run. Its folder opens before torch is imported, and records any failure."""

import dataclasses
import shutil
from dataclasses import dataclass
from pathlib import Path

from tsbias.config import Config
from tsbias.config.data import FRAME, kind_of
from tsbias.errors import InputError, RunError
from tsbias.runs import Plan, RunWriter, fresh_folder, read_status
from tsbias.runs import folder as files
from tsbias.runs.writer import Listener
from tsbias.training.factories import Factory, find_factory
from tsbias.training.schedule import make_plan
from tsbias.training.steering import Steering
from tsbias.training.task import Task


@dataclass(frozen=True)
class Outcome:
    folder: Path
    signal: int | None = None  # that came meanwhile
    error: RunError | None = None  # that ended it


def start(
    config: Config,
    out: Path | None = None,
    *,
    frame: object = None,
    model: str | Factory | None = None,
    listener: Listener | None = None,
) -> Outcome:
    """Train in `out`, or in a new folder under `runs`. `model` is `config.model` if not given."""
    config = _located(config)
    folder = out or fresh_folder(config)
    writer = RunWriter.create(folder, config)
    try:
        return _drive(writer, config, frame, model or config.model, listener)
    except InputError:
        # Nobody follows a folder whose name was never given out.
        if out is None and not files.holds_results(folder):
            shutil.rmtree(folder, ignore_errors=True)
        raise


def resume(
    folder: Path,
    config: Config,
    *,
    frame: object = None,
    model: str | Factory | None = None,
    listener: Listener | None = None,
) -> Outcome:
    """Continue a run. `config` is its own, but for where its data and its device now are."""
    if read_status(folder).state == "finished":
        return Outcome(folder)
    factory = find_factory(config, model)
    return _drive(RunWriter.reopen(folder), _located(config), frame, factory, listener)


def _located(config: Config) -> Config:
    """With a data file's whole path, so that the run can be resumed from anywhere."""
    if kind_of(config.data) != "file" or config.data == FRAME:
        return config
    return dataclasses.replace(config, data=str(Path(config.data).expanduser().absolute()))


def _drive(
    writer: RunWriter,
    config: Config,
    frame: object,
    model: str | Factory | None,
    listener: Listener | None,
) -> Outcome:
    writer.listener = listener
    with Steering() as steering:
        try:
            with writer:
                if writer.status.state != "starting":
                    writer.enter("starting")
                if (plan := writer.info.plan) is None:
                    task = Task.read(config, frame)
                    plan = make_plan(config, len(task.splits.train))
                    writer.describe(**task.describe(), plan=plan)
                else:
                    task = Task.read_again(writer.info, config, frame)
                    writer.describe(config=config)
                    _check_saved(writer, plan)
                from tsbias.training.stages import run_stages

                run_stages(task, plan, writer, steering, find_factory(config, model))
        except KeyboardInterrupt:
            pass  # the folder says that it stopped
        except RunError as error:
            return Outcome(writer.folder, error=error)
    return Outcome(writer.folder, signal=steering.signal)


def _check_saved(writer: RunWriter, plan: Plan) -> None:
    """A run that ended before its first checkpoint begins again, with a clean log."""
    if (writer.folder / files.LAST).exists():
        return
    if plan.total_steps and (writer.folder / files.BEST).exists():
        raise InputError(f"{writer.folder} has lost {files.LAST}, so it cannot be resumed")
    writer.rewind(step=0, mark=0, best=None)
    writer.enter("starting")
