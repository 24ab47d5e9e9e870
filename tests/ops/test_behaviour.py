"""What the formulas imply, on inputs whose right answer is known."""

import math

import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention

from tests.ops.cases import CASES, Draw, cotangent_like, is_float, leaves, outputs_and_gradients
from tsbias import ops
from tsbias.ops.probsparse import dense_attention

pytestmark = pytest.mark.usefixtures("backend")


def dense(q, k, v, **options):
    heads_first = (x.double().transpose(1, 2) for x in (q, k, v))
    return scaled_dot_product_attention(*heads_first, **options).transpose(1, 2).float()


@pytest.mark.parametrize("causal", [False, True])
def test_probsparse_with_every_query_active_is_dense_attention(causal):
    q, k, v = Draw(0).normal(3, 2, 150, 2, 5)
    out = ops.probsparse_attention(q, k, v, factor=100, causal=causal)
    torch.testing.assert_close(out, dense(q, k, v, is_causal=causal))


def test_dense_attention():
    q, (k, v) = Draw(0).normal(2, 70, 2, 5), Draw(1).normal(2, 2, 33, 2, 5)
    torch.testing.assert_close(dense_attention(q, k, v), dense(q, k, v))


def test_probsparse_ties_go_to_the_lower_index():
    q, (k, v) = torch.ones(1, 40, 1, 4), Draw(0).normal(2, 1, 40, 1, 4)
    out = ops.probsparse_attention(q, k, v, factor=1, sample=torch.zeros(40, 4, dtype=torch.int32))
    torch.testing.assert_close(out[:, :4], dense(q, k, v)[:, :4])
    torch.testing.assert_close(out[:, 4:], v.mean(1, keepdim=True).expand(-1, 36, -1, -1))


def test_probsparse_draws_from_the_generator_that_it_is_given():
    q, k, v = Draw(0).normal(3, 2, 90, 2, 4)
    before = torch.get_rng_state()
    first, again, other = (
        ops.probsparse_attention(q, k, v, factor=1, generator=torch.Generator().manual_seed(seed))
        for seed in (1, 1, 2)
    )
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert torch.equal(before, torch.get_rng_state())


def test_a_sine_at_a_kept_mode_comes_out_at_its_own_bin_and_another_does_not():
    angle = torch.arange(96) * 2 * math.pi / 96
    kept, other = ((mode * angle).sin().view(1, 96, 1, 1) for mode in (20, 7))
    identity = torch.tensor([1.0, 0.0]).view(1, 1, 1, 1, 2)
    torch.testing.assert_close(ops.fourier_block(kept + other, identity, [20]), kept)


def test_frequency_attention_is_linear_in_v():
    q, k, v = Draw(0).normal(3, 2, 24, 2, 4)
    out, doubled = (ops.frequency_attention(q, k, n * v, [1, 5], [0, 2]) for n in (1, 2))
    assert out.abs().max() > 0.01
    torch.testing.assert_close(doubled, 2 * out)


@pytest.mark.parametrize("activation", ["tanh", "complex_tanh", "softmax"])
@pytest.mark.parametrize("size", [0, 1e4])
def test_frequency_attention_is_finite_on_zero_and_huge_scores(activation, size):
    q, k, v = (size * Draw(0).normal(3, 2, 24, 2, 4)).requires_grad_()
    out = ops.frequency_attention(q, k, v, [1, 5], [0, 2], activation=activation)
    assert all(x.isfinite().all() for x in (out, *torch.autograd.grad(out.sum(), (q, k, v))))


def test_auto_correlation_undoes_a_delay():
    q = Draw(0).normal(2, 50, 4, 16)
    late = q.roll(-7, 1)
    torch.testing.assert_close(ops.auto_correlation(q, late, q), late)


@pytest.mark.parametrize("spike", [1e30, math.nan])
def test_a_spike_leaves_no_trace_outside_its_window(spike):
    x = torch.ones(1, 60, 3)
    x[0, 20] = spike
    trend = ops.series_decomposition(x, 5)[1]
    assert (trend[0, :, 0] != 1).nonzero().flatten().tolist() == [18, 19, 20, 21, 22]


def test_a_vast_window_averages_the_two_ends():
    x = Draw(0).normal(2, 9, 3)
    trend = ops.series_decomposition(x, 2**31 - 1)[1]
    torch.testing.assert_close(trend, ((x[:, :1] + x[:, -1:]) / 2).expand_as(x))


def test_wavebound_turns_the_gradient_of_an_error_under_its_bound():
    pred = torch.tensor([[1.0, 1.0]], requires_grad=True)
    loss = ops.wavebound_loss(pred, torch.tensor([[0.0, 2.0]]), torch.zeros(1, 2), 0.5)
    loss.backward()
    assert loss.item() == (1.5 + 2.5) / 2
    assert pred.grad.tolist() == [[1.0, -1.0]]


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("name", CASES)
def test_nan_in_any_input_reaches_the_output(name, seed):
    arguments = CASES[name](Draw(seed))
    for key in (key for key, value in arguments.items() if is_float(value)):
        spoilt = arguments[key].clone()
        spoilt.view(-1)[0] = math.nan
        out = getattr(ops, name)(**{**arguments, key: spoilt})
        assert (out[0] if isinstance(out, tuple) else out).isnan().any(), key


@pytest.mark.parametrize("name", sorted(set(CASES) - {"wavebound_loss"}))
def test_an_empty_batch_gives_an_empty_result(name):
    arguments = CASES[name](Draw(0))
    empty = {key: arguments[key][:0] for key in "qkvx" if key in arguments}
    given = leaves(arguments | empty, torch.clone)
    assert len(outputs_and_gradients(getattr(ops, name), given, cotangent_like)[0]) == 0


@pytest.mark.parametrize("name", CASES)
def test_two_threads_repeat_their_bits_and_agree_with_one(name):
    arguments = CASES[name](Draw(5))
    wide = {  # enough work to be shared out
        key: value.repeat_interleave(24, 0) if key != "weight" and is_float(value) else value
        for key, value in arguments.items()
    }
    before, results = torch.get_num_threads(), []
    try:
        for threads in (1, 2, 2):
            torch.set_num_threads(threads)
            given = leaves(wide, torch.clone)
            results.append(outputs_and_gradients(getattr(ops, name), given, cotangent_like))
    finally:
        torch.set_num_threads(before)
    torch.testing.assert_close(results[1], results[0], rtol=1e-4, atol=1e-4)
    torch.testing.assert_close(results[2], results[1], rtol=0, atol=0)
