import csv
import json
from html.parser import HTMLParser

import numpy as np
import pytest
from click.testing import CliRunner
from pytest import approx

from tests.spectrum.helpers import long_table, noise, two_tones, windows
from tsbias.cli import main
from tsbias.runs import RunWriter

TRUE = windows(two_tones(600)[:, None] + 0.1 * noise(600, 2), 48)[::24]
HOSTILE = ["[bold red]x[/]", "<script>alert(1)</script>", r"$\frac{$ 5", "=1+1", "\x1b[2J温度"]


def run(*words):
    return CliRunner().invoke(main, ["analyze", *map(str, words)], catch_exceptions=False)


def strict(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(word))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("pred.npy", TRUE / 2)
    np.save("true.npy", TRUE)
    table = long_table(TRUE, {"half": TRUE / 2, "exact": TRUE}, ["a", "b"])
    table.to_csv("cv.csv", index=False)
    table.to_csv("excel.csv", sep=";", decimal=",", date_format="%d.%m.%Y %H:%M")
    table.to_parquet("cv.parquet")
    table.drop(columns="cutoff").to_csv("plain.csv", index=False)
    return tmp_path


def test_arrays_in_the_terminal(folder):
    result = run("pred.npy", "true.npy", "--step", "1h", "--names", "north, south")
    assert result.exit_code == 0
    for text in ("over-smoothed", "24 h", "south", "Energy by period", "MSE by steps ahead"):
        assert text in result.stdout
    assert max(map(len, result.stdout.splitlines())) <= 80


def test_a_results_folder_as_json(folder):
    found = strict(run(folder, "--json", "--period", 24).stdout)
    assert found["mse"] == approx(np.mean(TRUE**2) / 4)
    assert sum(found["error"]) == approx(found["mse"])
    assert found["level"] + sum(band["error"] for band in found["bands"]) == approx(found["mse"])
    assert [(p["period"], p["energy_ratio"]) for p in found["peaks"]] == [approx((24, 0.25))]


@pytest.mark.parametrize("name", ["cv.csv", "excel.csv", "cv.parquet"])
def test_a_table_gives_each_model(folder, name):
    found = strict(run(name, "--json").stdout)["models"]
    assert {name: model["mse"] for name, model in found.items()} == approx(
        {"half": np.mean(TRUE**2) / 4, "exact": 0}
    )
    assert found["half"]["peaks"][0]["label"] == "24 h"
    assert list(strict(run(name, "--json", "--model", "exact").stdout)["models"]) == ["exact"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("pred.npy", "true values too"),
        ("pred.npy cv.csv", "cv.csv is not a whole .npy"),
        ("pred.npy absent.npy", "does not exist"),
        ("plain.csv", "lacks cutoff"),
        ("cv.csv --model nope", "it has half, exact"),
        ("pred.npy true.npy --model half", "--model is for a table"),
        ("pred.npy true.npy --step often", "such as 15min"),
        ("pred.npy true.npy --out cv.csv/in", "cannot write"),
    ],
)
def test_bad_input_exits_with_2(folder, words, message):
    result = run(*words.split())
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "true", [np.ones((9, 12)), noise(9, 1), noise(1, 12), noise(9, 2, 12), 1e12 + noise(9, 5)]
)
def test_edge_cases_are_drawn(folder, true):
    np.save("pred.npy", true + noise(*true.shape, seed=1))
    np.save("true.npy", true)
    assert run(folder, "--out", "out").exit_code == 0
    assert strict(run(folder, "--json").stdout)["verdict"]
    assert (folder / "out/report.html").stat().st_size


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def test_names_stay_text_everywhere(folder):
    true = TRUE[..., :1].repeat(len(HOSTILE), 2)
    models = dict.fromkeys((*HOSTILE[2:4], "../<b>[/i]"), true / 2)
    long_table(true, models, HOSTILE).to_parquet("names.parquet")
    shown = run("names.parquet", "--out", "out").stdout
    assert "\x1b" not in shown
    assert all(name[:12] in shown for name in (*HOSTILE[:4], *models))

    page = Page(folder / "out/report.html")
    assert not page.tags & {"script", "b"}
    assert {*HOSTILE, *models} <= set(page.texts)
    assert [link[:15] for link in page.links] == ["data:image/png;"] * len(models)
    assert len(list(folder.glob("out/figures/*.pdf"))) == len(models)

    with (folder / "out/tables/channels.csv").open(encoding="utf-8") as file:
        cells = {row[key] for row in csv.DictReader(file) for key in ("name", "channel")}
    assert cells == {*HOSTILE, *models} - {"=1+1"} | {"'=1+1"}


def test_of_many_channels_the_worst_are_shown(folder):
    true = noise(5, 8, 1).repeat(30, 2)
    np.save("true.npy", true)
    np.save("pred.npy", true * (1 + np.arange(30)))
    rows = [line for line in run(folder).stdout.splitlines() if line.startswith("channel ")]
    assert [int(row.split()[1]) for row in rows] == list(range(29, 19, -1))


def test_a_run_and_a_pair_of_tables_are_told_what_to_do(folder):
    RunWriter.create(folder / "mine").close()
    assert "tsbias report mine" in run("mine").stderr
    assert "numpy.save" in run("cv.csv", "plain.csv").stderr
