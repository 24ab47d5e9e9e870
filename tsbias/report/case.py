"""What a report shows of one forecaster: a run folder's contents, or just a diagnosis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from tsbias.config import Config
from tsbias.errors import InputError
from tsbias.runs import RunReader, Samples, find_runs
from tsbias.spectrum import Diagnosis, History, verdict


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    diagnosis: Diagnosis
    references: Mapping[str, Diagnosis] = field(default_factory=dict)
    history: History | None = None
    about: str = ""  # the model, the data, and the windows that were diagnosed
    run: RunReader | None = None
    samples: Mapping[int, Samples] = field(default_factory=dict)  # by step

    @cached_property
    def verdict(self) -> list[str]:
        return verdict(self.diagnosis, self.references, self.history)

    @property
    def config(self) -> Config | None:
        return self.run.info.config if self.run and self.run.info else None

    @property
    def steps_per_epoch(self) -> int | None:
        plan = self.run.info.plan if self.run and self.run.info else None
        return plan.steps_per_epoch if plan else None

    @property
    def epoch_ends(self) -> list[int]:
        """The steps of the probes that were taken after an epoch."""
        length = self.steps_per_epoch
        return [step for step in self.samples if length and step and step % length == 0]

    def moment(self, step: int) -> str:
        if step == 0:
            return "before training"
        if self.steps_per_epoch and step % self.steps_per_epoch == 0:
            return f"after epoch {step // self.steps_per_epoch}"
        return f"after step {step:,}"


class _NoSpectra(InputError):
    pass


def load_case(folder: Path) -> Case:
    """A run's test part against its references; before it has finished, its last probe."""
    run = RunReader.whole(folder)
    assert run.info is not None
    step_seconds, names = run.info.step_seconds, run.info.channels
    history = History(step_seconds, run.info.data.get("main_period"))
    samples, part = {}, "test part"
    sums = run.test_sums()
    latest = None
    for step in sorted({probed.step for probed in run.probes}):
        latest = run.probe(step)
        history.add(step, latest.sums)
        samples[step] = latest.samples
    if not sums:
        if latest is None:
            raise _NoSpectra(f"{folder} has no spectra yet: its state is {run.status.state}")
        sums, part = {"model": latest.sums}, f"probe at step {latest.step:,}, {run.status.state}"
    diagnoses = {name: Diagnosis(item, step_seconds, names) for name, item in sums.items()}
    config = run.info.config
    about = f"{config.model} on {Path(config.data).name}, {part}" if config else part
    name = folder.resolve().name
    return Case(name, diagnoses.pop("model"), diagnoses, history, about, run, samples)


def load_cases(folders: Sequence[Path]) -> tuple[list[Case], list[str]]:
    """The runs in or under the folders, and why any was left out.

    Each is named by its folder, or by its path where names clash.
    """
    found = [run for folder in folders for run in find_runs(folder) or [folder]]
    cases, left_out = dict[Path, Case](), list[str]()
    for folder in {folder.resolve(): folder for folder in found}.values():
        try:
            cases[folder] = load_case(folder)
        except _NoSpectra as error:
            left_out.append(str(error))
    if not cases:
        raise InputError(left_out[0])
    names = [case.name for case in cases.values()]
    return [
        replace(case, name=str(folder)) if names.count(case.name) > 1 else case
        for folder, case in cases.items()
    ], left_out
