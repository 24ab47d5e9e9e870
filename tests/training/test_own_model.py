import sys

import numpy as np
import pytest
import torch

import tsbias
from tests.training.helpers import Linear, cli, cli_json, fit, flags, table


def test_a_run_never_imports_the_factory_that_it_names(csv, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text("from tests.training.helpers import Linear as make\n")
    trained = cli_json("train", csv, *flags("mine:make"), "--out", "run")
    del sys.modules["mine"]
    (tmp_path / "run" / "status.json").unlink()
    for command in ("predict", "evaluate", "resume"):
        result = cli(command, "run")
        assert result.exit_code == 2 and "'mine:make'" in result.stderr
    assert "mine" not in sys.modules
    for command in ("evaluate", "resume"):
        assert cli_json(command, "run", "--model", "mine:make")["test"] == trained["test"]
    del sys.modules["mine"]


def test_what_a_model_draws_and_does_not_save_is_drawn_again_on_loading(tmp_path):
    class Shuffled(Linear):
        def __init__(self, **sizes):
            super().__init__(**sizes)
            self.order = np.random.permutation(sizes["seq_len"])  # noqa: NPY002

        def forward(self, x):
            return super().forward(x[:, self.order]) + torch.rand(())

    run = fit(table(), tmp_path, Shuffled)
    assert tsbias.load(tmp_path, model=Shuffled).evaluate(table()).scores == run.scores


def test_a_model_may_change_its_input_in_place(tmp_path):
    class Pure(Linear):
        def forward(self, x):
            return super().forward(x - 1)

    class InPlace(Linear):
        def forward(self, x):
            return super().forward(x.sub_(1))

    settings = {"window_norm": False, "regularizer": "wavebound", "warmup_steps": 2}
    pure, in_place = (fit(table(), tmp_path / m.__name__, m, **settings) for m in (Pure, InPlace))
    assert in_place.scores == pure.scores


class Wrong(Linear):
    def forward(self, x):
        return super().forward(x)[..., :1]


class Noted(Linear):
    def get_extra_state(self):
        return {"note": 1}


def sparse(**sizes):
    model = Linear(**sizes)
    model.register_buffer("graph", torch.eye(2).to_sparse())
    return model


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("no_such_module:make", "cannot import no_such_module:make: ModuleNotFoundError"),
        ("math:nothing", "cannot import math:nothing: AttributeError"),
        (lambda: None, "unexpected keyword argument 'channels'"),
        (lambda **_: 1 / 0, r"ZeroDivisionError.*test_own_model.py, line \d+"),
        (lambda **_: 3, "must return a torch.nn.Module, got int"),
        (Wrong, r"shape \[2, 12, 3\], got \[2, 12, 1\]"),
        (lambda **_: torch.nn.AdaptiveAvgPool2d((12, 3)), "no parameters to train"),
        (Noted, "_extra_state is a dict.*get_extra_state"),
        (sparse, "graph is a sparse tensor.*persistent=False"),
    ],
)
def test_a_mistake_in_the_users_model_is_named(tmp_path, model, message):
    with pytest.raises(tsbias.InputError, match=message):
        fit(table(), tmp_path, model)
    # Nothing was lost, so the folder is free for the next try.
    assert fit(table(), tmp_path, "repeat").status.state == "finished"


def test_a_built_module_is_told_from_a_factory(tmp_path):
    with pytest.raises(tsbias.InputError, match="Linear that is already built; give its class"):
        tsbias.fit(table(), model=Linear(3, 24, 12), out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
