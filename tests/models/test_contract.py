"""What holds for every model."""

import copy

import pytest
import torch

from tests.ops.helpers import relative_error
from tsbias import InputError, models, ops
from tsbias.config import MODELS, ModelConfig, settings_of

SMALL = {"channels": 3, "seq_len": 24, "pred_len": 12, "d_model": 16, "d_ff": 24}
TRAINED = [
    ("informer", "paper"),
    ("informer", "released"),
    ("autoformer", "paper"),
    ("fedformer", "paper"),
    ("fedformer", "released"),
    ("fedformer-wavelet", "paper"),
    ("pyraformer", "paper"),
    ("lstnet", "paper"),
    ("dlinear", "paper"),
]
each_model = pytest.mark.parametrize(("name", "variant"), TRAINED)


def build(name, variant="paper", seed=0, **settings):
    torch.manual_seed(seed)
    return models.build(name, variant=variant, **SMALL | settings)


def inputs(model, batch=4):
    shapes = [(model.seq_len, model.channels)]
    if model.marks:
        shapes += [(model.seq_len, model.marks), (model.pred_len, model.marks)]
    generator = torch.Generator().manual_seed(1)
    return [torch.randn(batch, *shape, generator=generator) for shape in shapes]


@each_model
@pytest.mark.parametrize(
    "settings",
    [
        {"n_heads": 1},
        {"n_heads": 16, "marks": 4},
        {"seq_len": 95, "moving_avg": 24, "n_heads": 4},
        {"pred_len": 1},
        {"seq_len": 6, "e_layers": 4, "d_layers": 2},
        {"label_len": 0, "marks": 2},
        {"seq_len": 2, "pred_len": 1, "label_len": 0, "channels": 1, "e_layers": 1},
        {"d_model": 15, "n_heads": 3, "moving_avg": (3, 8), "mode_choice": "lowest"},
    ],
    ids=str,
)
@pytest.mark.parametrize("batch", [1, 3])
def test_an_unusual_shape_trains_every_parameter(name, variant, settings, batch):
    model = build(name, variant, **settings)
    out = model(*inputs(model, batch))
    assert out.shape == (batch, model.pred_len, model.channels)
    out.square().mean().backward()
    for key, parameter in model.named_parameters():
        assert parameter.grad is not None and parameter.grad.isfinite().all(), key


@each_model
def test_a_forecast_depends_only_on_its_window_and_the_saved_state(name, variant, backend):
    model, other = build(name, variant).eval(), build(name, variant, seed=1).eval()
    other.load_state_dict(model.state_dict())
    (x,), before = inputs(model, 5), torch.get_rng_state()
    forecast = model(x)
    assert torch.equal(forecast, model(x))
    assert torch.equal(forecast, other(x))
    assert torch.equal(before, torch.get_rng_state())
    torch.testing.assert_close(model(x[2:3]), forecast[2:3])


def losses(model, steps=25):
    torch.manual_seed(2)
    optimizer, history = torch.optim.Adam(model.parameters(), 3e-3), []
    for _ in range(steps):
        series = (torch.arange(36)[:, None] / 2 + 6 * torch.rand(8, 1, 3)).sin()
        loss = (model(series[:, :24]) - series[:, 24:]).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        history.append(loss.item())
    return history


@each_model
def test_fused_and_plain_models_train_alike(name, variant):
    # With no dropout, whose masks differ, and no near ties among queries or lags to fall apart on.
    model = build(name, variant, dropout=0, factor=100)
    with ops.use_backend("native"):
        fused = losses(copy.deepcopy(model))
    with ops.use_backend("torch"):
        plain = losses(model)
    assert fused == pytest.approx(plain, rel=2e-3)
    assert fused[-1] < 0.8 * fused[0]


@each_model
def test_a_seed_gives_the_same_bits(name, variant):
    assert losses(build(name, variant), 5) == losses(build(name, variant), 5)


@each_model
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_mixed_precision_stays_close_and_returns_float32(name, variant, dtype, backend):
    model = build(name, variant, seq_len=23, dropout=0, factor=100, marks=2)
    with torch.autocast("cpu", dtype):
        out = model(*inputs(model))
    out.square().mean().backward()
    assert out.dtype == torch.float32
    assert 0 < relative_error(out, model(*inputs(model))) < 0.03
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


@each_model
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64])
def test_a_model_can_be_cast_whole(name, variant, dtype):
    model = build(name, variant, factor=100).eval()
    (x,) = inputs(model)
    expected = model(x)
    out = model.to(dtype)(x.to(dtype))
    assert out.dtype == dtype
    assert relative_error(out, expected) < 0.05


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, variant in TRAINED if variant == "paper"])
def test_a_model_compiles_as_one_graph(name, backend, monkeypatch):
    torch.compiler.reset()
    monkeypatch.setattr("torch._dynamo.config.allow_rnn", True)  # or it stops at LSTNet's GRUs
    model = build(name, e_layers=2, d_model=64, d_ff=4096)  # wide enough for the fused products
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    results = []
    for forward in (compiled, model):
        torch.manual_seed(0)
        out = forward(*inputs(model))
        gradients = torch.autograd.grad(out.square().mean(), list(model.parameters()))
        results.append(torch.cat([x.flatten() for x in (out, *gradients)]))
    assert relative_error(*results) < 1e-4


