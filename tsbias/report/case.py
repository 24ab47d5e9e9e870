"""What a report shows of one forecaster: a run folder's contents, or just a diagnosis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from tsbias.errors import InputError
from tsbias.runs import RunReader, Samples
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


def load_case(folder: Path) -> Case:
    """A run's test part against its references; before it has finished, its last probe."""
    run = RunReader.whole(folder)
    assert run.info is not None
    step_seconds, names = run.info.step_seconds, run.info.channels
    history, samples, part = History(step_seconds), {}, "test part"
    sums = run.test_sums()
    latest = None
    for step in sorted({probed.step for probed in run.probes}):
        latest = run.probe(step)
        history.add(step, latest.sums)
        samples[step] = latest.samples
    if not sums:
        if latest is None:
            raise InputError(f"{folder} has no spectra yet: its state is {run.status.state}")
        sums, part = {"model": latest.sums}, f"probe at step {latest.step:,}, {run.status.state}"
    diagnoses = {name: Diagnosis(item, step_seconds, names) for name, item in sums.items()}
    config = run.info.config
    about = f"{config.model} on {Path(config.data).name}, {part}" if config else part
    name = folder.resolve().name
    return Case(name, diagnoses.pop("model"), diagnoses, history, about, run, samples)


def load_cases(folders: Sequence[Path]) -> list[Case]:
    """Runs are named by their folders, with the whole path where two names would be the same."""
    folders = list({folder.resolve(): folder for folder in folders}.values())
    cases = [load_case(folder) for folder in folders]
    names = [case.name for case in cases]
    return [
        replace(case, name=str(folder)) if names.count(case.name) > 1 else case
        for case, folder in zip(cases, folders, strict=True)
    ]
