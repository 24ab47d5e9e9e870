"""The CUDA kernels against float64. They run here on a GPU, and on the host in test_emulated.py."""

import math

import pytest
import torch
from torch.nn import functional

from tests.ops import reference
from tests.ops.cases import CASES, Draw, cotangent_like, is_float, leaves, outputs_and_gradients
from tests.ops.helpers import TOLERANCES, assert_close
from tests.ops.test_reference import check
from tsbias import models, ops
from tsbias.ops.decomposition import add_and_decompose
from tsbias.ops.dropout import dropout
from tsbias.ops.gelu import gelu_backward, gelu_forward
from tsbias.ops.norm import add_and_norm

DTYPES = (torch.float32, torch.bfloat16, torch.float32, torch.float16)


@pytest.mark.parametrize("seed", range(16))
@pytest.mark.parametrize("name", CASES)
def test_random_shapes(name, seed, device):
    draw = Draw(seed)
    check(name, CASES[name](draw), DTYPES[seed % 4], draw, device)


def qkv(draw, *shape):
    return {name: draw.normal(*shape) for name in "qkv"}


def many_active_queries(draw):
    sample = torch.randint(130, (130, 70), generator=draw.generator)
    options = {"factor": 14, "causal": True, "fill": "mean", "sample": sample}
    return "probsparse_attention", {**qkv(draw, 1, 130, 2, 68), **options}


def tied_queries(draw):
    tensors = qkv(draw, 1, 70, 1, 4)
    tensors["q"] = tensors["q"][:, :2].repeat(1, 35, 1, 1)
    options = {
        "factor": 1,
        "causal": False,
        "fill": "mean",
        "sample": torch.arange(5).repeat(70, 1),
    }
    return "probsparse_attention", {**tensors, **options}


def large_batch(draw):
    x, weight = draw.normal(67, 6, 2, 5), draw.normal(2, 2, 5, 7, 2)
    return "fourier_block", {"x": x, "weight": weight, "modes": [0, 3], "out_modes": None}


def many_modes(draw):
    options = {"q_modes": draw.modes(140, 71), "kv_modes": draw.modes(140, 67), "weight": None}
    return "frequency_attention", {**qkv(draw, 1, 140, 1, 9), **options, "activation": "softmax"}


def many_lags(draw):
    return "auto_correlation", {**qkv(draw, 1, 300, 1, 5), "factor": 50, "shared_lags": False}


def delays_past_shared_memory(draw):
    return "auto_correlation", {**qkv(draw, 2, 1537, 1, 5), "factor": 1, "shared_lags": False}


def windows_that_fill_shared_memory(draw):
    return "series_decomposition", {"x": draw.normal(1, 1536, 17), "window": 25}


def windows_past_shared_memory(draw):
    return "series_decomposition", {"x": draw.normal(2, 1537, 33), "window": 6}


def many_blocks_of_loss(draw):
    tensors = {name: draw.normal(2, 257, 129) for name in ("pred", "ema_pred", "target")}
    return "wavebound_loss", {**tensors, "epsilon": 0.01}


def many_items_of_loss(draw):
    tensors = {name: draw.normal(71, 5) for name in ("pred", "ema_pred", "target")}
    return "wavebound_loss", {**tensors, "epsilon": 0.01}


@pytest.mark.parametrize(
    "case",
    [
        many_active_queries, tied_queries, large_batch, many_modes, many_lags,
        delays_past_shared_memory, windows_that_fill_shared_memory, windows_past_shared_memory,
        many_blocks_of_loss, many_items_of_loss,
    ],
)  # fmt: skip
def test_edges_of_the_tiling(case, device):
    draw = Draw(0)
    check(*case(draw), torch.float32, draw, device)


@pytest.mark.parametrize("name", CASES)
def test_nan_in_gives_nan_out(name, device):
    arguments = leaves(CASES[name](Draw(5)), lambda x: x.to(device))
    with torch.no_grad():
        next(filter(is_float, arguments.values())).view(-1)[-1] = math.nan
    out = getattr(ops, name)(**arguments)
    assert (out[0] if isinstance(out, tuple) else out).isnan().any()


def test_a_spike_leaves_no_trace_outside_its_window(device):
    x = torch.ones(1, 40, 1, device=device)
    x[0, 9] = 1e30
    trend = ops.series_decomposition(x, 8)[1].flatten().cpu()
    assert (trend != 1).nonzero().flatten().tolist() == list(range(6, 14))


