import io
import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from pytest import approx
from rich.console import Console

import tsbias
from tests.spectrum.helpers import tone, windows
from tsbias.cli import main
from tsbias.report import load_case, load_cases
from tsbias.report.charts import HeatMap, LineChart
from tsbias.report.figures import case_figures
from tsbias.report.grids import training_figures

SLOW, FAST = windows(tone(24, 500), 48)[::8], windows(tone(4, 500), 48)[::8]
TINY = {"d_model": 8, "d_ff": 8, "n_heads": 2, "seq_len": 24, "pred_len": 32, "points": 600}


def run(*words):
    return CliRunner().invoke(main, ["report", *map(str, words)], catch_exceptions=False)


def log(folder, gains):
    with tsbias.SpectrumLogger(folder, step_seconds=3600, names=["$load_"], stride=8) as logger:
        for index, (slow, fast) in enumerate(gains):
            logger.loss(10 * index, 1 / (index + 1))
            logger.probe(10 * index, slow * SLOW + fast * FAST, SLOW + FAST)
    return folder


def lines(drawing, panel=0):
    return {line.get_label(): line.get_ydata() for line in drawing.figure.axes[panel].lines}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TSBIAS_BACKEND", "torch")
        folder = tmp_path_factory.mktemp("runs") / "tiny"
        return tsbias.fit("epf", model="fedformer", epochs=2, out=folder, **TINY).path


def test_a_trained_run_gets_every_figure_and_table(trained, tmp_path):
    result = run(trained, "--out", tmp_path)
    for text in ("test part", "ridge", "repeat", "12.6 steps", "Relative error by training step"):
        assert text in result.stdout
    figures = {"diagnosis", "window-spectrum", "window-time", "energy-ratios"}
    figures |= {"spectrum-by-epoch", "heat-map", "losses"}
    for suffix, magic in (("png", b"\x89PNG"), ("pdf", b"%PDF")):
        files = list(tmp_path.glob(f"figures/*.{suffix}"))
        assert {file.stem for file in files} == figures
        assert {file.read_bytes()[:4] for file in files} == {magic}
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.count("data:image/png") == len(figures)
    assert "modes" in page

    status = tsbias.runs.read_status(trained)
    scores = pd.read_csv(tmp_path / "tables/scores.csv", index_col="forecast")
    assert scores.mse.to_dict() == approx({name: s.mse for name, s in status.test.items()})
    assert pd.read_csv(tmp_path / "tables/bins.csv").error.sum() == approx(scores.mse["model"])
    epochs = pd.read_csv(tmp_path / "tables/epochs.csv")
    assert list(epochs.gap) == approx(list(epochs.val_mse - epochs.train_mse))
    assert len(epochs) == 2


def test_the_window_is_shown_at_the_papers_three_moments(trained):
    _, spectrum, series = case_figures(load_case(trained))
    titles = [axes.get_title() for axes in spectrum.figure.axes]
    assert titles == ["Before training", "After epoch 1", "After epoch 2"]
    assert "test window" in spectrum.caption
    assert lines(spectrum)["truth"].sum() == approx(lines(series)["truth"].var(), rel=1e-5)


def test_figures_draw_the_logged_ratios(tmp_path):
    case = load_case(log(tmp_path, [(0, 0), (0.8, 0.1), (1, 0.6)]))
    ratios = next(training_figures([case]))
    assert lines(ratios)["24 h"] == approx([0, 0.64, 1])
    assert lines(ratios)["4 h"] == approx([0, 0.01, 0.36])
    assert "24 h at step 10, then 4 h at step 20" in case.verdict[-1]


def test_several_runs_side_by_side(tmp_path):
    good, bad = log(tmp_path / "a/run", [(0, 0), (1, 1)]), log(tmp_path / "b/run", [(0.5, 0.5)])
    assert [case.name for case in load_cases([tmp_path, good])[0]] == [str(good), str(bad)]
    assert "Side by side" in run(good, bad).stdout
    found = json.loads(run(good, bad, "--json").stdout)["runs"]
    assert [each["mse"] for each in found] == approx([0, 0.25])


@pytest.mark.filterwarnings("error")
def test_a_diverged_run_is_reported(tmp_path):
    result = run(log(tmp_path / "run", [(0.5, 0.5), (np.nan, 1)]), "--out", tmp_path / "out")
    assert (result.exit_code, "not finite" in result.stdout) == (0, True)


def test_a_folder_without_spectra_exits_with_2(tmp_path):
    for folder, message in ((tmp_path / "none", "no run"), (log(tmp_path / "a", []), "no spectra")):
        result = run(folder)
        assert (result.exit_code, message in result.stderr) == (2, True)


def test_a_run_without_spectra_does_not_hold_up_the_others(tmp_path):
    log(tmp_path / "empty", []), log(tmp_path / "full", [(1, 1)])
    result = run(tmp_path, "--json")
    assert [each["run"] for each in json.loads(result.stdout)["runs"]] == ["full"]
    assert "empty has no spectra" in result.stderr


def drawn(chart, width):
    console = Console(file=io.StringIO(), width=width)
    console.print(chart)
    return console.file.getvalue().splitlines()


def test_a_rising_line_runs_from_corner_to_corner():
    chart = LineChart("title", {"y": (np.arange(4), np.array([0, 1, np.nan, 3]))}, height=3)
    *_, top, _, bottom, axis = drawn(chart, 31)
    assert (top.split()[0], top[-1] != " ", top[11]) == ("3", True, " ")
    assert (bottom.split()[0], bottom[11] != " ", bottom[-1]) == ("0", True, " ")
    assert axis.split() == ["0", "1", "2", "3"]


def test_the_heat_map_shades_by_error():
    row = drawn(HeatMap("title", ["a"], [0, 1, 2], np.array([[7, np.nan, 0.1]])), 12)[-2]
    assert row == " a │██    ··"
