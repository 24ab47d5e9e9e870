"""How quick and how light the app is, measured from outside, in a pseudo-terminal of 200 × 60.

    python -m benchmarks.app [start list idle keys slowdown memory demo]

Linux only: it reads /proc.
"""

import os
import pty
import select
import shutil
import statistics
import subprocess
import sys
import tempfile
import termios
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from tsbias.runs import RunReader, SpectrumLogger, read_status, steer
from tsbias.runs.jobs import TSBIAS, launch

TRAINING = ("train", "epf", "--regularizer", "wavebound")
ROUNDS = 5
_PATIENCE = 60
_OPENING_SECONDS = 4  # in which the app builds its other pages
_UP, _DOWN = "\x1b[A", "\x1b[B"


class Terminal:
    def __init__(self, arguments: Sequence[object], home: Path) -> None:
        self._screen, child = pty.openpty()
        termios.tcsetwinsize(child, (60, 200))
        self.began = time.perf_counter()
        self.process = subprocess.Popen(
            [*TSBIAS, *map(str, arguments)], stdin=child, stdout=child, stderr=child, cwd=home,
            env=os.environ | {"TERM": "xterm-256color", "COLORTERM": "truecolor"},
        )  # fmt: skip
        os.close(child)

    def read(self, seconds: float) -> bytes:
        ready = select.select([self._screen], [], [], seconds)[0]
        return os.read(self._screen, 1 << 16) if ready else b""

    def drain(self, seconds: float) -> None:
        end = time.perf_counter() + seconds
        while (left := end - time.perf_counter()) > 0:
            self.read(left)

    def until(self, text: str) -> float:
        """Seconds from the start, or from the last key, until `text` is drawn."""
        seen = b""
        while text.encode() not in seen:
            if time.perf_counter() - self.began > _PATIENCE:
                raise TimeoutError(f"the app never drew {text!r}")
            seen = seen[-200:] + self.read(1)
        return time.perf_counter() - self.began

    def press(self, key: str) -> None:
        self.began = time.perf_counter()
        os.write(self._screen, key.encode())

    def cpu_seconds(self) -> float:
        threads = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9

    def megabytes(self) -> float:
        pages = int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *error: object) -> None:
        self.process.terminate()
        os.close(self._screen)
        self.process.wait()


@contextmanager
def training(folder: Path, *flags: str) -> Iterator[subprocess.Popen[bytes]]:
    command = [*TSBIAS, *TRAINING, *flags, f"--out={folder}"]
    folder.mkdir()
    with launch(command, folder) as process:
        try:
            while process.poll() is None and not read_status(folder).step:
                time.sleep(0.1)
            yield process
        finally:
            steer(folder, "stop")


def finished(home: Path) -> Path:
    with training(home / "finished", "--max-steps", "20") as process:
        process.wait()
    return home / "finished"


def report(what: str, values: Sequence[float], unit: str) -> None:
    spread = f" ({min(values):.3g} to {max(values):.3g})" if len(values) > 1 else ""
    print(f"{what}: {statistics.median(values):.3g} {unit}{spread}", flush=True)


def time_to(text: str, arguments: Sequence[object], home: Path) -> list[float]:
    times = []
    for _ in range(ROUNDS):
        with Terminal(arguments, home) as terminal:
            times.append(terminal.until(text))
    return times


def start(home: Path) -> None:
    report("tsbias, to the form", time_to("regularizer", [], home), "s")
    report(
        "tsbias watch, to the spectrum", time_to("forecast", ["watch", finished(home)], home), "s"
    )


def listing(home: Path) -> None:
    run = finished(home)
    for index in range(200):
        copy = home / "runs" / f"run-{index}"
        shutil.copytree(run, copy, ignore=shutil.ignore_patterns("*.safetensors"))
    report("tsbias watch, to a list of 200 runs", time_to("finished", ["watch", "runs"], home), "s")


def idle(home: Path) -> None:
    with Terminal(["watch", finished(home)], home) as terminal:
        terminal.drain(_OPENING_SECONDS)
        report("opening costs", [before := terminal.cpu_seconds()], "s of CPU time")
        terminal.drain(10)
        report("idle", [10 * (terminal.cpu_seconds() - before)], "% of a core")


def time_keys(terminal: Terminal, name: str, presses: Sequence[tuple[str, str]]) -> None:
    times, work = [], []
    for key, text in presses:
        terminal.drain(0.3)
        before = terminal.cpu_seconds()
        terminal.press(key)
        times.append(1000 * terminal.until(text))
        work.append(1000 * (terminal.cpu_seconds() - before))
    report(f"key during training: {name}", times, "ms")
    report("  of which the app's CPU time", work, "ms")


