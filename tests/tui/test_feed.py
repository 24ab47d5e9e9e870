import numpy as np
import pytest

from tests.tui.helpers import begin_run, gain, make_run, train
from tsbias.runs.folder import probe_file
from tsbias.tui import feed as feeds
from tsbias.tui.feed import Feed
from tsbias.tui.narration import narrate, waiting


def read(folder):
    feed = Feed(folder)
    feed.catch_up()
    return feed


def test_the_narration_follows_the_probes(home):
    feed = read(make_run(home / "run", low=60, high=200))
    assert "Untrained" in narrate(feed.moment(0))
    assert "Neither" in narrate(feed.moment(50))
    middle = narrate(feed.moment(180))
    assert "The low tone is learnt, since step 60" in middle
    assert f"has {gain(180, 200) ** 2:.0%} of its energy" in middle
    end = narrate(feed.moment())
    assert "low tone took 60 steps and the high tone 200, 3.3 times" in end
    assert "spectral bias" in end


@pytest.mark.parametrize(
    ("story", "words"),
    [
        ({"low": 200, "high": 50}, "the high tone took 50 steps and the low tone 200"),
        ({"low": 100, "high": 110}, "at much the same time"),
        ({"spoil": lambda step: np.nan if step > 250 else 1}, "diverged"),
    ],
)
def test_another_run_gets_another_story(home, story, words):
    assert words in narrate(read(make_run(home / "run", **story)).moment())


def test_a_long_run_keeps_a_bounded_number_of_probes(home, monkeypatch):
    monkeypatch.setattr(feeds, "MAX_PROBES", 8)
    feed = Feed(home / "run")
    with begin_run(feed.folder) as writer:
        for step in range(0, 301, 10):
            train(writer, [step])
            feed.catch_up()
            assert len(feed.steps) <= 9
            assert feed.moment().probe.step == step
    assert feed.moment().history.steps == [*range(0, 300, 40), 300]


def test_a_resumed_run_forgets_what_it_does_again(home):
    with begin_run(home / "run") as writer:
        train(writer, [0, 10])
        mark = writer.mark()
        train(writer, [20, 30])
        feed = read(home / "run")
        writer.rewind(step=10, mark=mark, best=None)
        train(writer, [25])
        feed.catch_up()
    assert feed.moment().history.steps == [0, 10, 25]


def test_a_damaged_probe_is_passed_over(home):
    folder = make_run(home / "run", steps=[0, 10, 20, 30])
    probe_file(folder, 10).write_bytes(b"PK")
    probe_file(folder, 30).unlink()
    assert read(folder).moment().history.steps == [0, 20]


def test_the_build_tells_its_progress(home):
    with begin_run(home / "run") as writer:
        writer.enter("building")
        writer.update(done=(3, 8))
        assert "3 of 8 files" in waiting(read(home / "run"))
