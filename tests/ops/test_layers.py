"""The kernels that only the models use, against torch's own functions in float64."""

import pytest
import torch
from torch.nn import functional

from tests.ops.cases import Draw, cotangent_like, leaves, outputs_and_gradients, relaid
from tests.ops.helpers import assert_close
from tests.ops.reference import series_decomposition
from tsbias import ops
from tsbias.ops.decomposition import add_and_decompose
from tsbias.ops.dropout import dropout
from tsbias.ops.gelu import gelu_then_linear
from tsbias.ops.linear import linear
from tsbias.ops.norm import add_and_norm

SHAPES = [(1, 1, 2), (2, 7, 19), (3, 50, 150)]
# The hidden activations are rounded too, and not only the result.
DTYPES = [(torch.float32, 2e-5), (torch.bfloat16, 1e-2)]


@pytest.fixture(autouse=True)
def native():
    with ops.use_backend("native"):
        yield


def mask(shape, rate):
    """The mask that the next kernel will draw."""
    state = torch.get_rng_state()
    drawn = dropout(torch.ones(shape), rate).double()
    torch.set_rng_state(state)
    return drawn


def compare(fused, plain, arguments, dtype, tolerance):
    given = leaves(arguments, lambda x: relaid(x.to(dtype), Draw(x.numel())))
    actual = outputs_and_gradients(fused, given, cotangent_like)
    expected = outputs_and_gradients(plain, leaves(given, torch.Tensor.double), cotangent_like)
    assert_close(actual, expected, tolerance)


@pytest.mark.parametrize(("dtype", "tolerance"), DTYPES)
@pytest.mark.parametrize("rate", [0.0, 0.3])
@pytest.mark.parametrize("shape", SHAPES)
class TestFusedWithDropout:
    def test_dropout(self, shape, rate, dtype, tolerance):
        kept, arguments = mask(shape, rate), {"x": Draw(0).normal(*shape)}
        compare(lambda x: dropout(x, rate), lambda x: x * kept, arguments, dtype, tolerance)

    @pytest.mark.parametrize("biased", [False, True])
    def test_gelu(self, shape, rate, dtype, tolerance, biased):
        draw, kept = Draw(0), mask(shape, rate)
        arguments = {"x": 3 * draw.normal(*shape), "weight": draw.normal(5, shape[2])}
        compare(
            lambda x, weight, bias=None: gelu_then_linear(x, bias, rate, weight),
            lambda x, weight, bias=0: (functional.gelu(x + bias) * kept) @ weight.T,
            arguments | ({"bias": draw.normal(shape[2])} if biased else {}), dtype, tolerance,
        )  # fmt: skip

    def test_norm(self, shape, rate, dtype, tolerance):
        shape = (*shape[:2], shape[2] + 3)
        draw, kept = Draw(0), mask(shape, rate)
        arguments = {"x": 5 + draw.normal(*shape), "y": draw.normal(*shape)}
        compare(
            lambda x, y, gain, bias: add_and_norm(x, y, gain, bias, 1e-5, rate),
            lambda x, y, gain, bias: functional.layer_norm(x + y * kept, shape[2:], gain, bias),
            arguments | {name: draw.normal(shape[2]) for name in ("gain", "bias")},
            dtype, tolerance,
        )  # fmt: skip

    @pytest.mark.parametrize("parts", [1, 2])
    def test_decomposition(self, shape, rate, dtype, tolerance, parts):
        draw, kept = Draw(0), mask(shape, rate)
        compare(
            lambda x, y: add_and_decompose(x, y, 4, rate, want_trend=parts == 2)[:parts],
            lambda x, y: series_decomposition(x + y * kept, 4)[:parts],
            {name: draw.normal(*shape) for name in "xy"}, dtype, tolerance,
        )  # fmt: skip


@pytest.mark.parametrize(("dtype", "tolerance"), DTYPES)
@pytest.mark.parametrize(
    "shape",
    [(2, 131, 257, 263), (1, 1, 1500, 1499), (100, 230, 1, 99), (7, 301, 37, 70), (999, 512, 7)],
)
def test_a_large_linear_map(shape, dtype, tolerance):
    draw, (*rows, depth, columns) = Draw(0), shape
    arguments = {"input": draw.normal(*rows, depth), "weight": draw.normal(columns, depth)}
    compare(
        lambda input, weight, bias: linear(input, weight, bias),
        functional.linear, arguments | {"bias": draw.normal(columns)}, dtype, tolerance,
    )  # fmt: skip


def test_a_mask_drops_its_share_with_no_pattern():
    torch.manual_seed(0)
    first, second = ((dropout(torch.ones(1000, 1000), 0.05) == 0).float() for _ in range(2))
    assert first.mean() == pytest.approx(0.05, abs=1e-3)
    for other in (second, first.roll(1, 0), first.roll(1, 1), first.roll(16, 1), first.T):
        assert (first * other).mean() == pytest.approx(0.05**2, abs=3e-4)
    deviation = (0.05 * 0.95 / 1000) ** 0.5
    for axis in (0, 1):
        assert first.mean(axis).std() == pytest.approx(deviation, rel=0.1)


def test_a_result_keeps_its_memory_until_it_is_dropped():
    x = Draw(0).normal(4, 100, 300)
    kept = ops.series_decomposition(x, 5)[1][1:]
    copy = kept.clone()
    ops.empty_cache()
    for _ in range(3):
        ops.series_decomposition(-x, 5)
    assert torch.equal(kept, copy)


def test_live_results_never_share_memory_and_freed_memory_is_used_again():
    draw, live, addresses = Draw(0), [], []
    for value in range(1, 300):
        x = torch.full((1, draw.randint(1, 40), 5000), float(value))
        live.append((value, ops.series_decomposition(x, 1)[1]))
        addresses.append(live[-1][1].data_ptr())
        if len(live) > 8:
            value, result = live.pop(draw.randrange(8))
            assert (result == value).all()
    assert len(set(addresses)) < len(addresses)