def keys(home: Path) -> None:
    # Each pair ends where it began. The text is the last that the key draws.
    pairs = {
        "redraw one pane": (("m", "Ratio map"), ("m", "Relative error")),
        "scrub, redrawing every pane": (("\x1b[H", "no step yet"), ("\x1b[F", "% of elements")),
        "help": (("?", "esc closes"), ("q", "Spectrum")),
        "maximise and restore": (("z", "Spectrum"), ("z", "% of elements")),
        "settings": (("i", "esc closes"), ("q", "Spectrum")),
        "command palette": (("\x10", "for commands"), ("\x1b[27u", "Spectrum")),
        "to the list and back": (("r", "fedformer  "), ("w", "Spectrum")),
        "to Compare and back": (("c", "MSE of the probe"), ("w", "Spectrum")),
        "to the form and back": (("n", "regularizer"), ("w", "Spectrum")),
    }
    flags = "--epochs", "100"
    with training(home / "live", *flags), Terminal(["watch", "live"], home) as terminal:
        terminal.until("% of elements")
        terminal.drain(_OPENING_SECONDS)
        for name, pair in pairs.items():
            time_keys(terminal, name, pair * ROUNDS)
        time_keys(terminal, "theme", [("t", "Quit")] * 2 * ROUNDS)
        terminal.press("n")
        terminal.drain(0.5)
        for _ in range(7):
            terminal.press(_DOWN)
            terminal.drain(0.2)
        time_keys(terminal, "open the advanced fields", [("\r", "▼ advanced")])
        terminal.until("calendar")
        terminal.drain(2)
        moves = (_DOWN, "--seq-len"), (_UP, "Every other setting")
        time_keys(terminal, "move into a text field, which changes the footer", moves * ROUNDS)
        terminal.press(_DOWN)
        moves = (_DOWN, "--label-len"), (_UP, "--seq-len")
        time_keys(terminal, "move between fields", moves * ROUNDS)
        terminal.press("7")
        edits = ("2", "--seq-len 72"), ("\x7f", "--seq-len 7")
        time_keys(terminal, "type in a field, until the command follows", edits * ROUNDS)


def slowdown(home: Path) -> None:
    """One run, watched and left alone in turn, so that both sides share the machine's moods."""
    folder, seconds = home / "live", 3

    def speed(terminal: Terminal) -> float:
        before = read_status(folder)
        terminal.drain(seconds)
        after = read_status(folder)
        return (after.step - before.step) / (after.updated - before.updated)

    ratios, shares = [], []
    flags = "--epochs", "1000", "--patience", "0"
    with training(folder, *flags), Terminal(["watch", folder], home) as terminal:
        terminal.drain(_OPENING_SECONDS)
        for _ in range(3 * ROUNDS):
            terminal.press("?")  # Behind the help, the app neither reads the run nor draws.
            terminal.drain(0.5)
            alone = speed(terminal)
            terminal.press("q")
            terminal.drain(0.5)
            before = terminal.cpu_seconds()
            ratios.append(100 * (alone / speed(terminal) - 1))
            shares.append(100 * (terminal.cpu_seconds() - before) / seconds)
    report("training is slower while watched by", ratios, "%")
    report("the app meanwhile uses", shares, "% of a core")


def memory(home: Path) -> None:
    random = np.random.default_rng(0)
    true = np.sin(np.arange(96) / 2 + np.arange(32)[:, None])
    with SpectrumLogger(home / "long") as log, Terminal(["watch", "long"], home) as terminal:
        for step in range(0, 100_001, 25):
            log.loss(step, 1 / (1 + step))
            log.probe(step, true + random.normal(size=true.shape) / (1 + step) ** 0.3, true)
            terminal.drain(0.002)
            if step and step % 20_000 == 0:
                terminal.drain(1.5)
                probes = len(RunReader.whole(log.path).probes)
                report(f"memory at step {step:,}, {probes:,} probes", [terminal.megabytes()], "MB")


def demo(home: Path) -> None:
    with Terminal(["demo"], home) as terminal:
        report("demo, to the first spectrum", [terminal.until("Untrained")], "s")
        report("demo, to the first tone", [terminal.until("is learnt, since")], "s")
        report("demo, to both tones", [terminal.until("Both")], "s")


SUBJECTS = {
    "start": start, "list": listing, "idle": idle, "keys": keys, "slowdown": slowdown,
    "memory": memory, "demo": demo,
}  # fmt: skip


if __name__ == "__main__":
    for subject in sys.argv[1:] or SUBJECTS:
        with tempfile.TemporaryDirectory() as scratch:
            SUBJECTS[subject](Path(scratch))
