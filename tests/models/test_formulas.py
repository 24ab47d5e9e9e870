"""The models that have no golden file, against plain float64 statements of their formulas."""

from functools import partial

import pytest
import torch

from tests.models import reference
from tests.ops.helpers import assert_close
from tsbias import models
from tsbias.config import ModelConfig
from tsbias.models.fedformer_wavelet import WaveletAttention, WaveletBlock
from tsbias.models.multiwavelet import ORDER, Multiwavelet, legendre_filters
from tsbias.models.pyramid import Pyramid

FILTERS = torch.tensor(legendre_filters())


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def assert_follows(module, formula, *shapes):
    """In output and every gradient, with weights large enough that each term counts."""
    for parameter in module.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    inputs = [torch.randn(3, *shape) for shape in shapes]
    single = {"x": inputs[0].requires_grad_(), **dict(module.named_parameters())}
    double = {name: tensor.detach().double().requires_grad_() for name, tensor in single.items()}
    outputs = module(*inputs), formula(double, double["x"], *(x.double() for x in inputs[1:]))
    weight = torch.randn(outputs[0].shape)
    results = []
    for out, leaves in zip(outputs, (single, double), strict=True):
        (out * weight).mean().backward()
        results.append({"out": out} | {name: leaf.grad for name, leaf in leaves.items()})
    assert_close(*results, 1e-4)


@pytest.mark.parametrize("length", [6, 40])
def test_dlinear(length):
    model = models.build("dlinear", channels=2, seq_len=length, pred_len=7)
    assert_follows(model, reference.dlinear, (length, 2))


@pytest.mark.parametrize(("length", "period"), [(31, 7), (4, 4), (9, 1)])
def test_lstnet(length, period):
    model = models.build(
        "lstnet", channels=2, seq_len=length, pred_len=7, period=period, d_model=9, dropout=0
    )
    assert_follows(model, partial(reference.lstnet, period=period), (length, 2))


@pytest.mark.parametrize(
    ("length", "layers", "given", "strides"),
    [
        (96, 4, (), (4, 4, 4)),
        (446, 4, (), (4, 4, 4)),
        (36, 2, (), (4, 4, 2)),
        (2, 1, (), (3,)),
        (70, 3, (5, 2), (5, 2)),
    ],
)
def test_pyraformer_equals_dense_masked_attention(length, layers, given, strides):
    model = models.build(
        "pyraformer", channels=2, marks=3, seq_len=length, pred_len=7, d_model=8, d_ff=6,
        n_heads=3, head_width=5, e_layers=layers, strides=given, dropout=0,
    )  # fmt: skip
    formula = partial(reference.pyraformer, strides=strides, layers=layers, heads=3)
    assert_follows(model, formula, (length, 2), (length, 3), (7, 3))


def test_the_pyramid_has_its_published_sizes():
    assert Pyramid(97, ModelConfig(seq_len=96).pyramid_strides).sizes == [97, 24, 6, 1]
    layers = models.build("pyraformer", channels=1).layers
    assert len(layers) == 4
    assert layers[0].attention.query.weight.shape == (6 * 128, 512)
    assert layers[0].feed_forward.widen.weight.shape == (512, 512)


def test_pyraformers_attention_is_linear_in_its_reach_and_no_more(monkeypatch):
    attend, scores = torch.nn.functional.scaled_dot_product_attention, []

    def counting(q, k, *rest):
        scores.append(len(q) * q.shape[2] * k.shape[2])
        return attend(q, k, *rest)

    def count(length, **settings):
        scores.clear()
        model = models.build("pyraformer", channels=1, seq_len=length, d_model=8, **settings)
        model(torch.zeros(1, length, 1))
        return sum(scores)

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", counting)
    assert count(1024) == count(65_536) > 0
    # Here the first layer sees all of the input.
    assert 4095 < count(4095, strides=(16, 16, 16)) < 200 * 4095


def test_the_wavelet_filters_are_orthogonal_and_of_order_one_are_haars():
    torch.testing.assert_close(FILTERS @ FILTERS.T, torch.eye(16).double(), rtol=0, atol=1e-14)
    assert legendre_filters(1) * 2**0.5 == pytest.approx(torch.tensor([[1, 1], [1, -1]]).numpy())


@pytest.mark.parametrize("length", [1, 6, 95, 128, 512])
def test_the_wavelet_transform_reconstructs_exactly(length):
    wavelet, x = Multiwavelet(length), torch.randn(2, length, 3 * ORDER)
    parts = wavelet.decompose(x)
    rebuilt = wavelet.reconstruct(parts[-1][0], [(0, detail) for _, detail in parts])
    torch.testing.assert_close(rebuilt, x, rtol=0, atol=2e-6)


@pytest.mark.parametrize("degree", range(ORDER + 1))
def test_a_polynomial_under_the_order_has_no_detail(degree):
    """Its Legendre coefficients on two neighbouring steps come from the midpoint rule."""
    x = (torch.arange(100_000).double() + 0.5) / 50_000 - 1
    orders = torch.arange(ORDER).double()[:, None]
    basis = torch.special.legendre_polynomial_p(x, orders) * (2 * orders + 1).sqrt()
    pair = torch.cat([(basis * (x + side) ** degree).mean(1) for side in (-1, 1)])
    detail = (FILTERS @ pair)[ORDER:]
    assert (detail.norm() < 1e-6 * pair.norm()) == (degree < ORDER)


@pytest.mark.parametrize(
    ("queries", "keys", "modes"), [(144, 96, 64), (20, 64, 5), (130, 3, 64), (1, 2, 64)]
)
def test_the_wavelet_blocks(queries, keys, modes, backend):
    config = ModelConfig(model="fedformer-wavelet", d_model=17, modes=modes)
    shapes, options = ((queries, 17), (keys, 17)), {"filters": FILTERS, "modes": modes}
    block, attention = WaveletBlock(config, queries), WaveletAttention(config, queries, keys)
    assert_follows(block, partial(reference.wavelet_block, **options), *shapes)
    assert_follows(attention, partial(reference.wavelet_attention, **options), *shapes)