def mask_of(shape, rate, device):
    """The factors that the next dropout will apply, on the CPU."""
    torch.manual_seed(0)
    mask = dropout(torch.ones(shape, device=device), rate).cpu().double()
    torch.manual_seed(0)
    return mask


def test_dropout_keeps_its_share_and_draws_anew(device):
    mask = mask_of((70, 301), 0.25, device)
    assert mask.unique().tolist() == pytest.approx([0, 4 / 3])
    assert (mask == 0).double().mean() == pytest.approx(0.25, abs=0.015)
    assert len(mask.unique(dim=0)) == 70 and len(mask.unique(dim=1).T) == 301
    ones = torch.ones(70, 301, device=device)
    assert not torch.equal(dropout(ones, 0.25), dropout(ones, 0.25))


def compare(fused, plain, tensors, dtype, device, roundings=1):
    given = leaves(tensors, lambda x: x.to(device, dtype))
    actual = outputs_and_gradients(fused, given, cotangent_like)
    exact = leaves(given, lambda x: x.cpu().double())
    expected = outputs_and_gradients(plain, exact, cotangent_like)
    assert_close(actual, expected, roundings * TOLERANCES[dtype])


FUSED = pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        ((1, 1, 3), torch.float32),
        ((3, 37, 130), torch.float32),
        ((2, 9, 512), torch.bfloat16),
        ((1, 17, 1031), torch.float16),
        ((140, 8, 5), torch.float32),
    ],
)


@FUSED
def test_residual_norm(shape, dtype, device):
    draw, mask = Draw(0), mask_of(shape, 0.2, device)
    tensors = {name: draw.normal(*shape) for name in ("x", "branch")}
    tensors |= {name: draw.normal(shape[2]) for name in ("weight", "bias")}

    def plain(x, branch, weight, bias):
        return functional.layer_norm(x + mask * branch, shape[2:], weight, bias, 1e-5)

    def fused(**tensors):
        return add_and_norm(**tensors, eps=1e-5, rate=0.2)

    compare(fused, plain, tensors, dtype, device, roundings=2)


@FUSED
def test_residual_decomposition(shape, dtype, device):
    draw, mask = Draw(0), mask_of(shape, 0.2, device)
    compare(
        lambda x, branch: add_and_decompose(x, branch, 5, 0.2),
        lambda x, branch: reference.series_decomposition(x + mask * branch, 5),
        {name: draw.normal(*shape) for name in ("x", "branch")}, dtype, device,
    )  # fmt: skip


@FUSED
@pytest.mark.parametrize("biased", [True, False])
def test_gelu(shape, dtype, biased, device):
    draw, shape = Draw(0), (shape[0] * shape[1], shape[2])
    mask, seed = mask_of(shape, 0.2, device), torch.randint(2**62, (1,), device=device)
    hidden, grad = (draw.normal(*shape).to(device, dtype) for _ in range(2))
    bias = draw.normal(shape[1]).to(device) if biased else None
    grad_hidden, grad_bias = gelu_backward(grad, hidden, bias, 0.2, seed)
    actual = {"out": gelu_forward(hidden, bias, 0.2, seed), "hidden": grad_hidden}

    total = (hidden.double() + (bias if biased else 0)).cpu().requires_grad_()
    out = functional.gelu(total) * mask
    out.backward(grad.cpu().double())
    expected = {"out": out, "hidden": total.grad}
    if biased:
        actual["bias"], expected["bias"] = grad_bias, total.grad.sum(0)
    assert_close(actual, expected, TOLERANCES[dtype])


@pytest.mark.parametrize("half", [False, True])
@pytest.mark.parametrize("name", ["informer", "autoformer", "fedformer"])
def test_a_model_agrees_with_its_fallbacks(name, half, device):
    torch.manual_seed(0)
    sizes = {"seq_len": 18, "pred_len": 7, "d_model": 12, "d_ff": 20, "n_heads": 2}
    # So large a factor keeps every query and lag, so that no rounding changes the choice.
    sizes |= {} if name == "fedformer" else {"factor": 9}
    model = models.build(name, channels=3, dropout=0, **sizes).to(device)
    x = torch.randn(2, 18, 3, device=device)

    def results():
        with torch.autocast(device, torch.float16, enabled=half):
            out = model(x)
        gradients = torch.autograd.grad(out.square().sum(), list(model.parameters()))
        return {"out": out, "gradients": torch.cat([part.flatten() for part in gradients])}

    actual = results()
    with ops.use_backend("torch"):
        assert_close(actual, results(), 2e-2 if half else 2e-3)