CHANGES = {
    "variant": "released", "seq_len": 25, "label_len": 3, "pred_len": 5, "d_model": 32, "d_ff": 8,
    "n_heads": 4, "head_width": 3, "e_layers": 3, "d_layers": 2, "factor": 1, "modes": 2,
    "mode_choice": "lowest", "moving_avg": 5, "strides": 3, "period": 5, "dropout": 0.5,
}  # fmt: skip


@pytest.mark.parametrize("name", MODELS)
def test_a_model_takes_just_the_settings_that_change_it(name):
    def forecast(**settings):
        model = build(name, **{"modes": 4} | settings)
        return model(*inputs(model, 2))

    assert CHANGES.keys() == settings_of(ModelConfig).keys() - {"model"}
    plain = forecast()
    effective = {
        key for key, value in CHANGES.items() if not torch.equal(forecast(**{key: value}), plain)
    }
    taken = {key for key in CHANGES if not ModelConfig(model=name).unmet(key)}
    # Autoformer has one form, and averages over its heads; it takes both flags as its peers do.
    assert taken - effective == ({"variant", "n_heads"} if name == "autoformer" else set())
    assert effective <= taken


@pytest.mark.parametrize("name", ["fedformer-wavelet", "pyraformer", "lstnet", "dlinear"])
@pytest.mark.parametrize(("channels", "length"), [(1, 64), (40, 16)])
def test_the_footprint_is_a_close_lower_bound(name, channels, length):
    config = ModelConfig(model=name, seq_len=length, pred_len=length, d_model=32, d_ff=32)
    model = models.from_config(config, channels=channels)
    weights = sum(parameter.numel() for parameter in model.parameters())
    assert 0.8 * weights < models.footprint(config, channels).weights <= weights


def test_a_feed_forward_block_in_pieces_equals_the_whole(monkeypatch):
    model = build("informer").eval()
    (x,) = inputs(model, 5)
    whole = model(x)
    monkeypatch.setattr("tsbias.models.layers._MOST_HIDDEN", 1000)
    torch.testing.assert_close(model(x), whole)


def test_repeat_holds_the_last_value():
    x = torch.arange(12.0).view(1, 4, 3)
    model = models.build("repeat", channels=3, seq_len=4, pred_len=2)
    assert model(x).tolist() == [[[9, 10, 11], [9, 10, 11]]]


def test_modes_are_distinct_sorted_and_drawn_for_each_block():
    blocks = models.fourier_modes(build("fedformer", seq_len=96, modes=10)).values()
    assert len({tuple(block["modes"]) for block in blocks}) == 5
    for block in blocks:
        assert block["modes"] == sorted(set(block["modes"]))
        assert len(block["modes"]) == 10
        assert block["modes"][-1] < block["length"] // 2


def test_several_windows_mix_their_trends():
    split = build("fedformer", moving_avg=(3, 8)).split
    x = torch.randn(2, 24, 3)
    trends = torch.stack([ops.series_decomposition(x, size)[1] for size in (3, 8)], 3)
    expected = (trends * split.mixture(x[..., None]).softmax(3)).sum(3)
    torch.testing.assert_close(split(x), (x - expected, expected))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_heads": 5}, "5 does not divide 16"),
        ({"d_modle": 8}, "did you mean 'd_model'"),
        ({"label_len": 25}, "at most the input's 24 steps, got 25"),
        ({"period": 25}, "--period must be at most the input's 24 steps, got 25"),
        ({"strides": (4, 4, 2)}, "--strides need an input of at least 31 steps, but it has 24"),
        ({"channels": 0}, "channels must be at least 1"),
    ],
)
def test_a_wrong_setting_is_named(settings, message):
    with pytest.raises(InputError, match=message):
        build("informer", **settings)


def test_a_wrong_input_is_named():
    model = build("autoformer", marks=4)
    x, x_marks, y_marks = inputs(model)
    with pytest.raises(ValueError, match="built with marks=4"):
        model(x)
    with pytest.raises(ValueError, match=r"x must have shape \[B, 24, 3\], got \[4, 23, 3\]"):
        model(x[:, 1:], x_marks, y_marks)
    with pytest.raises(ValueError, match=r"y_marks must have shape \[4, 12, 4\], got \[4, 24, 4\]"):
        model(x, x_marks, x_marks)
