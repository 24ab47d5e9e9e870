"""Each op against its formula in float64, outputs and gradients."""

import pytest
import torch

from tests.ops import reference
from tests.ops.cases import CASES, Draw, cotangent_like, leaves, outputs_and_gradients, relaid
from tests.ops.helpers import TOLERANCES, assert_close
from tsbias import ops


def check(name, arguments, dtype, draw, device="cpu"):
    given = leaves(arguments, lambda x: relaid(x.to(device, dtype), draw))
    actual = outputs_and_gradients(
        getattr(ops, name), given, lambda index, out: relaid(cotangent_like(index, out), draw)
    )
    exact = leaves(given, lambda x: x.cpu().double())
    expected = outputs_and_gradients(getattr(reference, name), exact, cotangent_like)
    assert actual[0].dtype == (torch.float32 if name == "wavebound_loss" else dtype)
    assert_close(actual, expected, TOLERANCES[dtype])


@pytest.mark.parametrize("seed", range(36))
@pytest.mark.parametrize("name", CASES)
def test_random_shapes(name, seed, backend):
    draw = Draw(seed)
    dtype = (torch.float32, torch.bfloat16, torch.float32, torch.float16)[seed % 4]
    check(name, CASES[name](draw), dtype, draw)


@pytest.mark.parametrize("length", [12, 35, 49, 60, 64, 121, 128, 336])
def test_correlation_through_each_radix_and_more_items_than_lanes(length, backend):
    draw = Draw(length)
    tensors = {name: draw.normal(19, length, 2, 3) for name in "qkv"}
    check("auto_correlation", {**tensors, "factor": 2, "shared_lags": False}, torch.float32, draw)


def test_wavebound_on_rows_of_several_chunks(backend):
    draw = Draw(0)
    tensors = {name: draw.normal(3, 301, 67) for name in ("pred", "ema_pred", "target")}
    check("wavebound_loss", {**tensors, "epsilon": 0.01}, torch.float32, draw)


@pytest.mark.parametrize("name", CASES)
def test_float64_keeps_its_precision(name):
    given = leaves(CASES[name](Draw(1)), torch.Tensor.double)
    actual = outputs_and_gradients(getattr(ops, name), given, cotangent_like)
    expected = outputs_and_gradients(getattr(reference, name), given, cotangent_like)
    torch.testing.assert_close(list(actual.values()), list(expected.values()), rtol=0, atol=1e-10)
