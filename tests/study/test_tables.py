import csv
import math

import numpy as np
import pytest

from tests.study.helpers import finish, plan
from tsbias.report import markup
from tsbias.report.tables import Table
from tsbias.runs import SpectrumLogger
from tsbias.study.cells import distinct
from tsbias.study.figures import paper_figures
from tsbias.study.groups import group_cells
from tsbias.study.output import Summary
from tsbias.study.verdicts import verdict


def records(spec, cells):
    return {sheet.name: sheet.records for sheet in Summary(spec, cells).sheets}


def test_means_pairs_and_steps(tmp_path):
    spec, cells = plan(
        tmp_path,
        """
        grid = {regularizer = ["none", "ema", "wavebound"], seed = [0, 1, 2]}
        published = [
            {regularizer = "none", mse = 20, within = 0.05},
            {regularizer = "ema", mse = 16, within = 0.05},
            {regularizer = "wavebound", mse = 15},
        ]
        [compare]
        axis = "regularizer"
        pairs = [["wavebound", "none"], ["wavebound", "ema"], ["ema", "none"]]
        chain = ["none", "ema", "wavebound"]
        """,
    )
    scores = {"none": [10, 20, 33], "ema": [9, 17, 28], "wavebound": [7, 17.5]}
    for cell in cells[:-1]:
        finish(cell, scores[cell.config.regularizer][cell.config.seed])
    tables = records(spec, cells)
    plain, ema, bound = tables["scores"]
    assert (plain["mse"], plain["mse_sd"]) == (21, pytest.approx(math.sqrt(133)))
    assert (ema["off"], ema["verdict"]) == (0.125, "not within 5%")
    assert (bound["seeds"], bound["planned"]) == (2, 3)

    pairs = {(row["regularizer"], row["against"]): row for row in tables["differences"]}
    whole = pairs["wavebound", "none"]  # on the two seeds that both have
    assert (whole["mse_difference"], whole["change"]) == (-2.75, pytest.approx(-2.75 / 15))
    assert (whole["verdict"], whole["published_change"]) == ("better in every seed", -0.25)
    assert pairs["wavebound", "ema"]["verdict"] == "depends on the seed"
    assert pairs["ema", "none"]["mse_difference_sd"] == 2
    (steps,) = tables["steps"]
    assert (steps["total"], steps["step_ema"], steps["step_wavebound"]) == (-2.75, -2, -0.75)
    assert steps["last_share"] == pytest.approx(0.75 / 2.75)


def test_a_choice_never_looks_at_the_test_part(tmp_path):
    spec, cells = plan(
        tmp_path,
        'choose = "flood_level"\n[grid]\nregularizer = ["none", "flooding"]\nflood_level = [1, 2]',
    )
    for cell, (test, validation) in zip(cells, [(5, 5), (1, 4), (6, 3)], strict=True):
        finish(cell, test, validation)
    tables = records(spec, cells)
    assert [row["chosen"] for row in tables["choices"]] == ["no", "yes"]
    assert [row["mse_difference"] for row in tables["differences"]] == [1]


def test_names_stay_text_and_old_tables_go(tmp_path):
    name = r"=1|<b>$\x_{"
    spec, cells = plan(tmp_path, f"[arms]\nplain = {{}}\n'{name}' = {{lr = 1}}")
    for cell in cells:
        finish(cell)
    out = tmp_path / "out"
    page = Summary(spec, cells).write(out).read_text()
    assert "&lt;b&gt;" in page and "<b>" not in page and page.count("data:image/png") == 2
    assert r"| =1\|\<b\>\$\\x\_{ | plain |" in (out / "study.md").read_text()
    with (out / "tables/differences.csv").open() as file:
        assert next(csv.DictReader(file))["arm"] == f"'{name}"
    (out / "tables/mine.csv").touch()
    Summary(spec, cells[:1]).write(out)
    left = {path.stem for path in (out / "tables").iterdir()}
    assert left == {"cells", "scores", "mine"}


def test_latex():
    lines = markup.latex(Table("", ["a_b", "MSE"], [["[x] & 5%", "1 ±2"]])).splitlines()
    assert lines[0] == r"\begin{tabular}{lr}"
    assert lines[2::2][:2] == [r"a\_b & MSE \\", r"{[}x{]} \& 5\% & 1 $\pm$2 \\"]


