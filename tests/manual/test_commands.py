"""Each command that the manual shows, on files of the names that it uses."""

import re
import shlex

import numpy as np
import pytest

from tests.manual.examples import PAGES, blocks, text_of
from tests.training.helpers import cli, table
from tsbias.config.data import BENCHMARKS
from tsbias.data import is_at_hand

pytestmark = pytest.mark.slow

# Added to a command, so that it ends soon.
SHORTLY = {"train": ["--max-steps", "2"], "study": ["--dry-run"]}


def commands(page):
    text = "".join(blocks(page, "sh|console")).replace("\\\n", " ")
    lines = re.findall(r"^(?:\$ )?tsbias (.*)", text, re.MULTILINE)
    if page.name == "README.md":
        lines += re.findall(r"\| `tsbias (.*)` \|$", text_of(page), re.MULTILINE)
    for line in lines:
        yield shlex.split(line.partition(">")[0].replace("RUN...", "runs/any"), comments=True)


@pytest.fixture
def files(folder):
    for name in ("sales", "latest", "meters", "load"):
        table(700, columns=["load", "heat"]).to_csv(folder / f"{name}.csv", index=False)
    for name in ("pred", "true"):
        np.save(folder / name, np.random.default_rng(len(name)).normal(size=(50, 24)))
    (folder / "mine.toml").write_text(*blocks("studies.md", "toml"))
    (folder / "runs/wavebound-laptop").mkdir(parents=True)
    assert cli("train", "epf", "--model", "repeat", "--out", "runs/any").exit_code == 0


@pytest.mark.parametrize("page", [p for p in PAGES if any(commands(p))], ids=lambda page: page.name)
def test_the_commands_run(page, files):
    for words in commands(page):
        if any(word in BENCHMARKS and not is_at_hand(word) for word in words):
            pytest.skip("a benchmark's file is not at hand")
        if "--ray" in words:  # tests/study has the cluster
            del words[words.index("--ray") :]
        result = cli(*words, *SHORTLY.get(words[0], []))
        if words[0] == "watch" or "--tui" in words:
            assert "the app needs a terminal" in result.output, words
        else:
            assert result.exit_code == 0, (words, result.output)
            assert words[1:2] != ["mine.toml"] or "it will fail" not in result.output
