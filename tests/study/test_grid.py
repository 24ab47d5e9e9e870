import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.study.helpers import TINY, finish, plan
from tsbias.cli import main
from tsbias.errors import InputError
from tsbias.study import local
from tsbias.study.cells import distinct, expand
from tsbias.study.local import Layout, Resources, lay_out
from tsbias.study.spec import read_spec


def test_a_setting_is_dropped_where_it_has_no_effect(tmp_path):
    _, cells = plan(
        tmp_path,
        'settings = {d-model = 16}\n[grid]\nmodel = ["informer", "dlinear"]\n'
        'variant = ["paper", "released"]\nseed = [5, 3]',
    )
    assert [tuple(cell.place.values()) for cell in cells] == [
        ("informer", "paper", 5), ("informer", "released", 5), ("dlinear", 5),
        ("informer", "paper", 3), ("informer", "released", 3), ("dlinear", 3),
    ]  # fmt: skip
    assert cells[0].config.d_model == 16


def test_layers_win_in_order(tmp_path):
    text = """
        settings = {lr = 1, epochs = 1, patience = 1, batch_size = 1}
        arms = {a = {}, b = {lr = 2, epochs = 2, patience = 2}}
        when = [{match = {arm = "b", model = "fedformer"}, set = {epochs = 3, patience = 3}}]
        sizes.small.settings = {batch_size = 4}
        sizes.large.settings = {batch_size = 5}
    """

    def settings(**options):
        configs = [cell.config for cell in plan(tmp_path, text, **options)[1]]
        return [(c.lr, c.epochs, c.patience, c.batch_size) for c in configs]

    assert settings() == [(1, 1, 1, 4), (2, 3, 3, 4)]
    assert settings(size="large", changes={"patience": "6"}) == [(1, 1, 6, 5), (2, 3, 6, 5)]
    assert settings(changes={"lr": "7, 8"}, only={"arm": "a"}) == [(7, 1, 1, 4), (8, 1, 1, 4)]


def test_a_folder_follows_the_settings_and_the_data_alone(tmp_path):
    (tmp_path / "a.csv").write_text("1")
    shutil.copy(tmp_path / "a.csv", tmp_path / "moved.csv")

    def folder(text):
        return plan(tmp_path, text)[1][0].folder

    first = folder('settings = {data = "a.csv", lr = 0.1}')
    first.mkdir(parents=True)
    assert folder('grid = {data = "moved.csv", lr = [0.1, 0.2], seed = [0, 1]}') == first
    assert folder('settings = {data = "a.csv", lr = 0.2}') != first
    (tmp_path / "a.csv").write_text("2")
    assert folder('settings = {data = "a.csv", lr = 0.1}') != first


@pytest.mark.parametrize("module", ["net", "package.net", "bare.inner.net"])
def test_a_folder_follows_the_models_source_which_is_not_run(tmp_path, module):
    source = tmp_path / f"{module.replace('.', '/')}.py"
    source.parent.mkdir(parents=True, exist_ok=True)
    if module == "package.net":
        source.with_name("__init__.py").write_text("1 / 0")

    def folder(code):
        source.write_text(code)
        return plan(tmp_path, f'settings.model = "{module}:Net"')[1][0].folder

    assert folder("1 / 0") == folder("1 / 0") != folder("2 / 0")


def test_a_dry_run_names_a_model_that_is_not_there(tmp_path):
    (tmp_path / "net.py").touch()
    plan(tmp_path, f'grid.model = ["net:Net", "torch.nn:GRU", "net.os:Net", "nett:Net"]\n{TINY}')
    arguments = ["study", str(tmp_path / "study.toml"), f"--out={tmp_path}/out", "--dry-run"]
    lines = CliRunner().invoke(main, arguments).stdout.splitlines()
    assert ["there is no module" in line for line in lines[:4]] == [False, False, True, True]


