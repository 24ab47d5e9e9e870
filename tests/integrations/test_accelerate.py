"""What `accelerate` promises about the model as a whole."""

import copy
import pickle
import random

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import tsbias
from tests.integrations import layers
from tests.integrations.helpers import KERNELS, assert_alike, attention_inputs, pair, steps_behind
from tsbias.ops import use_backend
from tsbias.training.randomness import get_streams

pytestmark = pytest.mark.filterwarnings("error:.*runs its own code", "error:tsbias.accelerate")

X = torch.randn(3, 22, 8, generator=torch.Generator().manual_seed(0))
CPU = torch.device("cpu")


@pytest.fixture
def network():
    torch.manual_seed(0)
    with use_backend("native"):
        yield layers.Network()


def assert_fused(model):
    assert set(KERNELS.values()) <= steps_behind(model(X))


def test_it_reports_each_layer_and_the_kernels_run(network):
    report = tsbias.accelerate(network)
    names = [*(f"attentions.{index}" for index in range(4)), "decomp"]
    assert report.replaced == dict(zip(names, KERNELS, strict=True))
    assert (report.left, report.backend) == ({}, "native-cpu")
    assert str(report).startswith("Replaced 1 probsparse_attention, 1 auto_correlation")
    assert isinstance(network.decomp, layers.series_decomp)
    assert_fused(network)


def test_an_optimiser_made_before_trains_it_as_it_would_the_original(network):
    models = [copy.deepcopy(network), network]
    optimisers = [torch.optim.SGD(m.parameters(), lr=0.1, weight_decay=0.1) for m in models]
    tsbias.accelerate(network)
    for model, optimiser in zip(models, optimisers, strict=True):
        torch.manual_seed(1)
        for _ in range(4):
            optimiser.zero_grad()
            model(X).square().mean().backward()
            optimiser.step()
    torch.testing.assert_close(network.state_dict(), models[0].state_dict())


def test_the_check_leaves_no_trace(network):
    network(X).sum().backward()
    network.attentions[0].dropout.eval()
    network.decomp.eval()
    network.maps.requires_grad_(False)
    calls = []
    network.decomp.register_forward_hook(lambda *_: calls.append(1))
    network.attentions[2].weights1.register_hook(calls.append)

    def snapshot():
        weights = [(w.clone(), w.grad.clone(), w.requires_grad) for w in network.parameters()]
        return weights, [m.training for m in network.modules()], get_streams(CPU)

    random.gauss()
    before, python, precision = snapshot(), random.getstate(), torch.get_float32_matmul_precision()
    assert len(tsbias.accelerate(network)) == 5
    torch.testing.assert_close(snapshot(), before, rtol=0, atol=0)
    assert (random.getstate(), calls) == (python, [])
    assert torch.get_float32_matmul_precision() == precision
    network(X)
    assert calls == [1]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_copy_is_fused_and_has_weights_of_its_own(network, clone):
    original, fused, _ = pair(network)
    fused(X)
    twin = clone(fused)
    nn.init.zeros_(fused.attentions[2].weights1)
    assert_fused(twin)
    assert_alike(original, twin, [X])


def test_a_data_parallel_replica_uses_its_own_weights():
    _, fused, _ = pair(layers.FourierBlock())
    replica = fused._replicate_for_data_parallel()
    replica.weights1, replica.weights2 = 2 * fused.weights1, None
    inputs = attention_inputs()
    torch.testing.assert_close(replica(*inputs, None)[0], 2 * fused(*inputs, None)[0])


def test_twice_is_harmless(network):
    first = tsbias.accelerate(network)
    classes = [type(module) for module in network.modules()]
    second = tsbias.accelerate(network)
    assert not second.replaced and second.left == dict.fromkeys(
        first.replaced, "it is fused already"
    )
    assert [type(module) for module in network.modules()] == classes


def test_a_shared_layer_is_swapped_once():
    block = layers.FourierBlock()
    report = tsbias.accelerate([nn.Sequential(block), nn.Sequential(block)])
    assert (report.replaced, report.left) == ({"0.0": "fourier_block"}, {})


def test_inputs_may_be_given_by_name():
    original, fused, _ = pair(layers.AutoCorrelation())
    q, k, v = attention_inputs()
    assert_alike(original, fused, [q], values=v, keys=k, attn_mask=None)


def test_training_after_inference_mode(network):
    original = copy.deepcopy(network)
    with torch.inference_mode():
        assert len(tsbias.accelerate(network)) == 5
        network(X)
    assert_alike(original, network, [X])


def test_under_a_gradient_checkpoint(network):
    original, fused, _ = pair(network)
    for model in (original, fused):
        torch.manual_seed(1)
        checkpoint(model, X, use_reentrant=False).square().mean().backward()
    torch.testing.assert_close(fused.maps[0].weight.grad, original.maps[0].weight.grad)


@pytest.mark.slow
def test_under_torch_compile(network):
    original, fused, _ = pair(network)
    assert_alike(original, torch.compile(fused, backend="eager"), [X])


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore:.*torch.jit")
def test_a_trace_holds_the_layers_own_code():
    original, fused, _ = pair(nn.Sequential(layers.series_decomp(5)))
    traced = torch.jit.trace(fused, X)
    assert "tsbias::" not in str(traced.inlined_graph)
    torch.testing.assert_close(traced(X.flip(1)), original(X.flip(1)), rtol=0, atol=0)


def test_torch_func_runs_the_layers_own_code_whatever_came_before():
    original, fused, _ = pair(layers.series_decomp(5))

    def slope(layer):
        return torch.func.grad(lambda x: layer(x)[1].square().sum())(X)

    for _ in range(2):
        torch.testing.assert_close(slope(fused), slope(original))
        assert "decompose_forward" in steps_behind(fused(X.clone().requires_grad_())[1])


def test_hooks_inside_a_layer_are_still_called():
    _, fused, _ = pair(layers.series_decomp())
    calls = []
    fused.moving_avg.register_forward_hook(lambda *_: calls.append(1))
    with pytest.warns(UserWarning, match="has hooks"):
        fused(X)
    assert calls == [1]


def test_doing_nothing_is_never_quiet():
    with pytest.warns(UserWarning, match="Found no ProbSparse"):
        assert not tsbias.accelerate(nn.Linear(2, 2))
    with pytest.raises(tsbias.InputError, match=r"a torch module.*got str"):
        tsbias.accelerate("informer")


@pytest.mark.parametrize("name", ["informer", "autoformer", "fedformer"])
def test_our_own_models_are_fused_already(name):
    model = tsbias.models.build(name, channels=1, seq_len=16, pred_len=8, d_model=8, d_ff=8)
    assert set(tsbias.accelerate(model).left.values()) == {"it is fused already"}
