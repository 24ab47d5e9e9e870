"""`tsbias.fit`, `tsbias.load` and the `Run` that they give."""

from __future__ import annotations

import dataclasses
import os
import signal
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tsbias.config import Config, resolve
from tsbias.config.data import FRAME
from tsbias.data import Scaler, load_like
from tsbias.errors import InputError
from tsbias.runs import Scores, Status, read_info, read_scores, read_status
from tsbias.runs.spectra import load_test_sums
from tsbias.spectrum import Diagnosis, SpectralSums
from tsbias.training import launch
from tsbias.training.display import Display
from tsbias.training.factories import Factory, find_factory, name_of
from tsbias.training.task import Task

if TYPE_CHECKING:
    import pandas as pd

    from tsbias.training.predictor import Predictor

PathLike = str | os.PathLike[str]


def fit(
    data: object,
    *,
    model: str | Factory | None = None,
    out: PathLike | None = None,
    quiet: bool = False,
    **settings: object,
) -> Run:
    """Train a forecaster. The settings are the flags of `tsbias train`, as keywords.

    `data` is a DataFrame, an array, a file, a generator or a benchmark. `model` is a name, or
    a function that takes `channels`, `seq_len` and `pred_len` and returns an `nn.Module`.
    """
    name, frame = _source(data)
    named = {} if model is None else {"model": name_of(model)}
    chosen = {setting: value for setting, value in settings.items() if value is not None}
    config = resolve(data=name, **named, **chosen)
    folder = None if out is None else Path(out).expanduser()
    folder = _attend(partial(launch.start, config, folder, frame=frame, model=model), quiet)
    run = Run(folder, model=model, device=config.device)
    run._frame = frame
    return run


def load(path: PathLike, *, model: str | Factory | None = None, device: str | None = None) -> Run:
    """Open a run folder. A model of your own is loaded only if you name its factory again.

    Without a `device`, the model forecasts on the best one here, and resumes on the run's own.
    """
    return Run(path, model=model, device=device)


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """The test part's results, by name: "model", then those that it is shown beside."""

    scores: dict[str, Scores]
    diagnoses: dict[str, Diagnosis]
    backend: str


class Run:
    """A run folder, and the model in it."""

    def __init__(
        self, path: PathLike, *, model: str | Factory | None = None, device: str | None = None
    ) -> None:
        self.path = Path(path).expanduser().absolute()
        self.info = read_info(self.path, strict=True)
        if self.info.config is None:
            raise InputError(f"{self.path} holds the spectra of another program, and no model")
        self.config = dataclasses.replace(
            self.info.config, device=device or self.info.config.device
        )
        self._named, self._device = model, device
        self._frame: object = None

    def __repr__(self) -> str:
        status = self.status
        scores = "".join(f", {name} MSE {item.mse:.4g}" for name, item in status.test.items())
        return f"<Run {self.path}: {status.state}{scores}>"

    @property
    def status(self) -> Status:
        """The state, the step and the best epoch."""
        return read_status(self.path)

    @property
    def scores(self) -> dict[str, Scores]:
        """A finished run's test scores, by name: "model", then those that it is shown beside."""
        return read_scores(self.path)

    @property
    def diagnosis(self) -> Diagnosis:
        """The spectral diagnosis on the test part, as the finished run saved it."""
        sums = load_test_sums(self.path)
        if not sums:
            raise InputError(f"the run in {self.path} has not finished; evaluate() scores it now")
        return self._diagnose(sums["model"])

    @cached_property
    def model(self) -> Predictor:
        """The best model, as an `nn.Module` from scaled inputs to scaled targets."""
        config = dataclasses.replace(self.config, device=self._device or "auto")
        factory = find_factory(config, self._named)
        from tsbias.training.inference import load_predictor

        return load_predictor(self.path, config, self.info, factory)

    def predict(self, data: object = None, *, calibrate: bool = False) -> pd.DataFrame:
        """The forecast past the end of `data`, or of the run's own, indexed by future time."""
        import pandas as pd

        config, frame = self._with_data(data)
        self._require_started()
        series = load_like(self.info.data, config, frame)
        series.last_window(config.seq_len)
        predictor = self.model
        from tsbias.training.inference import forecast_ahead, required_calibration

        calibration = required_calibration(self.path) if calibrate else None
        scaler = Scaler.from_json(self.info.scaler)
        values = forecast_ahead(predictor, series, scaler, config.seq_len, calibration)
        table = pd.DataFrame(values, series.future(config.pred_len), list(self.info.channels))
        table.attrs["notes"] = [*series.notes, *series.stale_notes()]
        if (status := self.status).state != "finished":
            where = f"{status.state} at step {status.step:,}"
            table.attrs["notes"].append(f"The run has not finished: it is {where}.")
        return table

    def evaluate(
        self,
        data: object = None,
        *,
        batch_size: int | None = None,
        calibrate: bool = False,
        save: PathLike | None = None,
    ) -> Evaluation:
        """Score every test window. `data` says where the run's own data now is.

        `save` names a folder for `pred.npy` and `true.npy`, in scaled units.
        """
        config, frame = self._with_data(data)
        if batch_size is not None:
            config = dataclasses.replace(config, batch_size=batch_size)
        self._require_started()
        task = Task.read_again(self.info, config, frame)
        predictor = self.model
        from tsbias import ops
        from tsbias.training.inference import evaluate

        folder = None if save is None else Path(save).expanduser()
        results = evaluate(self.path, task, predictor, calibrate=calibrate, save=folder)
        return Evaluation(
            {name: result.scores for name, result in results.items()},
            {name: self._diagnose(result.sums) for name, result in results.items()},
            ops.backend(predictor.targets.device),
        )

    def resume(self, data: object = None, *, quiet: bool = False) -> Run:
        """Continue a stopped or killed run. `data` says where its own data now is."""
        _attend(self.launcher(data), quiet)
        self.info = read_info(self.path)
        assert self.info.config is not None
        self.config = self.info.config
        vars(self).pop("model", None)
        return self

    def launcher(self, data: object = None) -> Callable[..., launch.Outcome]:
        """`launch.resume` for this run, for a caller that follows its progress itself."""
        config, frame = self._with_data(data)
        return partial(launch.resume, self.path, config, frame=frame, model=self._named)

    def _with_data(self, data: object) -> tuple[Config, Any]:
        if data is not None:
            name, frame = _source(data)
            return dataclasses.replace(self.config, data=name), frame
        if self.config.data == FRAME and self._frame is None:
            raise InputError(
                "this run was trained on a table from Python, which its folder does not keep; "
                "name the data"
            )
        return self.config, self._frame

    def _require_started(self) -> None:
        if self.info.plan is None:
            raise InputError(f"the run in {self.path} has saved no model yet")

    def _diagnose(self, sums: SpectralSums) -> Diagnosis:
        return Diagnosis(sums, step_seconds=self.info.step_seconds, names=self.info.channels)


def _source(data: object) -> tuple[str, object]:
    """The `data` setting, and the table itself if it came from Python."""
    if isinstance(data, str):
        return data, None
    if isinstance(data, os.PathLike):
        return str(Path(data).expanduser().absolute()), None
    if data is None:
        raise InputError("data must be a DataFrame, an array, a file, a generator or a benchmark")
    return FRAME, data


def _attend(launcher: Callable[..., launch.Outcome], quiet: bool) -> Path:
    with Display() as display:
        outcome = launcher(listener=None if quiet else display.show)
    if outcome.error is not None:
        raise outcome.error
    if outcome.signal is not None:
        # The run is saved; now the caller's own handler gets the signal.
        signal.raise_signal(outcome.signal)
    return outcome.folder