@pytest.mark.parametrize(
    ("outcomes", "expected"),
    [
        ([True, True], "holds"),
        ([True, False], "depends on the seed"),
        ([True, None], "depends on the seed"),
        ([False, None], "does not hold"),
        ([None, None], "cannot tell"),
    ],
)
def test_verdicts(outcomes, expected):
    assert verdict(outcomes) == expected


def two_tones(low_gains, high_gains):
    """Probes before training and after each epoch, whose forecast holds each tone at a gain."""
    time = np.arange(48) + 7 * np.arange(4)[:, None]
    low, high = np.sin(time / 2), np.sin(2 * time)

    def probe(writer):
        log = SpectrumLogger(writer, tones=[0.25 / np.pi, 1 / np.pi], stride=7)
        for epoch, (a, b) in enumerate(zip(low_gains, high_gains, strict=True)):
            log.probe(10 * epoch, a * low + b * high, low + high)

    return probe


def test_the_claims_are_judged_by_seed_and_variant(tmp_path):
    spec, cells = plan(
        tmp_path,
        """
        claims = "spectral-bias"
        [grid]
        data = ["lpf", "hpf", "epf"]
        model = ["autoformer", "fedformer", "informer"]
        variant = ["released", "paper"]
        seed = [0, 1]
        """,
    )
    fast, slow, later = [0, 1, 1, 1], [0, 0.4, 1, 1], [0, 0, 0, 1]
    shaky, never = [0, 0.4, 0.1, 1], [0, 0, 0, 0]
    for cell in distinct(cells):
        data, model, variant, seed = cell.place.values()
        gains = {
            ("autoformer", "released"): (shaky, fast),
            ("fedformer", "released"): (slow, fast) if seed == 0 else (fast, slow),
            ("fedformer", "paper"): (slow, never),
            ("informer", "released"): (fast, slow if data == "hpf" else later),
            ("informer", "paper"): (never, never),
        }
        finish(cell, probe=two_tones(*gains[model, variant]))
    rows = {
        row["claim"]: (row["released"], row["paper"], row["belongs_to"])
        for row in records(spec, cells)["claims"]
    }
    code = ("holds", "does not hold", "the released code")
    both = ("holds", "holds", "the architecture")
    seed = ("depends on the seed", "does not hold", "unsettled")
    assert rows == {
        "Autoformer fits the high tone well": both,
        "Autoformer fits the low tone more slowly": both,
        "Autoformer fits the low tone unsteadily": both,
        "FEDformer fits the high tone well": code,
        "FEDformer fits the low tone more slowly": seed,
        "FEDformer fits the low tone unsteadily": ("does not hold", "does not hold", "neither"),
        "FEDformer is far better on the low tone": both,
        "FEDformer is the most consistent": code,
        "Informer fits the low tone first": ("holds", "cannot tell", "unsettled"),
        "Informer fits the high tone sooner under HPF": ("holds", "cannot tell", "unsettled"),
    }


def test_the_papers_four_figures(tmp_path):
    spec, cells = plan(tmp_path, 'claims = "spectral-bias"\ngrid.data = ["etth1", "epf"]')
    for cell in cells:
        finish(cell, probe=two_tones([0, 1], [0, 1]))
    assert [drawing.name for drawing in paper_figures(group_cells(spec, cells))] == [
        "figure-1", "figure-2-fedformer-etth1", "figure-3-fedformer-etth1", "figure-4",
    ]  # fmt: skip


@pytest.mark.parametrize(("gain", "expected"), [(0.3, "holds"), (0.35, "does not hold")])
def test_almost_no_high_frequencies(tmp_path, gain, expected):
    spec, cells = plan(
        tmp_path, 'claims = "spectral-bias"\nsettings = {data = "etth1", model = "informer"}'
    )
    time = np.arange(96) + 7 * np.arange(4)[:, None]
    slow, quick = np.sin(2 * np.pi * time / 24), np.sin(2 * np.pi * time / 6)
    finish(cells[0], probe=lambda w: SpectrumLogger(w).probe(0, slow + gain * quick, slow + quick))
    assert [row["paper"] for row in records(spec, cells)["claims"]] == [expected]
