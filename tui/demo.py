"""The demo: a small run on two tones, in a folder that is gone afterwards."""

import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tsbias.config import resolve
from tsbias.errors import RunError
from tsbias.runs.jobs import is_busy
from tsbias.tui import jobs
from tsbias.tui.feed import Feed
from tsbias.tui.narration import narrate, waiting

# A narrow Informer learns the low tone at least twice as soon as the high one under every seed,
# backend and precision tried; Autoformer and FEDformer learn both within a few dozen steps.
SETTINGS: dict[str, object] = {
    "data": "epf", "points": 3000, "model": "informer", "seq_len": 32, "pred_len": 64,
    "d_model": 32, "d_ff": 64, "n_heads": 4, "dropout": 0, "batch_size": 16, "lr": 1.5e-3,
    "schedule": "constant", "epochs": 5, "patience": 0, "probes_per_epoch": 24,
}  # fmt: skip

_LINES = 10  # of narration in a headless run, besides those where a tone is learnt


@contextmanager
def demo_run() -> Iterator[Path]:
    # So that a lost terminal or a kill tidies up as well.
    for ending in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    with tempfile.TemporaryDirectory(prefix="tsbias-") as home:
        folder = Path(home, "demo")
        process = jobs.start(resolve(**SETTINGS), folder)
        try:
            yield folder
        finally:
            if process.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            # The user may have stopped the run and resumed it, as another process.
            jobs.stop(folder)
            while is_busy(folder):
                time.sleep(0.05)


def tell(folder: Path, say: Callable[[str], None], remark: Callable[[str], None]) -> None:
    """Follow a run to its end: the story goes to `say`, and all else to `remark`."""
    feed, told, remarks = Feed(folder), -1, set[str]()
    stage: object = None
    while True:
        feed.catch_up()
        news = [notice.message for notice in feed.reader.notices]
        for text in news if feed.steps or not feed.standing.live else [waiting(feed), *news]:
            if text not in remarks:
                remarks.add(text)
                remark(text)
        info = feed.reader.info
        total = info.plan.total_steps if info and info.plan else 1
        for step in (step for step in feed.steps if step > told):
            told = step
            if moment := feed.moment(step):
                learnt = [track.learnt_at for track in moment.tracks]
                now = learnt, None in learnt and step * _LINES // total
                if now != stage:
                    stage = now
                    say(f"step {step:>4}  {narrate(moment)}")
        if not feed.standing.live:
            break
        time.sleep(0.2)
    if feed.standing.state != "finished":
        raise RunError(f"the demo's run {feed.standing.state}: {feed.standing.message}")