def test_cells_with_the_same_settings_share_a_run(tmp_path):
    _, cells = plan(tmp_path, 'arms = {a = {}, b = {lr = 1}}\ngrid.model = ["repeat", "dlinear"]')
    assert (len(cells), len(distinct(cells))) == (4, 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[grid", "study.toml: Expected"),
        ('model = "informer"', r"belongs in a table.*\[grid\]"),
        ("[grids]", "it takes grid"),
        ("grid.modle = []", "needs at least one value"),
        ("grid.modl = [1]", "did you mean 'model'"),
        ("settings.seed = [0, 1]", r"belongs under \[grid\]"),
        ("settings.epsilon = 0.1", "--epsilon has no effect"),
        ("grid.n_heads = [8, 7]", "in the cell n_heads 7: --n-heads must divide"),
        ('grid.arm = ["a"]', "no arm 'a'"),
        ('compare.axis = "lr"', "must be an axis"),
        ("published = [{mse = 0}]", "above 0"),
        ("settings = 3", "must be a table"),
        (f"grid.seed = {list(range(200))}\ngrid.lr = {list(range(200))}", "at most 10,000 cells"),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        plan(tmp_path, text)


@pytest.mark.parametrize(
    ("name", "size", "count"),
    [
        ("spectral-bias", "laptop", 4 * 5 * 3),
        ("spectral-bias", "paper", 4 * 5 * 3),
        ("wavebound", "laptop", (4 + 2) * 4 * 3),
        ("wavebound", "paper", 6 * 4 * 4 * 4 * 3),
        ("wavebound-ablation", "laptop", (4 + 2 * 2) * 3),
        ("wavebound-ablation", "paper", (4 + 2 * 8) * 3),
        ("published", None, (5 + 2) * 3),
    ],
)
def test_the_built_in_studies_expand(tmp_path, name, size, count):
    cells = expand(read_spec(name, size), tmp_path)
    assert len(distinct(cells)) == count
    if name == "wavebound-ablation":
        assert len({(c.config.lr, c.config.schedule, c.config.epochs) for c in cells}) == 1


@pytest.mark.parametrize("size", ["laptop", "paper"])
def test_each_wavebound_arm_adds_one_change(tmp_path, size):
    cells = expand(read_spec("wavebound", size, only={"seed": "0"}), tmp_path)
    for at in range(0, len(cells), 4):
        arms = [vars(cell.config) for cell in cells[at : at + 4]]
        changes = [
            {name for name in arms[0] if arms[i][name] != arms[i + 1][name]} - {"epsilon"}
            for i in range(3)
        ]
        assert changes[0] - {"lr"} == {"schedule"}
        assert changes[1:] == [{"regularizer"}, {"regularizer"}]


def test_cores_and_gpus_are_shared_out(tmp_path, monkeypatch):
    _, cells = plan(tmp_path, f"grid.seed = {list(range(9))}\n{TINY}")
    monkeypatch.setattr(local, "_cores", lambda: 4)
    monkeypatch.setattr(local, "memory_of", lambda config: 1)
    monkeypatch.setattr(local, "_gpus", tuple)
    assert lay_out(cells, Resources()) == Layout(4, 1, ())
    assert lay_out(cells[:2], Resources()) == Layout(2, 2, ())
    assert lay_out(cells, Resources(threads=3)) == Layout(1, 3, ())
    monkeypatch.setattr(local, "memory_of", lambda config: 1e15)
    assert lay_out(cells, Resources()) == Layout(1, 4, ())
    monkeypatch.setattr(local, "_gpus", lambda: ("2", "5"))
    assert lay_out(cells, Resources()) == Layout(2, 2, ("2", "5"))

    shares = []
    monkeypatch.setattr(local, "start_cell", lambda _, __, threads, env: shares.append(env))
    pool = local.LocalPool(lay_out(cells, Resources(gpus=0.5)))
    assert [pool.offer(cell) for cell in cells[:5]] == [True] * 4 + [False]
    assert [env["CUDA_VISIBLE_DEVICES"] for env in shares] == ["2", "5", "2", "5"]


def test_a_dry_run_counts_what_is_left(tmp_path):
    _, cells = plan(tmp_path, f"[grid]\nepochs = [2, 50]\nseq_len = [24, 900]\n{TINY}")
    arguments = ["study", str(tmp_path / "study.toml"), f"--out={tmp_path}/out", "--dry-run"]
    lines = CliRunner().invoke(main, arguments).stdout.splitlines()
    assert "it will fail" in lines[1] and lines[4].startswith("4 of 4 cells to run")
    assert not (tmp_path / "out").exists()
    finish(cells[0])
    listing = json.loads(CliRunner().invoke(main, [*arguments, "--json"]).stdout)
    runs = listing["runs"]
    assert [run["status"] for run in runs] == ["finished", "waiting", "waiting", "waiting"]
    assert runs[2]["planned_steps"] == 50 * ((420 - 36 + 1) // 32)
    assert listing["estimated_seconds"] == runs[2]["estimated_seconds"] > 0


def test_the_manuals_example(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/studies.md").read_text()
    _, cells = plan(tmp_path, manual.partition("```toml")[2].partition("```")[0])
    assert [cell.config.modes for cell in cells if cell.config.seed == 0][:3] == [64, 32, 32]
