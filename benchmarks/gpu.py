"""All that needs a GPU, in one run: build, tests, compute-sanitizer, training, and the benchmark.

Run it from a checkout, as `python -m benchmarks.gpu`. It needs no network and no installation.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

import click
import torch

from benchmarks.speed.cases import OPS, SUITES
from tsbias.config.model import MODELS, UNTRAINED
from tsbias.ops.native.toolkit import cuda_home

ROOT = Path(__file__).resolve().parents[1]
PYTHON = (sys.executable, "-m")
PYTEST = (*PYTHON, "pytest", "-q", "--tb=short", "-p", "no:cacheprovider")
SPEED = (*PYTHON, "benchmarks.speed", "--device", "cuda")
_FOR_EACH_JOB = {"PYTHONUNBUFFERED": "1", "OMP_NUM_THREADS": "1"}
_CHECKS_END = 0.5  # the share of the time after which the benchmark starts


@dataclass(frozen=True)
class Job:
    name: str
    command: Sequence[str]
    environment: dict[str, str] = field(default_factory=dict)
    must_not_say: tuple[str, ...] = ()


@dataclass(frozen=True)
class Result:
    name: str
    status: str
    seconds: float
    output: str


@dataclass(frozen=True)
class Runner:
    logs: Path
    deadline: float

    def run(self, job: Job) -> Result:
        began, log = time.monotonic(), self.logs / f"{job.name.replace(' ', '-')}.log"
        if began >= self.deadline:
            return Result(job.name, "out of time", 0, "")
        with log.open("wb") as output:
            child = subprocess.Popen(
                job.command, cwd=ROOT, stdout=output, stderr=output, start_new_session=True,
                env={**os.environ, **_FOR_EACH_JOB, **job.environment},
            )  # fmt: skip
        try:
            status = "FAILED" if child.wait(self.deadline - began) else "passed"
        except subprocess.TimeoutExpired:
            status = "out of time"
        finally:
            if child.poll() is None:
                os.killpg(child.pid, signal.SIGKILL)
                child.wait()
        said = log.read_text(errors="replace")
        status = "FAILED" if any(words in said for words in job.must_not_say) else status
        return Result(job.name, status, time.monotonic() - began, said)


def sanitizer_jobs(sanitizer: str) -> list[Job]:
    tests = (*PYTEST, "tests/cuda/test_kernels.py", "-k", "not random_shapes and not model")
    options = ("--error-exitcode", "1", "--report-api-errors", "no", "--kernel-name", "kns=tsbias")
    # Torch's cache would hide an overrun inside one of its large blocks.
    uncached = {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
    return [
        Job(tool, (sanitizer, "--tool", tool, *options, *tests), uncached)
        for tool in ("racecheck", "memcheck", "synccheck")
    ]


def training_jobs(runs: Path) -> list[Job]:
    train = (*PYTHON, "tsbias", "train", "epf", "--device=cuda", "--regularizer=wavebound")
    return [
        Job(
            f"train {model}",
            (*train, f"--model={model}", "--max-steps=60", f"--out={runs / model}"),
            must_not_say=("CUDA graph", "fallbacks"),
        )
        for model in MODELS
        if model not in UNTRAINED
    ]


def skipping(*sides: str) -> list[str]:
    return [f"--skip={side}" for side in sides]


def warming_jobs(suites: Sequence[str]) -> list[Job]:
    """They fill torch.compile's cache side by side, which the benchmark would do in turn."""
    labels = {"ops": (*OPS, "wavebound"), "steps": [case.label for case in SUITES["steps"].cases]}
    jobs = []
    for suite in suites:
        others = {side for pair in SUITES[suite].ratios for side in pair} - {"compiled"}
        for label in labels[suite]:
            command = (*SPEED, suite, "--rounds=1", f"--only={label}", *skipping(*others))
            jobs.append(Job(f"compile {label}", command, {"TORCHINDUCTOR_COMPILE_THREADS": "1"}))
    return jobs


