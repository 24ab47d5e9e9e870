"""The arrays of a run folder: each probe's sums and sample windows, and the test part's sums."""

import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tsbias.errors import InputError
from tsbias.runs import folder as files
from tsbias.spectrum import SpectralSums

Array = NDArray[Any]


@dataclass(frozen=True, kw_only=True, eq=False)
class Samples:
    """A few windows in time, of the first few forecast channels, in scaled units."""

    parts: tuple[str, ...]  # "validation" or "test", for each window
    indices: tuple[int, ...]  # from 0: among the probe's windows, or among all test windows
    inputs: Array  # [windows, steps, channels]; no steps if the inputs were not given
    true: Array  # [windows, horizon, channels]
    pred: Array


@dataclass(frozen=True, eq=False)
class Probe:
    step: int
    sums: SpectralSums
    samples: Samples


def save_probe(folder: Path, probe: Probe) -> None:
    path = files.probe_file(folder, probe.step)
    with files.writing(path):
        path.parent.mkdir(exist_ok=True)
    samples = {f"samples.{name}": np.asarray(part) for name, part in vars(probe.samples).items()}
    _save(path, probe.sums.to_arrays("sums.") | samples, durable=False)


def load_probe(folder: Path, step: int) -> Probe:
    with _opened(files.probe_file(folder, step)) as arrays:
        samples = Samples(
            parts=tuple(arrays["samples.parts"].tolist()),
            indices=tuple(arrays["samples.indices"].tolist()),
            **{name: arrays[f"samples.{name}"] for name in ("inputs", "true", "pred")},
        )
        return Probe(step, SpectralSums.from_arrays(arrays, "sums."), samples)


def save_test_sums(folder: Path, sums: Mapping[str, SpectralSums]) -> None:
    arrays = {"names": np.array(list(sums))}
    for name, part in sums.items():
        arrays |= (part if name == "model" else part.compact()).to_arrays(f"{name}.")
    _save(folder / files.TEST, arrays, durable=True)


def load_test_sums(folder: Path) -> dict[str, SpectralSums]:
    if not (folder / files.TEST).exists():
        return {}
    with _opened(folder / files.TEST) as arrays:
        names = arrays["names"].tolist()
        return {name: SpectralSums.from_arrays(arrays, f"{name}.") for name in names}


def _save(path: Path, arrays: Mapping[str, Any], *, durable: bool) -> None:
    with files.replacing(path, durable=durable) as file:
        np.savez(file, **arrays)


@contextmanager
def _opened(path: Path) -> Iterator[Mapping[str, Array]]:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            yield arrays
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"cannot read {path}: {error}") from error