def benchmark_jobs(with_peer: bool) -> list[Job]:
    """Each side starts a process for each model, so those that say little on a GPU are left out."""
    for_ops = ["peer-tuned", *([] if with_peer else ["peer", "peer-bf16"])]
    for_steps = [*for_ops, "tsbias", "limit", "limit-bf16", *(["compiled"] if with_peer else [])]
    return [
        Job(
            f"benchmark {suite}",
            (*SPEED, suite, "--rounds=3", *skipping(*sides)),
            must_not_say=(" failed on ",),
        )
        for suite, sides in (("ops", for_ops), ("steps", for_steps))
    ]


def install_peer(wheels: Path, site: Path) -> None:
    offline = ("--quiet", "--no-index", "--no-deps", "--no-compile", "--target", str(site))
    subprocess.run([*PYTHON, "pip", "install", *offline, *wheels.glob("*.whl")], check=True)
    # Only its models are used. The package's front door would import Ray as well.
    (site / "neuralforecast" / "__init__.py").write_text("")
    os.environ["PYTHONPATH"] = os.pathsep.join([str(site), os.environ.get("PYTHONPATH", str(ROOT))])


def find_sanitizer() -> str | None:
    try:
        beside_nvcc = shutil.which(cuda_home() / "bin" / "compute-sanitizer")
    except LookupError:
        beside_nvcc = None
    return beside_nvcc or shutil.which("compute-sanitizer")


def run_all(scratch: Path, seconds: float) -> list[Result]:
    began = time.monotonic()
    whole, checking = (Runner(scratch, began + share * seconds) for share in (1, _CHECKS_END))
    click.echo("Building and checking the kernels.")
    build = whole.run(Job("build", (*PYTHON, "tsbias", "doctor"), must_not_say=("fallbacks",)))
    peer = whole.run(Job("peer", (sys.executable, "-c", "import neuralforecast.models")))
    with_peer, sanitizer = peer.status == "passed", find_sanitizer()

    click.echo("Testing, sanitising and training.")
    checks = [
        Job("tests", (*PYTEST, "tests/cuda", "--ignore=tests/cuda/test_trust.py")),
        *(sanitizer_jobs(sanitizer) if sanitizer else []),
        *training_jobs(scratch),
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        checked = pool.map(checking.run, checks)
        pool.map(checking.run, warming_jobs(["ops"] if with_peer else ["ops", "steps"]))
    results = [build, *checked]
    if not sanitizer:
        results.append(Result("compute-sanitizer", "not found", 0, ""))

    click.echo("Timing.")
    if not with_peer:
        click.echo("The peer is absent: times are compared with the fallbacks and torch.compile.")
    return results + [whole.run(job) for job in benchmark_jobs(with_peer)]


@click.command(help=__doc__)
@click.option(
    "--peer", type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder with the wheels of neuralforecast, and of what its models need.",
)  # fmt: skip
@click.option("--log", type=click.File("w", "utf-8"), help="Write each step's whole output here.")
@click.option("--minutes", default=8.5, show_default=True, help="What is unfinished then is ended.")
def main(peer: Path | None, log: TextIO | None, minutes: float) -> None:
    if not torch.cuda.is_available():
        raise click.UsageError("torch finds no CUDA GPU here")
    with tempfile.TemporaryDirectory() as folder:
        if peer:
            install_peer(peer, Path(folder) / "site")
        results = run_all(Path(folder), 60 * minutes)
    for result in results:
        if log:
            log.write(f"\n==== {result.name}: {result.status}\n{result.output}")
        if result.status != "passed" and not result.name.startswith("benchmark"):
            click.echo("\n".join([f"\n{result.name}:", *result.output.splitlines()[-15:]]))
    for result in results:
        if result.name.startswith("benchmark"):
            click.echo(result.output)
    for result in results:
        click.echo(f"{result.name:<28}{result.status:<13}{result.seconds:4.0f} s")
    sys.exit(any(result.status != "passed" for result in results))


if __name__ == "__main__":
    main()
